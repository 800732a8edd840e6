/* Moving elements by their indices. */

FR_ELEMENT void move_element(GLOBAL char *to, GLOBAL const char *from, int dtype) {
    const int size = SIZE_OF(part_of(dtype));
    store_bits(to, size, load_bits(from, size));
    if (part_of(dtype) != dtype)
        store_bits(to + size, size, load_bits(from + size, size));
}

/* As bits, in the low end. */
FR_ELEMENT uint64_t sum_of(uint64_t a, uint64_t b, int dtype) {
    if (is_integer(dtype))
        return dtype == FR_BOOL ? (a | b) != 0 : a + b;
#if HAS_DOUBLES
    if (dtype == FR_FLOAT64)
        return DOUBLE_BITS(BITS_DOUBLE(a) + BITS_DOUBLE(b));
#endif
    const float sum = fr_bits_float((uint32_t)sample_of(a, dtype).bits) +
                      fr_bits_float((uint32_t)sample_of(b, dtype).bits);
    return dtype == FR_FLOAT32   ? fr_float_bits(sum)
           : dtype == FR_FLOAT16 ? fr_to_float16(sum)
                                 : fr_to_bfloat16(sum);
}

/* An element of under four bytes is changed as part of the word that holds it. */
FR_ELEMENT void add_atomically(GLOBAL char *memory, int64_t offset, int skew, uint64_t bits,
                               int dtype) {
    const int size = SIZE_OF(dtype), shift = (int)((offset + skew) & 3) * 8;
    if (size == 8) {
#if HAS_WIDE_ATOMICS
        for (uint64_t seen = 0, expected = 1; seen != expected;) {
            expected = seen;
            seen = ATOMIC_EXCHANGE_IF(&AT(uint64_t, memory, offset), expected,
                                      sum_of(expected, bits, dtype));
        }
#endif
        return;
    }
    const uint32_t mask = ~0U >> (32 - 8 * size) << shift;
    for (uint32_t seen = 0, expected = 1; seen != expected;) {
        expected = seen;
        const uint32_t sum = (uint32_t)sum_of((expected & mask) >> shift, bits, dtype) << shift;
        seen = ATOMIC_EXCHANGE_WORD_IF(&AT(uint32_t, memory, offset - shift / 8), expected,
                                       (expected & ~mask) | (sum & mask));
    }
}

KERNEL void move_indexed(gpu_index p, GLOBAL char *table, GLOBAL const char *indices,
                         GLOBAL char *values) {
    const int dtype = p.values.dtype, part = part_of(dtype);
    FOR_OWN(i, p.count) {
        int64_t index = AT(int64_t, indices, place(&p.indices, i));
        index += index < 0 ? p.length : 0;
        const int64_t entry =
            place(&p.table, i) + ((uint64_t)index < (uint64_t)p.length ? index : 0) * p.stride;
        GLOBAL char *value = values + place(&p.values, i);
        if (!p.scatters)
            move_element(value, table + entry, dtype);
        else if (!p.accumulates)
            move_element(table + entry, value, dtype);
        for (int at = 0; p.accumulates && at <= (part != dtype) * SIZE_OF(part);
             at += SIZE_OF(part))
            add_atomically(table, entry + at, p.skew, load_bits(value + at, SIZE_OF(part)), part);
    }
}

/* `counts` is the mask's running total. */
KERNEL void list_positions(gpu_positions p, GLOBAL const int64_t *counts, GLOBAL char *result) {
    FOR_OWN(i, p.count) {
        if (counts[i] != (i > 0 ? counts[i - 1] : 0) && counts[i] <= p.length)
            AT(int64_t, result, p.result_offset + 8 * (counts[i] - 1)) = i;
    }
}

/* Keys are equal where values are, and NaN's is the greatest. */
FR_ELEMENT uint64_t key_at(GLOBAL const char *at, int dtype) {
    const sample own = load_sample(at, dtype);
    return own.is_nan ? ~(uint64_t)0 : own.key;
}

KERNEL void search(gpu_search p, GLOBAL const char *sorted, GLOBAL const char *values,
                   GLOBAL char *result) {
    FOR_OWN(i, p.count) {
        const uint64_t key = key_at(values + place(&p.values, i), p.values.dtype);
        int64_t low = 0;
        for (int64_t high = p.length; low < high;) {
            const int64_t middle = low + (high - low) / 2;
            const uint64_t probe =
                key_at(sorted + p.sorted_offset + middle * p.sorted_stride, p.values.dtype);
            if (probe < key || (p.from_right && probe == key))
                low = middle + 1;
            else
                high = middle;
        }
        AT(int64_t, result, p.result_offset + 8 * i) = low;
    }
}

/* A merge sort of (key, index) pairs, in which each pair finds its own place. */
typedef struct entry {
    uint64_t key;
    int64_t index;
} entry;

KERNEL void start_sort(gpu_sort p, GLOBAL const char *source, GLOBAL entry *entries) {
    FOR_OWN(i, p.rows * p.length) {
        const uint64_t key = key_at(source + place(&p.source, i), p.source.dtype);
        entries[i].key = p.descending ? ~key : key;
        entries[i].index = i % p.length;
    }
}

KERNEL void merge_runs(gpu_sort p, GLOBAL const entry *from, GLOBAL entry *to) {
    FOR_OWN(i, p.rows * p.length) {
        const int64_t at = i % p.length, first = at & -(2 * p.run);
        const bool is_later = (at & p.run) != 0;
        const int64_t other = least(is_later ? first : first + p.run, p.length);
        const entry own = from[i];
        int64_t low = other;
        for (int64_t high = least(other + p.run, p.length); low < high;) {
            const int64_t middle = low + (high - low) / 2;
            const uint64_t probe = from[i - at + middle].key;
            if (probe < own.key || (is_later && probe == own.key))
                low = middle + 1;
            else
                high = middle;
        }
        to[i - (is_later ? p.run : 0) + (low - other)] = own;
    }
}

KERNEL void finish_sort(gpu_sort p, GLOBAL const char *source, GLOBAL const entry *entries,
                        GLOBAL char *values, GLOBAL char *indices) {
    FOR_OWN(i, p.rows * p.length) {
        if (p.values.dtype)
            move_element(values + place(&p.values, i),
                         source + place(&p.source, i - i % p.length + entries[i].index),
                         p.source.dtype);
        if (p.indices.dtype)
            AT(int64_t, indices, place(&p.indices, i)) = entries[i].index;
    }
}
