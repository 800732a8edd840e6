/* Histograms, one axis to a launch. Each axis but the last adds its part to every sample's cell, in
 * a buffer. The last adds the samples up: in a table of the group's own where the cells fit in
 * TABLE_BYTES, and else straight into the result. */

enum { IGNORED = -1, NOT_A_NUMBER = -2 };

#if SUMS == GPU_COUNTS
typedef uint32_t entry;
#else
typedef uint64_t entry;
#endif

FR_ELEMENT float offset_of(const gpu_binning *p, GLOBAL const char *at, uint64_t key) {
    if (is_integer(SAMPLES))
        return key < p->origin ? -1.0F : (float)(key - p->origin);
    if (SAMPLES != FR_FLOAT64)
        return load_float(at, SAMPLES) - fr_bits_float((uint32_t)p->origin);
#if HAS_DOUBLES
    return (float)(AT(double, at, 0) - BITS_DOUBLE(p->origin));
#else
    return 0;
#endif
}

/* How many thresholds are at most the key. Arithmetic guesses it, and only comparisons decide. */
FR_ELEMENT int32_t find_slot(const gpu_binning *p, GLOBAL const uint64_t *thresholds,
                             GLOBAL const char *at, uint64_t key) {
    if (p->threshold_count < 0) {
        uint64_t zero = SAMPLES == FR_UINT64 ? 0 : SIGN_64;
        return key < zero ? 0 : (int32_t)min(key - zero, (uint64_t)p->bins) + 1;
    }
    int32_t low = 0, count = p->threshold_count;
    if (count > 1) {
        float guess = offset_of(p, at, key) * p->scale;
        int32_t bin = min((int32_t)fmin(fmax(guess, 0.0F), 0x1p30F), count - 2);
        if ((thresholds[bin] <= key) & (key < thresholds[bin + 1]))
            return bin + 1;
    }
    for (; count > 1; count -= count / 2)
        low += thresholds[low + count / 2 - 1] <= key ? count / 2 : 0;
    return low + (count == 1 && thresholds[low] <= key);
}

/* In two halves, since 64-bit atomics are optional. The sum is right once every thread is done. */
#define ADD_INTEGER(space, cell, value)                                                \
    do {                                                                               \
        space uint32_t *halves = (space uint32_t *)(cell);                             \
        uint32_t low = (uint32_t)(value), before = ATOMIC_ADD(halves, low);            \
        uint32_t high = (uint32_t)((uint64_t)(value) >> 32) + (before + low < before); \
        if (high)                                                                      \
            ATOMIC_ADD(halves + 1, high);                                              \
    } while (0)

#if SUMS == GPU_DOUBLES
#define PLUS(bits, value) DOUBLE_BITS(BITS_DOUBLE(bits) + BITS_DOUBLE(value))
#define ADD(space, cell, value)                                           \
    for (uint64_t seen = 0, expected = 1; seen != expected;) {            \
        expected = seen;                                                  \
        seen = ATOMIC_EXCHANGE_IF(cell, expected, PLUS(expected, value)); \
    }
#else
#define PLUS(bits, value) ((bits) + (value))
#define ADD ADD_INTEGER
#endif

FR_ELEMENT void add_to_table(LOCAL entry *cell, uint64_t value) {
#if GROUP == 1
    *cell = (entry)PLUS(*cell, value);
#elif SUMS == GPU_COUNTS
    ATOMIC_ADD(cell, (uint32_t)value);
#else
    ADD(LOCAL, cell, value);
#endif
}

FR_ELEMENT void add_to_result(GLOBAL char *result, int64_t offset, uint64_t value) {
    ADD(GLOBAL, &AT(uint64_t, result, offset), value);
}

KERNEL void bin(gpu_binning p, GLOBAL const char *samples, GLOBAL const char *missing,
                GLOBAL const uint64_t *thresholds, GLOBAL int32_t *cells,
                GLOBAL const char *weights, GLOBAL const char *missing_weights, GLOBAL char *sums,
                GLOBAL char *squares, GLOBAL char *nan_count) {
#if IS_PLAIN
    /* All of this is so already. Saying it lets the compiler drop the other cases. */
    p.samples.ndim = p.weights.ndim = p.is_first = p.is_last = p.is_private = 1;
    p.missing.dtype = p.missing_weights.dtype = p.kept.dtype = 0;
#endif
    SHARED entry table[TABLE_BYTES / sizeof(entry)];
    const bool has_squares = SUMS == GPU_DOUBLES && p.has_squares;
    const int32_t used = p.is_private ? (int32_t)p.cells << has_squares : 0;
    for (int32_t i = THREAD(); i < used; i += GROUP)
        table[i] = 0;
    BARRIER();

    uint32_t nans = 0;
    FOR_OWN(i, p.count) {
        int64_t position = p.first + i;
        GLOBAL const char *at = samples + place(&p.samples, position);
        sample own = load_sample(at, SAMPLES);
        int32_t cell = !p.is_first    ? cells[i]
                       : p.kept.dtype ? (int32_t)place(&p.kept, position)
                                      : 0;
        int32_t slot = find_slot(&p, thresholds, at, own.key) - !p.has_flow;
        if (cell == IGNORED || is_masked(&p.missing, missing, position))
            cell = IGNORED;
        else if (own.is_nan || cell == NOT_A_NUMBER)
            cell = NOT_A_NUMBER;
        else
            cell = p.has_flow || (uint32_t)slot < (uint32_t)p.bins ? cell + slot * p.cell_stride
                                                                   : IGNORED;
        if (!p.is_last)
            cells[i] = cell;
        if (!p.is_last || cell == IGNORED)
            continue;

        uint64_t value = 1, square = 0;
#if SUMS != GPU_COUNTS
        GLOBAL const char *weight = weights + place(&p.weights, position);
        if (is_masked(&p.missing_weights, missing_weights, position))
            continue;
#endif
#if SUMS == GPU_INTEGERS
        value = (uint64_t)load_integer(weight, p.weights.dtype);
#elif SUMS == GPU_DOUBLES
        double real = load_double(weight, p.weights.dtype);
        if (p.skips_nan_weights && real != real)
            continue;
        value = DOUBLE_BITS(p.squares_weights ? real * real : real);
        square = DOUBLE_BITS(real * real);
#endif
        if (cell == NOT_A_NUMBER) {
            nans++;
        } else if (p.is_private) {
            add_to_table(table + cell, value);
            if (has_squares)
                add_to_table(table + p.cells + cell, square);
        } else {
            add_to_result(sums, p.sums_offset + 8 * (int64_t)cell, value);
            if (has_squares)
                add_to_result(squares, p.squares_offset + 8 * (int64_t)cell, square);
        }
    }
    if (nans && p.has_flow && !p.squares_weights)
        ADD_INTEGER(GLOBAL, nan_count + p.nan_offset, nans);

    BARRIER();
    for (int32_t i = THREAD(); i < used; i += GROUP) {
        if (table[i] && i < p.cells)
            add_to_result(sums, p.sums_offset + 8 * i, table[i]);
        else if (table[i])
            add_to_result(squares, p.squares_offset + 8 * (i - p.cells), table[i]);
    }
}
