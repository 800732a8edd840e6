/* The product for AVX-512 BF16. It rounds the input to bfloat16 too, and flushes subnormals. */
#include "devices/cpu/kernels/simd.h"

enum { PARTS = 1, CARRY_GROUPS = 0, REORDERS = false };

#define prepare(unit, part) ((void)(part), (unit))

FR_INLINE fr_ints multiply_add(fr_ints sums, fr_ints weights, fr_ints pair) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(pair));
    return sums;
}

#include "devices/cpu/kernels/tile_product.h"

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    const fr_product_tile own = *tile;
    for (int64_t group = 0; group < groups; group++) {
        __m128bh rounded = _mm256_cvtneps_pbh(_mm256_loadu_ps((const float *)codes + group * 8));
        memcpy(record_at(&own, group, slot), &rounded, sizeof rounded);
    }
    memset(starting_sum(tile, groups, slot), 0, sizeof(int32_t));
}

const fr_product_kernels FR_KERNEL(bfloats) = {TILE_PRODUCT, .macs_per_cycle = 32,
                                               .pack_term = pack_term};
