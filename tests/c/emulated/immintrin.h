/* Stands in for the compiler's header, so that the AVX-512 kernels' source runs on any processor.
 * SIMDe supplies the intrinsics, apart from three that Debian's release lacks. */
#ifndef FR_EMULATED_IMMINTRIN_H
#define FR_EMULATED_IMMINTRIN_H

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <math.h>
#include <simde/x86/avx512.h>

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

#endif
