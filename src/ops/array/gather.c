/* Reads and writes elements by their indices. */
#include "base/number.h"
#include "ops/array/common.h"

/* The elements of a small array on the host, which a loop reads sooner than a kernel is called. */
static const void *few_elements(const fr_tensor *x, fr_dtype dtype) {
    const void *data = fr_tensor_data(x);
    return x->count <= 256 && x->view.dtype == dtype &&
                   (uintptr_t)data % fr_dtype_size(dtype) == 0 && fr_tensor_is_plain(x)
               ? data
               : NULL;
}

static fr_status count_truths(const fr_tensor *mask, int64_t *count) {
    const uint8_t *few = few_elements(mask, FR_BOOL);
    if (!few) {
        FR_MAKE(counted, fr_reduce, FR_SUM, mask, NULL, false, FR_INT64);
        return fr_tensor_read(counted, FR_INT64, count);
    }
    int found = 0;
    for (int64_t i = 0; i < mask->count; i++)
        found += few[i] != 0;
    *count = found;
    return FR_OK;
}

fr_status fr_positions(const fr_tensor *mask, fr_tensor **positions) {
    int64_t count = 0;
    FR_MAKE(truths, fr_in_dtype, mask, FR_BOOL);
    FR_TRY(count_truths(truths, &count));
    FR_MAKE(made, fr_tensor_empty, mask->queue, FR_INT64, 1, &count);
    fr_positions_args args = {sizeof args, &truths->view, &made->view};
    FR_TRY(fr_dispatch(&(fr_launch){"nonzero", FR_PRIMITIVE_POSITIONS, &args,
                                    FR_OPERANDS({"x", truths}, {"the result", made}),
                                    .is_empty = made->count == 0}));
    return fr_give(&made, positions);
}

static fr_status peel_axis(fr_tensor **outer, int64_t length, fr_tensor **coordinate) {
    FR_MAP(quotient, FLOOR_DIVIDE, fr_value_of(*outer), fr_value_of_int(length));
    FR_TRY(fr_map(FR_OPERATION(MULTIPLY_ADD, fr_value_of(quotient), fr_value_of_int(-length),
                               fr_value_of(*outer)),
                  NULL, coordinate));
    fr_tensor_release(*outer);
    return fr_give(&quotient, outer);
}

fr_status fr_unravel(const fr_tensor *positions, int ndim, const int64_t *shape,
                     fr_tensor **coordinates) {
    fr_tensor *made[FR_MAX_DIMS] = {ndim ? fr_tensor_retain((fr_tensor *)positions) : NULL};
    fr_status status = FR_OK;
    for (int axis = ndim - 1; axis > 0 && status == FR_OK; axis--)
        status = peel_axis(&made[0], shape[axis], &made[axis]);
    for (int axis = 0; axis < ndim; axis++)
        fr_tensor_deliver(status, made[axis], &coordinates[axis]);
    return status;
}

fr_status fr_nonzero(const fr_tensor *x, fr_tensor **coordinates) {
    FR_REQUIRE("nonzero", x);
    FR_REQUIRE("nonzero", coordinates);
    if (x->view.ndim == 0)
        return fr_fail(FR_ERROR_VALUE, "nonzero: x must have at least one axis");
    FR_MAKE(positions, fr_positions, x);
    return fr_unravel(positions, x->view.ndim, x->view.shape, coordinates);
}

fr_status fr_check_indices(const char *operation, const fr_tensor *indices, int axis,
                           int64_t length, fr_tensor **checked) {
    if (indices->count > 0 && !fr_is_integer(indices->view.dtype))
        return fr_fail(FR_ERROR_INDEX, "%s: indices must be integers, not %s", operation,
                       fr_dtypes[indices->view.dtype].name);
    const int64_t *few = few_elements(indices, FR_INT64);
    /* A sign bit is set by any index that is under -length, or not under length. */
    uint64_t signs = few || indices->count == 0 ? 0 : UINT64_MAX;
    for (int64_t i = 0; few && i < indices->count; i++)
        signs |= ((uint64_t)few[i] + (uint64_t)length) | ((uint64_t)length - 1 - (uint64_t)few[i]);
    if (signs >> 63) {
        const fr_dtype compared = fr_compared_dtype(indices->view.dtype);
        FR_MAKE(extremes, fr_tensor_empty, indices->queue, compared, 1, &(int64_t){2});
        fr_extent_args args = {sizeof args, &indices->view, .result = &extremes->view};
        FR_TRY(fr_dispatch(
            &(fr_launch){operation, FR_PRIMITIVE_EXTENT, &args,
                         FR_OPERANDS({"indices", indices}, {"their range", extremes})}));
        FR_MAKE(on_host, fr_tensor_to_array, extremes, compared);
        for (int end = 0; end < 2; end++) {
            fr_number index = fr_number_at(fr_tensor_data(on_host), compared, end);
            if (fr_number_less(index, fr_number_of_signed(-length)) ||
                !fr_number_less(index, fr_number_of_signed(length)))
                return fr_fail(FR_ERROR_INDEX,
                               "%s: index %.0f is out of range for axis %d, of length %" PRId64,
                               operation, index.value, axis, length);
        }
    }
    return fr_in_dtype(indices, FR_INT64, checked);
}

fr_status fr_gather_selection(const char *operation, const fr_selection *selection,
                              fr_tensor **result) {
    FR_REQUIRE(operation, result);
    const fr_tensor *table = selection->table;
    FR_MAKE(made, fr_tensor_empty, table->queue, table->view.dtype, selection->shape.count,
            selection->shape.values);
    fr_index_args args = {sizeof args, &table->view, &selection->indices->view,
                          .values = &made->view};
    FR_TRY(fr_dispatch(&(fr_launch){
        operation, FR_PRIMITIVE_GATHER, &args,
        FR_OPERANDS({"x", table}, {"indices", selection->indices}, {"the result", made}),
        .is_empty = made->count == 0}));
    return fr_give(&made, result);
}

/* What is being read must not change under the writing. */
static fr_status set_apart(const fr_tensor *x, const fr_tensor *written, fr_tensor **result) {
    return fr_tensors_may_overlap(x, written) ? fr_astype(x, FR_DTYPE_DEFAULT, result)
                                              : fr_in_dtype(x, x->view.dtype, result);
}

fr_status fr_scatter_selection(const char *operation, const fr_selection *selection, fr_value value,
                               bool accumulates) {
    const fr_tensor *table = selection->table;
    FR_MAKE(cast, fr_tensor_of, value, table->view.dtype, table->queue);
    FR_TRY(fr_check_broadcast(operation, "the value", cast, selection->shape.count,
                              selection->shape.values));
    FR_MAKE(values, set_apart, cast, table);
    FR_MAKE(indices, set_apart, selection->indices, table);
    FR_MAKE(spread, fr_broadcast_to, values, &selection->shape);
    fr_index_args args = {sizeof args, &table->view, &indices->view, &spread->view, accumulates};
    return fr_dispatch(
        &(fr_launch){operation, FR_PRIMITIVE_SCATTER, &args,
                     FR_OPERANDS({"x", table}, {"indices", indices}, {"the value", spread}),
                     .is_empty = spread->count == 0});
}

fr_status fr_pick(const fr_tensor *vector, const fr_tensor *indices, fr_tensor **result) {
    FR_SELECTION(selection);
    selection.table = fr_tensor_retain((fr_tensor *)vector);
    selection.indices = fr_tensor_retain((fr_tensor *)indices);
    fr_shape_of(indices, &selection.shape);
    return fr_gather_selection("take", &selection, result);
}

static fr_status select_along(const char *operation, const fr_tensor *x, const fr_tensor *indices,
                              int64_t given_axis, fr_selection *selection) {
    FR_REQUIRE(operation, x);
    FR_REQUIRE(operation, indices);
    int axis;
    FR_TRY(fr_find_axis(operation, given_axis, x->view.ndim, &axis));
    if (indices->view.ndim != x->view.ndim)
        return fr_fail(FR_ERROR_VALUE, "%s: x has %d axes, but indices has %d", operation,
                       x->view.ndim, indices->view.ndim);
    fr_shape_of(x, &selection->shape);
    selection->shape.values[axis] = 1;
    FR_TRY(fr_join_shape(operation, &selection->shape, indices->view.ndim, indices->view.shape));
    FR_TRY(fr_check_indices(operation, indices, axis, x->view.shape[axis], &selection->indices));
    fr_layout layout;
    fr_layout_start(&layout, x, 0);
    fr_layout_add_axes(&layout, x, axis, axis + 1);
    fr_layout_add_axes(&layout, x, 0, axis);
    fr_layout_add(&layout, 1, 0);
    fr_layout_add_axes(&layout, x, axis + 1, x->view.ndim);
    return fr_view_as(x, &layout, &selection->table);
}

fr_status fr_take_along_axis(const fr_tensor *x, const fr_tensor *indices, int64_t axis,
                             fr_tensor **result) {
    FR_SELECTION(selection);
    FR_TRY(select_along("take_along_axis", x, indices, axis, &selection));
    return fr_gather_selection("take_along_axis", &selection, result);
}

fr_status fr_put_along_axis(fr_tensor *x, const fr_tensor *indices, int64_t axis, fr_value value,
                            bool accumulates) {
    FR_SELECTION(selection);
    FR_TRY(select_along("put_along_axis", x, indices, axis, &selection));
    FR_TRY(fr_check_writable("put_along_axis: x", x));
    return fr_scatter_selection("put_along_axis", &selection, value, accumulates);
}
