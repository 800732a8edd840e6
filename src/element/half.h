/* Conversions to and from the 16-bit floats, rounding to nearest even. They have no branches, so
 * compilers vectorise loops over them. For float16, a NaN becomes quiet and keeps its payload, as
 * with x86's own instructions. The including file defines FR_ELEMENT, uint16_t, uint32_t, and the
 * scalar bit casts fr_float_bits and fr_bits_float. */
#ifndef FR_ELEMENT_HALF_H
#define FR_ELEMENT_HALF_H

FR_ELEMENT uint32_t fr_pick_bits(int condition, uint32_t yes, uint32_t no) {
    uint32_t mask = 0U - (uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}

FR_ELEMENT float fr_from_bfloat16(uint16_t narrow) {
    return fr_bits_float((uint32_t)narrow << 16);
}

FR_ELEMENT uint16_t fr_to_bfloat16(float value) {
    uint32_t bits = fr_float_bits(value);
    uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1U);
    int is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return (uint16_t)(fr_pick_bits(is_nan, bits | 0x00400000U, rounded) >> 16);
}

FR_ELEMENT float fr_from_float16(uint16_t narrow) {
    uint32_t magnitude = narrow & 0x7fffU;
    uint32_t rebias = fr_pick_bits(magnitude >= 0x7c00U, 224U << 23, 112U << 23);
    uint32_t subnormal = fr_float_bits((float)(int)magnitude * 0x1p-24F);
    uint32_t bits = fr_pick_bits(magnitude < 0x400U, subnormal, (magnitude << 13) + rebias);
    uint32_t quiet = fr_pick_bits(magnitude > 0x7c00U, 0x00400000U, 0U);
    return fr_bits_float(bits | quiet | ((narrow & 0x8000U) << 16));
}

FR_ELEMENT uint16_t fr_to_float16(float value) {
    uint32_t bits = fr_float_bits(value);
    uint32_t magnitude = bits & 0x7fffffffU;
    uint32_t normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    /* Beside 0.5, floats are 2^-24 apart, just as float16's subnormals are. */
    uint32_t subnormal = fr_float_bits(fr_bits_float(magnitude) + 0.5F) - fr_float_bits(0.5F);
    uint32_t narrow = fr_pick_bits(magnitude < (113U << 23), subnormal, normal);
    narrow = fr_pick_bits(magnitude >= (143U << 23), 0x7c00U, narrow);
    narrow = fr_pick_bits(magnitude > 0x7f800000U, 0x7e00U | ((bits >> 13) & 0x3ffU), narrow);
    return (uint16_t)(narrow | ((bits >> 16) & 0x8000U));
}

#endif
