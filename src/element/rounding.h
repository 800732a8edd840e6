/* Quantising one value exactly, in integers, so that it needs neither doubles nor subnormals. The
 * including file defines FR_ELEMENT, the fixed-width integers, and fr_float_bits. */
#ifndef FR_ELEMENT_ROUNDING_H
#define FR_ELEMENT_ROUNDING_H

/* clamp(round_half_even(x * range / maximum)), for a range up to 32767. */
FR_ELEMENT int32_t fr_round_exactly(float x, float maximum, int32_t range) {
    uint32_t size = fr_float_bits(x) & 0x7fffffffU, limit = fr_float_bits(maximum) & 0x7fffffffU;
    /* A subnormal has the exponent of the least normal, and no leading one. */
    uint32_t size_steps = (size >> 23) - (size >> 23 != 0),
             limit_steps = (limit >> 23) - (limit >> 23 != 0);
    int32_t code = 0;
    if (size >= limit) {
        code = limit ? range : 0;
    } else if (limit_steps - size_steps < 18) {
        uint64_t numerator = (uint64_t)(size - (size_steps << 23)) * (uint64_t)range;
        uint64_t denominator = (uint64_t)(limit - (limit_steps << 23))
                               << (limit_steps - size_steps);
        uint64_t quotient = numerator / denominator, twice_rest = 2 * (numerator % denominator);
        code = (int32_t)quotient + (twice_rest + (quotient & 1) > denominator);
    }
    return fr_float_bits(x) >> 31 ? -code : code;
}

#endif
