/* simd.h's vocabulary for AVX-512. */
#ifndef FR_CPU_SIMD_AVX512_H
#define FR_CPU_SIMD_AVX512_H

#include <immintrin.h>

FR_INLINE fr_real fr_fma(fr_real a, fr_real b, fr_real c) {
    return _mm512_fmadd_ps(a, b, c);
}

FR_INLINE fr_real fr_lesser(fr_real a, fr_real b) {
    return _mm512_min_ps(a, b);
}

FR_INLINE fr_real fr_greater(fr_real a, fr_real b) {
    return _mm512_max_ps(a, b);
}

FR_INLINE fr_real fr_if_less(fr_real a, fr_real b, fr_real yes, fr_real no) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

FR_INLINE fr_wide fr_wide_fma(fr_wide a, fr_wide b, fr_wide c) {
    return _mm512_fmadd_pd(a, b, c);
}

FR_INLINE fr_wide fr_wide_lesser(fr_wide a, fr_wide b) {
    return _mm512_min_pd(a, b);
}

FR_INLINE fr_wide fr_wide_greater(fr_wide a, fr_wide b) {
    return _mm512_max_pd(a, b);
}

FR_INLINE fr_wide fr_wide_if_less(fr_wide a, fr_wide b, fr_wide yes, fr_wide no) {
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), no, yes);
}

FR_INLINE fr_ints fr_truncate_pair(fr_wide first, fr_wide second) {
    return (fr_ints)_mm512_inserti64x4(_mm512_castsi256_si512(_mm512_cvttpd_epi32(first)),
                                       _mm512_cvttpd_epi32(second), 1);
}

FR_INLINE fr_real fr_narrow_pair(fr_wide first, fr_wide second) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(first)),
                              _mm512_cvtpd_ps(second), 1);
}

FR_INLINE fr_bits fr_min_bits(fr_bits a, fr_bits b) {
    return (fr_bits)_mm512_min_epu32((__m512i)a, (__m512i)b);
}

FR_INLINE fr_ints fr_shift_right(fr_ints v, fr_ints counts) {
    return (fr_ints)_mm512_srlv_epi32((__m512i)v, (__m512i)counts);
}

FR_INLINE fr_ints fr_gather(const void *table, fr_ints indices) {
    return (fr_ints)_mm512_i32gather_epi32((__m512i)indices, table, 4);
}

FR_INLINE fr_ints fr_max_ints(fr_ints a, fr_ints b) {
    return (fr_ints)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

FR_INLINE fr_ints fr_round(fr_real v) {
    return (fr_ints)_mm512_cvtps_epi32(v);
}

FR_INLINE unsigned fr_lanes_greater(fr_ints a, fr_ints b) {
    return _mm512_cmpgt_epi32_mask((__m512i)a, (__m512i)b);
}

FR_INLINE fr_real fr_load_part(const float *address, int count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), address);
}

FR_INLINE void fr_store_part(float *address, fr_real v, int count) {
    _mm512_mask_storeu_ps(address, (__mmask16)((1U << count) - 1), v);
}

FR_INLINE void fr_store_codes(int8_t *codes, const fr_ints v[4]) {
    __m512i bytes = _mm512_packs_epi16(_mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]),
                                       _mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]));
    fr_ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    fr_store_ints(codes, (fr_ints)_mm512_permutexvar_epi32((__m512i)order, bytes));
}

FR_INLINE fr_ints fr_multiply_pairs(fr_ints weights, fr_ints codes) {
    return (fr_ints)_mm512_maddubs_epi16((__m512i)weights, (__m512i)codes);
}

FR_INLINE fr_ints fr_add_shorts(fr_ints a, fr_ints b) {
    return (fr_ints)_mm512_add_epi16((__m512i)a, (__m512i)b);
}

FR_INLINE fr_ints fr_widen_shorts(fr_ints v) {
    return (fr_ints)_mm512_madd_epi16((__m512i)v, _mm512_set1_epi16(1));
}

FR_INLINE fr_real fr_load_bfloats(const uint16_t *address) {
    return (fr_real)((fr_bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)address))
                     << 16);
}

FR_INLINE void fr_zip(fr_ints a, fr_ints b, fr_ints halves[2]) {
    fr_ints order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    halves[0] = (fr_ints)_mm512_permutex2var_epi32((__m512i)a, (__m512i)order, (__m512i)b);
    halves[1] = (fr_ints)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(order + 8), (__m512i)b);
}

enum { FR_REGISTERS = 32 };

#if defined(__AVX512VNNI__) || defined(FR_EMULATED_VNNI)
#include "devices/cpu/kernels/simd_vnni.h"
#else
FR_INLINE fr_ints fr_dot_shorts(fr_ints sums, fr_ints a, fr_ints b) {
    sums += (fr_ints)_mm512_madd_epi16((__m512i)a, (__m512i)b);
    FR_PIN(sums);
    return sums;
}
#endif

#endif
