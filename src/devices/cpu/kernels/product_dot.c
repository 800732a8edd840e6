/* The product of bytes, where one instruction adds four products: VNNI, and Arm's dotprod. */
#include "devices/cpu/kernels/byte_sums.h"

enum { PARTS = 1, CARRY_GROUPS = 0, REORDERS = true };

FR_INLINE fr_ints prepare(fr_ints unit, int part) {
    (void)part;
    return unit ^ (int32_t)((FR_WEIGHT_OFFSET - FR_DOT_OFFSET) * 0x01010101U);
}

#define multiply_add fr_dot_bytes
#include "devices/cpu/kernels/tile_product.h"

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    pack_records(codes, groups, tile, slot, -fr_offset_times(codes, groups, FR_DOT_OFFSET));
}

const fr_product_kernels FR_KERNEL(bytes) = {
    TILE_PRODUCT, .macs_per_cycle = 40 + 40 * FR_LANES / 16, .pack_term = pack_term};
