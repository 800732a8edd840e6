/* The product for every format in which a lane's unit meets a broadcast piece of a term. Up to six
 * terms by a block of columns are summed in registers. The including file defines:
 *
 *   PARTS                 how many 32-bit pieces of a term a unit meets
 *   CARRY_GROUPS          after this many, a sum's high half is moved out to memory; 0 for never
 *   REORDERS              whether sums may be split up, which floats' rounding forbids
 *   prepare(unit, part)   the weights, as the next function takes them
 *   multiply_add(sums, weights, piece)
 *
 * A tile is [group][slot] records, and then each slot's starting sum. */
#ifndef FR_CPU_TILE_PRODUCT_H
#define FR_CPU_TILE_PRODUCT_H

#include "base/size.h"
#include "devices/cpu/kernels/prefetch.h"

enum {
    TILE_TERMS = 6,
    RECORD_BYTES = PARTS * FR_GROUP,
    PANEL_VECTORS = FR_PANEL / FR_LANES,
    STRIP_VECTORS = FR_STRIP / FR_LANES,
    MOST_SUMS = FR_REGISTERS * 3 / 4
};

FR_INLINE char *starting_sum(const fr_product_tile *tile, int32_t groups, int64_t slot) {
    return tile->data + (int64_t)groups * tile->slots * RECORD_BYTES +
           slot * (int64_t)sizeof(int32_t);
}

FR_INLINE char *record_at(const fr_product_tile *tile, int64_t group, int64_t slot) {
    return tile->data + (group * tile->slots + slot) * RECORD_BYTES;
}

FR_INLINE void pack_records(const void *codes, int32_t groups, const fr_product_tile *tile,
                            int32_t slot, int32_t start) {
    const fr_product_tile own = *tile;
    for (int64_t group = 0; group < groups; group++)
        memcpy(record_at(&own, group, slot), (const char *)codes + group * RECORD_BYTES,
               RECORD_BYTES);
    memcpy(starting_sum(tile, groups, slot), &start, sizeof start);
}

/* Constant in each copy of the loop. */
typedef struct shape {
    int terms, vectors, chains;
} shape;

typedef fr_ints running_sums[2][TILE_TERMS][STRIP_VECTORS];

/* Whichever of the weights and the pieces are fewer stay in registers. */
FR_INLINE void multiply_unit(fr_ints totals[TILE_TERMS][STRIP_VECTORS], const uint8_t *codes,
                             int64_t panel_stride, const char *pieces, int part, shape block) {
    const bool holds_weights = block.vectors <= block.terms;
    const int outers = holds_weights ? block.terms : block.vectors,
              inners = holds_weights ? block.vectors : block.terms;
    fr_ints weights[STRIP_VECTORS], own[TILE_TERMS];
    FR_UNROLL
    for (int outer = 0; outer < outers; outer++) {
        FR_UNROLL
        for (int inner = 0; inner < inners; inner++) {
            int64_t t = holds_weights ? outer : inner, v = holds_weights ? inner : outer;
            if (t == 0)
                weights[v] = prepare(fr_load_ints(codes + v / PANEL_VECTORS * panel_stride +
                                                  v % PANEL_VECTORS * FR_VECTOR_BYTES),
                                     part);
            if (v == 0)
                own[t] = fr_broadcast(pieces + t * RECORD_BYTES);
            totals[t][v] = multiply_add(totals[t][v], weights[v], own[t]);
        }
    }
}

/* Leaves 16 bits in each sum, so that it has room for the next groups. */
FR_INLINE void carry(running_sums totals, int32_t *highs, bool is_first, shape block) {
    FR_UNROLL
    for (int64_t t = 0; t < block.terms; t++) {
        FR_UNROLL
        for (int64_t v = 0; v < block.vectors; v++) {
            int32_t *high = highs + t * FR_STRIP + v * FR_LANES;
            fr_store_ints(high,
                          (is_first ? (fr_ints){0} : fr_load_ints(high)) + (totals[0][t][v] >> 16));
            totals[0][t][v] &= 0xffff;
        }
    }
}

FR_INLINE void store_sums(running_sums totals, int32_t *sums, shape block) {
    FR_UNROLL
    for (int64_t t = 0; t < block.terms; t++) {
        FR_UNROLL
        for (int64_t v = 0; v < block.vectors; v++) {
            int32_t *place = sums + t * FR_STRIP + v * FR_LANES;
            fr_ints sum = (fr_ints)((fr_bits)totals[0][t][v] + (fr_bits)totals[1][t][v]);
            if (CARRY_GROUPS != 0)
                sum = (fr_ints)fr_fma(fr_to_real(fr_load_ints(place)), fr_splat(0x1p16F),
                                      fr_to_real(sum));
            fr_store_ints(place, sum);
        }
    }
}

FR_INLINE void dot_block(const fr_product_tile *tile, const fr_weights *weights,
                         const uint8_t *codes, int32_t *sums, shape block) {
    running_sums totals;
    FR_UNROLL
    for (int t = 0; t < block.terms; t++) {
        FR_UNROLL
        for (int v = 0; v < block.vectors; v++) {
            totals[0][t][v] = fr_broadcast(starting_sum(tile, weights->groups, t));
            totals[1][t][v] = (fr_ints){0};
        }
    }
    if (CARRY_GROUPS != 0)
        carry(totals, sums, true, block);

    /* While the first full tiles use this block, each fetches one panel of it in the next strip. */
    const int panels = block.vectors / PANEL_VECTORS;
    const int streams = block.terms < TILE_TERMS ? panels : 0;
    const int64_t panel_stride = weights->panel_stride;
    const int64_t next_panel =
        tile->index < panels ? (FR_STRIP_PANELS + tile->index) * panel_stride : 0;
    const int64_t stride = (int64_t)tile->slots * RECORD_BYTES;
    const char *record = tile->data;
    for (int32_t left = weights->groups; left > 0;) {
        for (int32_t stop = CARRY_GROUPS != 0 && left > CARRY_GROUPS ? left - CARRY_GROUPS : 0;
             left > stop; left--, record += stride) {
            int64_t ahead = fr_prefetch_across(panels, panel_stride, left);
            FR_UNROLL
            for (int64_t unit = 0; unit < FR_GROUP / 4; unit++, codes += FR_QUAD_BYTES) {
                if (block.terms == TILE_TERMS)
                    __builtin_prefetch(codes + next_panel, 0, 2);
                FR_UNROLL
                for (int64_t p = 0; p < streams; p++)
                    __builtin_prefetch(codes + p * panel_stride + ahead);
                FR_UNROLL
                for (int part = 0; part < PARTS; part++)
                    multiply_unit(totals[unit % block.chains], codes, panel_stride,
                                  record + 4 * (unit * PARTS + part), part, block);
            }
        }
        if (CARRY_GROUPS != 0)
            carry(totals, sums, false, block);
    }
    store_sums(totals, sums, block);
}

/* With few sums, alternate units go to separate ones, to hide the latency. */
FR_INLINE shape shape_of(int terms, int panels) {
    return (shape){terms, panels * PANEL_VECTORS,
                   REORDERS && terms * panels * PANEL_VECTORS <= 4 ? 2 : 1};
}

FR_INLINE void dot_terms(const fr_product_tile *tile, const fr_weights *weights, int32_t *sums,
                         int terms) {
    const int fitting = MOST_SUMS / (terms * PANEL_VECTORS);
    const int panels = fitting >= 4 ? 4 : fitting >= 2 ? 2 : 1;
    int64_t p = 0;
    for (; p + panels <= weights->panels; p += panels)
        dot_block(tile, weights, weights->codes + p * weights->panel_stride, sums + p * FR_PANEL,
                  shape_of(terms, panels));
    for (; panels > 1 && p < weights->panels; p++)
        dot_block(tile, weights, weights->codes + p * weights->panel_stride, sums + p * FR_PANEL,
                  shape_of(terms, 1));
}

#define DEFINE_DOT(terms)                                                                         \
    static void dot_##terms(const fr_product_tile *tile, const fr_weights *weights, void *sums) { \
        dot_terms(tile, weights, sums, terms);                                                    \
    }
DEFINE_DOT(1)
DEFINE_DOT(2)
DEFINE_DOT(3)
DEFINE_DOT(4)
DEFINE_DOT(5)
DEFINE_DOT(6)

static void dot(const fr_product_tile *tile, const fr_weights *weights, void *sums) {
    static __typeof__(dot) *const by_terms[TILE_TERMS] = {dot_1, dot_2, dot_3, dot_4, dot_5, dot_6};
    by_terms[tile->terms - 1](tile, weights, sums);
}

#define TILE_PRODUCT \
    .tile_terms = TILE_TERMS, .term_bytes = sizeof(int32_t), .group_bytes = RECORD_BYTES, .dot = dot

#endif
