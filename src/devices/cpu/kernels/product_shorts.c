/* The product of shorts. Two products can fill an int32, so the codes are kept small enough for a
 * run of them to fit, and each sum's high half is carried out after every run. */
#include <stdlib.h>

#include "devices/cpu/kernels/simd.h"

enum {
    GROUP_SHORTS = FR_GROUP / 2,
    PARTS = 1,
    CARRY_GROUPS = FR_SHORT_RUN / GROUP_SHORTS,
    REORDERS = false
};

#define prepare(unit, part) ((void)(part), (unit))
#define multiply_add fr_dot_shorts
#include "devices/cpu/kernels/tile_product.h"

/* Codes that are too large are seldom few, so this removes none. */
static int32_t make_safe(void *codes, int64_t groups, const uint16_t *bounds, int32_t *features,
                         int32_t capacity) {
    (void)bounds, (void)features, (void)capacity;
    for (const int16_t *run = codes; run < (int16_t *)codes + groups * GROUP_SHORTS;
         run += FR_SHORT_RUN) {
        int32_t sum = 0;
        for (int i = 0; i < FR_SHORT_RUN; i++)
            sum += abs(run[i]);
        if (sum > FR_SAFE_RUN_SUM)
            return -1;
    }
    return 0;
}

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    pack_records(codes, groups, tile, slot, 0);
}

const fr_product_kernels FR_KERNEL(shorts) = {TILE_PRODUCT, .macs_per_cycle = 2 * FR_LANES,
                                              .make_safe = make_safe, .pack_term = pack_term};
