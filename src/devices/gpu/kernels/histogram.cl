/* Any histogram, one axis to a launch. Each axis but the last adds its part to every sample's cell,
 * in a buffer. The last adds the samples up: in a table of the group's own where the cells fit in
 * TABLE_BYTES, and else straight into the result. */

#if SUMS == GPU_COUNTS
typedef uint32_t entry;
#else
typedef uint64_t entry;
#endif

#if SUMS == GPU_DOUBLES
#define PLUS(bits, value) DOUBLE_BITS(BITS_DOUBLE(bits) + BITS_DOUBLE(value))
#ifdef ATOMIC_ADD_WIDE
#define ADD(space, cell, value) ATOMIC_ADD_WIDE((double *)(cell), BITS_DOUBLE(value))
#else
#define ADD(space, cell, value)                                           \
    for (uint64_t seen = 0, expected = 1; seen != expected;) {            \
        expected = seen;                                                  \
        seen = ATOMIC_EXCHANGE_IF(cell, expected, PLUS(expected, value)); \
    }
#endif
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
                GLOBAL const threshold *thresholds, GLOBAL int32_t *cells,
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
        sample own = load_sample(samples + place(&p.samples, position), SAMPLES);
        int32_t cell = !p.is_first    ? cells[i]
                       : p.kept.dtype ? (int32_t)place(&p.kept, position)
                                      : 0;
        cell = is_masked(&p.missing, missing, position) ? IGNORED
                                                        : advance(cell, &p.axis, thresholds, own);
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
    if (nans && p.axis.has_flow && !p.squares_weights)
        ADD_INTEGER(GLOBAL, nan_count + p.nan_offset, nans);

    BARRIER();
    for (int32_t i = THREAD(); i < used; i += GROUP) {
        if (table[i] && i < p.cells)
            add_to_result(sums, p.sums_offset + 8 * i, table[i]);
        else if (table[i])
            add_to_result(squares, p.squares_offset + 8 * (i - p.cells), table[i]);
    }
}
