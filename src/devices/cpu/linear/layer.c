/* Packs a layer's canonical form, and unpacks it. */
#include "devices/cpu/linear/layer.h"

#include "base/memory.h"
#include "base/weights.h"
#include "devices/cpu/linear/features.h"

/* Up to here, counting padding, int8 codes are held as floats. That product is then quicker than
 * encoding its input, and its weights fit in L1. */
enum { MOST_FLOAT_WEIGHTS = 8192 };

typedef struct pack_job {
    const fr_linear_form *form;
    const fr_cpu_layer *layer;
} pack_job;

fr_cpu_layer fr_cpu_layer_shape(fr_format format, int64_t columns, int64_t depth,
                                fr_activation activation) {
    int64_t halves = FR_IS_GATED(activation) ? 2 : 1;
    fr_cpu_layer layer = {.format = format,
                          .product = fr_cpu.kernels->products[format],
                          .depth = depth,
                          .groups = (depth + fr_group_length(format) - 1) >>
                                    (fr_formats[format].unit_shift + 2),
                          .outputs = columns >> (halves - 1),
                          .is_gated = FR_IS_GATED(activation),
                          .maxima_stride = 1,
                          .gain = 1};
    layer.panels = halves * fr_divide_up(layer.outputs, FR_PANEL);
    layer.strips = fr_divide_up(layer.panels, FR_STRIP_PANELS);
    layer.panel_stride = layer.groups * FR_GROUP_BYTES;
    return layer;
}

bool fr_fold_panel(const fr_cpu_layer *layer, int64_t panel, const float *bias_by_row,
                   float *scales, float *bias) {
    fr_panel_rows rows = fr_rows_of(layer, panel);
    if (bias_by_row)
        fr_cpu.kernels->stage_floats(bias_by_row + rows.first, rows.count, 1, bias);
    else
        memset(bias, 0, FR_PANEL * sizeof *bias);
    const float *maxima = layer->maxima ? layer->maxima + rows.first * layer->maxima_stride : NULL;
    if (maxima && layer->maxima_stride == 0) {
        for (int i = 0; i < FR_PANEL; i++)
            scales[i] = *maxima;
        maxima = scales;
    }
    return fr_cpu.kernels->fold_scales(maxima, layer->range,
                                       layer->factors ? layer->factors + rows.first : NULL,
                                       layer->gain, rows.count, scales);
}

static int64_t bytes_for(fr_format format, int64_t features) {
    return fr_divide_up(features, INT64_C(1) << fr_formats[format].unit_shift) * 4;
}

/* A form's codes are a row of units already, unless they are nibbles or are to be floats. */
static bool needs_conversion(const fr_cpu_layer *layer, const fr_linear_form *form) {
    return layer->format == FR_NIBBLES ||
           (layer->format == FR_FLOATS && form->weight_dtype == FR_INT8);
}

static void to_units(const pack_job *job, int64_t row, int64_t start, int64_t count, void *units) {
    if (job->layer->format == FR_FLOATS) {
        fr_form_read(job->form, row, start, count, units);
        return;
    }
    uint32_t quads[FR_FEATURE_CHUNK / 4];
    quads[(count - 1) / 8 * 2] = quads[(count - 1) / 8 * 2 + 1] = 0;
    memcpy(quads, fr_form_codes_at(job->form, row, start), (size_t)count);
    for (int64_t unit = 0; unit < fr_divide_up(count, 8); unit++)
        ((uint32_t *)units)[unit] =
            (quads[2 * unit] & 0x0f0f0f0fU) | (quads[2 * unit + 1] << 4 & 0xf0f0f0f0U);
}

static void pack_chunk(void *context, int64_t chunk, int32_t worker) {
    (void)worker;
    const pack_job *job = context;
    const fr_cpu_layer *layer = job->layer;
    int64_t start = chunk * FR_FEATURE_CHUNK,
            count = fr_min(FR_FEATURE_CHUNK, layer->depth - start);
    int64_t size = fr_dtypes[fr_code_dtype(job->form->weight_dtype)].size;
    fr_feature_sums sums = {0};
    for (int64_t panel = 0; panel < layer->panels; panel++) {
        fr_panel_rows rows = fr_rows_of(layer, panel);
        uint8_t *packed =
            layer->codes + panel * layer->panel_stride + bytes_for(layer->format, start) * FR_PANEL;
        if (needs_conversion(layer, job->form)) {
            _Alignas(FR_CACHE_LINE) char units[FR_PANEL][FR_FEATURE_CHUNK * sizeof(float)];
            for (int32_t i = 0; i < rows.count; i++)
                to_units(job, rows.first + i, start, count, units[i]);
            fr_cpu.kernels->pack_panel(units, sizeof *units, rows.count,
                                       bytes_for(layer->format, count), layer->format, packed);
        } else {
            fr_cpu.kernels->pack_panel(fr_form_codes_at(job->form, rows.first, start),
                                       layer->depth * size, rows.count, count * size, layer->format,
                                       packed);
        }
        for (int32_t i = 0; layer->importance && i < rows.count; i++)
            fr_add_features(layer, job->form, rows.first + i, start, count, &sums);
    }
    if (layer->importance)
        fr_store_features(layer, start, count, &sums);
}

static uint16_t *group_scale_at(const fr_cpu_layer *layer, int64_t panel, int64_t lane,
                                int64_t group) {
    return layer->group_scales + panel * layer->scales_stride + group * FR_PANEL + lane;
}

static void pack_columns(fr_cpu_layer *layer, const fr_linear_form *form) {
    int64_t groups = fr_form_groups(form);
    for (int64_t panel = 0; panel < layer->panels; panel++) {
        layer->extreme |= !fr_fold_panel(layer, panel, form->bias, layer->scales + panel * FR_PANEL,
                                         layer->bias + panel * FR_PANEL);
        fr_panel_rows rows = fr_rows_of(layer, panel);
        for (int64_t lane = 0; lane < rows.count; lane++)
            for (int64_t group = 0; group < groups; group++)
                *group_scale_at(layer, panel, lane, group) =
                    form->group_scales[(rows.first + lane) * groups + group];
    }
}

typedef struct layer_home {
    fr_cpu_layer layer;
    float input_max;
    float maxima[];
} layer_home;

/* Everything before the codes starts as zeros. */
static layer_home *lay_out(fr_cpu_layer *layer, const fr_linear_form *form, fr_arena *arena) {
    layer_home *home =
        fr_arena_take(arena, 1, sizeof *home + (size_t)form->columns * sizeof *home->maxima);
    if (form->has_input_scales)
        layer->input_scales = fr_arena_take(arena, layer->depth, sizeof *layer->input_scales);
    int64_t features = fr_round_up(layer->depth, FR_CODE_PADDING);
    if (fr_formats[layer->format].codes != FR_FLOAT32)
        layer->importance = fr_arena_take(arena, features, sizeof *layer->importance);
    if (layer->format == FR_BYTES && layer->product->make_safe)
        layer->bounds = fr_arena_take(arena, 2 * features / FR_GROUP, sizeof *layer->bounds);
    layer->scales = fr_arena_take(arena, layer->strips * FR_STRIP, sizeof(float));
    layer->bias = fr_arena_take(arena, layer->strips * FR_STRIP, sizeof(float));
    if (layer->format == FR_NIBBLES)
        layer->group_scales =
            fr_arena_take(arena, layer->panels * layer->scales_stride, sizeof(uint16_t));
    layer->codes = fr_arena_take(arena, layer->panels, (size_t)layer->panel_stride);
    return home;
}

static fr_cpu_layer shape_of(const fr_linear_form *form) {
    fr_cpu_layer layer = fr_cpu_layer_shape(fr_format_of(form->weight_dtype), form->columns,
                                            form->depth, form->activation);
    bool is_small = layer.format == FR_BYTES && !form->has_input_max &&
                    layer.panels * FR_PANEL * layer.depth <= MOST_FLOAT_WEIGHTS;
    /* With no weights, statistics by feature would be all of its memory. */
    if (is_small || form->columns == 0)
        layer = fr_cpu_layer_shape(FR_FLOATS, form->columns, form->depth, form->activation);
    layer.range = fr_code_range(form->weight_dtype);
    if (layer.format == FR_NIBBLES) {
        int64_t padded = fr_max(layer.groups, 1) * fr_group_length(FR_NIBBLES);
        layer.scale_length = (int32_t)(form->group_size < form->depth ? form->group_size : padded);
        layer.scales_stride = fr_divide_up(padded, layer.scale_length) * FR_PANEL;
    }
    return layer;
}

fr_status fr_cpu_layer_create(fr_target target, const void *untyped, void **object, size_t *bytes) {
    (void)target;
    const fr_linear_form *form = untyped;
    fr_cpu_layer layer = shape_of(form);
    fr_arena measure = {0};
    lay_out(&layer, form, &measure);
    fr_arena arena = {.base = fr_allocate(measure.used, "the packed weight")};
    if (!arena.base)
        return FR_ERROR_MEMORY;
    layer_home *home = lay_out(&layer, form, &arena);
    memset(arena.base, 0, (size_t)((char *)layer.codes - arena.base));
    layer.maxima = memcpy(home->maxima, form->maxima, (size_t)form->columns * sizeof *home->maxima);
    home->input_max = form->input_max;
    layer.input_max = form->has_input_max ? &home->input_max : NULL;
    if (layer.input_scales)
        memcpy(layer.input_scales, form->input_scales, (size_t)layer.depth * sizeof(float));

    pack_job job = {form, &layer};
    fr_cpu.host->parallel_for(fr_divide_up(layer.depth, FR_FEATURE_CHUNK),
                              fr_cpu_workers((double)form->columns * (double)layer.depth / 2),
                              pack_chunk, &job);
    if (layer.importance)
        fr_summarize_features(&layer, form);
    pack_columns(&layer, form);
    home->layer = layer;
    *object = home;
    *bytes = arena.used;
    return FR_OK;
}

static void export_row(const fr_cpu_layer *layer, const uint8_t *units, const fr_linear_form *form,
                       int64_t row) {
    fr_format_facts facts = fr_formats[layer->format];
    int64_t length = INT64_C(1) << facts.unit_shift;
    size_t size = (size_t)fr_dtypes[fr_code_dtype(form->weight_dtype)].size;
    bool converts = needs_conversion(layer, form);
    char *codes = fr_form_codes_at(form, row, 0);
    for (int64_t k = 0; k < layer->depth; k += length, units += FR_QUAD_BYTES) {
        uint32_t unit;
        memcpy(&unit, units, sizeof unit);
        unit ^= facts.flip;
        if (!converts && k + length <= layer->depth)
            memcpy(codes + (size_t)k * size, &unit, sizeof unit);
        else if (!converts)
            memcpy(codes + (size_t)k * size, &unit, (size_t)(layer->depth - k) * size);
        else if (layer->format == FR_FLOATS)
            ((int8_t *)codes)[k] = (int8_t)fr_bits_float(unit);
        else
            for (int64_t i = 0; i < fr_min(length, layer->depth - k); i++)
                ((int8_t *)codes)[k + i] =
                    (int8_t)((int32_t)(unit << (28 - fr_field_of(FR_NIBBLES, (uint32_t)i))) >> 28);
    }
}

fr_status fr_cpu_layer_export(fr_target target, const void *object, const void *untyped) {
    (void)target;
    const fr_cpu_layer *layer = object;
    const fr_linear_form *form = untyped;
    int64_t groups = fr_form_groups(form);
    if (layer->input_scales)
        memcpy(form->input_scales, layer->input_scales, (size_t)layer->depth * sizeof(float));
    for (int64_t panel = 0; panel < layer->panels; panel++) {
        fr_panel_rows rows = fr_rows_of(layer, panel);
        for (int64_t lane = 0, row = rows.first; lane < rows.count; lane++, row++) {
            form->maxima[row] = layer->maxima[row];
            form->bias[row] = layer->bias[panel * FR_PANEL + lane];
            for (int64_t group = 0; group < groups; group++)
                form->group_scales[row * groups + group] =
                    *group_scale_at(layer, panel, lane, group);
            export_row(layer, layer->codes + panel * layer->panel_stride + 4 * lane, form, row);
        }
    }
    return FR_OK;
}

void fr_cpu_layer_destroy(fr_target target, void *object) {
    (void)target;
    fr_free(object);
}
