/* Rows to codes, and back. */

/* Raises each row's maximum, which starts at zero, and the flag to the largest magnitude of all. */
KERNEL void measure(gpu_quantize p, GLOBAL const char *values, GLOBAL char *maxima,
                    GLOBAL uint32_t *largest) {
    SHARED uint64_t room[GROUP];
    int64_t pieces = (p.depth + p.piece - 1) / p.piece;
    uint32_t overall = 0;
    for (int64_t task = GROUP_INDEX(); task < p.rows * pieces; task += GROUPS()) {
        int64_t row = task / pieces, start = task % pieces * p.piece;
        uint32_t own = 0;
        for (int64_t k = start + THREAD(); k < least(start + p.piece, p.depth); k += GROUP) {
            float value = load_float(values + place(&p.values, row * p.depth + k), p.values.dtype);
            own = max(own, fr_float_bits(value) & MAGNITUDE);
        }
        own = (uint32_t)group_max(room, own);
        overall = max(overall, own);
        if (THREAD() == 0 && p.measures)
            ATOMIC_MAX(&AT(uint32_t, maxima, p.maxima_offset + 4 * row), own);
    }
    if (THREAD() == 0)
        ATOMIC_MAX(largest, overall);
}

KERNEL void quantize(gpu_quantize p, GLOBAL const char *values, GLOBAL const char *maxima,
                     GLOBAL char *codes) {
    FOR_OWN(i, p.rows * p.depth) {
        float value = load_float(values + place(&p.values, i), p.values.dtype);
        int32_t code =
            quantize_value(value, AT(float, maxima, p.maxima_offset + i / p.depth * 4), p.range);
        if (p.codes.dtype == FR_INT8)
            AT(int8_t, codes, place(&p.codes, i)) = (int8_t)code;
        else
            AT(int16_t, codes, place(&p.codes, i)) = (int16_t)code;
    }
}

#if HAS_DOUBLES
KERNEL void dequantize(gpu_quantize p, GLOBAL char *values, GLOBAL const char *maxima,
                       GLOBAL const char *codes) {
    FOR_OWN(i, p.rows * p.depth) {
        double step = (double)AT(float, maxima, p.maxima_offset + i / p.depth * 4) / p.range;
        AT(float, values, place(&p.values, i)) =
            (float)((double)load_integer(codes + place(&p.codes, i), p.codes.dtype) * step);
    }
}
#endif
