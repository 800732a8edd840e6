/* The product for 4-bit weights. A group is unpacked into registers once, and the terms stream past
 * it, with their float sums in L1. */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

enum {
    GROUP_LENGTH = 2 * FR_GROUP,
    OFFSET = 8,
    PANEL_VECTORS = FR_PANEL / FR_LANES,
    VECTORS = FR_REGISTERS / 16, /* at once */
    BLOCK_PANELS = VECTORS > PANEL_VECTORS ? VECTORS / PANEL_VECTORS : 1
};

/* A tile is [group][slot] of these. */
typedef struct record {
    int8_t codes[GROUP_LENGTH];
    /* What cancels the weights' offset over the whole group, and over its first half. */
    int32_t whole, half;
} record;

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    record *own = (record *)tile->data + slot;
    const int64_t slots = tile->slots;
    for (int64_t group = 0; group<groups; group += FR_VECTOR_BYTES> GROUP_LENGTH ? 2 : 1) {
        /* Each half group's sum ends in every fourth lane. */
        const int8_t *from = (const int8_t *)codes + group * GROUP_LENGTH;
        int32_t halves[FR_VECTOR_BYTES > GROUP_LENGTH ? 4 : 2];
        FR_UNROLL
        for (size_t at = 0; at < FR_COUNT_OF(halves); at += FR_LANES / 4) {
            fr_ints sums = fr_widen_shorts(fr_multiply_pairs(OFFSET * 0x01010101 + (fr_ints){0},
                                                             fr_load_ints(from + at * FR_GROUP)));
            sums += fr_swap_lanes(sums, 1);
            sums += fr_swap_lanes(sums, 2);
            FR_UNROLL
            for (int half = 0; half < FR_LANES / 4; half++)
                halves[at + half] = sums[4 * half];
        }
        FR_UNROLL
        for (int64_t i = 0; i < (int64_t)FR_COUNT_OF(halves) / 2; i++, own += slots) {
            memcpy(own->codes, from + i * GROUP_LENGTH, GROUP_LENGTH);
            own->half = -halves[2 * i];
            own->whole = own->half - halves[2 * i + 1];
        }
    }
}

#ifdef FR_DOT_OFFSET
#define START(correction) (correction)
#define ADD(sums, weights, codes) fr_dot_bytes(sums, weights, codes)
#define FINISH(sums, correction) (sums)
#else
/* A short holds a whole group's products: 16 * 15 * 128 is under 2^15. */
#define START(correction) ((fr_ints){0})
#define ADD(sums, weights, codes) fr_add_shorts(sums, fr_multiply_pairs(weights, codes))
#define FINISH(sums, correction) (fr_widen_shorts(sums) + (correction))
#endif

/* Some vectors of columns, at the start of a group or of its second half. */
typedef struct columns {
    const uint8_t *codes[VECTORS];
    const uint16_t *scales[VECTORS];
} columns;

FR_INLINE void multiply(columns at, int first_unit, int units, const record *records, int32_t terms,
                        float *sums) {
    fr_ints weights[FR_GROUP / 2][VECTORS];
    fr_real scales[VECTORS];
    FR_UNROLL
    for (int v = 0; v < VECTORS; v++) {
        scales[v] = fr_load_bfloats(at.scales[v]);
        FR_UNROLL
        for (int64_t unit = 0; unit < units; unit++) {
            fr_bits both = (fr_bits)fr_load_ints(at.codes[v] + (first_unit + unit) * FR_QUAD_BYTES);
            weights[2 * unit][v] = (fr_ints)(both & 0x0f0f0f0fU);
            weights[2 * unit + 1][v] = (fr_ints)(both >> 4 & 0x0f0f0f0fU);
        }
    }
    for (const record *own = records; own < records + terms; own++, sums += FR_STRIP) {
        fr_ints correction = units == 4 ? fr_broadcast(&own->whole)
                             : first_unit == 0
                                 ? fr_broadcast(&own->half)
                                 : fr_broadcast(&own->whole) - fr_broadcast(&own->half);
        fr_ints totals[VECTORS];
        FR_UNROLL
        for (int64_t quad = 0; quad < 2 * (int64_t)units; quad++) {
            fr_ints codes = fr_broadcast(own->codes + 8 * (int64_t)first_unit + 4 * quad);
            FR_UNROLL
            for (int v = 0; v < VECTORS; v++) {
                totals[v] = ADD(quad ? totals[v] : START(correction), weights[quad][v], codes);
                FR_PIN(totals[v]);
            }
        }
        FR_UNROLL
        for (int64_t v = 0; v < VECTORS; v++)
            fr_store(sums + v * FR_LANES, fr_fma(fr_to_real(FINISH(totals[v], correction)),
                                                 scales[v], fr_load(sums + v * FR_LANES)));
    }
}

/* `units` share a scale: a whole group's four, or two. */
FR_INLINE void dot_block(const fr_product_tile *tile, const fr_weights *weights, int64_t panel,
                         float *sums, int32_t terms, int units) {
    /* A last panel with no partner stands in for it. */
    const int64_t second = panel + 1 < weights->panels;
    const int64_t code_step = second * weights->panel_stride,
                  scale_step = second * weights->scales_stride;
    const int64_t ahead = tile->index == 0 ? BLOCK_PANELS * weights->panel_stride : 0;
    const int64_t slots = tile->slots;
    const int32_t scale_length = weights->scale_length;
    const uint8_t *codes = weights->codes + panel * weights->panel_stride;
    const uint16_t *scales = weights->scales + panel * weights->scales_stride;
    const record *records = (const record *)tile->data;
    int32_t phase = weights->scale_phase;
    for (int32_t left = weights->groups; left > 0;
         left--, codes += FR_GROUP_BYTES, records += slots) {
        FR_UNROLL
        for (int64_t line = 0; line < 4 * (int64_t)BLOCK_PANELS; line++)
            __builtin_prefetch(codes + line / 4 * code_step + line % 4 * FR_QUAD_BYTES + ahead, 0,
                               2);
        FR_UNROLL
        for (int unit = 0; unit < 4; unit += units) {
            FR_UNROLL
            for (int64_t first = 0; first < (int64_t)BLOCK_PANELS * PANEL_VECTORS;
                 first += VECTORS) {
                columns at;
                FR_UNROLL
                for (int64_t v = first; v < first + VECTORS; v++) {
                    at.codes[v - first] =
                        codes + v / PANEL_VECTORS * code_step + v % PANEL_VECTORS * FR_VECTOR_BYTES;
                    at.scales[v - first] =
                        scales + v / PANEL_VECTORS * scale_step + v % PANEL_VECTORS * FR_LANES;
                }
                multiply(at, unit, units, records, terms, sums + first * FR_LANES);
            }
            phase += 8 * units;
            scales += phase == scale_length ? FR_PANEL : 0;
            phase = phase == scale_length ? 0 : phase;
        }
    }
}

static void dot(const fr_product_tile *tile, const fr_weights *weights, void *sums) {
    memset(sums, 0, (size_t)tile->terms * FR_STRIP * sizeof(float));
    for (int64_t panel = 0; panel < weights->panels; panel += BLOCK_PANELS) {
        float *own = (float *)sums + panel * FR_PANEL;
        if (weights->scale_length % GROUP_LENGTH != 0)
            dot_block(tile, weights, panel, own, tile->terms, 2);
        else if (tile->terms == 1)
            dot_block(tile, weights, panel, own, 1, 4);
        else
            dot_block(tile, weights, panel, own, tile->terms, 4);
    }
}

const fr_product_kernels FR_KERNEL(nibbles) = {
    .tile_terms = FR_MOST_TILE_TERMS,
    .group_bytes = sizeof(record),
    .macs_per_cycle = 50,
    .pack_term = pack_term,
    .dot = dot,
};
