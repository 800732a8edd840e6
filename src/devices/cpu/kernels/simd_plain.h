/* The part of simd.h's vocabulary that needs no intrinsics at 128 bits. */
#ifndef FR_CPU_SIMD_PLAIN_H
#define FR_CPU_SIMD_PLAIN_H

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

FR_INLINE fr_ints fr_shift_right(fr_ints v, fr_ints counts) {
    return (fr_ints)((fr_bits)v >> counts[0]);
}

FR_INLINE fr_ints fr_gather(const void *table, fr_ints indices) {
    const int32_t *entries = table;
    return (fr_ints){entries[indices[0]], entries[indices[1]], entries[indices[2]],
                     entries[indices[3]]};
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

typedef int16_t fr_shorts __attribute__((vector_size(FR_VECTOR_BYTES)));
typedef uint16_t fr_short_bits __attribute__((vector_size(FR_VECTOR_BYTES)));

/* Each short's low or high byte, with its sign. */
FR_INLINE fr_shorts fr_signed_bytes(fr_ints v, bool high) {
    return (fr_shorts)((fr_short_bits)v << (high ? 0 : 8)) >> 8;
}

FR_INLINE fr_ints fr_multiply_pairs(fr_ints weights, fr_ints codes) {
    fr_short_bits both = (fr_short_bits)weights;
    return (fr_ints)((both & 0xff) * (fr_short_bits)fr_signed_bytes(codes, false) +
                     (both >> 8) * (fr_short_bits)fr_signed_bytes(codes, true));
}

FR_INLINE fr_ints fr_add_shorts(fr_ints a, fr_ints b) {
    return (fr_ints)((fr_short_bits)a + (fr_short_bits)b);
}

FR_INLINE void fr_zip(fr_ints a, fr_ints b, fr_ints halves[2]) {
    halves[0] = (fr_ints){a[0], b[0], a[1], b[1]};
    halves[1] = (fr_ints){a[2], b[2], a[3], b[3]};
}

#endif
