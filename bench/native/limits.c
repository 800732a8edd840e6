/* What the hardware can do at best: its int8 instructions with no memory, and its memory with no
 * arithmetic. */
#include <omp.h>
#include <string.h>

#include "native.h"

#ifdef __x86_64__
#define EIGHT(step, width)                                                                    \
    step(width, 0) step(width, 1) step(width, 2) step(width, 3) step(width, 4) step(width, 5) \
        step(width, 6) step(width, 7)
#define THREE_STEPS(mm, sum)                                                                \
    "vpmaddubsw %%" mm "14, %%" mm "15, %%" mm "13; vpmaddwd %%" mm "14, %%" mm "13, %%" mm \
    "13; vpaddd %%" mm "13, %%" mm #sum ", %%" mm #sum ";"
#define ONE_STEP(mm, sum) "vpdpbusd %%" mm "14, %%" mm "15, %%" mm #sum ";"
#define ONE_VEX_STEP(mm, sum) "%{vex%} " ONE_STEP(mm, sum)
/* Twelve sums, so that no instruction waits for the one before it. */
#define TWELVE(step, mm) EIGHT(step, mm) step(mm, 8) step(mm, 9) step(mm, 10) step(mm, 11)
#define LOOP(body)                                                                           \
    __asm__ volatile("vzeroall; 1:" body "dec %0; jnz 1b; vzeroall"                          \
                     : "+r"(times)                                                           \
                     :                                                                       \
                     : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", \
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

/* Returns the multiply-adds in one instruction. */
static int multiply(const char *isa, int64_t times) {
    if (strcmp(isa, "avx2") == 0) {
        LOOP(TWELVE(THREE_STEPS, "ymm"));
        return 32;
    }
    if (strcmp(isa, "avx512") == 0) {
        LOOP(TWELVE(THREE_STEPS, "zmm"));
        return 64;
    }
    if (strcmp(isa, "avx512_vnni") == 0 || strcmp(isa, "avx512_bf16") == 0) {
        LOOP(TWELVE(ONE_STEP, "zmm"));
        return 64;
    }
    if (strcmp(isa, "avx_vnni") == 0) {
        LOOP(TWELVE(ONE_VEX_STEP, "ymm"));
        return 32;
    }
    return 0;
}

__attribute__((target_clones("avx512f", "avx2", "default")))
#else
static int multiply(const char *isa, int64_t times) {
    (void)isa;
    (void)times;
    return 0;
}
#endif
static uint64_t
combine(const uint64_t *words, int64_t count) {
    uint64_t lanes[32] = {0};
    for (int64_t i = 0; i + 32 <= count; i += 32)
        for (int lane = 0; lane < 32; lane++)
            lanes[lane] ^= words[i + lane];
    for (int lane = 1; lane < 32; lane++)
        lanes[0] ^= lanes[lane];
    return lanes[0];
}

double multiply_at_peak(const char *isa, int threads, int64_t times) {
    int width = 0;
#pragma omp parallel num_threads(threads) reduction(max : width)
    width = multiply(isa, times);
    return 12.0 * width * (double)times;
}

uint64_t read_memory(const uint64_t *words, int64_t count, int threads, int64_t times) {
    uint64_t total = 0;
#pragma omp parallel num_threads(threads) reduction(+ : total)
    {
        int64_t share = count / omp_get_num_threads() / 32 * 32;
        for (int64_t round = 0; round < times; round++) {
            total += combine(words + omp_get_thread_num() * share, share);
            __asm__ volatile("" : : : "memory");
        }
    }
    return total;
}
