/* The sort of one type T. sorts.c includes this once for each. */

typedef T OF(vector) __attribute__((vector_size(FR_VECTOR_BYTES)));
#define VECTOR OF(vector)
#define WORDS ((int)sizeof(T) / 4)
#define LANES ((int64_t)FR_LANES / WORDS)

FR_INLINE VECTOR OF(choose)(VECTOR mask, VECTOR yes, VECTOR no) {
#if FR_VECTOR_BYTES == 32
    return (VECTOR)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)mask);
#else
    return (yes & mask) | (no & ~mask);
#endif
}

FR_INLINE void OF(order)(VECTOR *low, VECTOR *high) {
    const VECTOR a = *low, b = *high;
#if FR_VECTOR_BYTES == 32
    if (WORDS == 1) {
        *low = (VECTOR)_mm256_min_epi32((__m256i)a, (__m256i)b);
        *high = (VECTOR)_mm256_max_epi32((__m256i)a, (__m256i)b);
        return;
    }
#endif
    *low = OF(choose)(a > b, b, a);
    *high = OF(choose)(a > b, a, b);
}

/* Orders each lane with the one whose number differs by `flipped`. */
FR_INLINE VECTOR OF(order_lanes)(VECTOR v, int flipped, int top_bit) {
    VECTOR other = (VECTOR)flip_lanes((fr_ints)v, flipped * WORDS), is_upper;
    FR_UNROLL
    for (int i = 0; i < LANES; i++)
        is_upper[i] = i & top_bit ? -1 : 0;
    if (WORDS == 2)
        return OF(choose)((v > other) ^ is_upper, other, v);
    OF(order)(&v, &other);
#if FR_VECTOR_BYTES == 32
    return (VECTOR)(top_bit == 1   ? _mm256_blend_epi32((__m256i)v, (__m256i)other, 0xaa)
                    : top_bit == 2 ? _mm256_blend_epi32((__m256i)v, (__m256i)other, 0xcc)
                                   : _mm256_blend_epi32((__m256i)v, (__m256i)other, 0xf0));
#else
    return OF(choose)(is_upper, other, v);
#endif
}

FR_INLINE VECTOR OF(finish_lanes)(VECTOR v, int span) {
    FR_UNROLL
    for (int distance = 4; distance > 0; distance /= 2)
        v = distance < span ? OF(order_lanes)(v, distance, distance) : v;
    return v;
}

/* Merging starts by ordering mirrored pairs, so that no run is ever descending. */
FR_INLINE void OF(network)(VECTOR *v, int vectors) {
    FR_UNROLL
    for (int i = 0; i < vectors; i++) {
        FR_UNROLL
        for (int span = 2; span <= LANES; span *= 2)
            v[i] = OF(finish_lanes)(OF(order_lanes)(v[i], span - 1, span / 2), span / 2);
    }
    FR_UNROLL
    for (int span = 2; span <= vectors; span *= 2) {
        FR_UNROLL
        for (int i = 0; i < vectors; i++) {
            if (i & span / 2)
                continue;
            VECTOR *mirror = &v[i ^ (span - 1)];
            *mirror = (VECTOR)flip_lanes((fr_ints)*mirror, FR_LANES - WORDS);
            OF(order)(&v[i], mirror);
        }
        FR_UNROLL
        for (int distance = span / 4; distance > 0; distance /= 2) {
            FR_UNROLL
            for (int i = 0; i < vectors; i++)
                if (!(i & distance))
                    OF(order)(&v[i], &v[i + distance]);
        }
        FR_UNROLL
        for (int i = 0; i < vectors; i++)
            v[i] = OF(finish_lanes)(v[i], LANES);
    }
}

FR_INLINE void OF(sort_vectors)(T *keys, int64_t count, int vectors) {
    VECTOR v[MOST_VECTORS], numbers;
    for (int i = 0; i < LANES; i++)
        numbers[i] = i;
    FR_UNROLL
    for (int i = 0; i < vectors; i++)
        v[i] = OF(choose)(
            numbers + (T)(i * LANES) < (T)count,
            (VECTOR)fr_load_some((const float *)keys, (int64_t)i * FR_LANES, count * WORDS),
            GREATEST - (VECTOR){0});
    OF(network)(v, vectors);
    FR_UNROLL
    for (int i = 0; i < vectors; i++) {
        if ((i + 1) * LANES <= count)
            fr_store_ints(keys + i * LANES, (fr_ints)v[i]);
        else if (i * LANES < count)
            fr_store_part((float *)(keys + i * LANES), (fr_real)v[i],
                          (int)(count - i * LANES) * WORDS);
    }
}

static void OF(sort_few)(T *keys, int64_t count) {
    if (count <= 2 * LANES)
        OF(sort_vectors)(keys, count, 2);
    else if (count <= 4 * LANES)
        OF(sort_vectors)(keys, count, 4);
    else if (count <= 8 * LANES)
        OF(sort_vectors)(keys, count, 8);
    else
        OF(sort_vectors)(keys, count, MOST_VECTORS);
}

/* The whole vector goes to both ends, where there is room, and each end keeps its own part. */
FR_INLINE void OF(deal)(fr_ints v, VECTOR pivot, T **low, T **high) {
    const unsigned under = fr_lanes_greater((fr_ints){0}, (fr_ints)(pivot > (VECTOR)v));
    const int64_t count = __builtin_popcount(under) / WORDS;
    v = set_lanes_first(v, under);
    fr_store_ints(*low, v);
    fr_store_ints(*high - LANES, v);
    *low += count;
    *high -= LANES - count;
}

/* Puts the keys that are under the pivot first, and returns how many they are. Holding both ends'
 * keys makes room, and reading from the end that has less of it keeps some at both. */
static int64_t OF(partition)(T *keys, int64_t count, T pivot) {
    const int64_t block = READ_TOGETHER * LANES;
    const VECTOR pivots = pivot - (VECTOR){0};
    T held[(size_t)3 * READ_TOGETHER * LANES], *low = keys, *high = keys + count,
                                               *left = low + block, *right = high - block;
    memcpy(held, low, (size_t)block * sizeof(T));
    memcpy(held + block, right, (size_t)block * sizeof(T));
    while (right - left >= block) {
        const bool takes_left = left - low <= high - right;
        const T *from = takes_left ? left : right - block;
        left += takes_left ? block : 0;
        right -= takes_left ? 0 : block;
        fr_ints v[READ_TOGETHER];
        FR_UNROLL
        for (int i = 0; i < READ_TOGETHER; i++)
            v[i] = fr_load_ints(from + i * LANES);
        FR_UNROLL
        for (int i = 0; i < READ_TOGETHER; i++)
            OF(deal)(v[i], pivots, &low, &high);
    }
    memcpy(held + 2 * block, left, (size_t)block * sizeof(T));
    int64_t rest = 2 * block + (right - left);
    for (; rest % LANES != 0; rest--) {
        const T key = *low = high[-1] = held[rest - 1];
        low += key < pivot;
        high -= key >= pivot;
    }
    for (int64_t at = 0; at < rest; at += LANES)
        OF(deal)(fr_load_ints(held + at), pivots, &low, &high);
    return low - keys;
}

static void OF(split)(void *untyped, int64_t count, int64_t *below, int64_t *above) {
    T *keys = untyped, samples[MOST_VECTORS * LANES];
    const int64_t taken = (count > 4096 ? 8 : 2) * LANES, step = count / taken;
    for (int64_t i = 0; i < taken; i++)
        samples[i] =
            keys[i * step + (int64_t)((uint64_t)(i * 40503 & 0xffff) * (uint64_t)step >> 16)];
    OF(sort_few)(samples, taken);
    const T pivot = samples[taken / 2];
    *below = *above = OF(partition)(keys, count, pivot);
    /* The pivot is the least key, so all that equal it are then in place. */
    if (*below == 0)
        *above = pivot == GREATEST ? count : OF(partition)(keys, count, pivot + 1);
}

static void OF(sift)(T *heap, int64_t at, int64_t count) {
    const T key = heap[at];
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] <= key)
            break;
        heap[at] = heap[child];
    }
    heap[at] = key;
}

static void OF(heapsort)(T *keys, int64_t count) {
    for (int64_t at = count / 2; at-- > 0;)
        OF(sift)(keys, at, count);
    while (--count > 0) {
        const T top = keys[0];
        keys[0] = keys[count];
        keys[count] = top;
        OF(sift)(keys, 0, count);
    }
}

/* Input that defeats the pivots ends in a heapsort. */
static void OF(quicksort)(T *keys, int64_t count, int splits_left) {
    for (int64_t below, above; count > MOST_VECTORS * LANES; keys += above, count -= above) {
        if (splits_left-- == 0) {
            OF(heapsort)(keys, count);
            return;
        }
        OF(split)(keys, count, &below, &above);
        OF(quicksort)(keys, below, splits_left);
    }
    if (count > 1)
        OF(sort_few)(keys, count);
}

static void OF(sort)(void *keys, int64_t count) {
    OF(quicksort)(keys, count, 2 * (64 - __builtin_clzll((uint64_t)count | 1)));
}

#undef VECTOR
#undef WORDS
#undef LANES
#undef GREATEST
#undef T
