/* Reductions, the statistics that are made of them, and running totals. */
#include <math.h>

#include "ops/array/common.h"

/* A reduction's axes, and the shape that it leaves. */
typedef struct reach {
    const char *operation;
    uint64_t axes;
    int64_t count; /* of the elements in each result */
    fr_integers kept, padded;
} reach;

static fr_status find_reach(const char *operation, const fr_tensor *x, const fr_integers *axes,
                            reach *own) {
    FR_REQUIRE(operation, x);
    FR_TRY(fr_find_axes(operation, axes, x->view.ndim, &own->axes));
    own->operation = operation;
    own->count = 1;
    own->kept.count = 0;
    fr_shape_of(x, &own->padded);
    for (int axis = 0; axis < x->view.ndim; axis++) {
        if (own->axes >> axis & 1) {
            own->count *= x->view.shape[axis];
            own->padded.values[axis] = 1;
        } else {
            own->kept.values[own->kept.count++] = x->view.shape[axis];
        }
    }
    return FR_OK;
}

/* A device is given values that it can take as they are, or widen. */
static fr_status ready_for(const fr_tensor *x, fr_dtype dtype, fr_tensor **source) {
    bool widens =
        dtype == FR_BOOL || dtype == x->view.dtype || fr_promote(x->view.dtype, dtype) == dtype;
    return fr_in_dtype(x, widens ? x->view.dtype : dtype, source);
}

static fr_status reduce(const reach *own, fr_reduction reduction, const fr_tensor *x, bool keepdims,
                        fr_dtype dtype, fr_tensor **result) {
    FR_REQUIRE(own->operation, result);
    FR_MAKE(source, ready_for, x, dtype);
    FR_MAKE(made, fr_tensor_empty, x->queue, reduction >= FR_ARGMIN ? FR_INT64 : dtype,
            own->kept.count, own->kept.values);
    if (own->count > 0) {
        fr_reduce_args args = {sizeof args, (int32_t)reduction, fr_working_dtype(dtype),
                               own->axes,   &source->view,      &made->view};
        FR_TRY(fr_dispatch(&(fr_launch){own->operation, FR_PRIMITIVE_REDUCE, &args,
                                        FR_OPERANDS({"x", source}, {"the result", made}),
                                        .is_empty = made->count == 0}));
    } else if (reduction <= FR_PROD || (reduction <= FR_MAX && dtype == FR_BOOL)) {
        FR_TRY(fr_fill(own->operation, made,
                       fr_value_of_int(reduction == FR_PROD || reduction == FR_MIN)));
    } else {
        return fr_fail(FR_ERROR_VALUE,
                       "%s: x has shape %s, so there are no elements to choose from",
                       own->operation, fr_shape_phrase(x->view.ndim, x->view.shape).text);
    }
    return keepdims ? fr_tensor_reshape(made, own->padded.count, own->padded.values, result)
                    : fr_give(&made, result);
}

/* Integers add up in 64 bits. */
static fr_dtype total_dtype(const fr_tensor *x) {
    return fr_kind_of(x) == FR_KIND_UNSIGNED ? FR_UINT64
           : fr_kind_of(x) < FR_KIND_FLOAT   ? FR_INT64
                                             : x->view.dtype;
}

fr_status fr_reduce(fr_reduction reduction, const fr_tensor *x, const fr_integers *axes,
                    bool keepdims, fr_dtype dtype, fr_tensor **result) {
    static const char *const names[] = {"sum", "prod", "min", "max", "argmin", "argmax"};
    if ((unsigned)reduction > FR_ARGMAX)
        return fr_fail(FR_ERROR_VALUE, "reduce: %d is not a reduction", (int)reduction);
    const bool is_logical = dtype == FR_BOOL && (reduction == FR_MIN || reduction == FR_MAX);
    reach own;
    FR_TRY(find_reach(!is_logical           ? names[reduction]
                      : reduction == FR_MIN ? "all"
                                            : "any",
                      x, axes, &own));
    dtype = dtype ? dtype : reduction <= FR_PROD ? total_dtype(x) : x->view.dtype;
    FR_TRY(fr_check_dtype(own.operation, dtype));
    if (reduction > FR_PROD && fr_dtypes[dtype].kind == FR_KIND_COMPLEX)
        return fr_fail(FR_ERROR_TYPE, "%s: %s has no order", own.operation, fr_dtypes[dtype].name);
    return reduce(&own, reduction, x, keepdims, dtype, result);
}

fr_status fr_count_nonzero(const fr_tensor *x, const fr_integers *axes, bool keepdims,
                           fr_tensor **result) {
    reach own;
    FR_TRY(find_reach("count_nonzero", x, axes, &own));
    FR_MAKE(truths, fr_in_dtype, x, FR_BOOL);
    return reduce(&own, FR_SUM, truths, keepdims, FR_INT64, result);
}

static fr_dtype mean_dtype(const fr_tensor *x) {
    return fr_kind_of(x) < FR_KIND_FLOAT ? FR_FLOAT64 : x->view.dtype;
}

/* A sum over `divisor`, in the working type. A complex one's parts are divided apart, so that an
 * infinity in one does not spoil the other. */
static fr_status average(const reach *own, const fr_tensor *x, bool keepdims, double divisor,
                         fr_tensor **result) {
    FR_MAKE(total, reduce, own, FR_SUM, x, keepdims, fr_working_dtype(mean_dtype(x)));
    for (int part = 0; part <= (fr_kind_of(x) == FR_KIND_COMPLEX); part++) {
        FR_MAKE(values, fr_complex_part, total, part);
        FR_MAP_INTO(values, DIVIDE, fr_value_of(values), fr_value_of_float(divisor));
    }
    return fr_give(&total, result);
}

fr_status fr_mean(const fr_tensor *x, const fr_integers *axes, bool keepdims, fr_tensor **result) {
    FR_REQUIRE("mean", result);
    reach own;
    FR_TRY(find_reach("mean", x, axes, &own));
    FR_MAKE(mean, average, &own, x, keepdims, (double)own.count);
    return fr_in_dtype(mean, mean_dtype(x), result);
}

fr_status fr_variance(const fr_tensor *x, const fr_integers *axes, bool keepdims, double correction,
                      bool takes_root, fr_tensor **result) {
    reach own;
    FR_TRY(find_reach(takes_root ? "std" : "var", x, axes, &own));
    FR_REQUIRE(own.operation, result);
    FR_MAKE(mean, average, &own, x, true, (double)own.count);
    FR_MAP(deviations, SUBTRACT, fr_value_of(x), fr_value_of(mean));
    FR_MAKE(squares, fr_complex_part, deviations, false);
    if (fr_kind_of(x) == FR_KIND_COMPLEX)
        FR_MAP_INTO(squares, ABS, fr_value_of(deviations));
    FR_MAP_INTO(squares, SQUARE, fr_value_of(squares));
    const double freedom = (double)own.count - correction;
    FR_MAKE(variance, average, &own, squares, keepdims, freedom > 0 ? freedom : NAN);
    if (takes_root)
        FR_MAP_INTO(variance, SQRT, fr_value_of(variance));
    return fr_in_dtype(variance, fr_part_dtype(mean_dtype(x)), result);
}

fr_status fr_cumulative(fr_reduction reduction, const fr_tensor *x, const int64_t *axis,
                        fr_dtype dtype, bool include_initial, fr_tensor **result) {
    const char *operation = reduction == FR_SUM ? "cumulative_sum" : "cumulative_prod";
    FR_REQUIRE(operation, x);
    FR_REQUIRE(operation, result);
    if ((unsigned)reduction > FR_PROD)
        return fr_fail(FR_ERROR_VALUE, "cumulative: the reduction must be FR_SUM or FR_PROD");
    if (!axis && x->view.ndim > 1)
        return fr_fail(FR_ERROR_VALUE, "%s: x has %d axes, so axis must be given", operation,
                       x->view.ndim);
    dtype = dtype ? dtype : total_dtype(x);
    FR_TRY(fr_check_dtype(operation, dtype));
    int along;
    FR_MAKE(vectors, fr_along, operation, x, axis, &along);
    FR_MAKE(source, ready_for, vectors, dtype);
    fr_integers shape;
    fr_shape_of(source, &shape);
    shape.values[along] += include_initial;
    FR_MAKE(made, fr_empty_after, source, x->queue, dtype, &shape);
    if (include_initial) {
        FR_MAKE(initial, fr_narrow, made, along, 0, 1);
        FR_TRY(fr_fill(operation, initial, fr_value_of_int(reduction == FR_PROD)));
    }
    FR_MAKE(rest, fr_narrow, made, along, include_initial, source->view.shape[along]);
    FR_MAKE(from, fr_axis_last, source, along);
    FR_MAKE(to, fr_axis_last, rest, along);
    fr_scan_args args = {sizeof args, (int32_t)reduction, &from->view, &to->view};
    FR_TRY(fr_dispatch(&(fr_launch){operation, FR_PRIMITIVE_SCAN, &args,
                                    FR_OPERANDS({"x", from}, {"the result", to}),
                                    .is_empty = to->count == 0}));
    return fr_give(&made, result);
}

/* A single value stands for a slice of it. */
static fr_status as_slice(const fr_tensor *given, const fr_tensor *x, int axis, fr_tensor **slice) {
    fr_integers shape;
    fr_shape_of(given && given->view.ndim > 0 ? given : x, &shape);
    if (!given || given->view.ndim == 0)
        shape.values[axis] = given != NULL;
    return given ? fr_broadcast_to(given, &shape, slice) : fr_narrow(x, axis, 0, 0, slice);
}

fr_status fr_diff(const fr_tensor *x, int64_t axis, int64_t order, const fr_tensor *before,
                  const fr_tensor *after, fr_tensor **result) {
    FR_REQUIRE("diff", x);
    FR_REQUIRE("diff", result);
    int along;
    FR_MAKE(current, fr_along, "diff", x, &axis, &along);
    if (order < 0)
        return fr_fail(FR_ERROR_VALUE, "diff: n must not be negative, but is %" PRId64, order);
    if (before || after || order == 0 || x->view.shape[along] == 0) {
        FR_MAKE(head, as_slice, before, x, along);
        FR_MAKE(tail, as_slice, after, x, along);
        fr_tensor_release(fr_pass_on(&current));
        FR_TRY(fr_concat(3, (const fr_tensor *[]){head, x, tail}, &axis, &current));
    }
    for (int64_t length; order > 0 && (length = current->view.shape[along]) > 0; order--) {
        const int64_t left =
            order >= length || current->count == 0 ? fr_max(length - order, 0) : length - 1;
        order = left == length - 1 ? order : 1;
        FR_MAKE(later, fr_narrow, current, along, 1, left);
        FR_MAKE(earlier, fr_narrow, current, along, 0, left);
        fr_tensor_release(fr_pass_on(&current));
        FR_TRY(fr_map(later->view.dtype == FR_BOOL ? FR_OP_NOT_EQUAL : FR_OP_SUBTRACT,
                      (fr_value[]){fr_value_of(later), fr_value_of(earlier)}, NULL, &current));
    }
    return fr_give(&current, result);
}
