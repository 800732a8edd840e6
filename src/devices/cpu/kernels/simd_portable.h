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

FR_INLINE fr_wide fr_wide_fma(fr_wide a, fr_wide b, fr_wide c) {
    return a * b + c;
}

FR_INLINE fr_wide fr_wide_if_less(fr_wide a, fr_wide b, fr_wide yes, fr_wide no) {
    return (fr_wide)fr_blend((fr_ints)(a < b), (fr_ints)yes, (fr_ints)no);
}

FR_INLINE fr_wide fr_wide_lesser(fr_wide a, fr_wide b) {
    return fr_wide_if_less(a, b, a, b);
}

FR_INLINE fr_wide fr_wide_greater(fr_wide a, fr_wide b) {
    return fr_wide_if_less(b, a, a, b);
}

typedef double fr_wide_pair __attribute__((vector_size(2 * FR_VECTOR_BYTES)));

FR_INLINE fr_ints fr_truncate_pair(fr_wide first, fr_wide second) {
    return __builtin_convertvector((fr_wide_pair){first[0], first[1], second[0], second[1]},
                                   fr_ints);
}

FR_INLINE fr_real fr_narrow_pair(fr_wide first, fr_wide second) {
    return __builtin_convertvector((fr_wide_pair){first[0], first[1], second[0], second[1]},
                                   fr_real);
}

FR_INLINE fr_bits fr_min_bits(fr_bits a, fr_bits b) {
    return (fr_bits)fr_blend(a < b, (fr_ints)a, (fr_ints)b);
}

FR_INLINE fr_ints fr_shift_right(fr_ints v, fr_ints counts) {
    return (fr_ints)((fr_bits)v >> counts[0]);
}

FR_INLINE fr_ints fr_gather(const void *table, fr_ints indices) {
    const int32_t *entries = table;
    return (fr_ints){entries[indices[0]], entries[indices[1]], entries[indices[2]],
                     entries[indices[3]]};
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
