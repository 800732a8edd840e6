/* Strided copies and casts. A value goes through the widest type of its family, so it is rounded
 * once. */

/* Keeps 24 bits, and marks the last if any are lost. A second rounding is then like a single one.
 */
FR_ELEMENT float unsigned_to_odd(uint64_t value) {
    int lost = value >> 24 ? 40 - LEADING_ZEROS(value) : 0;
    return ldexp((float)(uint32_t)(value >> lost | (value >> lost << lost != value)), lost);
}

FR_ELEMENT void from_integer(GLOBAL char *at, int dtype, int size, uint64_t bits,
                             bool is_negative) {
    uint64_t magnitude = is_negative ? 0 - bits : bits;
    if (is_integer(dtype)) {
        store_bits(at, size, dtype == FR_BOOL ? bits != 0 : bits);
#if HAS_DOUBLES
    } else if (dtype == FR_FLOAT64) {
        AT(double, at, 0) = is_negative ? -(double)magnitude : (double)magnitude;
#endif
    } else {
        float value = dtype == FR_FLOAT32 ? (float)magnitude : unsigned_to_odd(magnitude);
        store_float(at, dtype, is_negative ? -value : value);
    }
}

/* Truncates and saturates. */
#define DEFINE_TO_INTEGER(name, type)                                                           \
    FR_ELEMENT uint64_t name(type value, int dtype, int size) {                                 \
        bool is_signed = dtype <= FR_INT64;                                                     \
        uint64_t most = ~(uint64_t)0 >> (64 - 8 * size + is_signed);                            \
        type length = fabs(value);                                                              \
        uint64_t whole = length >= 0x1p64F ? ~(uint64_t)0 : length >= 1 ? (uint64_t)length : 0; \
        if (value < 0)                                                                          \
            return !is_signed ? 0 : whole > most ? ~most : 0 - whole;                           \
        return whole > most ? most : whole;                                                     \
    }

DEFINE_TO_INTEGER(float_to_integer, float)

#if HAS_DOUBLES
DEFINE_TO_INTEGER(double_to_integer, double)

#endif

/* Both types are real. */
FR_ELEMENT void cast_real(GLOBAL char *to, int to_dtype, int size, GLOBAL const char *from,
                          int dtype) {
    if (dtype == to_dtype) {
        store_bits(to, size, load_bits(from, size));
    } else if (to_dtype == FR_BOOL) {
        *to = is_nonzero(from, dtype);
    } else if (is_integer(dtype)) {
        int64_t value = load_integer(from, dtype);
        from_integer(to, to_dtype, size, (uint64_t)value, dtype != FR_UINT64 && value < 0);
#if HAS_DOUBLES
    } else if (dtype == FR_FLOAT64) {
        double value = AT(double, from, 0);
        if (is_integer(to_dtype))
            store_bits(to, size, double_to_integer(value, to_dtype, size));
        else
            store_double(to, to_dtype, value);
#endif
    } else if (is_integer(to_dtype)) {
        store_bits(to, size, float_to_integer(load_float(from, dtype), to_dtype, size));
    } else {
        store_float(to, to_dtype, load_float(from, dtype));
    }
}

KERNEL void copy(gpu_copy p, GLOBAL const char *source, GLOBAL char *result) {
    int from_part = part_of(p.from.dtype), to_part = part_of(p.to.dtype);
    bool from_complex = from_part != p.from.dtype, to_complex = to_part != p.to.dtype;
    int size = p.to_size >> to_complex;
    FOR_OWN(i, p.count) {
        GLOBAL const char *from = source + place(&p.from, i);
        GLOBAL char *to = result + place(&p.to, i);
        cast_real(to, to_part, size, from, from_part);
        if (to_complex && from_complex)
            cast_real(to + size, to_part, size, from + p.from_size / 2, from_part);
        else if (to_complex)
            store_bits(to + size, size, 0);
        else if (from_complex)
            *to |= is_nonzero(from + p.from_size / 2, from_part);
    }
}
