/* FR_PRIMITIVE_LINEAR: encodes some rows, multiplies them, and goes on to the next. */
#include "base/floats.h"
#include "base/weights.h"
#include "devices/gpu/layer.h"

enum {
    MOST_SCRATCH = 64 << 20,
    MOST_GROUPS = 1 << 22,
    /* 128 * 128 * this passes INT32_MAX. */
    WIDE_DEPTH = 1 << 17
};

static const fr_gpu_source encoding = {"encode", fr_text_encode, {"WEIGHTS", "IS_DYNAMIC"}};
static const fr_gpu_source product = {
    "product", fr_text_product, {"WEIGHTS", "IS_WIDE", "ROWS", "VECTORS"}};

static fr_status lay_out_rows(fr_target target, const fr_view *view, gpu_layout *layout,
                              int64_t *stride) {
    FR_TRY(fr_gpu_check_doubles(target, view));
    *stride = view ? view->strides[view->ndim - 1] : 0;
    return fr_gpu_lay_out_rows(view, view ? view->ndim - 1 : 0, layout);
}

static fr_status describe(fr_target target, const fr_linear_args *args, gpu_linear *p) {
    *p = (gpu_linear){.x_max_offset = args->x_max ? args->x_max->offset : -1,
                      .x_max_stride = args->x_max && args->x_max->shape[0] > 1 ? 4 : 0,
                      .largest_offset = args->largest ? args->largest->offset : -1,
                      .activation = (int32_t)args->activation,
                      .is_gate = args->is_gate,
                      .alpha = args->activation_alpha,
                      .addend_scale = args->addend_scale,
                      .result_max = args->result_max};
    FR_TRY(lay_out_rows(target, args->x, &p->x, &p->x_stride));
    FR_TRY(lay_out_rows(target, args->addend, &p->addend, &p->addend_stride));
    return lay_out_rows(target, args->result, &p->result, &p->result_stride);
}

/* A thread's rows. Their sums must fit its registers, and a short batch should not be mostly
 * padding. */
static int32_t choose_rows(const fr_gpu_limits *limits, fr_dtype dtype, bool is_wide,
                           int64_t rows) {
    if (rows <= limits->side + (limits->side == 1))
        return 1;
    return is_wide ? 2 : limits->side == 1 && dtype == FR_FLOAT32 ? 6 : 4;
}

static fr_status launch(fr_target target, const fr_linear_args *args, const fr_gpu_layer *layer,
                        gpu_linear *p, void *largest) {
    const fr_gpu_limits *limits = fr_gpu_limits_of(target.device);
    const gpu_packed *shape = &layer->shape;
    int32_t dtype = (int32_t)layer->dtype;
    bool is_dynamic = !fr_weights_are_floats(layer->dtype) && !args->x_max && !layer->has_input_max;
    bool is_wide = dtype == FR_INT16 || (dtype == FR_INT8 && shape->depth >= WIDE_DEPTH);
    int64_t rows = fr_gpu_count(args->x, args->x->ndim - 1);
    int64_t row_bytes = fr_max(shape->units, 1) *
                        (dtype == FR_INT4 || dtype == FR_BFLOAT16 ? 8 : 4) *
                        (is_dynamic ? GPU_MOST_TERMS : 1);
    int32_t own_rows = choose_rows(limits, layer->dtype, is_wide, rows),
            tile_rows = own_rows * limits->side;
    int64_t most = fr_min(MOST_SCRATCH / (row_bytes + (int64_t)sizeof(gpu_row)),
                          MOST_GROUPS / shape->panels * tile_rows);
    int64_t step = fr_min(fr_round_up(fr_max(most, 1), tile_rows), rows);
    FR_GPU_SCRATCH(codes, target);
    FR_GPU_SCRATCH(facts, target);
    FR_TRY(fr_gpu_allocate(target, (size_t)(step * row_bytes), &codes.memory));
    FR_TRY(fr_gpu_allocate(target, (size_t)step * sizeof(gpu_row), &facts.memory));

    for (p->first = 0; p->first < rows; p->first += step) {
        p->rows = fr_min(step, rows - p->first);
        FR_TRY(fr_gpu_run(
            target,
            &(fr_gpu_launch){&encoding,
                             "encode",
                             {dtype, is_dynamic},
                             p->rows,
                             FR_GPU_ARGUMENTS(*p, args->x->memory, fr_gpu_memory(args->x_max),
                                              layer->input_scales, layer->importance, codes.memory,
                                              facts.memory)}));
        FR_TRY(fr_gpu_run(
            target, &(fr_gpu_launch){&product,
                                     "multiply",
                                     {dtype, is_wide, own_rows, fr_gpu_vectors(limits)},
                                     fr_divide_up(p->rows, tile_rows) * shape->panels,
                                     FR_GPU_ARGUMENTS(*p, codes.memory, facts.memory,
                                                      layer->weights, layer->group_scales,
                                                      layer->columns, fr_gpu_memory(args->addend),
                                                      args->result->memory, largest)}));
    }
    return FR_OK;
}

static fr_status apply(fr_target target, const fr_linear_args *args, const fr_gpu_layer *layer,
                       gpu_linear *p) {
    p->shape = layer->shape;
    p->groups = layer->groups;
    p->group_runs = layer->group_runs;
    p->input_max = layer->input_max;
    p->has_input_scales = layer->input_scales != NULL;
    p->has_importance = layer->importance != NULL;
    if (args->result->dtype != FR_INT8) {
        if (args->largest)
            FR_TRY(
                fr_gpu_clear(target, args->largest->memory, args->largest->offset, sizeof(float)));
        return launch(target, args, layer, p, fr_gpu_memory(args->largest));
    }
    /* A NaN must be refused, so this call waits to see the largest result. */
    FR_GPU_SCRATCH(found, target);
    float largest;
    p->largest_offset = 0;
    FR_TRY(fr_gpu_allocate(target, sizeof largest, &found.memory));
    FR_TRY(fr_gpu_clear(target, found.memory, 0, sizeof largest));
    FR_TRY(launch(target, args, layer, p, found.memory));
    FR_TRY(fr_gpu_copy_out(target, found.memory, 0, &largest, sizeof largest));
    if (isnan(largest))
        return fr_gpu_host->set_error(
            FR_ERROR_VALUE,
            "a result is NaN, which int8 cannot hold; x, the bias or the addend is not finite");
    return FR_OK;
}

static fr_status run_linear(fr_target target, const void *untyped) {
    const fr_linear_args *args = untyped;
    gpu_linear p;
    FR_TRY(describe(target, args, &p));
    if (args->layer)
        return apply(target, args, args->layer, &p);
    fr_gpu_layer passing = {0};
    fr_status status = fr_gpu_layer_over(target, args, &passing);
    if (status == FR_OK)
        status = apply(target, args, &passing, &p);
    fr_gpu_layer_release(target, &passing);
    return status;
}

const fr_primitive fr_gpu_linear = {
    .size = sizeof(fr_primitive),
    .run = run_linear,
    .create = fr_gpu_layer_create,
    .export_form = fr_gpu_layer_export,
    .destroy = fr_gpu_layer_destroy,
};
