#include "ops/linear_apply.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/weights.h"
#include "core/layout.h"
#include "element/activation_table.h"
#include "ops/linear.h"
#include "ops/maxima.h"
#include "ops/options.h"

/* Why the types do not go together, or NULL. */
static const char *find_conflict(fr_dtype x, fr_dtype weight, fr_dtype result) {
    if (fr_dtypes[x].kind == FR_KIND_COMPLEX)
        return "x must be real";
    if (!fr_weight_dtype_name(weight))
        return "weights are floats, or int8 or int16 codes";
    if (fr_dtypes[result].kind != FR_KIND_FLOAT && result != FR_INT8)
        return "the result must be a float type, or int8";
    if ((x == FR_INT8 || x == FR_INT16) && fr_weights_are_floats(weight))
        return "codes need integer weights; dequantize x first";
    if (x == FR_INT16 && weight != FR_INT16)
        return "int16 codes need int16 weights";
    return NULL;
}

fr_status fr_choose_result_dtype(const fr_linear_call *call, fr_dtype given_weight,
                                 fr_dtype *dtype) {
    const fr_result_options *options = &call->result;
    fr_dtype x = call->x->view.dtype;
    *dtype = options->out_dtype                   ? options->out_dtype
             : options->out                       ? options->out->view.dtype
             : fr_dtypes[x].kind == FR_KIND_FLOAT ? x
                                                  : FR_FLOAT32;
    FR_TRY(fr_check_dtype(call->operation, *dtype));
    if (options->out && options->out->view.dtype != *dtype)
        return fr_fail(FR_ERROR_TYPE, "%s: out_dtype is %s, but out is %s", call->operation,
                       fr_dtypes[*dtype].name, fr_dtypes[options->out->view.dtype].name);
    const char *conflict = find_conflict(x, call->weight_dtype, *dtype);
    if (!conflict && call->x_has_max && fr_dtypes[x].kind != FR_KIND_FLOAT &&
        !fr_holds_codes(call->x))
        conflict = "with a max, x must be floats, or int8 or int16 codes";
    if (conflict)
        return fr_fail(FR_ERROR_TYPE,
                       "%s: x of %s, a weight of %s and a result of %s do not go together: %s",
                       call->operation, fr_dtypes[x].name,
                       given_weight == FR_INT4 ? "int4" : fr_dtypes[given_weight].name,
                       fr_dtypes[*dtype].name, conflict);
    if (fr_holds_codes(call->x) && !call->x_has_max)
        return fr_fail(FR_ERROR_VALUE,
                       "%s: x is %s, which holds quantised codes, so it needs %s to give their "
                       "scale; cast it to float32 if it holds plain values",
                       call->operation, fr_dtypes[x].name, call->x_max_name);
    if (*dtype == FR_INT8 && !options->out_max)
        return fr_fail(FR_ERROR_VALUE, "%s: an int8 result needs out_max to give its scale",
                       call->operation);
    return *dtype == FR_INT8 ? fr_check_max("out_max", options->out_max) : FR_OK;
}

static fr_status infer_shape(const fr_linear_call *call, int64_t *shape) {
    const fr_view *view = &call->x->view;
    int64_t weight_shape[] = {call->columns, call->depth};
    if (view->ndim == 0)
        return fr_fail(FR_ERROR_VALUE,
                       "%s: x is a scalar, but the weight %s expects a last axis of %" PRId64
                       " features",
                       call->operation, fr_shape_phrase(2, weight_shape).text, call->depth);
    if (view->shape[view->ndim - 1] != call->depth)
        return fr_fail(FR_ERROR_VALUE,
                       "%s: x has %" PRId64
                       " features in its last axis, but the weight %s expects %" PRId64,
                       call->operation, view->shape[view->ndim - 1],
                       fr_shape_phrase(2, weight_shape).text, call->depth);
    memcpy(shape, view->shape, (size_t)view->ndim * sizeof *view->shape);
    shape[view->ndim - 1] = FR_IS_GATED(call->activation) ? call->columns / 2 : call->columns;
    return FR_OK;
}

static fr_status check_like_result(const fr_linear_call *call, const char *name,
                                   const fr_tensor *tensor, const int64_t *shape) {
    if (!fr_tensor_has_shape(tensor, call->x->view.ndim, shape))
        return fr_fail(FR_ERROR_VALUE, "%s: %s has shape %s, but the result has shape %s",
                       call->operation, name,
                       fr_shape_phrase(tensor->view.ndim, tensor->view.shape).text,
                       fr_shape_phrase(call->x->view.ndim, shape).text);
    return FR_OK;
}

static fr_status check_addend(const fr_linear_call *call, const int64_t *shape) {
    const fr_tensor *addend = call->addend;
    if (FR_IS_GATED(call->activation))
        return fr_fail(FR_ERROR_VALUE, "%s: swish_glu takes no residual, gate or other addend",
                       call->operation);
    if (call->is_gate && fr_dtypes[addend->view.dtype].kind != FR_KIND_FLOAT)
        return fr_fail(FR_ERROR_TYPE, "%s: gate must be floats, not %s", call->operation,
                       fr_dtypes[addend->view.dtype].name);
    if (fr_check_real(call->addend_name, addend) != FR_OK)
        return fr_fail(FR_ERROR_TYPE, "%s: %s", call->operation, fr_last_error());
    if (addend->view.dtype == FR_INT16 || (addend->view.dtype == FR_INT8 && !call->result.out_max))
        return fr_fail(
            FR_ERROR_TYPE,
            "%s: %s is %s, which holds quantised codes; only int8 ones can be added, at out_max",
            call->operation, call->addend_name, fr_dtypes[addend->view.dtype].name);
    if (addend->view.dtype == FR_INT8)
        FR_TRY(fr_check_max("out_max", call->result.out_max));
    return check_like_result(call, call->addend_name, addend, shape);
}

static fr_status launch(const fr_linear_call *call, fr_tensor *result) {
    const float *out_max = call->result.out_max;
    bool adds_codes = call->addend && out_max && call->addend->view.dtype == FR_INT8;
    fr_linear_args args = {
        .size = sizeof args,
        .layer = call->layer ? call->layer->object : NULL,
        .weights = call->weights,
        .x = &call->x->view,
        .x_max = fr_view_of(call->x_max),
        .addend = fr_view_of(call->addend),
        .result = &result->view,
        .largest = fr_view_of(call->largest),
        .addend_scale =
            adds_codes ? (float)((double)call->beta * (double)*out_max / INT8_MAX) : call->beta,
        .result_max = out_max ? *out_max : 0,
        .activation = call->activation,
        .activation_alpha = call->activation_alpha,
        .is_gate = call->is_gate};
    const fr_operand operands[] = {{"x", call->x},
                                   {call->addend_name, call->addend},
                                   {"out", result},
                                   {"w", call->weight},
                                   {"x_max", call->x_max},
                                   {"w_max", call->maxima},
                                   {"scale_max", call->factors},
                                   {"bias", call->bias},
                                   {"out_max", call->largest}};
    fr_split_call split = {.layer = call->split_layer, .queue = call->x->queue};
    fr_status status = fr_dispatch(&(fr_launch){
        .operation = call->operation,
        .primitive = FR_PRIMITIVE_LINEAR,
        .args = &args,
        .prepared = call->layer,
        .operands = operands,
        .operand_count = call->layer ? 3 : FR_COUNT_OF(operands),
        .is_empty = result->count == 0,
        .may_stop = result != call->result.out,
        .assist = split.layer ? fr_split_multiply : NULL,
        .assist_context = &split,
        .assisted_operation = "linear, but for its product",
    });
    fr_tensor_release(split.products);
    return status;
}

/* A kernel may add to its result in place, but may not otherwise overlap it. And one that can meet
 * a bad value on its way would leave it half written. */
static bool can_write_directly(const fr_linear_call *call, const fr_tensor *out) {
    const fr_tensor *inputs[] = {call->x,      call->weight,  call->x_max,
                                 call->maxima, call->factors, call->bias};
    for (size_t i = 0; i < FR_COUNT_OF(inputs); i++)
        if (inputs[i] && fr_tensors_may_overlap(inputs[i], out))
            return false;
    if (call->addend && fr_tensors_may_overlap(call->addend, out) &&
        !fr_tensors_coincide(call->addend, out))
        return false;
    return out->view.dtype != FR_INT8 &&
           (call->layer || !fr_weights_are_floats(call->weight_dtype));
}

fr_status fr_run_linear(const fr_linear_call *call, fr_dtype dtype, fr_tensor **result) {
    fr_tensor *out = call->result.out;
    int64_t shape[FR_MAX_DIMS];
    FR_TRY(infer_shape(call, shape));
    if (call->addend)
        FR_TRY(check_addend(call, shape));
    if (out) {
        FR_TRY(check_like_result(call, "out", out, shape));
        if (fr_check_writable("out", out) != FR_OK)
            return fr_fail(FR_ERROR_VALUE, "%s: %s", call->operation, fr_last_error());
    } else {
        FR_REQUIRE(call->operation, result);
    }

    if (out &&
        (fr_tensor_device(out) != fr_tensor_device(call->x) || can_write_directly(call, out))) {
        FR_TRY(launch(call, out));
    } else {
        FR_LOCAL(made);
        FR_TRY(fr_tensor_empty(call->x->queue, dtype, call->x->view.ndim, shape, &made));
        FR_TRY(launch(call, made));
        if (!out) {
            *result = fr_pass_on(&made);
            return FR_OK;
        }
        FR_TRY(fr_tensor_copy(made, out));
    }
    if (result)
        *result = fr_tensor_retain(out);
    return FR_OK;
}

static fr_status apply(const fr_linear *layer, const fr_tensor *x, const fr_tensor *addend,
                       bool is_gate, const fr_result_options *options, fr_tensor **result) {
    FR_REQUIRE("linear", layer);
    FR_REQUIRE("linear", x);
    const fr_linear_form *form = &layer->form;
    const fr_linear *owner = layer->owner ? layer->owner : layer;
    fr_linear_call call = {.operation = "linear",
                           .columns = form->columns,
                           .depth = form->depth,
                           .weight_dtype = form->weight_dtype,
                           .activation = form->activation,
                           .activation_alpha = form->activation_alpha,
                           .layer = layer->packed,
                           .split_layer = owner->split.codes ? owner : NULL,
                           .x = x,
                           .x_max_name = "the layer's input_max",
                           .x_has_max = form->has_input_max,
                           .addend = addend,
                           .addend_name = is_gate ? "gate" : "residual",
                           .is_gate = is_gate,
                           .beta = 1};
    if (options)
        FR_TRY(FR_READ_OPTIONS("linear", options, &call.result));
    if (form->has_input_scales && fr_holds_codes(x))
        return fr_fail(FR_ERROR_TYPE,
                       "linear: x is %s, which holds quantised codes, but a layer with "
                       "input_scales takes only plain values",
                       fr_dtypes[x->view.dtype].name);
    fr_dtype dtype;
    FR_TRY(fr_choose_result_dtype(&call, form->weight_dtype, &dtype));
    return fr_run_linear(&call, dtype, result);
}

fr_status fr_linear_apply(const fr_linear *layer, const fr_tensor *x, const fr_tensor *residual,
                          const fr_result_options *options, fr_tensor **result) {
    return apply(layer, x, residual, false, options, result);
}

fr_status fr_linear_apply_gated(const fr_linear *layer, const fr_tensor *x, const fr_tensor *gate,
                                const fr_result_options *options, fr_tensor **result) {
    FR_REQUIRE("linear", gate);
    return apply(layer, x, gate, true, options, result);
}
