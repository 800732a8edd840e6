/* Turns input rows into what the product takes. A group does a row, so nothing else can affect it.
 * `codes` has a row for each first term, and then the further terms, all padded with zeros. WEIGHTS
 * is the weights' type. With IS_FUSED, a product's group encodes for itself. */

#define RANGE (WEIGHTS == FR_INT16 ? 32767 : 127)

#if ARE_FLOATS
typedef float code;
#elif WEIGHTS == FR_INT16
typedef int16_t code;
#else
typedef int8_t code;
#endif

typedef struct source {
    GLOBAL const char *start;
    GLOBAL const float *scales; /* or NULL */
    int64_t stride;
    int32_t depth, padded, dtype;
} source;

FR_ELEMENT float feature_of(const source *x, int32_t k) {
    if (k >= x->depth)
        return 0;
    float value = load_float(x->start + k * x->stride, x->dtype);
    return x->scales ? value * x->scales[k] : value;
}

FR_ELEMENT float power_of_two(int exponent) {
    return fr_bits_float((uint32_t)(127 + exponent) << 23);
}

#if ARE_FLOATS

/* A power of two brings an extreme row nearer to 1, so that no sum overflows on its way. */
FR_ELEMENT bool encode_floats(const source *x, ENCODED code *codes, gpu_row *row,
                              LOCAL uint64_t *room) {
    uint32_t own = 0;
    for (int32_t k = THREAD(); k < x->padded; k += GROUP) {
        float value = codes[k] = feature_of(x, k);
        own = max(own, fr_float_bits(value) & MAGNITUDE);
    }
    uint32_t bits = (uint32_t)group_max(room, own);
    row->exponent = bits > fr_float_bits(0x1p100F)           ? 24
                    : bits && bits < fr_float_bits(0x1p-60F) ? -64
                                                             : 0;
    for (int32_t k = THREAD(); row->exponent && k < x->padded; k += GROUP)
        codes[k] *= power_of_two(-row->exponent);
    return bits < INFINITE_BITS;
}

#else

FR_ELEMENT bool encode_at(const source *x, float maximum, ENCODED code *codes, gpu_row *row,
                          LOCAL uint64_t *room) {
    bool are_codes = x->dtype == FR_INT8 || x->dtype == FR_INT16;
    uint32_t own = 0;
    for (int32_t k = THREAD(); k < x->padded; k += GROUP) {
        float value = feature_of(x, k);
        own = max(own, fr_float_bits(value) & MAGNITUDE);
        codes[k] = (code)(are_codes ? (int32_t)value : quantize_value(value, maximum, RANGE));
    }
    int exponent;
    row->steps[0] = frexp(maximum, &exponent) / (x->dtype == FR_INT8 ? 127 : RANGE);
    row->exponent = exponent;
    return group_max(room, own) < INFINITE_BITS;
}

enum { RANKED = GPU_MOST_OUTLIERS + 1 };

FR_ELEMENT float magnitude_in(uint64_t key) {
    return fr_bits_float((uint32_t)(key >> 32));
}

#define TOWERING 1.7F

/* Several loads are under way at once, since this is the first reading of the row. */
FR_ELEMENT uint32_t own_largest(const source *x, int dtype) {
    enum { AHEAD = 8 };
    uint32_t largest = 0;
    for (int32_t k = THREAD(); k < x->depth; k += AHEAD * GROUP) {
        UNROLL
        for (int i = 0; i < AHEAD; i++) {
            int32_t feature = i * GROUP < x->depth - k ? k + i * GROUP : k;
            float value = load_float(x->start + feature * x->stride, dtype);
            largest = max(largest, fr_float_bits(x->scales ? value * x->scales[feature] : value) &
                                       MAGNITUDE);
        }
    }
    return largest;
}

/* Most rows need no ranking. The least of SIDE sets' maxima is at most the ninth largest entry, so
 * if the largest does not tower over that, nothing is an outlier. */
FR_ELEMENT bool is_level(const source *x, uint64_t *largest, LOCAL uint64_t *room) {
    room[THREAD()] = x->dtype == FR_FLOAT32    ? own_largest(x, FR_FLOAT32)
                     : x->dtype == FR_BFLOAT16 ? own_largest(x, FR_BFLOAT16)
                     : x->dtype == FR_FLOAT16  ? own_largest(x, FR_FLOAT16)
                                               : own_largest(x, x->dtype);
    BARRIER();
    uint64_t of_set = 0;
    for (int i = 0; i < SIDE; i++)
        of_set = max(of_set, room[i * SIDE + THREAD() % SIDE] << 32);
    BARRIER();
    *largest = group_max(room, of_set);
    return magnitude_in(*largest) <= TOWERING * magnitude_in(~group_max(room, ~of_set));
}

/* The largest entries, in order, each as its magnitude's bits and then its feature. */
FR_ELEMENT void rank(const source *x, uint64_t ranked[RANKED], LOCAL uint64_t *room) {
    uint64_t own[RANKED] = {0};
    if (SIDE >= RANKED && is_level(x, ranked, room)) {
        UNROLL
        for (int i = 1; i < RANKED; i++)
            ranked[i] = ranked[0];
        return;
    }
    for (int32_t k = THREAD(); k < x->depth; k += GROUP) {
        uint64_t key = (uint64_t)(fr_float_bits(feature_of(x, k)) & MAGNITUDE) << 32 | (uint32_t)k;
        if (key >> 32 > own[RANKED - 1] >> 32) {
            UNROLL
            for (int i = 0; i < RANKED; i++) {
                uint64_t larger = max(own[i], key);
                key = min(own[i], key);
                own[i] = larger;
            }
        }
    }
    UNROLL_REDUCTIONS
    for (int place_ = 0; place_ < RANKED; place_++) {
        ranked[place_] = group_max(room, own[0]);
        bool is_taken = own[0] == ranked[place_];
        UNROLL
        for (int i = 0; i < RANKED; i++)
            own[i] = !is_taken ? own[i] : i + 1 < RANKED ? own[i + 1] : 0;
    }
}

/* Takes an entry to units of the first term's step, and an outlier to zero. */
typedef struct scaling {
    float kept, first, second, to_steps;
} scaling;

FR_ELEMENT float in_steps(const scaling *by, float value) {
    return fabs(value) > by->kept ? 0 : value * by->first * by->second * by->to_steps;
}

enum { SIGNAL, FIRST_NOISE, SECOND_NOISE, TOTAL, DRIFT, SPREAD, STATISTICS };

/* With the weights' energy by feature, the noise is that of the result. Without it any feature may
 * be all that matters, so the noise is a count of the entries that a term hardly resolves. */
FR_ELEMENT int choose_terms(const float *sums, bool knows_weights, int32_t depth) {
    const float most_error = RANGE == 127 ? 0.0125F : 0.0004F, usual = 0.045F * (float)depth;
    float first = knows_weights ? most_error * most_error * sums[SIGNAL] : usual + 3 * sqrt(usual);
    float second = knows_weights ? first : 0.25F * (float)depth;
    /* Errors of one sign add up under weights of one sign. */
    bool is_biased = sums[DRIFT] * sums[DRIFT] > 9 * sums[SPREAD] &&
                     fabs(sums[DRIFT]) > most_error / 3 * fabs(sums[TOTAL]);
    bool is_doubtful = sums[SPREAD] > 0 && (depth < 256 || is_biased);
    return sums[SECOND_NOISE] > second ? 3 : sums[FIRST_NOISE] > first || is_doubtful ? 2 : 1;
}

/* Entries that tower over the ninth largest are kept as floats. If the rest still round too
 * coarsely, what rounding left over becomes a further term. */
FR_ELEMENT bool encode_dynamically(const source *x, GLOBAL const float *importance,
                                   ENCODED code *codes, gpu_row *row, scaling *used,
                                   LOCAL uint64_t *room, LOCAL float *float_room) {
    uint64_t ranked[RANKED];
    rank(x, ranked, room);
    bool is_finite = ranked[0] >> 32 < INFINITE_BITS;
    /* The largest goes near 2^60, which leaves room for the sums above and the rest below. */
    int exponent;
    frexp(is_finite ? magnitude_in(ranked[0]) : 1, &exponent);
    row->exponent = exponent - 60;
    scaling by = {0, power_of_two(-row->exponent / 2),
                  power_of_two(row->exponent / 2 - row->exponent), 0};
    /* Constant indices keep these arrays in registers. */
    by.kept = magnitude_in(ranked[0]);
    UNROLL
    for (int i = 0; i < GPU_MOST_OUTLIERS; i++) {
        if (is_finite && magnitude_in(ranked[i]) > TOWERING * magnitude_in(ranked[RANKED - 1])) {
            row->features[i] = (int32_t)ranked[i];
            row->values[i] = feature_of(x, (int32_t)ranked[i]) * by.first * by.second;
            row->outliers = i + 1;
            by.kept = magnitude_in(ranked[i + 1]);
        }
    }
    float kept = by.kept * by.first * by.second;
    by.to_steps = kept > 0x1p-100F ? RANGE / kept : 0;
    row->steps[0] = kept / RANGE;
    for (int t = 1; t < GPU_MOST_TERMS; t++)
        row->steps[t] = row->steps[t - 1] / (2 * RANGE);

    float sums[STATISTICS] = {0};
    for (int32_t k = THREAD(); k < x->padded; k += GROUP) {
        float v = is_finite ? in_steps(&by, feature_of(x, k)) : 0, left = v - rint(v);
        float last = (left * (2 * RANGE) - rint(left * (2 * RANGE))) * (1.0F / (2 * RANGE));
        float weight = importance && k < x->depth ? importance[k] : 0;
        codes[k] = (code)(int32_t)rint(v);
        sums[SIGNAL] += weight * v * v;
        sums[FIRST_NOISE] +=
            importance ? weight * left * left : left != 0 && fabs(v) < RANGE * (1.5F / 127);
        sums[SECOND_NOISE] +=
            importance ? weight * last * last : left != 0 && fabs(v) < 3.0F / RANGE;
        sums[TOTAL] += v;
        sums[DRIFT] += left;
        sums[SPREAD] += left * left;
    }
    UNROLL_REDUCTIONS
    for (int i = 0; i < STATISTICS; i++)
        sums[i] = group_sum(float_room, sums[i]);
    row->terms = choose_terms(sums, importance != 0, x->depth);

    *used = by;
    return is_finite;
}

FR_ELEMENT void encode_further(const source *x, const scaling *by, int terms, ENCODED code *codes) {
    for (int32_t k = THREAD(); k < x->padded; k += GROUP) {
        float v = in_steps(by, feature_of(x, k));
        for (int t = 1; t < terms; t++) {
            v = (v - rint(v)) * (2 * RANGE);
            codes[(t - 1) * (int64_t)x->padded + k] = (code)(int32_t)rint(v);
        }
    }
}

#endif

/* The buffers that encoding reads. */
typedef struct inputs {
    GLOBAL const char *x, *x_max;
    GLOBAL const float *scales, *importance;
    GLOBAL uint32_t *further_count;
} inputs;

FR_ELEMENT void encode_row(const gpu_linear *p, const inputs *in, int64_t index,
                           ENCODED code *codes, ENCODED gpu_row *rows, LOCAL uint64_t *room,
                           LOCAL float *float_room) {
    const int64_t position = p->first + index;
    source x = {in->x + place(&p->x, position),
                p->has_input_scales ? in->scales : 0,
                p->x_stride,
                (int32_t)p->shape.depth,
                (int32_t)p->shape.units * GPU_FEATURES_IN_UNIT(WEIGHTS),
                p->x.dtype};
    gpu_row row = {{1, 0, 0}, {0}, {0}, 1, 0, 0, (int32_t)(p->rows + (GPU_MOST_TERMS - 1) * index)};
    ENCODED code *own = codes + index * x.padded;
#if ARE_FLOATS
    bool is_finite = encode_floats(&x, own, &row, room);
#elif IS_DYNAMIC
    scaling by;
    bool is_finite = encode_dynamically(&x, p->has_importance ? in->importance : 0, own, &row, &by,
                                        room, float_room);
    if (p->compacts) {
        uint32_t before = THREAD() == 0 && row.terms > 1
                              ? ATOMIC_ADD(in->further_count, (uint32_t)row.terms - 1)
                              : 0;
        row.further = (int32_t)(p->rows + group_max(room, before));
    }
    if (row.terms > 1)
        encode_further(&x, &by, row.terms, codes + row.further * (int64_t)x.padded);
#else
    float maximum = p->x_max_offset >= 0
                        ? AT(float, in->x_max, p->x_max_offset + position * p->x_max_stride)
                        : p->input_max;
    bool is_finite = encode_at(&x, maximum, own, &row, room);
#endif
    if (!is_finite)
        row.steps[0] = fr_bits_float(0x7fc00000U);
    if (THREAD() == 0)
        rows[index] = row;
}

#if !IS_FUSED
KERNEL_FOR(3)
void encode(gpu_linear p, GLOBAL const char *x, GLOBAL const char *x_max,
            GLOBAL const float *input_scales, GLOBAL const float *importance,
            GLOBAL uint32_t *further_count, GLOBAL code *codes, GLOBAL gpu_row *rows) {
    SHARED uint64_t room[GROUP];
    SHARED float float_room[GROUP];
    const inputs in = {x, x_max, input_scales, importance, further_count};
    encode_row(&p, &in, GROUP_INDEX(), codes, rows, room, float_room);
}
#endif
