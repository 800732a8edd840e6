/* simd.h's vocabulary for 64-bit Arm. */
#ifndef FR_CPU_SIMD_NEON_H
#define FR_CPU_SIMD_NEON_H

#include <arm_neon.h>

#include "devices/cpu/kernels/simd_plain.h"

enum { FR_REGISTERS = 32 };

FR_INLINE fr_real fr_fma(fr_real a, fr_real b, fr_real c) {
    return vfmaq_f32(c, a, b);
}

FR_INLINE fr_wide fr_wide_fma(fr_wide a, fr_wide b, fr_wide c) {
    return vfmaq_f64(c, a, b);
}

FR_INLINE fr_bits fr_min_bits(fr_bits a, fr_bits b) {
    return vminq_u32(a, b);
}

FR_INLINE fr_ints fr_max_ints(fr_ints a, fr_ints b) {
    return vmaxq_s32(a, b);
}

FR_INLINE fr_ints fr_round(fr_real v) {
    return vcvtnq_s32_f32(v);
}

FR_INLINE unsigned fr_lanes_greater(fr_ints a, fr_ints b) {
    return vaddvq_u32(vcgtq_s32(a, b) & (fr_bits){1, 2, 4, 8});
}

FR_INLINE void fr_store_codes(int8_t *codes, const fr_ints v[4]) {
    int16x8_t first = vuzp1q_s16((int16x8_t)v[0], (int16x8_t)v[1]);
    int16x8_t second = vuzp1q_s16((int16x8_t)v[2], (int16x8_t)v[3]);
    vst1q_s8(codes, vuzp1q_s8((int8x16_t)first, (int8x16_t)second));
}

FR_INLINE fr_real fr_load_bfloats(const uint16_t *address) {
    return (fr_real)vshll_n_u16(vld1_u16(address), 16);
}

FR_INLINE fr_ints fr_widen_shorts(fr_ints v) {
    return vpaddlq_s16((int16x8_t)v);
}

FR_INLINE fr_ints fr_dot_shorts(fr_ints sums, fr_ints a, fr_ints b) {
    sums = vmlal_s16(sums, vmovn_s32(a), vmovn_s32(b));
    return vmlal_s16(sums, vshrn_n_s32(a, 16), vshrn_n_s32(b, 16));
}

#ifdef __ARM_FEATURE_DOTPROD
#define FR_DOT_OFFSET 0

FR_INLINE fr_ints fr_dot_bytes(fr_ints sums, fr_ints weights, fr_ints codes) {
    return vdotq_s32(sums, (int8x16_t)weights, (int8x16_t)codes);
}
#endif

#endif
