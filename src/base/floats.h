/* The bits of floats, and the 16-bit floats, for host code. */
#ifndef FR_BASE_FLOATS_H
#define FR_BASE_FLOATS_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define FR_ELEMENT static inline __attribute__((always_inline))

FR_ELEMENT uint32_t fr_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

FR_ELEMENT float fr_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#include "element/half.h"

/* Of two floats with no sign. As integers they keep their order, and NaN is above them all. */
FR_ELEMENT float fr_larger_magnitude(float a, float b) {
    return fr_float_bits(a) > fr_float_bits(b) ? a : b;
}

/* Rounds towards zero and marks an inexact result in the last bit. A second rounding, to a type
 * at least two bits shorter, then gives what a single one would. */
FR_ELEMENT float fr_round_to_odd(double value) {
    float near = (float)value;
    uint32_t bits = fr_float_bits(near) - (uint32_t)(fabs((double)near) > fabs(value));
    return fr_bits_float(bits | (uint32_t)((double)near != value));
}

#endif
