/* simd.h's vocabulary for AVX2 with FMA. */
#ifndef FR_CPU_SIMD_AVX2_H
#define FR_CPU_SIMD_AVX2_H

#include <immintrin.h>

FR_INLINE fr_real fr_fma(fr_real a, fr_real b, fr_real c) {
    return _mm256_fmadd_ps(a, b, c);
}

FR_INLINE fr_real fr_lesser(fr_real a, fr_real b) {
    return _mm256_min_ps(a, b);
}

FR_INLINE fr_real fr_greater(fr_real a, fr_real b) {
    return _mm256_max_ps(a, b);
}

FR_INLINE fr_real fr_if_less(fr_real a, fr_real b, fr_real yes, fr_real no) {
    return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

FR_INLINE fr_wide fr_wide_fma(fr_wide a, fr_wide b, fr_wide c) {
    return _mm256_fmadd_pd(a, b, c);
}

FR_INLINE fr_wide fr_wide_lesser(fr_wide a, fr_wide b) {
    return _mm256_min_pd(a, b);
}

FR_INLINE fr_wide fr_wide_greater(fr_wide a, fr_wide b) {
    return _mm256_max_pd(a, b);
}

FR_INLINE fr_wide fr_wide_if_less(fr_wide a, fr_wide b, fr_wide yes, fr_wide no) {
    return _mm256_blendv_pd(no, yes, _mm256_cmp_pd(a, b, _CMP_LT_OQ));
}

FR_INLINE fr_ints fr_truncate_pair(fr_wide first, fr_wide second) {
    return (fr_ints)_mm256_set_m128i(_mm256_cvttpd_epi32(second), _mm256_cvttpd_epi32(first));
}

FR_INLINE fr_real fr_narrow_pair(fr_wide first, fr_wide second) {
    return _mm256_set_m128(_mm256_cvtpd_ps(second), _mm256_cvtpd_ps(first));
}

FR_INLINE fr_bits fr_min_bits(fr_bits a, fr_bits b) {
    return (fr_bits)_mm256_min_epu32((__m256i)a, (__m256i)b);
}

FR_INLINE fr_ints fr_shift_right(fr_ints v, fr_ints counts) {
    return (fr_ints)_mm256_srlv_epi32((__m256i)v, (__m256i)counts);
}

FR_INLINE fr_ints fr_gather(const void *table, fr_ints indices) {
    return (fr_ints)_mm256_i32gather_epi32(table, (__m256i)indices, 4);
}

FR_INLINE fr_ints fr_max_ints(fr_ints a, fr_ints b) {
    return (fr_ints)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

FR_INLINE fr_ints fr_round(fr_real v) {
    return (fr_ints)_mm256_cvtps_epi32(v);
}

FR_INLINE unsigned fr_lanes_greater(fr_ints a, fr_ints b) {
    return (unsigned)_mm256_movemask_ps((fr_real)(a > b));
}

FR_INLINE __m256i fr_first_lanes(int count) {
    return (__m256i)((fr_ints){0, 1, 2, 3, 4, 5, 6, 7} < count);
}

FR_INLINE fr_real fr_load_part(const float *address, int count) {
    return _mm256_maskload_ps(address, fr_first_lanes(count));
}

FR_INLINE void fr_store_part(float *address, fr_real v, int count) {
    _mm256_maskstore_ps(address, fr_first_lanes(count), v);
}

FR_INLINE void fr_store_codes(int8_t *codes, const fr_ints v[4]) {
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]),
                                       _mm256_packs_epi32((__m256i)v[2], (__m256i)v[3]));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    fr_store_ints(codes, (fr_ints)_mm256_permutevar8x32_epi32(bytes, order));
}

FR_INLINE fr_ints fr_multiply_pairs(fr_ints weights, fr_ints codes) {
    return (fr_ints)_mm256_maddubs_epi16((__m256i)weights, (__m256i)codes);
}

FR_INLINE fr_ints fr_add_shorts(fr_ints a, fr_ints b) {
    return (fr_ints)_mm256_add_epi16((__m256i)a, (__m256i)b);
}

FR_INLINE fr_ints fr_widen_shorts(fr_ints v) {
    return (fr_ints)_mm256_madd_epi16((__m256i)v, _mm256_set1_epi16(1));
}

FR_INLINE fr_real fr_load_bfloats(const uint16_t *address) {
    return (fr_real)((fr_bits)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)address))
                     << 16);
}

FR_INLINE void fr_zip(fr_ints a, fr_ints b, fr_ints halves[2]) {
    __m256i low = _mm256_unpacklo_epi32((__m256i)a, (__m256i)b);
    __m256i high = _mm256_unpackhi_epi32((__m256i)a, (__m256i)b);
    halves[0] = (fr_ints)_mm256_permute2x128_si256(low, high, 0x20);
    halves[1] = (fr_ints)_mm256_permute2x128_si256(low, high, 0x31);
}

enum { FR_REGISTERS = 16 };

#if defined(__AVXVNNI__) || defined(__AVX512VNNI__)
#include "devices/cpu/kernels/simd_vnni.h"
#else
FR_INLINE fr_ints fr_dot_shorts(fr_ints sums, fr_ints a, fr_ints b) {
    sums += (fr_ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    FR_PIN(sums);
    return sums;
}
#endif

#endif
