/* The whole operation in one call, on a weight that is not packed. */
#include <math.h>

#include "base/error.h"
#include "base/weights.h"
#include "core/layout.h"
#include "ops/activation.h"
#include "ops/linear_apply.h"
#include "ops/linear_form.h"
#include "ops/maxima.h"
#include "ops/options.h"
#include "ops/transfer.h"

/* Python's integers read as int64, so those count as plain values unless they come with a max. */
static fr_dtype weight_dtype_for(const fr_tensor *w, bool has_max) {
    fr_dtype dtype = w->view.dtype;
    bool is_plain = dtype == FR_FLOAT16 || dtype == FR_FLOAT64 || (dtype == FR_INT64 && !has_max);
    return is_plain ? FR_FLOAT32 : dtype;
}

static fr_status check_numbers(const fr_fc_options *options, const fr_result_options *result) {
    if ((options->alpha && !isfinite(*options->alpha)) || !isfinite(options->beta))
        return fr_fail(FR_ERROR_VALUE, "fc: %s must be a finite float32",
                       isfinite(options->beta) ? "alpha" : "beta");
    if (options->beta != 0 && !result->out)
        return fr_fail(FR_ERROR_VALUE, "fc: beta is %g, which needs out to supply the addend",
                       (double)options->beta);
    return FR_OK;
}

/* x with all its features on its last axis. */
static fr_status flatten(const fr_tensor *x, const fr_fc_options *options, fr_tensor **rows) {
    const fr_view *view = &x->view;
    int leading = options->in_num_col_dims ? *options->in_num_col_dims : view->ndim - 1;
    if (options->in_num_col_dims && (leading < 0 || leading >= view->ndim))
        return fr_fail(FR_ERROR_VALUE,
                       "fc: in_num_col_dims must be from 0 to %d for x of shape %s, not %d",
                       view->ndim - 1, fr_shape_phrase(view->ndim, view->shape).text, leading);
    if (!options->transpose_x && leading < view->ndim - 1)
        return fr_tensor_merge_axes(x, leading, rows);
    if (!options->transpose_x)
        return fr_tensor_to_queue(x, x->queue, rows);
    if (view->ndim != 2 || leading != 1)
        return fr_fail(FR_ERROR_VALUE,
                       "fc: with transpose_x, x must be a matrix [K, M] and in_num_col_dims 1, but "
                       "they are %s and %d",
                       fr_shape_phrase(view->ndim, view->shape).text, leading);
    FR_LOCAL(transposed);
    FR_TRY(fr_tensor_move_axis(x, 1, 0, &transposed));
    if (!fr_tensor_is_plain(transposed))
        return fr_tensor_convert(transposed, FR_DTYPE_DEFAULT, x->queue, rows);
    *rows = fr_pass_on(&transposed);
    return FR_OK;
}

/* As fr_linear_weights needs it. */
static fr_status arrange(const fr_tensor *w, fr_dtype dtype, fr_tensor **weight) {
    const fr_view *view = &w->view;
    int64_t size = fr_dtypes[dtype].size;
    bool is_ready =
        view->dtype == dtype && !(view->flags & FR_BYTE_SWAPPED) && view->strides[1] == size &&
        view->strides[0] >= view->shape[1] * size &&
        !(((uintptr_t)fr_tensor_data(w) | (uintptr_t)view->strides[0]) & (uintptr_t)(size - 1));
    return is_ready ? fr_tensor_to_queue(w, w->queue, weight)
                    : fr_tensor_convert(w, dtype, w->queue, weight);
}

static fr_status read_optional(const char *name, const fr_tensor *given, fr_vector_kind kind,
                               const fr_linear_call *call, fr_tensor **vector) {
    return given ? fr_read_vector(name, given, kind, call->columns, "w", call->x->queue, vector)
                 : FR_OK;
}

/* It may have the shape of x's rows, with or without a last axis of 1. */
static fr_status read_x_max(const fr_tensor *given, const fr_tensor *x, fr_tensor **vector) {
    int leading = x->view.ndim > 0 ? x->view.ndim - 1 : 0;
    int64_t rows = 1;
    bool has_their_shape = given->view.ndim >= leading;
    for (int axis = 0; axis < leading; axis++) {
        rows *= x->view.shape[axis];
        has_their_shape = has_their_shape && given->view.shape[axis] == x->view.shape[axis];
    }
    FR_LOCAL(flat);
    if (leading > 1 && has_their_shape)
        FR_TRY(fr_tensor_merge_axes(given, 0, &flat));
    return fr_read_vector("fc: x_max", flat ? flat : given, FR_MAXIMA, rows, "x", x->queue, vector);
}

static fr_status start_out_max(const fr_linear_call *call, fr_dtype dtype, fr_tensor **out_max) {
    FR_LOCAL(on_host);
    FR_TRY(fr_tensor_empty(NULL, FR_FLOAT32, 0, NULL, &on_host));
    *(float *)fr_tensor_data(on_host) =
        dtype == FR_INT8 && call->result.out_max ? *call->result.out_max : 0;
    return fr_tensor_to_queue(on_host, call->x->queue, out_max);
}

static fr_status run(fr_linear_call call, const fr_tensor *w, const fr_fc_options *options,
                     fr_tensor **result, fr_tensor **out_max) {
    fr_linear_weights weights = {.size = sizeof weights,
                                 .gain = options->alpha ? *options->alpha : 1};
    FR_TRY(fr_resolve_activation(options->activation, options->activation_alpha,
                                 &call.activation_alpha));
    fr_dtype dtype;
    FR_TRY(fr_choose_result_dtype(&call, w->view.dtype, &dtype));
    bool are_codes = !fr_weights_are_floats(call.weight_dtype);
    if (are_codes && !options->w_max)
        return fr_fail(FR_ERROR_VALUE,
                       "fc: w is %s, so it needs w_max to give its scale; cast it to float32 if it "
                       "holds plain values",
                       fr_dtypes[w->view.dtype].name);
    FR_LOCAL(x_max);
    FR_LOCAL(weight);
    FR_LOCAL(maxima);
    FR_LOCAL(factors);
    FR_LOCAL(bias);
    FR_LOCAL(largest);
    if (are_codes && options->x_max)
        FR_TRY(read_x_max(options->x_max, call.x, &x_max));
    FR_TRY(
        read_optional("fc: w_max", are_codes ? options->w_max : NULL, FR_MAXIMA, &call, &maxima));
    FR_TRY(read_optional("fc: scale_max", options->scale_max, FR_FACTORS, &call, &factors));
    FR_TRY(read_optional("fc: bias", options->bias, FR_BIASES, &call, &bias));
    FR_TRY(arrange(w, call.weight_dtype, &weight));
    if (out_max)
        FR_TRY(start_out_max(&call, dtype, &largest));

    call.weights = &weights;
    call.x_max = x_max;
    call.largest = dtype == FR_INT8 ? NULL : largest;
    weights.weight = fr_view_of(call.weight = weight);
    weights.maxima = fr_view_of(call.maxima = maxima);
    weights.factors = fr_view_of(call.factors = factors);
    weights.bias = fr_view_of(call.bias = bias);
    FR_TRY(fr_run_linear(&call, dtype, result));
    if (out_max)
        *out_max = fr_pass_on(&largest);
    return FR_OK;
}

fr_status fr_fc(const fr_tensor *x, const fr_tensor *w, const fr_fc_options *options,
                const fr_result_options *result_options, fr_tensor **result, fr_tensor **out_max) {
    FR_REQUIRE("fc", x);
    FR_REQUIRE("fc", w);
    fr_fc_options known;
    fr_linear_call call = {.operation = "fc", .x_max_name = "x_max", .addend_name = "out"};
    FR_TRY(FR_READ_OPTIONS("fc", options, &known));
    FR_TRY(FR_READ_OPTIONS("fc", result_options, &call.result));
    FR_TRY(check_numbers(&known, &call.result));
    FR_TRY(fr_check_weight_shape("fc", &w->view, known.activation));
    FR_LOCAL(rows);
    FR_TRY(flatten(x, &known, &rows));
    call.columns = w->view.shape[0];
    call.depth = w->view.shape[1];
    call.weight_dtype = weight_dtype_for(w, known.w_max);
    call.activation = known.activation;
    call.x = rows;
    /* Here a narrow integer type could only be meant as codes, so it is refused as with a max. */
    call.x_has_max = known.x_max || (!fr_holds_codes(x) && x->view.dtype != FR_INT64);
    call.addend = known.beta != 0 ? call.result.out : NULL;
    call.beta = known.beta;
    return run(call, w, &known, result, out_max);
}
