/* Making, moving and describing layers. */
#include "ops/linear.h"

#include "base/error.h"
#include "base/memory.h"
#include "core/registry.h"
#include "element/activation_table.h"
#include "ops/activation.h"
#include "ops/linear_form.h"
#include "ops/options.h"
#include "ops/transfer.h"

/* The caller frees the form, even on failure. */
static fr_status unpack(const fr_linear *layer, fr_linear_form *form) {
    *form = layer->form;
    FR_TRY(fr_linear_form_allocate(form));
    return fr_export_prepared(layer->packed, layer->queue, form);
}

static fr_status make_twin(fr_prepared *packed) {
    fr_linear_form form;
    fr_status status =
        unpack((fr_linear *)((char *)packed - offsetof(fr_linear, packed_storage)), &form);
    if (status == FR_OK)
        status = fr_prepare_twin(FR_PRIMITIVE_LINEAR, &form, packed);
    fr_linear_form_free(&form);
    return status;
}

fr_status fr_linear_pack(const fr_linear_form *form, fr_queue *queue, fr_linear **layer) {
    FR_TRY(fr_queue_or_cpu(&queue));
    fr_linear *made = fr_allocate(sizeof *made, "a layer");
    if (!made)
        return FR_ERROR_MEMORY;
    *made = (fr_linear){.references = 1,
                        .form = *form,
                        .packed = &made->packed_storage,
                        .packed_storage.make_twin = make_twin};
    made->form.codes = made->form.maxima = made->form.bias = made->form.input_scales = NULL;
    made->form.group_scales = NULL;
    fr_status status = fr_prepare("linear", queue, FR_PRIMITIVE_LINEAR, form, made->packed);
    if (status != FR_OK) {
        fr_free(made);
        return status;
    }
    made->queue = fr_queue_retain(queue);
    if (made->packed->is_only_twin)
        status = fr_split_weight_make(form, queue, &made->split);
    if (status == FR_OK)
        *layer = made;
    else
        fr_linear_release(made);
    return status;
}

fr_status fr_linear_create(const fr_tensor *weight, const fr_linear_options *options,
                           fr_linear **layer) {
    FR_REQUIRE("linear", weight);
    FR_REQUIRE("linear", layer);
    fr_linear_options known;
    FR_TRY(FR_READ_OPTIONS("linear", options, &known));
    fr_linear_form form = {0};
    fr_status status = fr_linear_form_make(weight, &known, &form);
    if (status == FR_OK)
        status = fr_linear_pack(&form, known.queue ? known.queue : weight->queue, layer);
    fr_linear_form_free(&form);
    return status;
}

fr_status fr_linear_to_queue(const fr_linear *layer, fr_queue *queue, fr_linear **moved) {
    FR_REQUIRE("linear", layer);
    FR_REQUIRE("linear", moved);
    fr_linear_form form;
    fr_status status = unpack(layer, &form);
    if (status == FR_OK)
        status = fr_linear_pack(&form, queue, moved);
    fr_linear_form_free(&form);
    return status;
}

fr_status fr_linear_with_activation(const fr_linear *layer, fr_activation activation,
                                    const float *activation_alpha, fr_linear **changed) {
    FR_REQUIRE("linear", layer);
    FR_REQUIRE("linear", changed);
    fr_linear_form form = layer->form;
    FR_TRY(fr_resolve_activation(activation, activation_alpha, &form.activation_alpha));
    if (FR_IS_GATED(activation) || FR_IS_GATED(form.activation))
        return fr_fail(FR_ERROR_VALUE, "linear: swish_glu packs the weight in its own way, so a "
                                       "layer's activation cannot change to it or from it");
    form.activation = activation;
    fr_linear *made = fr_allocate(sizeof *made, "a layer");
    if (!made)
        return FR_ERROR_MEMORY;
    *made =
        (fr_linear){.references = 1,
                    .queue = fr_queue_retain(layer->queue),
                    .form = form,
                    .packed = layer->packed,
                    .owner = fr_linear_retain(layer->owner ? layer->owner : (fr_linear *)layer)};
    *changed = made;
    return FR_OK;
}

fr_status fr_linear_dequantize(const fr_linear *layer, fr_tensor **weight) {
    FR_REQUIRE("linear", layer);
    FR_REQUIRE("linear", weight);
    int64_t shape[] = {layer->form.columns, layer->form.depth};
    fr_tensor *on_host = NULL;
    fr_linear_form form;
    fr_status status = unpack(layer, &form);
    if (status == FR_OK)
        status = fr_tensor_empty(NULL, FR_FLOAT32, 2, shape, &on_host);
    if (status == FR_OK) {
        fr_linear_form_dequantize(&form, fr_tensor_data(on_host));
        status = fr_tensor_to_queue(on_host, layer->queue, weight);
    }
    fr_tensor_release(on_host);
    fr_linear_form_free(&form);
    return status;
}

fr_linear *fr_linear_retain(fr_linear *layer) {
    if (layer)
        fr_add_reference(&layer->references);
    return layer;
}

void fr_linear_release(fr_linear *layer) {
    if (!layer || !fr_drop_reference(&layer->references))
        return;
    if (layer->owner)
        fr_linear_release(layer->owner);
    else
        fr_destroy_prepared(layer->packed);
    fr_split_weight_free(&layer->split);
    fr_queue_release(layer->queue);
    fr_free(layer);
}

int64_t fr_linear_in_features(const fr_linear *layer) {
    return layer->form.depth;
}

int64_t fr_linear_out_features(const fr_linear *layer) {
    return FR_IS_GATED(layer->form.activation) ? layer->form.columns / 2 : layer->form.columns;
}

fr_dtype fr_linear_weight_dtype(const fr_linear *layer) {
    return layer->form.weight_dtype;
}

fr_activation fr_linear_activation(const fr_linear *layer) {
    return layer->form.activation;
}

const float *fr_linear_input_max(const fr_linear *layer) {
    return layer->form.has_input_max ? &layer->form.input_max : NULL;
}

int64_t fr_linear_group_size(const fr_linear *layer) {
    return layer->form.group_size;
}

size_t fr_linear_nbytes(const fr_linear *layer) {
    return layer->packed->bytes;
}

fr_queue *fr_linear_queue(const fr_linear *layer) {
    return layer->queue;
}
