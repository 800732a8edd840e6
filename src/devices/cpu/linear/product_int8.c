/* Encoded rows times int8 weights. */
#include "devices/cpu/linear/encode.h"
#include "devices/cpu/linear/product.h"

typedef struct int8_block {
    fr_block base;
    fr_encoder encoder;
    int32_t slots;
    bool extreme; /* some row is */
    fr_encoded_row *rows;
    fr_exception *exceptions, *next_exception;
    char *tile_data;
    size_t slice_bytes, tile_bytes;
    int32_t *sums;
} int8_block;

enum { SLICE = FR_SLICE_GROUPS * FR_GROUP };

static int64_t term_bytes(int64_t groups) {
    const fr_product_kernels *product = fr_cpu.kernels->product;
    return product->term_bytes + groups * product->group_bytes;
}

static int64_t count_slices(const fr_cpu_layer *layer) {
    return fr_max(fr_divide_up(layer->groups, FR_SLICE_GROUPS), 1);
}

static int32_t groups_in_slice(const fr_cpu_layer *layer, int64_t slice) {
    return (int32_t)fr_min(FR_SLICE_GROUPS, layer->groups - slice * FR_SLICE_GROUPS);
}

static fr_product_costs costs(const fr_cpu_layer *layer) {
    const fr_product_kernels *product = fr_cpu.kernels->product;
    return (fr_product_costs){.row_bytes = term_bytes(layer->groups),
                              .tile_rows = product->tile_terms,
                              .per_row = 250 + 1.2 * (double)layer->depth,
                              .per_multiplication = 1.0 / product->macs_per_cycle,
                              .per_weight_read = 0.04};
}

static fr_block *lay_out(const fr_cpu_layer *layer, int32_t most_rows, fr_arena *arena) {
    int32_t tile_terms = fr_cpu.kernels->product->tile_terms;
    int8_block *home = fr_arena_take(arena, 1, sizeof *home);
    int8_block block = {.base.layer = layer};
    fr_encoder_lay_out(&block.encoder, layer, arena);
    block.slots = (int32_t)fr_min(tile_terms, (int64_t)most_rows * FR_MOST_TERMS);
    block.slice_bytes =
        (size_t)fr_round_up(block.slots * term_bytes(groups_in_slice(layer, 0)), FR_CACHE_LINE);
    block.tile_bytes = block.slice_bytes * (size_t)count_slices(layer);
    /* Room for the worst case, of which ordinary rows touch little. */
    int64_t most_tiles = fr_divide_up(most_rows, block.slots / FR_MOST_TERMS);
    block.sums = fr_arena_take(arena, tile_terms, FR_STRIP * sizeof *block.sums);
    block.rows = fr_arena_take(arena, most_rows, sizeof *block.rows);
    block.base.tiles = fr_arena_take(arena, most_tiles, sizeof(fr_tile_rows));
    block.tile_data = fr_arena_take(arena, most_tiles, block.tile_bytes);
    block.exceptions = fr_arena_take(arena, (int64_t)most_rows * fr_most_exceptions(layer),
                                     sizeof *block.exceptions);
    if (!home)
        return NULL;
    *home = block;
    return &home->base;
}

static fr_tile slice_of_tile(const int8_block *block, int32_t tile, int64_t slice) {
    char *data =
        block->tile_data + (size_t)tile * block->tile_bytes + (size_t)slice * block->slice_bytes;
    return (fr_tile){data, block->slots, block->base.tiles[tile].terms, tile};
}

static void add_row(fr_block *base, const float *x) {
    int8_block *block = (int8_block *)base;
    if (base->row_count == 0) {
        block->extreme = false;
        block->next_exception = block->exceptions;
    }
    fr_encoded_row *row = &block->rows[base->row_count];
    fr_encode_row(&block->encoder, x, block->next_exception, row);
    block->extreme |= row->extreme;
    block->next_exception += row->exception_count;

    int32_t first_slot = fr_block_extend(base, row->terms, block->slots)->terms - row->terms;
    for (int64_t slice = 0; slice < count_slices(base->layer); slice++) {
        fr_tile tile = slice_of_tile(block, base->tile_count - 1, slice);
        for (int t = 0; t < row->terms; t++)
            fr_cpu.kernels->product->pack_term(block->encoder.codes[t] + slice * SLICE,
                                               groups_in_slice(base->layer, slice), &tile,
                                               first_slot + t);
    }
}

static fr_weights multiply_slice(const int8_block *block, int32_t tile, int64_t strip,
                                 int64_t slice) {
    const fr_cpu_layer *layer = block->base.layer;
    int64_t panel = strip * FR_STRIP_PANELS;
    fr_weights weights = {
        layer->codes + panel * layer->panel_stride + slice * SLICE * FR_PANEL, layer->panel_stride,
        (int32_t)fr_min(FR_STRIP_PANELS, layer->panels - panel), groups_in_slice(layer, slice)};
    fr_tile terms = slice_of_tile(block, tile, slice);
    fr_cpu.kernels->product->dot(&terms, &weights, block->sums);
    return weights;
}

/* The `scale` kernel for one row, in double, where no product of scales can leave the range. */
static void scale_widely(const fr_cpu_layer *layer, const fr_encoded_row *row, const double *sums,
                         int64_t start, int32_t columns, float *values) {
    double totals[FR_STRIP] = {0};
    for (int t = 0; t < row->terms; t++, sums += FR_STRIP)
        for (int32_t c = 0; c < columns; c++)
            totals[c] += sums[c] * row->steps[t];
    for (int32_t e = 0; e < row->exception_count; e++) {
        fr_exception exception = row->exceptions[e];
        for (int32_t c = 0; c < columns; c += FR_PANEL) {
            const uint8_t *weights = fr_packed_at(layer, start + c, exception.feature);
            for (int64_t i = 0; i < FR_PANEL; i++)
                totals[c + i] += (double)exception.value * (weights[4 * i] - FR_WEIGHT_OFFSET);
        }
    }
    for (int32_t c = 0; c < columns; c++)
        values[c] = fr_scale_widely(layer, start + c, totals[c]);
}

/* Redoes the rows that the `scale` kernel cannot: those with extreme magnitudes, and all rows of a
 * layer that is several slices deep. Doubles add the slices' sums exactly. */
static __attribute__((noinline)) void finish_widely(const int8_block *block, int32_t tile,
                                                    int64_t strip, int32_t columns, float *values) {
    const fr_cpu_layer *layer = block->base.layer;
    fr_tile_rows rows = block->base.tiles[tile];
    int64_t slices = count_slices(layer);
    double sums[FR_MOST_TILE_TERMS][FR_STRIP] = {0};
    for (int64_t slice = 0; slice < slices; slice++) {
        if (slice > 0)
            multiply_slice(block, tile, strip, slice);
        for (int32_t t = 0; t < rows.terms; t++)
            for (int32_t c = 0; c < columns; c++)
                sums[t][c] += block->sums[t * FR_STRIP + c];
    }
    const fr_encoded_row *row = block->rows + rows.first;
    for (int32_t term = 0; term < rows.terms; term += row->terms, row++, values += FR_STRIP)
        if (row->extreme || slices > 1)
            scale_widely(layer, row, sums[term], strip * FR_STRIP, columns, values);
}

static void multiply(const fr_block *base, int32_t tile, int64_t strip, float *values) {
    const int8_block *block = (const int8_block *)base;
    const fr_cpu_layer *layer = block->base.layer;
    fr_tile_rows rows = block->base.tiles[tile];
    fr_weights weights = multiply_slice(block, tile, strip, 0);
    fr_cpu.kernels->scale(block->rows + rows.first, rows.count, block->sums, &weights,
                          layer->scales + strip * FR_STRIP, layer->bias + strip * FR_STRIP, values);
    if (block->extreme || layer->groups > FR_SLICE_GROUPS)
        finish_widely(block, tile, strip, weights.panels * FR_PANEL, values);
}

const fr_product fr_int8_product = {costs, lay_out, add_row, multiply};
