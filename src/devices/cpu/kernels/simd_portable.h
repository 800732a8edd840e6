/* simd.h's vocabulary with no intrinsics. The compiler maps it to what every processor of the
 * architecture has, such as SSE2 or NEON. */
#ifndef FR_CPU_SIMD_PORTABLE_H
#define FR_CPU_SIMD_PORTABLE_H

/* Not fused: without the instruction, fmaf costs a hundred times as much. */
FR_INLINE fr_real fr_fma(fr_real a, fr_real b, fr_real c) {
    return a * b + c;
}

FR_INLINE fr_ints fr_blend(fr_ints mask, fr_ints yes, fr_ints no) {
    return (yes & mask) | (no & ~mask);
}

FR_INLINE fr_real fr_if_less(fr_real a, fr_real b, fr_real yes, fr_real no) {
    return (fr_real)fr_blend(a < b, (fr_ints)yes, (fr_ints)no);
}

FR_INLINE fr_real fr_lesser(fr_real a, fr_real b) {
    return fr_if_less(a, b, a, b);
}

FR_INLINE fr_real fr_greater(fr_real a, fr_real b) {
    return fr_if_less(b, a, a, b);
}

FR_INLINE fr_ints fr_max_ints(fr_ints a, fr_ints b) {
    return fr_blend(a > b, a, b);
}

FR_INLINE fr_ints fr_round(fr_real v) {
    const float rounder = 12582912.0F; /* 1.5 * 2^23: floats near it are the integers */
    return (fr_ints)(fr_to_bits(v + rounder) - fr_to_bits(fr_splat(rounder)));
}

FR_INLINE unsigned fr_lanes_greater(fr_ints a, fr_ints b) {
    unsigned lanes = 0;
    for (int i = 0; i < FR_LANES; i++)
        lanes |= (unsigned)(a[i] > b[i]) << i;
    return lanes;
}

FR_INLINE fr_real fr_load_part(const float *address, int count) {
    fr_real v = {0};
    for (int i = 0; i < count; i++)
        v[i] = address[i];
    return v;
}

FR_INLINE void fr_store_part(float *address, fr_real v, int count) {
    for (int i = 0; i < count; i++)
        address[i] = v[i];
}

FR_INLINE void fr_store_codes(int8_t *codes, const fr_ints v[4]) {
    int32_t wide[4 * FR_LANES];
    memcpy(wide, v, sizeof wide);
    for (int i = 0; i < 4 * FR_LANES; i++)
        codes[i] = (int8_t)wide[i];
}

#endif
