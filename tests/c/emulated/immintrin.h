/* Stands in for the compiler's header, so that the AVX-512 kernels' source runs on any processor.
 * SIMDe supplies the intrinsics, apart from those that Debian's release lacks. */
#ifndef FR_EMULATED_IMMINTRIN_H
#define FR_EMULATED_IMMINTRIN_H

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <math.h>
#include <simde/x86/avx512.h>

#include "amx.h"

#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_cvtps_epi32
#undef _mm512_madd_epi16 /* whose alias has the wrong arguments there */
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define __mmask16 simde__mmask16
#define _mm512_maskz_loadu_ps load_masked
#define _mm512_mask_storeu_ps store_masked
#define _mm512_cvtps_epi32 round_to_ints

static inline simde__m512 load_masked(simde__mmask16 mask, const float *address) {
    float lanes[16];
    for (int i = 0; i < 16; i++)
        lanes[i] = mask >> i & 1 ? address[i] : 0;
    return simde_mm512_loadu_ps(lanes);
}

static inline void store_masked(float *address, simde__mmask16 mask, simde__m512 v) {
    float lanes[16];
    simde_mm512_storeu_ps(lanes, v);
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1)
            address[i] = lanes[i];
}

static inline simde__m512i round_to_ints(simde__m512 v) {
    int32_t lanes[16];
    for (int i = 0; i < 16; i++)
        lanes[i] = fabsf(v[i]) < 0x1p31F ? (int32_t)nearbyintf(v[i]) : INT32_MIN;
    return simde_mm512_loadu_si512(lanes);
}

#define EACH_LANE(name, result_type, lane_type, lanes, value, ...) \
    static inline result_type name(__VA_ARGS__) {                  \
        lane_type all[lanes];                                      \
        for (int i = 0; i < (lanes); i++)                          \
            all[i] = (lane_type)(value);                           \
        result_type result;                                        \
        memcpy(&result, all, sizeof result);                       \
        return result;                                             \
    }
typedef int32_t int_lanes __attribute__((vector_size(64)));
EACH_LANE(truncate_doubles, simde__m256i, int32_t, 8, v[i], simde__m512d v)
EACH_LANE(narrow_doubles, simde__m256, float, 8, v[i], simde__m512d v)
EACH_LANE(gather_ints, simde__m512i, int32_t, 16, table[((int_lanes)indices)[i]],
          simde__m512i indices, const int32_t *table)
typedef uint16_t half_lanes __attribute__((vector_size(32)));
EACH_LANE(widen_halves, simde__m512i, int32_t, 16, ((half_lanes)v)[i], simde__m256i v)
#undef _mm512_cvtepu16_epi32
#undef _mm512_dpwssd_epi32
#define _mm512_cvtepu16_epi32 widen_halves
#define _mm512_dpwssd_epi32(sums, a, b) _mm512_add_epi32(sums, _mm512_madd_epi16(a, b))
#undef _mm512_cvttpd_epi32
#undef _mm512_cvtpd_ps
#undef _mm512_i32gather_epi32
#define _mm512_cvttpd_epi32 truncate_doubles
#define _mm512_cvtpd_ps narrow_doubles
#define _mm512_i32gather_epi32(indices, table, scale) gather_ints(indices, table)

#endif
