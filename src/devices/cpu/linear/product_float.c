/* Float rows times float weights. A very small layer is multiplied this way, since encoding a row
 * would take longer than its whole product. */
#include <math.h>

#include "devices/cpu/linear/product.h"

typedef struct float_block {
    fr_block base;
    float *rows;
    bool *extreme; /* by row: a float sum might overflow on the way */
} float_block;

static int64_t row_length(const fr_cpu_layer *layer) {
    return layer->groups * FR_GROUP;
}

static fr_product_costs costs(const fr_cpu_layer *layer) {
    return (fr_product_costs){.row_bytes = row_length(layer) * (int64_t)sizeof(float),
                              .tile_rows = FR_MOST_TILE_TERMS,
                              .per_row = 20 + 0.2 * (double)layer->depth,
                              .per_multiplication = 1.0 / 16,
                              .per_weight_read = 0.16};
}

static fr_block *lay_out(const fr_cpu_layer *layer, int32_t most_rows, fr_arena *arena) {
    float_block *home = fr_arena_take(arena, 1, sizeof *home);
    float_block block = {.base.layer = layer};
    block.base.tiles =
        fr_arena_take(arena, fr_divide_up(most_rows, FR_MOST_TILE_TERMS), sizeof(fr_tile_rows));
    block.rows = fr_arena_take(arena, most_rows * row_length(layer), sizeof(float));
    block.extreme = fr_arena_take(arena, most_rows, sizeof(bool));
    if (!home)
        return NULL;
    *home = block;
    return &home->base;
}

static void add_row(fr_block *base, const float *x) {
    const float_block *block = (float_block *)base;
    float *row = block->rows + base->row_count * row_length(base->layer);
    block->extreme[base->row_count] =
        fr_cpu.kernels->stage_floats(x, base->layer->depth, FR_ORDINARY_RANGE, row);
    fr_block_extend(base, 1, FR_MOST_TILE_TERMS);
}

static void redo_widely(const fr_cpu_layer *layer, const float *x, int64_t start, int64_t end,
                        float *values) {
    for (int64_t column = start; column < end; column++) {
        double sum = 0;
        for (int64_t k = 0; k < layer->depth; k++)
            sum += (double)x[k] * (*fr_packed_at(layer, column, k) - FR_WEIGHT_OFFSET);
        values[column - start] = isfinite(sum) ? fr_scale_widely(layer, column, sum) : NAN;
    }
}

static void multiply(const fr_block *base, int32_t tile, int64_t strip, float *values) {
    const float_block *block = (const float_block *)base;
    const fr_cpu_layer *layer = base->layer;
    fr_tile_rows rows = base->tiles[tile];
    const float *x = block->rows + rows.first * row_length(layer);
    int64_t start = strip * FR_STRIP;
    int64_t end = fr_min(start + FR_STRIP, layer->panels * FR_PANEL);
    for (int64_t column = start; column < end; column += FR_PANEL)
        fr_cpu.kernels->dot_floats(x, row_length(layer), rows.count, layer->depth,
                                   layer->floats + column * layer->depth, layer->bias + column,
                                   values + column - start);
    for (int64_t row = 0; row < rows.count; row++)
        if (block->extreme[rows.first + row])
            redo_widely(layer, x + row * row_length(layer), start, end, values + row * FR_STRIP);
}

const fr_product fr_float_product = {costs, lay_out, add_row, multiply};
