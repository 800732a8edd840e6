/* FR_PRIMITIVE_LINEAR: describes a call, and deals with its largest result. */
#include "base/floats.h"
#include "devices/gpu/product.h"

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

static fr_status apply(fr_target target, const fr_linear_args *args, const fr_gpu_layer *layer,
                       gpu_linear *p) {
    p->shape = layer->shape;
    p->groups = layer->groups;
    p->scale_units = fr_divide_up(layer->groups, 2);
    p->group_runs = layer->group_runs;
    p->input_max = layer->input_max;
    p->has_input_scales = layer->input_scales != NULL;
    p->has_importance = layer->importance != NULL;
    if (args->result->dtype != FR_INT8) {
        if (args->largest)
            FR_TRY(
                fr_gpu_clear(target, args->largest->memory, args->largest->offset, sizeof(float)));
        return fr_gpu_multiply(target, args, layer, p, fr_gpu_memory(args->largest));
    }
    /* A NaN must be refused, so this call waits to see the largest result. */
    FR_GPU_SCRATCH(found, target);
    float largest;
    p->largest_offset = 0;
    FR_TRY(fr_gpu_start_word(&found));
    FR_TRY(fr_gpu_multiply(target, args, layer, p, found.memory));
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
