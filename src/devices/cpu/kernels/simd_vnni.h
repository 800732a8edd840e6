/* simd.h's dot products for VNNI, at either width. They wrap, and never saturate. */
#ifndef FR_CPU_SIMD_VNNI_H
#define FR_CPU_SIMD_VNNI_H

#define FR_DOT_OFFSET 128

/* Given the intrinsics, GCC 12 copies every accumulator on every step, and spills them. */
#if defined(FR_EMULATED)
#define FR_VNNI(name, sums, a, b) \
    (sums) = (fr_ints)_mm512_##name##_epi32((__m512i)(sums), (__m512i)(a), (__m512i)(b))
#elif defined(__AVXVNNI__)
#define FR_VNNI(name, sums, a, b) \
    __asm__("%{vex%} vp" #name " %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b))
#else
#define FR_VNNI(name, sums, a, b) __asm__("vp" #name " %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b))
#endif

FR_INLINE fr_ints fr_dot_bytes(fr_ints sums, fr_ints weights, fr_ints codes) {
    FR_VNNI(dpbusd, sums, weights, codes);
    return sums;
}

FR_INLINE fr_ints fr_dot_shorts(fr_ints sums, fr_ints a, fr_ints b) {
    FR_VNNI(dpwssd, sums, a, b);
    return sums;
}

#endif
