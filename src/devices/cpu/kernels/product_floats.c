/* The product in float32. */
#include "devices/cpu/kernels/simd.h"

enum { PARTS = 1, CARRY_GROUPS = 0, REORDERS = false };

#define prepare(unit, part) ((void)(part), (unit))
#define multiply_add(sums, a, b) (fr_ints) fr_fma((fr_real)(a), (fr_real)(b), (fr_real)(sums))
#include "devices/cpu/kernels/tile_product.h"

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    pack_records(codes, groups, tile, slot, 0);
}

const fr_product_kernels FR_KERNEL(floats) = {TILE_PRODUCT, .macs_per_cycle = 16,
                                              .pack_term = pack_term};
