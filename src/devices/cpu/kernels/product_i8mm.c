/* The product of bytes for Arm's i8mm, whose instruction multiplies two columns by two terms over
 * eight features. A tile is [half group][slot] runs of eight codes, and then each slot's starting
 * sum. Terms go in pairs, and an odd one's partner is whatever follows it. */
#include "devices/cpu/kernels/byte_sums.h"
#include "devices/cpu/kernels/prefetch.h"

enum { TILE_PAIRS = 3, HALF = FR_GROUP / 2, VECTORS = FR_PANEL / FR_LANES };

static char *run_at(const fr_product_tile *tile, int64_t half, int64_t slot) {
    return tile->data + (half * tile->slots + slot) * HALF;
}

static int32_t *starting_sums(const fr_product_tile *tile, int32_t groups) {
    return (int32_t *)run_at(tile, 2 * (int64_t)groups, 0);
}

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    const fr_product_tile own = *tile;
    for (int64_t half = 0; half < 2 * (int64_t)groups; half++)
        memcpy(run_at(&own, half, slot), (const char *)codes + half * HALF, HALF);
    starting_sums(tile, groups)[slot] = -fr_offset_times(codes, groups, FR_WEIGHT_OFFSET);
}

FR_INLINE void dot_panel(const fr_product_tile *tile, const uint8_t *codes, int32_t groups,
                         int32_t *sums, int pairs) {
    /* Each is [column 0 or 1][term 0 or 1]. */
    int32x4_t totals[TILE_PAIRS][VECTORS][2] = {0};
    const int64_t stride = (int64_t)tile->slots * HALF;
    const int8_t *runs = (const int8_t *)tile->data;
    for (int32_t left = 2 * groups; left > 0; left--, runs += stride, codes += FR_GROUP_BYTES / 2) {
        __builtin_prefetch(codes + FR_PREFETCH_ALONG_PANELS, 0, 2);
        __builtin_prefetch(codes + FR_PREFETCH_ALONG_PANELS + FR_QUAD_BYTES, 0, 2);
        FR_UNROLL
        for (int64_t v = 0; v < VECTORS; v++) {
            fr_ints columns[2];
            fr_zip(fr_load_ints(codes + v * FR_VECTOR_BYTES),
                   fr_load_ints(codes + FR_QUAD_BYTES + v * FR_VECTOR_BYTES), columns);
            FR_UNROLL
            for (int64_t i = 0; i < 2 * (int64_t)pairs; i++)
                totals[i / 2][v][i % 2] =
                    vusmmlaq_s32(totals[i / 2][v][i % 2], (uint8x16_t)columns[i % 2],
                                 vld1q_s8(runs + i / 2 * FR_GROUP));
        }
    }
    FR_UNROLL
    for (int64_t t = 0; t < 2 * (int64_t)pairs; t++) {
        int32x4_t start = vdupq_n_s32(t < tile->terms ? starting_sums(tile, groups)[t] : 0);
        FR_UNROLL
        for (int64_t v = 0; v < VECTORS; v++) {
            const int32x4_t *both = totals[t / 2][v];
            int32x4_t own = t % 2 ? vuzp2q_s32(both[0], both[1]) : vuzp1q_s32(both[0], both[1]);
            fr_store_ints(sums + t * FR_STRIP + v * FR_LANES,
                          (fr_ints)((fr_bits)own + (fr_bits)start));
        }
    }
}

static void dot(const fr_product_tile *tile, const fr_weights *weights, void *sums) {
    for (int64_t p = 0; p < weights->panels; p++) {
        const uint8_t *codes = weights->codes + p * weights->panel_stride;
        int32_t *own = (int32_t *)sums + p * FR_PANEL;
        if (tile->terms <= 2)
            dot_panel(tile, codes, weights->groups, own, 1);
        else if (tile->terms <= 4)
            dot_panel(tile, codes, weights->groups, own, 2);
        else
            dot_panel(tile, codes, weights->groups, own, TILE_PAIRS);
    }
}

const fr_product_kernels FR_KERNEL(bytes) = {
    .tile_terms = 2 * TILE_PAIRS,
    .term_bytes = HALF, /* a starting sum, and room for the last partner */
    .group_bytes = FR_GROUP,
    .macs_per_cycle = 80,
    .pack_term = pack_term,
    .dot = dot,
};
