/* Exact arithmetic on single values of any real type. */
#ifndef FR_BASE_NUMBER_H
#define FR_BASE_NUMBER_H

#include <ferrule/plugin.h>
#include <stdbool.h>

#include "base/floats.h"

static inline fr_number fr_number_of(double value) {
    return (fr_number){.value = value};
}

static inline fr_number fr_number_of_unsigned(uint64_t whole) {
    double value = (double)whole;
    return (fr_number){value, (int32_t)(whole - (value < 0x1p64 ? (uint64_t)value : 0)), 0};
}

static inline fr_number fr_number_of_signed(int64_t whole) {
    double value = (double)whole;
    uint64_t rounded = value < 0x1p63 ? (uint64_t)(int64_t)value : UINT64_C(1) << 63;
    return (fr_number){value, (int32_t)((uint64_t)whole - rounded), 0};
}

/* A whole number modulo 2^64, which is its bits in whichever 64-bit type can hold it. */
static inline uint64_t fr_number_bits(fr_number whole) {
    double value = whole.value;
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : value < 0x1p64 ? (uint64_t)value : 0;
    return bits + (uint64_t)(int64_t)whole.excess;
}

static inline bool fr_number_less(fr_number a, fr_number b) {
    return a.value < b.value || (a.value == b.value && a.excess < b.excess);
}

/* These two take arrays of the types that fr_compared_dtype gives. */
static inline fr_number fr_number_at(const void *array, fr_dtype dtype, int64_t index) {
    switch (dtype) {
    case FR_FLOAT32:
        return fr_number_of((double)((const float *)array)[index]);
    case FR_FLOAT64:
        return fr_number_of(((const double *)array)[index]);
    case FR_INT64:
        return fr_number_of_signed(((const int64_t *)array)[index]);
    default:
        return fr_number_of_unsigned(((const uint64_t *)array)[index]);
    }
}

static inline void fr_number_put(void *array, fr_dtype dtype, int64_t index, fr_number number) {
    if (dtype == FR_FLOAT32)
        ((float *)array)[index] = (float)number.value;
    else if (dtype == FR_FLOAT64)
        ((double *)array)[index] = number.value;
    else
        ((uint64_t *)array)[index] = fr_number_bits(number);
}

/* The nearest value of a float type. Any other type leaves it alone. */
FR_ELEMENT double fr_round_to(fr_dtype dtype, double value) {
    switch (dtype) {
    case FR_FLOAT16:
        return (double)fr_from_float16(fr_to_float16(fr_round_to_odd(value)));
    case FR_BFLOAT16:
        return (double)fr_from_bfloat16(fr_to_bfloat16(fr_round_to_odd(value)));
    case FR_FLOAT32:
        return (double)(float)value;
    default:
        return value;
    }
}

#endif
