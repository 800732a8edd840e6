/* Calling a layer. */
#include <inttypes.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/size.h"
#include "core/layout.h"
#include "element/activation_table.h"
#include "ops/linear.h"

typedef struct result_type {
    fr_dtype dtype;
    int ndim;
    int64_t shape[FR_MAX_DIMS];
} result_type;

static fr_status check_values(const char *name, const fr_tensor *tensor) {
    FR_TRY(fr_check_real(name, tensor));
    fr_dtype dtype = tensor->view.dtype;
    if (dtype == FR_INT8 || dtype == FR_INT16)
        return fr_fail(FR_ERROR_TYPE,
                       "%s is %s, which holds quantised codes of unknown scale; cast it to "
                       "float32 if it holds plain values",
                       name, fr_dtypes[dtype].name);
    return FR_OK;
}

static fr_status check_result_dtype(const char *name, fr_dtype dtype) {
    FR_TRY(fr_check_dtype("linear", dtype));
    if (fr_dtypes[dtype].kind != FR_KIND_FLOAT)
        return fr_fail(FR_ERROR_TYPE, "linear: %s must be a float type, not %s", name,
                       fr_dtypes[dtype].name);
    return FR_OK;
}

static fr_status check_like_result(const char *name, const fr_tensor *tensor,
                                   const result_type *result) {
    if (!fr_tensor_has_shape(tensor, result->ndim, result->shape))
        return fr_fail(FR_ERROR_VALUE, "linear: %s has shape %s, but the result has shape %s", name,
                       fr_shape_phrase(tensor->view.ndim, tensor->view.shape).text,
                       fr_shape_phrase(result->ndim, result->shape).text);
    return FR_OK;
}

static fr_status infer_result(const fr_linear *layer, const fr_tensor *x, fr_dtype dtype,
                              result_type *result) {
    FR_REQUIRE("linear", layer);
    FR_REQUIRE("linear", x);
    const fr_view *view = &x->view;
    int64_t weight_shape[] = {layer->form.columns, layer->form.depth};
    FR_TRY(check_values("linear: x", x));
    if (view->ndim == 0)
        return fr_fail(FR_ERROR_VALUE,
                       "linear: x is a scalar, but the weight %s expects a last axis of %" PRId64
                       " features",
                       fr_shape_phrase(2, weight_shape).text, layer->form.depth);
    if (view->shape[view->ndim - 1] != layer->form.depth)
        return fr_fail(FR_ERROR_VALUE,
                       "linear: x has %" PRId64 " features in its last axis, but the weight %s "
                       "expects %" PRId64,
                       view->shape[view->ndim - 1], fr_shape_phrase(2, weight_shape).text,
                       layer->form.depth);
    if (dtype == FR_DTYPE_DEFAULT)
        dtype = fr_dtypes[view->dtype].kind == FR_KIND_FLOAT ? view->dtype : FR_FLOAT32;
    FR_TRY(check_result_dtype("out_dtype", dtype));
    result->dtype = dtype;
    result->ndim = view->ndim;
    memcpy(result->shape, view->shape, (size_t)view->ndim * sizeof *view->shape);
    result->shape[view->ndim - 1] = fr_linear_out_features(layer);
    return FR_OK;
}

static fr_status check_residual(const fr_linear *layer, const fr_tensor *residual,
                                const result_type *result) {
    if (!residual)
        return FR_OK;
    if (FR_IS_GATED(layer->form.activation))
        return fr_fail(FR_ERROR_VALUE, "linear: a swish_glu layer takes no residual");
    FR_TRY(check_values("linear: residual", residual));
    return check_like_result("residual", residual, result);
}

static fr_status run(const fr_linear *layer, const fr_tensor *x, const fr_tensor *residual,
                     fr_tensor *out) {
    fr_linear_args args = {sizeof args, layer->packed->object, &x->view,
                           residual ? &residual->view : NULL, &out->view};
    return fr_dispatch(&(fr_launch){
        .operation = "linear",
        .primitive = FR_PRIMITIVE_LINEAR,
        .args = &args,
        .prepared = layer->packed,
        FR_OPERANDS({"x", x}, {"residual", residual}, {"out", out}),
        .is_empty = out->count == 0,
    });
}

fr_status fr_linear_apply(const fr_linear *layer, const fr_tensor *x, const fr_tensor *residual,
                          fr_dtype dtype, fr_tensor **result) {
    FR_REQUIRE("linear", result);
    result_type inferred;
    FR_TRY(infer_result(layer, x, dtype, &inferred));
    FR_TRY(check_residual(layer, residual, &inferred));
    fr_tensor *out;
    FR_TRY(fr_tensor_empty(x->queue, inferred.dtype, inferred.ndim, inferred.shape, &out));
    return fr_tensor_deliver(run(layer, x, residual, out), out, result);
}

fr_status fr_linear_apply_into(const fr_linear *layer, const fr_tensor *x,
                               const fr_tensor *residual, fr_tensor *out) {
    FR_REQUIRE("linear", out);
    FR_TRY(check_result_dtype("out", out->view.dtype));
    result_type inferred;
    FR_TRY(infer_result(layer, x, out->view.dtype, &inferred));
    FR_TRY(check_residual(layer, residual, &inferred));
    FR_TRY(check_like_result("out", out, &inferred));
    FR_TRY(fr_check_writable("linear: out", out));

    /* A kernel may add to its result in place. Any other overlap is read from a copy. */
    fr_tensor *x_copy = NULL;
    fr_tensor *residual_copy = NULL;
    fr_status status = FR_OK;
    if (fr_tensors_may_overlap(x, out))
        status = fr_tensor_convert(x, FR_DTYPE_DEFAULT, x->queue, &x_copy);
    if (status == FR_OK && residual && fr_tensors_may_overlap(residual, out) &&
        !fr_tensors_coincide(residual, out))
        status = fr_tensor_convert(residual, FR_DTYPE_DEFAULT, residual->queue, &residual_copy);
    if (status == FR_OK)
        status = run(layer, x_copy ? x_copy : x, residual_copy ? residual_copy : residual, out);
    fr_tensor_release(x_copy);
    fr_tensor_release(residual_copy);
    return status;
}
