#include "devices/cpu/linear/product.h"

int64_t fr_term_bytes(const fr_cpu_layer *layer, int64_t groups) {
    return layer->product->term_bytes + fr_round_up(groups, 4) * layer->product->group_bytes;
}

static int64_t count_slices(const fr_cpu_layer *layer) {
    return fr_max(fr_divide_up(layer->groups, FR_SLICE_GROUPS), 1);
}

void fr_block_lay_out(fr_block *block, const fr_cpu_layer *layer, int32_t most_rows,
                      fr_arena *arena) {
    int32_t tile_terms = layer->product->tile_terms;
    int32_t most_terms = fr_formats[layer->format].codes == FR_FLOAT32 ? 1 : FR_MOST_TERMS;
    fr_encoder_lay_out(&block->encoder, layer, arena);
    block->slots = (int32_t)fr_min(tile_terms, (int64_t)most_rows * most_terms);
    block->slice_bytes = (size_t)fr_round_up(
        block->slots * fr_term_bytes(layer, fr_groups_in_slice(layer, 0)), FR_CACHE_LINE);
    block->tile_bytes = block->slice_bytes * (size_t)count_slices(layer);
    /* Room for the worst case, of which ordinary rows touch little. */
    int64_t most_tiles = fr_divide_up(most_rows, block->slots / most_terms);
    block->sums = fr_arena_take(arena, tile_terms, FR_STRIP * sizeof *block->sums);
    block->rows = fr_arena_take(arena, most_rows, sizeof *block->rows);
    block->tiles = fr_arena_take(arena, most_tiles, sizeof(fr_tile_rows));
    block->tile_data = fr_arena_take(arena, most_tiles, block->tile_bytes);
    block->exceptions = fr_arena_take(arena, (int64_t)most_rows * fr_most_exceptions(layer),
                                      sizeof *block->exceptions);
    /* A short strip's other columns are computed and dropped. Zeros keep that quick. */
    if (block->sums && layer->panels % FR_STRIP_PANELS != 0)
        memset(block->sums, 0, (size_t)block->slots * FR_STRIP * sizeof *block->sums);
}

static fr_product_tile slice_of_tile(const fr_block *block, int32_t tile, int64_t slice) {
    char *data =
        block->tile_data + (size_t)tile * block->tile_bytes + (size_t)slice * block->slice_bytes;
    return (fr_product_tile){data, block->slots, block->tiles[tile].terms, tile};
}

/* Counts one more row into the last tile or a new one. Returns its first slot. */
static int32_t place_row(fr_block *block, int32_t terms) {
    if (block->tile_count == 0 || block->tiles[block->tile_count - 1].terms + terms > block->slots)
        block->tiles[block->tile_count++] = (fr_tile_rows){.first = block->row_count};
    fr_tile_rows *tile = &block->tiles[block->tile_count - 1];
    tile->terms += terms;
    tile->count++;
    block->row_count++;
    return tile->terms - terms;
}

void fr_block_add(fr_block *block, const fr_span *x, const float *maximum) {
    const fr_cpu_layer *layer = block->encoder.layer;
    if (block->row_count == 0) {
        block->extreme = false;
        block->next_exception = block->exceptions;
    }
    fr_encoded_row *row = &block->rows[block->row_count];
    fr_encode_row(&block->encoder, x, maximum, block->next_exception, row);
    block->extreme |= row->extreme;
    block->next_exception += row->exception_count;

    int32_t first_slot = place_row(block, row->terms);
    int64_t slice_bytes = FR_SLICE_GROUPS * fr_group_length(layer->format) *
                          fr_dtypes[fr_formats[layer->format].codes].size;
    for (int64_t slice = 0; slice == 0 || slice * FR_SLICE_GROUPS < layer->groups; slice++) {
        fr_product_tile tile = slice_of_tile(block, block->tile_count - 1, slice);
        for (int t = 0; t < row->terms; t++)
            layer->product->pack_term((char *)block->encoder.codes[t] + slice * slice_bytes,
                                      fr_groups_in_slice(layer, slice), &tile, first_slot + t);
    }
}

/* The `scale` kernel for one row, in double, where no product of scales can leave the range. */
static void scale_widely(const fr_cpu_layer *layer, const fr_strip *strip,
                         const fr_encoded_row *row, const double *sums, float *values) {
    for (int64_t panel = 0; panel < strip->weights.panels; panel++) {
        fr_panel_rows rows = fr_rows_of(layer, strip->index * FR_STRIP_PANELS + panel);
        for (int64_t n = rows.first, column = panel * FR_PANEL; n < rows.first + rows.count;
             n++, column++) {
            double total = 0;
            for (int64_t t = 0; t < row->terms; t++)
                total += sums[t * FR_STRIP + column] * row->steps[t];
            for (const fr_exception *e = row->exceptions;
                 e < row->exceptions + row->exception_count; e++)
                total += (double)e->value *
                         (double)fr_weight_at(&strip->weights, column, (uint32_t)e->feature);
            total *= layer->maxima
                         ? (double)layer->maxima[n * layer->maxima_stride] / (double)layer->range
                         : 1;
            total *= (layer->factors ? (double)layer->factors[n] : 1) * (double)layer->gain;
            values[column] = (float)(total + (double)strip->bias[column]);
        }
    }
}

/* Redoes the rows that the `scale` kernel cannot: those with extreme magnitudes, and all rows of a
 * layer that is several slices deep. Doubles add the slices' sums exactly. */
static __attribute__((noinline)) void finish_widely(const fr_block *block, int32_t tile,
                                                    const fr_strip *strip, float *const *values,
                                                    int64_t start) {
    const fr_cpu_layer *layer = block->encoder.layer;
    fr_tile_rows rows = block->tiles[tile];
    int64_t slices = count_slices(layer);
    double sums[FR_MOST_TILE_TERMS * FR_STRIP] = {0};
    for (int64_t slice = 0; slice < slices; slice++) {
        if (slice > 0) {
            fr_product_tile terms = slice_of_tile(block, tile, slice);
            fr_weights weights = fr_strip_slice(layer, strip, slice);
            layer->product->dot(&terms, &weights, block->sums);
        }
        for (int32_t i = 0; i < rows.terms * FR_STRIP; i++)
            sums[i] += fr_formats[layer->format].sums_floats
                           ? (double)fr_bits_float((uint32_t)block->sums[i])
                           : (double)block->sums[i];
    }
    const fr_encoded_row *row = block->rows + rows.first;
    for (int64_t term = 0; term < rows.terms; term += row->terms, row++, values++)
        if (row->extreme || strip->extreme || slices > 1)
            scale_widely(layer, strip, row, sums + term * FR_STRIP, *values + start);
}

void fr_block_multiply(const fr_block *block, int32_t tile, const fr_strip *strip,
                       float *const *values, int64_t start) {
    const fr_cpu_layer *layer = block->encoder.layer;
    fr_tile_rows rows = block->tiles[tile];
    fr_product_tile terms = slice_of_tile(block, tile, 0);
    layer->product->dot(&terms, &strip->weights, block->sums);
    fr_cpu.kernels->scale(block->rows + rows.first, rows.count, block->sums, &strip->weights,
                          strip->scales, strip->bias, values, start);
    if (block->extreme || strip->extreme || layer->groups > FR_SLICE_GROUPS)
        finish_widely(block, tile, strip, values, start);
}
