/* softmax and layer_norm. A device fuses them in float32, along rows. float64 is composed, and so
 * is an axis that runs across the memory. */
#include <math.h>
#include <stdlib.h>

#include "ops/array/common.h"

static fr_status check_floats(const char *operation, const fr_tensor *x, fr_tensor **result) {
    FR_REQUIRE(operation, x);
    FR_REQUIRE(operation, result);
    if (fr_kind_of(x) != FR_KIND_FLOAT)
        return fr_fail(FR_ERROR_TYPE, "%s: x must hold real floats, not %s", operation,
                       fr_dtypes[x->view.dtype].name);
    return FR_OK;
}

static fr_status fuse(const char *operation, fr_normalize_args *args, const fr_tensor *x, int axis,
                      const fr_tensor *weight, const fr_tensor *bias, fr_tensor **result) {
    FR_MAKE(made, fr_tensor_empty, x->queue, x->view.dtype, x->view.ndim, x->view.shape);
    FR_MAKE(from, fr_axis_last, x, axis);
    FR_MAKE(to, fr_axis_last, made, axis);
    args->source = &from->view;
    args->weight = fr_view_of(weight);
    args->bias = fr_view_of(bias);
    args->result = &to->view;
    FR_TRY(fr_dispatch(&(fr_launch){
        operation, FR_PRIMITIVE_NORMALIZE, args,
        FR_OPERANDS({"x", from}, {"weight", weight}, {"bias", bias}, {"the result", to}),
        .is_empty = x->count == 0}));
    return fr_give(&made, result);
}

static bool runs_across(const fr_tensor *x, int axis) {
    enum { SHORTEST_RUN = 16 };
    bool does = false;
    for (int other = 0; other < x->view.ndim; other++)
        does |= x->view.shape[other] >= SHORTEST_RUN && x->view.strides[other] != 0 &&
                llabs(x->view.strides[other]) < llabs(x->view.strides[axis]);
    return does;
}

fr_status fr_softmax(const fr_tensor *x, int64_t axis, bool takes_log, fr_tensor **result) {
    const char *operation = takes_log ? "log_softmax" : "softmax";
    FR_TRY(check_floats(operation, x, result));
    int along;
    FR_TRY(fr_find_axis(operation, axis, x->view.ndim, &along));
    fr_normalize_args args = {sizeof args, .kind = takes_log ? FR_LOG_SOFTMAX : FR_SOFTMAX};
    if (x->count == 0 || (x->view.dtype != FR_FLOAT64 && !runs_across(x, along)))
        return fuse(operation, &args, x, along, NULL, NULL, result);
    const fr_dtype working = fr_working_dtype(x->view.dtype);
    FR_MAKE(largest, fr_reduce, FR_MAX, x, FR_LIST(axis), true, working);
    FR_MAP(shifted, SUBTRACT, fr_value_of(x), fr_value_of(largest));
    FR_MAKE(powers, fr_map, FR_OPERATION(EXP, fr_value_of(shifted)), takes_log ? NULL : shifted);
    FR_MAKE(total, fr_reduce, FR_SUM, powers, FR_LIST(axis), true, working);
    FR_TRY(fr_map(takes_log ? FR_OP_LOG : FR_OP_RECIPROCAL, (fr_value[]){fr_value_of(total)}, total,
                  NULL));
    FR_TRY(fr_map(takes_log ? FR_OP_SUBTRACT : FR_OP_MULTIPLY,
                  (fr_value[]){fr_value_of(shifted), fr_value_of(total)}, shifted, NULL));
    return fr_in_dtype(shifted, x->view.dtype, result);
}

static fr_status read_vector(const char *name, const fr_tensor *given, const fr_tensor *x,
                             fr_tensor **vector) {
    if (!given)
        return FR_OK;
    const int64_t *length = &x->view.shape[x->view.ndim - 1];
    FR_TRY(fr_check_together("layer_norm", x, given));
    if (!fr_tensor_has_shape(given, 1, length))
        return fr_fail(FR_ERROR_VALUE,
                       "layer_norm: %s has shape %s, but x has %" PRId64
                       " features in its last axis",
                       name, fr_shape_phrase(given->view.ndim, given->view.shape).text, *length);
    return fr_in_dtype(given, fr_working_dtype(x->view.dtype), vector);
}

fr_status fr_layer_norm(const fr_tensor *x, const fr_tensor *weight, const fr_tensor *bias,
                        double epsilon, fr_tensor **result) {
    FR_TRY(check_floats("layer_norm", x, result));
    int last;
    FR_TRY(fr_find_axis("layer_norm", -1, x->view.ndim, &last));
    if (!(epsilon >= 0 && isfinite(epsilon)))
        return fr_fail(FR_ERROR_VALUE, "layer_norm: eps must be finite and not negative, but is %g",
                       epsilon);
    FR_MAKE(scales, read_vector, "weight", weight, x);
    FR_MAKE(shifts, read_vector, "bias", bias, x);
    fr_normalize_args args = {sizeof args, FR_LAYER_NORM, .epsilon = (float)epsilon};
    if (x->view.dtype != FR_FLOAT64)
        return fuse("layer_norm", &args, x, last, scales, shifts, result);
    FR_MAKE(mean, fr_mean, x, FR_LIST(-1), true);
    FR_MAKE(spread, fr_variance, x, FR_LIST(-1), true, 0, false);
    FR_MAP_INTO(spread, ADD, fr_value_of(spread), fr_value_of_float(epsilon));
    FR_MAP_INTO(spread, SQRT, fr_value_of(spread));
    FR_MAP(y, SUBTRACT, fr_value_of(x), fr_value_of(mean));
    FR_MAP_INTO(y, DIVIDE, fr_value_of(y), fr_value_of(spread));
    return fr_map(FR_OPERATION(MULTIPLY_ADD, fr_value_of(y),
                               scales ? fr_value_of(scales) : fr_value_of_int(1),
                               shifts ? fr_value_of(shifts) : fr_value_of_int(0)),
                  y, result);
}
