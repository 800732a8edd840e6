#include "io/types.h"

#include <math.h>

#include "base/size.h"

static const fr_file_type types[] = {
    {"BOOL", FR_BOOL, .bits = 8},
    {"I8", FR_INT8, .bits = 8},
    {"I16", FR_INT16, .bits = 16},
    {"I32", FR_INT32, .bits = 32},
    {"I64", FR_INT64, .bits = 64},
    {"U8", FR_UINT8, .bits = 8},
    {"U16", FR_UINT16, .bits = 16},
    {"U32", FR_UINT32, .bits = 32},
    {"U64", FR_UINT64, .bits = 64},
    {"F16", FR_FLOAT16, .bits = 16},
    {"BF16", FR_BFLOAT16, .bits = 16},
    {"F32", FR_FLOAT32, .bits = 32},
    {"F64", FR_FLOAT64, .bits = 64},
    {"C64", FR_COMPLEX64, .bits = 64},
    {"F8_E5M2", FR_FLOAT32, 8, 5, 15, FR_IEEE_SPECIALS},
    {"F8_E4M3", FR_FLOAT32, 8, 4, 7, FR_ALL_ONES_IS_NAN},
    {"F8_E8M0", FR_FLOAT32, 8, 8, 127, FR_ALL_ONES_IS_NAN},
    {"F8_E5M2FNUZ", FR_FLOAT32, 8, 5, 16, FR_MINUS_ZERO_IS_NAN},
    {"F8_E4M3FNUZ", FR_FLOAT32, 8, 4, 8, FR_MINUS_ZERO_IS_NAN},
    {"F4", FR_FLOAT32, 4, 2, 1, FR_NO_SPECIALS},
    {"F6_E2M3", FR_DTYPE_DEFAULT, .bits = 6},
    {"F6_E3M2", FR_DTYPE_DEFAULT, .bits = 6},
};

const fr_file_type *fr_file_type_named(const char *name) {
    for (size_t i = 0; i < FR_COUNT_OF(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

const fr_file_type *fr_file_type_of(fr_dtype dtype) {
    for (size_t i = 0; i < FR_COUNT_OF(types); i++)
        if (types[i].dtype == dtype)
            return &types[i];
    return NULL;
}

static float value_of(const fr_file_type *type, int code) {
    /* A bare exponent has no sign, and no zero. */
    if (type->exponent_bits == type->bits)
        return code == UINT8_MAX ? NAN : ldexpf(1, code - type->bias);
    int sign = 1 << (type->bits - 1), fraction_bits = type->bits - 1 - type->exponent_bits;
    int magnitude = code & ~sign, exponent = magnitude >> fraction_bits,
        fraction = code & ((1 << fraction_bits) - 1);
    float value = ldexpf((float)(fraction + (exponent ? 1 << fraction_bits : 0)),
                         (exponent ? exponent : 1) - type->bias - fraction_bits);
    if (type->specials == FR_IEEE_SPECIALS && exponent == (1 << type->exponent_bits) - 1)
        value = fraction ? NAN : INFINITY;
    if ((type->specials == FR_ALL_ONES_IS_NAN && magnitude == sign - 1) ||
        (type->specials == FR_MINUS_ZERO_IS_NAN && code == sign))
        value = NAN;
    return code & sign ? -value : value;
}

void fr_widen_floats(const fr_file_type *type, const uint8_t *bytes, int64_t first, int64_t count,
                     float *values) {
    float table[UINT8_MAX + 1];
    int mask = (1 << type->bits) - 1;
    for (int code = 0; code <= UINT8_MAX; code++)
        table[code] = value_of(type, code & mask);
    for (int64_t i = 0, bit = first * type->bits; i < count; i++, bit += type->bits)
        values[i] = table[bytes[bit / 8] >> bit % 8];
}
