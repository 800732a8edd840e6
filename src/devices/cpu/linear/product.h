/* A block of rows times a strip of int8 weights, as far as the floats that the activation takes.
 * Everything that depends on the weight's type lies behind this header. */
#ifndef FR_CPU_LINEAR_PRODUCT_H
#define FR_CPU_LINEAR_PRODUCT_H

#include "devices/cpu/linear/encode.h"

/* A tile holds whole rows. */
typedef struct fr_tile_rows {
    int32_t first, count, terms;
} fr_tile_rows;

/* One worker's encoded rows. */
typedef struct fr_block {
    fr_encoder encoder;
    int32_t slots;
    int32_t row_count, tile_count;
    bool extreme;
    fr_encoded_row *rows;
    fr_tile_rows *tiles;
    fr_exception *exceptions, *next_exception;
    char *tile_data;
    size_t slice_bytes, tile_bytes;
    int32_t *sums;
} fr_block;

/* The bytes that a usual row takes in a block. */
int64_t fr_block_row_bytes(const fr_cpu_layer *layer);

void fr_block_lay_out(fr_block *block, const fr_cpu_layer *layer, int32_t most_rows,
                      fr_arena *arena);
void fr_block_clear(fr_block *block);
void fr_block_add_row(fr_block *block, const float *x);

/* values[row of the tile][column of the strip] = x * weight + bias */
void fr_block_multiply(const fr_block *block, int32_t tile, int64_t strip, float *values);

#endif
