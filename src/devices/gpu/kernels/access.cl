/* Reads and writes elements of any type as values. */

FR_ELEMENT T load_part(GLOBAL const char *at, int dtype) {
#if KIND == 0
    return is_nonzero(at, dtype);
#elif KIND == 1
    return (T)load_integer(at, dtype);
#elif TYPE == FR_FLOAT32 || TYPE == FR_COMPLEX64
    return load_float(at, dtype);
#else
    return load_double(at, dtype);
#endif
}

FR_ELEMENT void store_part(GLOBAL char *at, int dtype, T part) {
#if KIND < 2
    store_bits(at, SIZE_OF(dtype), (uint64_t)part);
#elif TYPE == FR_FLOAT32 || TYPE == FR_COMPLEX64
    store_float(at, dtype, part);
#else
    store_double(at, dtype, part);
#endif
}

FR_ELEMENT V load_value(GLOBAL const char *at, int dtype) {
#if KIND == 1 || KIND == 2
    return load_part(at, dtype);
#else
    const int part = part_of(dtype);
    const T re = load_part(at, part), im = part == dtype ? 0 : load_part(at + SIZE_OF(part), part);
#if KIND == 0
    return re | im;
#else
    return OF(pair)(re, im);
#endif
#endif
}

FR_ELEMENT void store_value(GLOBAL char *at, int dtype, V value) {
#if KIND == 3
    store_part(at, part_of(dtype), value.re);
    store_part(at + SIZE_OF(part_of(dtype)), part_of(dtype), value.im);
#else
    store_part(at, dtype, value);
#endif
}

FR_ELEMENT V combine(int reduction, V a, V b) {
#if KIND < 3
    if (reduction > FR_PROD)
        return reduction == FR_MIN ? OF(minimum)(a, b) : OF(maximum)(a, b);
#endif
    return reduction == FR_SUM ? OF(add)(a, b) : OF(multiply)(a, b);
}
