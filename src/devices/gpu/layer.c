/* Packs weights on the device, and unpacks them. */
#include "devices/gpu/layer.h"

#include <stdlib.h>

#include "base/weights.h"
#include "element/activation_table.h"

static gpu_packed shape_of(fr_target target, fr_dtype dtype, int64_t columns, int64_t depth,
                           fr_activation activation) {
    const fr_gpu_limits *limits = fr_gpu_limits_of(target.device);
    int32_t panel = limits->side * fr_gpu_vectors(limits) * limits->lanes,
            is_gated = FR_IS_GATED(activation);
    return (gpu_packed){columns >> is_gated,
                        depth,
                        fr_divide_up(columns, panel),
                        fr_round_up(fr_divide_up(depth, GPU_FEATURES_IN_UNIT(dtype)), GPU_STAGE),
                        panel,
                        is_gated};
}

static size_t packed_bytes(const gpu_packed *shape) {
    return fr_size_multiply((size_t)(shape->panels * shape->panel), 4 * (size_t)shape->units);
}

static gpu_packing packing_of_codes(const fr_gpu_layer *layer) {
    int32_t fields = GPU_FEATURES_IN_UNIT(layer->dtype),
            size = fr_dtypes[fr_code_dtype(layer->dtype)].size;
    return (gpu_packing){layer->shape, .row_stride = layer->shape.depth * size, 32 / fields, size,
                         fields};
}

static gpu_packing packing_of_scales(const fr_gpu_layer *layer) {
    gpu_packing p = {layer->shape, .row_stride = 2 * layer->groups, .bits = 16, .size = 2,
                     .fields = 2};
    p.shape.depth = layer->groups;
    p.shape.units = fr_divide_up(layer->groups, 2);
    return p;
}

static fr_status run_packing(fr_target target, gpu_packing p, void *rows, void *packed) {
    int64_t groups = fr_gpu_groups(target, (int64_t)packed_bytes(&p.shape) / 4, 1);
    return fr_gpu_run(target, &(fr_gpu_launch){&fr_gpu_pack_source, "pack", .groups = groups,
                                               FR_GPU_ARGUMENTS(p, rows, packed)});
}

static fr_status pack(fr_target target, gpu_packing p, void *rows, void **packed) {
    if (packed_bytes(&p.shape) == 0)
        return FR_OK;
    FR_TRY(fr_gpu_allocate(target, packed_bytes(&p.shape), packed));
    return run_packing(target, p, rows, *packed);
}

static size_t unpacked_bytes(const gpu_packing *p) {
    return (size_t)((p->shape.outputs << p->shape.is_gated) * p->row_stride);
}

static fr_status pack_from_host(fr_target target, gpu_packing p, const void *host, void **packed) {
    FR_GPU_SCRATCH(rows, target);
    if (unpacked_bytes(&p) > 0)
        FR_TRY(fr_gpu_upload(target, host, unpacked_bytes(&p), &rows.memory));
    return pack(target, p, rows.memory, packed);
}

static fr_status unpack_to_host(fr_target target, gpu_packing p, void *packed, void *host) {
    if (!packed)
        return FR_OK;
    FR_GPU_SCRATCH(rows, target);
    p.unpacks = true;
    FR_TRY(fr_gpu_allocate(target, unpacked_bytes(&p), &rows.memory));
    FR_TRY(run_packing(target, p, rows.memory, packed));
    return fr_gpu_copy_out(target, rows.memory, 0, host, unpacked_bytes(&p));
}

static size_t column_bytes(const fr_gpu_layer *layer) {
    return 3 * sizeof(float) * (size_t)(layer->shape.panels * layer->shape.panel);
}

static fr_status fold(fr_target target, gpu_folding p, void *maxima, void *factors, void *bias,
                      fr_gpu_layer *layer) {
    p.shape = layer->shape;
    p.range = fr_code_range(layer->dtype);
    FR_TRY(fr_gpu_allocate(target, column_bytes(layer), &layer->columns));
    return fr_gpu_run(target,
                      &(fr_gpu_launch){&fr_gpu_pack_source, "fold",
                                       .groups = fr_gpu_groups(target, p.shape.outputs, 1),
                                       FR_GPU_ARGUMENTS(p, maxima, factors, bias, layer->columns)});
}

static int64_t offset_of(const fr_view *view) {
    return view ? view->offset : -1;
}

fr_status fr_gpu_layer_over(fr_target target, const fr_linear_args *args, fr_gpu_layer *layer) {
    const fr_linear_weights *given = args->weights;
    const fr_view *weight = given->weight;
    bool is_finite = true;
    if (fr_weights_are_floats(weight->dtype))
        FR_TRY(fr_gpu_is_finite(target, weight, &is_finite));
    if (!is_finite)
        return fr_gpu_host->set_error(FR_ERROR_VALUE,
                                      "w holds NaN or infinity, but weights must be finite");
    layer->dtype = weight->dtype;
    layer->shape =
        shape_of(target, weight->dtype, weight->shape[0], weight->shape[1], args->activation);
    gpu_packing packing = packing_of_codes(layer);
    packing.offset = weight->offset;
    packing.row_stride = weight->strides[0];
    FR_TRY(pack(target, packing, weight->memory, &layer->weights));
    gpu_folding p = {.maxima_offset = offset_of(given->maxima),
                     .maxima_stride = given->maxima && given->maxima->shape[0] > 1 ? 4 : 0,
                     .factors_offset = offset_of(given->factors),
                     .bias_offset = offset_of(given->bias),
                     .gain = given->gain};
    return fold(target, p, fr_gpu_memory(given->maxima), fr_gpu_memory(given->factors),
                fr_gpu_memory(given->bias), layer);
}

void fr_gpu_layer_release(fr_target target, fr_gpu_layer *layer) {
    void *const buffers[] = {layer->weights, layer->group_scales, layer->columns,
                             layer->input_scales, layer->importance};
    for (size_t i = 0; i < FR_COUNT_OF(buffers); i++)
        fr_gpu_free(target, buffers[i]);
    free(layer->vectors);
}

static fr_status send_importance(fr_target target, const fr_linear_form *form,
                                 fr_gpu_layer *layer) {
    size_t bytes = (size_t)form->depth * sizeof(float);
    void *scratch;
    FR_TRY(fr_gpu_host->borrow_scratch(bytes, &scratch));
    fr_form_importance(form, scratch);
    fr_status status = fr_gpu_upload(target, scratch, bytes, &layer->importance);
    fr_gpu_host->return_scratch(scratch);
    return status;
}

static fr_status fill(fr_target target, const fr_linear_form *form, fr_gpu_layer *layer) {
    size_t vector_bytes = (size_t)form->columns * sizeof(float);
    if (form->has_input_scales && form->depth > 0)
        FR_TRY(fr_gpu_upload(target, form->input_scales, (size_t)form->depth * sizeof(float),
                             &layer->input_scales));
    if (form->columns == 0)
        return FR_OK;
    layer->vectors = malloc(2 * vector_bytes);
    if (!layer->vectors)
        return fr_gpu_host->set_error(FR_ERROR_MEMORY, "out of memory for a layer");
    memcpy(layer->vectors, form->maxima, vector_bytes);
    memcpy(layer->vectors + form->columns, form->bias, vector_bytes);
    FR_TRY(pack_from_host(target, packing_of_codes(layer), form->codes, &layer->weights));
    FR_TRY(
        pack_from_host(target, packing_of_scales(layer), form->group_scales, &layer->group_scales));
    if (!fr_weights_are_floats(form->weight_dtype) && !form->has_input_max && form->depth > 0)
        FR_TRY(send_importance(target, form, layer));
    FR_GPU_SCRATCH(vectors, target);
    FR_TRY(fr_gpu_upload(target, layer->vectors, 2 * vector_bytes, &vectors.memory));
    gpu_folding p = {
        .maxima_stride = 4, .factors_offset = -1, .bias_offset = (int64_t)vector_bytes, .gain = 1};
    return fold(target, p, vectors.memory, NULL, vectors.memory, layer);
}

fr_status fr_gpu_layer_create(fr_target target, const void *untyped, void **object, size_t *bytes) {
    const fr_linear_form *form = untyped;
    fr_gpu_layer *layer = malloc(sizeof *layer);
    if (!layer)
        return fr_gpu_host->set_error(FR_ERROR_MEMORY, "out of memory for a layer");
    *layer = (fr_gpu_layer){
        shape_of(target, form->weight_dtype, form->columns, form->depth, form->activation),
        form->weight_dtype,
        fr_form_groups(form),
        (int32_t)fr_divide_up(form->group_size, 16),
        form->has_input_max,
        .input_max = form->input_max};
    fr_status status = fill(target, form, layer);
    if (status != FR_OK) {
        fr_gpu_layer_destroy(target, layer);
        return status;
    }
    gpu_packing scales = packing_of_scales(layer);
    *bytes = packed_bytes(&layer->shape) + packed_bytes(&scales.shape) + column_bytes(layer) +
             (size_t)((!!layer->input_scales + !!layer->importance) * form->depth) * sizeof(float);
    *object = layer;
    return FR_OK;
}

fr_status fr_gpu_layer_export(fr_target target, const void *object, const void *untyped) {
    const fr_gpu_layer *layer = object;
    const fr_linear_form *form = untyped;
    if (layer->vectors) {
        memcpy(form->maxima, layer->vectors, (size_t)form->columns * sizeof(float));
        memcpy(form->bias, layer->vectors + form->columns, (size_t)form->columns * sizeof(float));
    }
    if (layer->input_scales)
        FR_TRY(fr_gpu_copy_out(target, layer->input_scales, 0, form->input_scales,
                               (size_t)form->depth * sizeof(float)));
    FR_TRY(
        unpack_to_host(target, packing_of_scales(layer), layer->group_scales, form->group_scales));
    return unpack_to_host(target, packing_of_codes(layer), layer->weights, form->codes);
}

void fr_gpu_layer_destroy(fr_target target, void *object) {
    fr_gpu_layer_release(target, object);
    free(object);
}
