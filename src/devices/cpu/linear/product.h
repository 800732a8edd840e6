/* A block of rows times a strip of weights, as far as the floats that the activation takes. */
#ifndef FR_CPU_LINEAR_PRODUCT_H
#define FR_CPU_LINEAR_PRODUCT_H

#include "devices/cpu/linear/encode.h"
#include "devices/cpu/linear/strip.h"

/* A tile holds whole rows. */
typedef struct fr_tile_rows {
    int32_t first, count, terms;
} fr_tile_rows;

/* One worker's encoded rows. Zero counts empty it. */
typedef struct fr_block {
    int32_t row_count, tile_count;
    fr_tile_rows *tiles;
    fr_encoder encoder;
    int32_t slots;
    bool extreme; /* some row is */
    fr_encoded_row *rows;
    fr_exception *exceptions, *next_exception;
    char *tile_data;
    size_t slice_bytes, tile_bytes;
    int32_t *sums;
} fr_block;

/* What a term of so many groups takes in a tile. */
int64_t fr_term_bytes(const fr_cpu_layer *layer, int64_t groups);

void fr_block_lay_out(fr_block *block, const fr_cpu_layer *layer, int32_t most_rows,
                      fr_arena *arena);
/* `maximum` is as for fr_encode_row. */
void fr_block_add(fr_block *block, const fr_span *x, const float *maximum);
/* values[row of the tile][start + column of the strip] = x * weight + bias */
void fr_block_multiply(const fr_block *block, int32_t tile, const fr_strip *strip,
                       float *const *values, int64_t start);

#endif
