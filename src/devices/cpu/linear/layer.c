/* Packs a layer's canonical form, and unpacks it. */
#include "devices/cpu/linear/layer.h"

#include <float.h>
#include <math.h>

#include "base/memory.h"
#include "devices/cpu/linear/product.h"

/* Each task packs these features of every row, and so owns their statistics. */
enum { CHUNK_GROUPS = 16, CHUNK = CHUNK_GROUPS * FR_GROUP };

/* Up to here, counting padding, a float product is the quicker, and its weights fit in L1. */
enum { MOST_FLOAT_WEIGHTS = 8192 };

typedef struct pack_job {
    const fr_linear_form *form;
    const fr_cpu_layer *layer;
} pack_job;

/* The weight row that a packed column holds, or -1 for padding. */
static int64_t row_at(const fr_cpu_layer *layer, int64_t column) {
    if (!FR_IS_GATED(layer->activation))
        return column < layer->outputs ? column : -1;
    int64_t panel = column / FR_PANEL;
    int64_t output = panel / 2 * FR_PANEL + column % FR_PANEL;
    return output < layer->outputs ? output + panel % 2 * layer->outputs : -1;
}

/* Copies four codes, adding or removing FR_WEIGHT_OFFSET. */
static void flip_quad(void *to, const void *from) {
    uint32_t quad;
    memcpy(&quad, from, sizeof quad);
    quad ^= FR_WEIGHT_OFFSET * 0x01010101U;
    memcpy(to, &quad, sizeof quad);
}

static void pack_chunk(void *context, int64_t chunk, int32_t worker) {
    (void)worker;
    const pack_job *job = context;
    const fr_cpu_layer *layer = job->layer;
    int64_t start = chunk * CHUNK;
    int64_t length = fr_min(CHUNK, layer->depth - start);
    int32_t groups = (int32_t)fr_divide_up(length, FR_GROUP);
    int8_t codes[CHUNK] = {0};
    float energies[CHUNK] = {0};
    int32_t peaks[2 * CHUNK_GROUPS] = {0};

    for (int64_t column = 0; column < layer->panels * FR_PANEL; column++) {
        int64_t row = row_at(layer, column);
        if (row < 0)
            memset(codes, 0, sizeof codes);
        else
            memcpy(codes, (int8_t *)job->form->codes + row * layer->depth + start, (size_t)length);
        fr_cpu.kernels->survey_weights(codes, groups, energies, peaks);
        uint8_t *packed = fr_packed_at(layer, column, start);
        for (int64_t k = 0; k < (int64_t)groups * FR_GROUP; k += 4)
            flip_quad(packed + k * FR_PANEL, codes + k);
    }

    memcpy(layer->importance + start, energies, (size_t)length * sizeof *energies);
    /* UINT16_MAX itself is what a sum too large to hold reads as. */
    for (int32_t lane = 0; lane < 2 * groups; lane++)
        layer->bounds[chunk * 2 * CHUNK_GROUPS + lane] = (uint16_t)fr_min(
            (int64_t)INT16_MAX * INT16_MAX / fr_max(peaks[lane], 1), UINT16_MAX - 1);
}

/* Codes whose RMS is r carry a relative error of 1 / (r * sqrt(12)). An input spread of 33, with
 * normal weights, makes 1.16% in all. Flatter weights round better, but leave less room in 16 bits,
 * so the input gives up what they gain. */
static float choose_spread(double weight_mean_square) {
    const double total_error = 0.0116;
    double allowed = 12 * total_error * total_error - 1 / fmax(weight_mean_square, 1);
    return (float)fmax(1 / sqrt(fmax(allowed, 1.0 / (33 * 33))), 26);
}

static void summarize_features(fr_cpu_layer *layer, int64_t rows) {
    double total = 0;
    for (int64_t k = 0; k < layer->depth; k++)
        total += (double)layer->importance[k];
    for (int64_t k = 0; k < layer->depth && total > 0; k++)
        layer->importance[k] = (float)((double)layer->importance[k] * (double)layer->depth / total);
    layer->spread = choose_spread(total / fmax((double)rows * (double)layer->depth, 1));
}

/* A sample of the rows is enough. */
static float measure_coherence(const fr_linear_form *form) {
    double constant_gain = 0;
    double random_gain = 1;
    for (int64_t row = 0; row < form->columns; row += 1 + form->columns / 128) {
        const int8_t *codes = (const int8_t *)form->codes + row * form->depth;
        int64_t sum = 0;
        int64_t energy = 0;
        for (int64_t k = 0; k < form->depth; k++) {
            sum += codes[k];
            energy += (int64_t)codes[k] * codes[k];
        }
        constant_gain += (double)sum * (double)sum;
        random_gain += (double)energy;
    }
    return (float)sqrt(constant_gain / random_gain);
}

static void pack_columns(fr_cpu_layer *layer, const fr_linear_form *form) {
    for (int64_t column = 0; column < layer->strips * FR_STRIP; column++) {
        int64_t row = row_at(layer, column);
        layer->maxima[column] = row < 0 ? 0 : form->maxima[row];
        layer->bias[column] = row < 0 ? 0 : form->bias[row];
        layer->scales[column] = layer->maxima[column] / 127;
        layer->extreme |= layer->maxima[column] > FR_ORDINARY_RANGE ||
                          (layer->maxima[column] > 0 && layer->scales[column] < FLT_MIN);
    }
}

static void unpack_floats(const fr_cpu_layer *layer) {
    float *weight = layer->floats;
    for (int64_t first = 0; first < layer->panels * FR_PANEL; first += FR_PANEL)
        for (int64_t k = 0; k < layer->depth; k++)
            for (int64_t column = first; column < first + FR_PANEL; column++)
                *weight++ = (float)(*fr_packed_at(layer, column, k) - FR_WEIGHT_OFFSET) *
                            layer->scales[column];
}

static fr_cpu_layer *lay_out(fr_cpu_layer *layer, fr_arena *arena) {
    int64_t features = fr_round_up(layer->depth, FR_CODE_PADDING);
    fr_cpu_layer *home = fr_arena_take(arena, 1, sizeof *layer);
    layer->importance = fr_arena_take(arena, features, sizeof *layer->importance);
    layer->bounds = fr_arena_take(arena, 2 * features / FR_GROUP, sizeof *layer->bounds);
    layer->maxima = fr_arena_take(arena, layer->strips * FR_STRIP, sizeof(float));
    layer->scales = fr_arena_take(arena, layer->strips * FR_STRIP, sizeof(float));
    layer->bias = fr_arena_take(arena, layer->strips * FR_STRIP, sizeof(float));
    layer->codes = fr_arena_take(arena, layer->panels, (size_t)layer->panel_stride);
    int64_t weights = layer->panels * FR_PANEL * layer->depth;
    if (weights <= MOST_FLOAT_WEIGHTS)
        layer->floats = fr_arena_take(arena, weights, sizeof(float));
    return home;
}

fr_status fr_cpu_layer_create(fr_target target, const void *untyped, void **object, size_t *bytes) {
    (void)target;
    const fr_linear_form *form = untyped;
    if (form->weight_dtype != FR_INT8)
        return FR_UNSUPPORTED;
    int64_t halves = FR_IS_GATED(form->activation) ? 2 : 1;
    fr_cpu_layer layer = {.depth = form->depth,
                          .groups = fr_divide_up(form->depth, FR_GROUP),
                          .outputs = form->columns / halves,
                          .activation = form->activation,
                          .alpha = form->activation_alpha};
    layer.panels = halves * fr_divide_up(layer.outputs, FR_PANEL);
    layer.strips = fr_divide_up(layer.panels, FR_STRIP_PANELS);
    layer.panel_stride = layer.groups * FR_GROUP_BYTES;

    fr_arena measure = {0};
    lay_out(&layer, &measure);
    fr_arena arena = {.base = fr_allocate(measure.used, "the packed weight")};
    if (!arena.base)
        return FR_ERROR_MEMORY;
    fr_cpu_layer *home = lay_out(&layer, &arena);
    memset(arena.base, 0, (size_t)((char *)layer.maxima - arena.base));

    pack_job job = {form, &layer};
    fr_cpu.host->parallel_for(fr_divide_up(layer.depth, CHUNK),
                              fr_cpu_workers((double)form->columns * (double)layer.depth),
                              pack_chunk, &job);
    summarize_features(&layer, form->columns);
    layer.coherence = measure_coherence(form);
    pack_columns(&layer, form);
    layer.product = layer.floats && !layer.extreme ? &fr_float_product : &fr_int8_product;
    if (layer.floats)
        unpack_floats(&layer);
    *home = layer;
    *object = home;
    *bytes = arena.used;
    return FR_OK;
}

fr_status fr_cpu_layer_export(fr_target target, const void *object, const void *untyped) {
    (void)target;
    const fr_cpu_layer *layer = object;
    const fr_linear_form *form = untyped;
    for (int64_t column = 0; column < layer->panels * FR_PANEL; column++) {
        int64_t row = row_at(layer, column);
        if (row < 0)
            continue;
        form->maxima[row] = layer->maxima[column];
        form->bias[row] = layer->bias[column];
        int8_t *codes = (int8_t *)form->codes + row * layer->depth;
        const uint8_t *packed = fr_packed_at(layer, column, 0);
        int64_t k = 0;
        for (; k + 4 <= layer->depth; k += 4)
            flip_quad(codes + k, packed + k * FR_PANEL);
        for (; k < layer->depth; k++)
            codes[k] = (int8_t)(*fr_packed_at(layer, column, k) - FR_WEIGHT_OFFSET);
    }
    return FR_OK;
}

void fr_cpu_layer_destroy(fr_target target, void *object) {
    (void)target;
    fr_free(object);
}
