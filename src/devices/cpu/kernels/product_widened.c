/* The product for bfloat16 weights where no instruction takes them: each is widened as it is read.
 */
#include "devices/cpu/kernels/simd.h"

enum { PARTS = 2, CARRY_GROUPS = 0, REORDERS = false };

FR_INLINE fr_ints prepare(fr_ints unit, int part) {
    return (fr_ints)(part ? (fr_bits)unit & 0xffff0000U : (fr_bits)unit << 16);
}

#define multiply_add(sums, a, b) (fr_ints) fr_fma((fr_real)(a), (fr_real)(b), (fr_real)(sums))
#include "devices/cpu/kernels/tile_product.h"

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    pack_records(codes, groups, tile, slot, 0);
}

const fr_product_kernels FR_KERNEL(bfloats) = {TILE_PRODUCT, .macs_per_cycle = 16,
                                               .pack_term = pack_term};
