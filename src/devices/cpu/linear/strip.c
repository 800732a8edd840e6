#include "devices/cpu/linear/strip.h"

#include "base/weights.h"

/* With more rows than this, packing bytes repays its cost. */
enum { MOST_UNPACKED_ROWS = 16 };

static const void *data_of(const fr_view *view) {
    return view ? (const char *)view->memory + view->offset : NULL;
}

fr_cpu_layer fr_layer_over(const fr_linear_weights *source, fr_activation activation,
                           int64_t rows) {
    const fr_view *weight = source->weight;
    const fr_product_kernels *const *products = fr_cpu.kernels->products;
    fr_format format = fr_format_of(weight->dtype);
    /* The count of rows may only choose between products that encode a row alike. */
    if (format == FR_BYTES && (rows <= MOST_UNPACKED_ROWS || products[FR_BYTES]->make_safe))
        format = FR_UNPACKED;
    fr_cpu_layer layer = fr_cpu_layer_shape(format, weight->shape[0], weight->shape[1], activation);
    layer.source = data_of(weight);
    layer.source_rows = weight->shape[0];
    layer.source_stride = weight->strides[0];
    layer.source_bias = data_of(source->bias);
    layer.maxima = data_of(source->maxima);
    layer.maxima_stride = source->maxima && source->maxima->shape[0] > 1;
    layer.factors = data_of(source->factors);
    layer.range = fr_code_range(weight->dtype);
    layer.gain = source->gain;
    return layer;
}

static int64_t padded_row(const fr_cpu_layer *layer) {
    return fr_round_up(layer->groups * FR_GROUP, FR_CODE_PADDING);
}

void fr_strip_lay_out(fr_strip *strip, const fr_cpu_layer *layer, fr_arena *arena) {
    strip->index = -1;
    strip->is_finite = true;
    strip->weights.scales = NULL;
    strip->weights.scale_phase = 0;
    if (!layer->source)
        return;
    strip->own_columns = fr_arena_take(arena, 2, FR_STRIP * sizeof(float));
    strip->own_codes = fr_arena_take(arena, fr_min(layer->panels, FR_STRIP_PANELS) * FR_PANEL,
                                     (size_t)padded_row(layer));
    if (strip->own_columns)
        memset(strip->own_columns, 0, 2 * (FR_STRIP * sizeof(float)));
}

/* Rows are read in place, unless that would reach past the weight's last. */
static void point_at_rows(const fr_cpu_layer *layer, int64_t first_panel, fr_strip *strip) {
    fr_weights *weights = &strip->weights;
    int64_t stride = layer->source_stride, padded = padded_row(layer);
    fr_panel_rows last = fr_rows_of(layer, first_panel + weights->panels - 1);
    bool in_place = last.count == FR_PANEL &&
                    (layer->source_rows - last.first - FR_PANEL) * stride >= padded - layer->depth;
    weights->row_stride = in_place ? stride : padded;
    for (int64_t p = 0; p < weights->panels; p++) {
        fr_panel_rows rows = fr_rows_of(layer, first_panel + p);
        weights->rows[p] = layer->source + rows.first * stride;
        if (in_place)
            continue;
        uint8_t *copy =
            memset(strip->own_codes + p * FR_PANEL * padded, 0, (size_t)(FR_PANEL * padded));
        for (int64_t row = 0; row < rows.count; row++)
            memcpy(copy + row * padded, weights->rows[p] + row * stride, (size_t)layer->depth);
        weights->rows[p] = copy;
    }
}

static void make_strip(const fr_cpu_layer *layer, int64_t first_panel, fr_strip *strip) {
    float *scales = strip->own_columns, *bias = scales + FR_STRIP;
    strip->scales = scales;
    strip->bias = bias;
    strip->extreme = false;
    strip->weights.codes = strip->own_codes;
    if (layer->format == FR_UNPACKED)
        point_at_rows(layer, first_panel, strip);
    for (int64_t p = 0; p < strip->weights.panels; p++) {
        strip->extreme |= !fr_fold_panel(layer, first_panel + p, layer->source_bias,
                                         scales + p * FR_PANEL, bias + p * FR_PANEL);
        if (layer->format == FR_UNPACKED)
            continue;
        fr_panel_rows rows = fr_rows_of(layer, first_panel + p);
        bool is_finite = fr_cpu.kernels->pack_panel(
            layer->source + rows.first * layer->source_stride, layer->source_stride, rows.count,
            layer->depth * 4 >> fr_formats[layer->format].unit_shift, layer->format,
            strip->own_codes + p * layer->panel_stride);
        strip->is_finite &= is_finite || fr_formats[layer->format].codes != FR_FLOAT32;
    }
}

void fr_strip_load(const fr_cpu_layer *layer, int64_t index, fr_strip *strip) {
    if (strip->index == index)
        return;
    int64_t panel = index * FR_STRIP_PANELS;
    fr_weights *weights = &strip->weights;
    strip->index = index;
    weights->format = layer->format;
    weights->panels = (int32_t)fr_min(FR_STRIP_PANELS, layer->panels - panel);
    weights->groups = fr_groups_in_slice(layer, 0);
    weights->panel_stride = layer->panel_stride;
    if (layer->source) {
        make_strip(layer, panel, strip);
        return;
    }
    weights->codes = layer->codes + panel * layer->panel_stride;
    if (layer->group_scales) {
        weights->scales = layer->group_scales + panel * layer->scales_stride;
        weights->scales_stride = layer->scales_stride;
        weights->scale_length = layer->scale_length;
    }
    strip->scales = layer->scales + index * FR_STRIP;
    strip->bias = layer->bias + index * FR_STRIP;
    strip->extreme = layer->extreme;
}

fr_weights fr_strip_slice(const fr_cpu_layer *layer, const fr_strip *strip, int64_t slice) {
    fr_weights weights = strip->weights;
    int64_t first_group = slice * FR_SLICE_GROUPS;
    weights.groups = fr_groups_in_slice(layer, slice);
    if (layer->format != FR_UNPACKED)
        weights.codes += first_group * FR_GROUP_BYTES;
    for (int p = 0; layer->format == FR_UNPACKED && p < weights.panels; p++)
        weights.rows[p] += first_group * FR_GROUP;
    if (weights.scales) {
        int64_t feature = first_group * fr_group_length(layer->format);
        weights.scales += feature / weights.scale_length * FR_PANEL;
        weights.scale_phase = (int32_t)(feature % weights.scale_length);
    }
    return weights;
}
