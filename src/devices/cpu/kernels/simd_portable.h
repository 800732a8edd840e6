/* simd.h's vocabulary with no intrinsics. The compiler maps it to what every processor of the
 * architecture has, such as SSE2 or NEON. */
#ifndef FR_CPU_SIMD_PORTABLE_H
#define FR_CPU_SIMD_PORTABLE_H

#include "devices/cpu/kernels/simd_plain.h"

enum { FR_REGISTERS = 16 };

/* Not fused: without the instruction, fmaf costs a hundred times as much. */
FR_INLINE fr_real fr_fma(fr_real a, fr_real b, fr_real c) {
    return a * b + c;
}

FR_INLINE fr_wide fr_wide_fma(fr_wide a, fr_wide b, fr_wide c) {
    return a * b + c;
}

FR_INLINE fr_bits fr_min_bits(fr_bits a, fr_bits b) {
    return (fr_bits)fr_blend(a < b, (fr_ints)a, (fr_ints)b);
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

FR_INLINE void fr_store_codes(int8_t *codes, const fr_ints v[4]) {
    int32_t wide[4 * FR_LANES];
    memcpy(wide, v, sizeof wide);
    for (int i = 0; i < 4 * FR_LANES; i++)
        codes[i] = (int8_t)wide[i];
}

FR_INLINE fr_real fr_load_bfloats(const uint16_t *address) {
    return (fr_real)((fr_bits){address[0], address[1], address[2], address[3]} << 16);
}

FR_INLINE fr_ints fr_low_shorts(fr_ints v) {
    return (fr_ints)((fr_bits)v << 16) >> 16;
}

FR_INLINE fr_ints fr_widen_shorts(fr_ints v) {
    return fr_low_shorts(v) + (v >> 16);
}

FR_INLINE fr_ints fr_dot_shorts(fr_ints sums, fr_ints a, fr_ints b) {
    return sums + fr_low_shorts(a) * fr_low_shorts(b) + (a >> 16) * (b >> 16);
}

#endif
