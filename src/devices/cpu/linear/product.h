/* A block of rows times a strip of weights, as far as the floats that the activation takes.
 * Everything that depends on how weights are held lies behind fr_product. */
#ifndef FR_CPU_LINEAR_PRODUCT_H
#define FR_CPU_LINEAR_PRODUCT_H

#include "base/size.h"
#include "devices/cpu/linear/layer.h"

/* A tile holds whole rows, and at most FR_MOST_TILE_TERMS. */
typedef struct fr_tile_rows {
    int32_t first, count, terms;
} fr_tile_rows;

/* One worker's prepared rows. A product's own block starts with this. Zero counts empty it. */
typedef struct fr_block {
    const fr_cpu_layer *layer;
    int32_t row_count, tile_count;
    fr_tile_rows *tiles;
} fr_block;

/* What planning needs to know. Times are rough, in cycles. */
typedef struct fr_product_costs {
    int64_t row_bytes; /* of a usual row in a block */
    int32_t tile_rows;
    double per_row; /* to prepare one */
    double per_multiplication;
    double per_weight_read;
} fr_product_costs;

struct fr_product {
    fr_product_costs (*costs)(const fr_cpu_layer *layer);
    /* Returns an empty block, or NULL while the arena only measures. */
    fr_block *(*lay_out)(const fr_cpu_layer *layer, int32_t most_rows, fr_arena *arena);
    void (*add_row)(fr_block *block, const float *x);
    /* values[row of the tile][column of the strip] = x * weight + bias */
    void (*multiply)(const fr_block *block, int32_t tile, int64_t strip, float *values);
};

extern const fr_product fr_int8_product, fr_float_product;

/* Counts one more row, of `terms` terms, into the last tile or a new one. Returns that tile. */
static inline fr_tile_rows *fr_block_extend(fr_block *block, int32_t terms, int32_t slots) {
    if (block->tile_count == 0 || block->tiles[block->tile_count - 1].terms + terms > slots)
        block->tiles[block->tile_count++] = (fr_tile_rows){.first = block->row_count};
    fr_tile_rows *tile = &block->tiles[block->tile_count - 1];
    tile->terms += terms;
    tile->count++;
    block->row_count++;
    return tile;
}

#endif
