/* New arrays. */
#include "base/number.h"
#include "core/registry.h"
#include "ops/array/common.h"

/* A device with no kernels is sent the values, which is no fallback: there is nothing to fetch. */
static fr_queue *maker_for(fr_queue *queue) {
    return queue && fr_has_primitive(queue, FR_PRIMITIVE_MAP) ? queue : NULL;
}

static fr_status check_number(const char *operation, const char *name, fr_value value) {
    return value.tensor
               ? fr_fail(FR_ERROR_TYPE, "%s: %s must be a number, not an array", operation, name)
               : FR_OK;
}

fr_status fr_full(const fr_integers *shape, fr_value fill, fr_dtype dtype, fr_queue *queue,
                  fr_tensor **result) {
    FR_TRY(fr_check_count("full", "shape", shape));
    FR_REQUIRE("full", result);
    FR_MAKE(made, fr_tensor_empty, fill.tensor ? queue : maker_for(queue),
            dtype ? dtype : fr_promote_values(1, &fill), shape->count, shape->values);
    if (fill.tensor) {
        FR_MAKE(spread, fr_broadcast_to, fill.tensor, shape);
        FR_TRY(fr_tensor_copy(spread, made));
    } else {
        FR_TRY(fr_fill("full", made, fill));
    }
    return fr_tensor_to_queue(made, queue, result);
}

/* start + step * position, computed in the widest type of the numbers' kind. */
static fr_status ramp(fr_value start, fr_value step, int64_t count, fr_dtype dtype, fr_queue *queue,
                      fr_tensor **result) {
    fr_dtype wide = fr_promote_values(2, (fr_value[]){start, step});
    FR_MAKE(made, fr_tensor_empty, maker_for(queue),
            fr_rank_of(dtype) < fr_rank_of(wide) ? wide : dtype, 1, &count);
    FR_MAP_INTO(made, RAMP, start, step);
    return fr_in_dtype(made, dtype, result);
}

static __int128 whole_of(fr_value value) {
    return (__int128)value.number.value + value.number.excess;
}

static fr_status arange_exactly(fr_value start, fr_value stop, fr_value step, fr_dtype dtype,
                                fr_queue *queue, fr_tensor **result) {
    const __int128 first = whole_of(start), stride = whole_of(step);
    __int128 count = (whole_of(stop) - first + stride - (stride > 0 ? 1 : -1)) / stride;
    count = count < 0 ? 0 : count > INT64_MAX ? INT64_MAX : count;
    const __int128 last = first + (count - 1) * stride;
    const fr_value end =
        last < 0 ? fr_value_of_int((int64_t)last) : fr_value_of_unsigned((uint64_t)last);
    if (count > 0) {
        FR_TRY(fr_constant_of("arange", start, dtype, &(fr_constant){0}));
        FR_TRY(fr_constant_of("arange", end, dtype, &(fr_constant){0}));
    }
    if (!fr_is_integer(dtype) &&
        !(fr_number_fits(start.number, FR_INT64) && fr_number_fits(end.number, FR_INT64)))
        return ramp(fr_value_of_float(start.number.value), fr_value_of_float(step.number.value),
                    (int64_t)count, dtype, queue, result);
    /* These wrap, and so does the sum, into any type that holds both ends. */
    return ramp(fr_value_of_int((int64_t)first), fr_value_of_int((int64_t)stride), (int64_t)count,
                dtype, queue, result);
}

fr_status fr_arange(fr_value start, fr_value stop, fr_value step, fr_dtype dtype, fr_queue *queue,
                    fr_tensor **result) {
    FR_REQUIRE("arange", result);
    const fr_value all[] = {start, stop, step};
    bool are_exact = true;
    for (int i = 0; i < 3; i++) {
        const char *name = (const char *[]){"start", "stop", "step"}[i];
        FR_TRY(check_number("arange", name, all[i]));
        if (!isfinite(all[i].number.value) || all[i].number.dtype == FR_COMPLEX128)
            return fr_fail(FR_ERROR_VALUE, "arange: %s must be real and finite", name);
        are_exact &=
            fr_number_fits(all[i].number, FR_INT64) || fr_number_fits(all[i].number, FR_UINT64);
    }
    const fr_dtype own = fr_promote(fr_promote_values(3, all), FR_INT64);
    dtype = dtype ? dtype : own;
    FR_TRY(fr_check_dtype("arange", dtype));
    FR_LOCAL(made);
    if (own == FR_INT64 && are_exact && whole_of(step) != 0) {
        FR_TRY(arange_exactly(start, stop, step, dtype, queue, &made));
    } else if (step.number.value == 0 || (own == FR_INT64 && are_exact)) {
        return fr_fail(FR_ERROR_VALUE, "arange: step must not be zero");
    } else {
        double first = start.number.value, span = stop.number.value - first,
               stride = step.number.value;
        double count = span != 0 && (span > 0) == (stride > 0) ? fmax(ceil(span / stride), 1) : 0;
        if (own == FR_INT64 && count > 0)
            FR_TRY(fr_constant_of("arange", start, dtype, &(fr_constant){0}));
        if (count >= 0x1p62)
            return fr_fail(FR_ERROR_VALUE, "arange: %.3g elements are too many to address", count);
        FR_TRY(ramp(fr_value_of_float(first), fr_value_of_float(stride), (int64_t)count, dtype,
                    queue, &made));
    }
    return fr_tensor_to_queue(made, queue, result);
}

fr_status fr_linspace(fr_value start, fr_value stop, int64_t count, bool endpoint, fr_dtype dtype,
                      fr_queue *queue, fr_tensor **result) {
    FR_REQUIRE("linspace", result);
    FR_TRY(check_number("linspace", "start", start));
    FR_TRY(check_number("linspace", "stop", stop));
    if (count < 0)
        return fr_fail(FR_ERROR_VALUE, "linspace: num must not be negative, but is %" PRId64,
                       count);
    const fr_dtype wide = fr_promote(fr_promote_values(2, (fr_value[]){start, stop}), FR_FLOAT64);
    dtype = dtype ? dtype : wide;
    FR_TRY(fr_check_dtype("linspace", dtype));
    /* Where the distance overflows, the halves of the values are spaced instead. */
    const double a = start.number.value, b = stop.number.value,
                 steps = (double)fr_max(count - endpoint, 1);
    const double share = isinf(b - a) || isinf(stop.imaginary - start.imaginary) ? 0.5 : 1;
    const fr_value first = {NULL, {a * share, 0, wide}, start.imaginary * share},
                   step = {NULL,
                           {(b * share - a * share) / steps, 0, wide},
                           (stop.imaginary * share - first.imaginary) / steps};
    FR_MAKE(made, ramp, first, step, count, share == 1 && dtype >= FR_FLOAT16 ? dtype : wide,
            queue);
    if (share != 1)
        FR_MAP_INTO(made, ADD, fr_value_of(made), fr_value_of(made));
    if (count > 1 && endpoint) {
        FR_MAKE(last, fr_narrow, made, 0, count - 1, 1);
        FR_TRY(fr_fill("linspace", last, stop));
    }
    FR_MAKE(cast, fr_in_dtype, made, dtype);
    return fr_tensor_to_queue(cast, queue, result);
}

fr_status fr_eye(int64_t rows, int64_t columns, int64_t k, fr_dtype dtype, fr_queue *queue,
                 fr_tensor **result) {
    FR_REQUIRE("eye", result);
    FR_MAKE(made, fr_full, FR_LIST(rows, columns), fr_value_of_float(0), dtype, maker_for(queue));
    if (made->count > 0 && k > -rows && k < columns) {
        const int64_t *strides = made->view.strides, row = fr_max(-k, 0), column = fr_max(k, 0),
                      step = strides[0] + strides[1];
        FR_MAKE(diagonal, fr_as_strided, made, FR_DTYPE_DEFAULT,
                FR_LIST(fr_min(rows - row, columns - column)), &step,
                row * strides[0] + column * strides[1]);
        FR_TRY(fr_fill("eye", diagonal, fr_value_of_float(1)));
    }
    return fr_tensor_to_queue(made, queue, result);
}

fr_status fr_triangle(const fr_tensor *x, bool is_upper, int64_t k, fr_tensor **result) {
    const char *operation = is_upper ? "triu" : "tril";
    FR_REQUIRE(operation, x);
    if (x->view.ndim < 2)
        return fr_fail(FR_ERROR_VALUE, "%s: x must have at least 2 axes, not %d", operation,
                       x->view.ndim);
    if (x->count == 0)
        return fr_astype(x, FR_DTYPE_DEFAULT, result);
    /* Whether to keep each diagonal, seen as a matrix whose rows each start one earlier. */
    const int64_t rows = x->view.shape[x->view.ndim - 2], columns = x->view.shape[x->view.ndim - 1];
    FR_MAKE(diagonals, fr_arange, fr_value_of_int(1 - rows), fr_value_of_int(columns),
            fr_value_of_int(1), FR_INT64, x->queue);
    FR_MAKE(kept, fr_map, is_upper ? FR_OP_GREATER_EQUAL : FR_OP_LESS_EQUAL,
            ((fr_value[]){fr_value_of(diagonals), fr_value_of_int(k)}), NULL);
    FR_MAKE(mask, fr_as_strided, kept, FR_BOOL, FR_LIST(rows, columns), ((int64_t[]){-1, 1}),
            rows - 1);
    return fr_map(FR_OPERATION(WHERE, fr_value_of(mask), fr_value_of(x), {.number.dtype = FR_BOOL}),
                  NULL, result);
}

fr_status fr_meshgrid(size_t count, const fr_tensor *const *vectors, size_t which,
                      bool is_cartesian, fr_tensor **result) {
    FR_REQUIRE("meshgrid", vectors);
    if (count > FR_MAX_DIMS || which >= count)
        return fr_fail(FR_ERROR_VALUE,
                       "meshgrid: there may be %d arrays at most, and one must be chosen",
                       FR_MAX_DIMS);
    for (size_t i = 0; i < count; i++)
        if (!vectors[i] || vectors[i]->view.ndim != 1)
            return fr_fail(FR_ERROR_VALUE, "meshgrid: array %zu must have one axis", i);
    fr_layout layout;
    fr_layout_start(&layout, vectors[which], 0);
    for (size_t axis = 0; axis < count; axis++) {
        size_t i = is_cartesian && count > 1 && axis < 2 ? 1 - axis : axis;
        fr_layout_add(&layout, vectors[i]->view.shape[0],
                      i == which ? vectors[i]->view.strides[0] : 0);
    }
    FR_MAKE(spread, fr_view_as, vectors[which], &layout);
    return fr_astype(spread, FR_DTYPE_DEFAULT, result);
}
