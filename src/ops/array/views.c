/* Other looks at the same memory. */
#include "base/walk.h"
#include "ops/array/common.h"

void fr_layout_add_axes(fr_layout *layout, const fr_tensor *x, int first, int end) {
    for (int axis = first; axis < end; axis++)
        fr_layout_add(layout, x->view.shape[axis], x->view.strides[axis]);
}

void fr_layout_start(fr_layout *layout, const fr_tensor *x, int end) {
    layout->ndim = 0;
    layout->offset = x->view.offset;
    fr_layout_add_axes(layout, x, 0, end);
}

fr_status fr_view_as(const fr_tensor *x, const fr_layout *layout, fr_tensor **view) {
    FR_REQUIRE("view", view);
    bool is_same = layout->ndim == x->view.ndim && layout->offset == x->view.offset;
    for (int axis = 0; is_same && axis < layout->ndim; axis++)
        is_same = layout->shape[axis] == x->view.shape[axis] &&
                  layout->strides[axis] == x->view.strides[axis];
    if (is_same) {
        *view = fr_tensor_retain((fr_tensor *)x);
        return FR_OK;
    }
    return fr_tensor_view(x,
                          &(fr_view){.offset = x->count ? layout->offset : x->view.offset,
                                     .shape = layout->shape,
                                     .strides = layout->strides,
                                     .ndim = layout->ndim,
                                     .dtype = x->view.dtype},
                          view);
}

fr_status fr_narrow(const fr_tensor *x, int axis, int64_t start, int64_t length, fr_tensor **view) {
    fr_layout layout;
    fr_layout_start(&layout, x, x->view.ndim);
    layout.offset += length > 0 && x->count > 0 ? start * layout.strides[axis] : 0;
    layout.shape[axis] = length;
    return fr_view_as(x, &layout, view);
}

fr_status fr_flatten(const fr_tensor *x, fr_tensor **vector) {
    return x->view.ndim == 1 ? fr_axis_last(x, 0, vector) : fr_tensor_merge_axes(x, 0, vector);
}

fr_status fr_along(const char *operation, const fr_tensor *x, const int64_t *axis, int *found,
                   fr_tensor **result) {
    *found = 0;
    if (!axis)
        return fr_flatten(x, result);
    FR_TRY(fr_find_axis(operation, *axis, x->view.ndim, found));
    *result = fr_tensor_retain((fr_tensor *)x);
    return FR_OK;
}

fr_status fr_axis_last(const fr_tensor *x, int axis, fr_tensor **view) {
    if (x && axis != x->view.ndim - 1)
        return fr_tensor_move_axis(x, axis, x->view.ndim - 1, view);
    *view = fr_tensor_retain((fr_tensor *)x);
    return FR_OK;
}

fr_status fr_complex_part(const fr_tensor *x, bool is_imaginary, fr_tensor **view) {
    fr_view layout = x->view;
    layout.dtype = fr_part_dtype(layout.dtype);
    layout.offset += is_imaginary && x->count > 0 ? fr_dtypes[layout.dtype].size : 0;
    return fr_tensor_view(x, &layout, view);
}

fr_status fr_as_strided(const fr_tensor *x, fr_dtype dtype, const fr_integers *shape,
                        const int64_t *strides, int64_t offset, fr_tensor **result) {
    FR_REQUIRE("as_strided", x);
    FR_REQUIRE("as_strided", result);
    FR_TRY(fr_check_count("as_strided", "shape", shape));
    fr_view layout = {.offset = x->view.offset,
                      .shape = shape->values,
                      .strides = strides,
                      .ndim = shape->count,
                      .dtype = dtype ? dtype : x->view.dtype};
    FR_MAKE(view, fr_tensor_view, x, &layout);
    if (view->count > 0) {
        if (offset < x->low || offset > x->high || view->low < x->low - offset ||
            view->high > x->high - offset)
            return fr_fail(FR_ERROR_VALUE,
                           "as_strided: the shape %s with byte strides %s and offset %" PRId64
                           " reaches outside the %" PRId64 " bytes that there are",
                           fr_shape_phrase(shape->count, shape->values).text,
                           fr_shape_phrase(shape->count, view->view.strides).text, offset,
                           x->high - x->low);
        view->view.offset += offset;
    }
    return fr_give(&view, result);
}

static fr_status resolve_shape(const fr_tensor *x, const fr_integers *shape, fr_layout *layout) {
    int64_t known = 1;
    int unknown = -1;
    bool is_valid = true;
    for (int axis = 0; axis < shape->count; axis++) {
        int64_t length = shape->values[axis];
        fr_layout_add(layout, length, 0);
        if (length == -1 && unknown < 0)
            unknown = axis;
        else
            is_valid &= length >= 0 && !__builtin_mul_overflow(known, length, &known);
    }
    if (!is_valid || (unknown < 0 ? known != x->count : known == 0 || x->count % known != 0))
        return fr_fail(FR_ERROR_VALUE, "reshape: an array of shape %s cannot take the shape %s",
                       fr_shape_phrase(x->view.ndim, x->view.shape).text,
                       fr_shape_phrase(shape->count, shape->values).text);
    if (unknown >= 0)
        layout->shape[unknown] = x->count / known;
    return FR_OK;
}

/* Each new axis must divide one of the runs that the old ones merge into. */
static bool find_strides(const fr_tensor *x, fr_layout *layout) {
    fr_walk walk;
    fr_walk_start(&walk, x->view.ndim, 1, &(const fr_view *){&x->view});
    int64_t left = walk.axes[0].length,
            stride = walk.count > 1 ? walk.axes[0].strides[0] : fr_dtypes[x->view.dtype].size;
    for (int axis = layout->ndim - 1, run = 0; axis >= 0; axis--) {
        if (left == 1 && run + 1 < walk.ndim) {
            left = walk.axes[++run].length;
            stride = walk.axes[run].strides[0];
        }
        if (left % layout->shape[axis] != 0)
            return false;
        layout->strides[axis] = stride;
        left /= layout->shape[axis];
        stride *= layout->shape[axis];
    }
    return true;
}

fr_status fr_reshape(const fr_tensor *x, const fr_integers *shape, fr_copying copy,
                     fr_tensor **result) {
    FR_REQUIRE("reshape", x);
    FR_REQUIRE("reshape", result);
    FR_TRY(fr_check_count("reshape", "shape", shape));
    fr_layout layout;
    fr_layout_start(&layout, x, 0);
    FR_TRY(resolve_shape(x, shape, &layout));
    if (copy != FR_COPY_ALWAYS && x->count == 0)
        return fr_tensor_reshape(x, layout.ndim, layout.shape, result);
    if (copy != FR_COPY_ALWAYS && find_strides(x, &layout))
        return fr_view_as(x, &layout, result);
    if (copy == FR_COPY_NEVER)
        return fr_fail(FR_ERROR_VALUE,
                       "reshape: copy=False, but with byte strides %s the array needs a copy to "
                       "take the shape %s",
                       fr_shape_phrase(x->view.ndim, x->view.strides).text,
                       fr_shape_phrase(layout.ndim, layout.shape).text);
    FR_MAKE(plain, fr_tensor_convert, x, FR_DTYPE_DEFAULT, x->queue);
    return fr_tensor_reshape(plain, layout.ndim, layout.shape, result);
}

fr_status fr_permute_dims(const fr_tensor *x, const fr_integers *axes, fr_tensor **result) {
    FR_REQUIRE("permute_dims", x);
    FR_REQUIRE("permute_dims", axes);
    const int ndim = x->view.ndim;
    FR_TRY(fr_find_axes("permute_dims", axes, ndim, &(uint64_t){0}));
    if (axes->count != ndim)
        return fr_fail(FR_ERROR_VALUE, "permute_dims: axes must name all %d of the array's, not %d",
                       ndim, axes->count);
    fr_layout layout;
    fr_layout_start(&layout, x, 0);
    for (int i = 0; i < ndim; i++) {
        int axis = (int)(axes->values[i] < 0 ? axes->values[i] + ndim : axes->values[i]);
        fr_layout_add_axes(&layout, x, axis, axis + 1);
    }
    return fr_view_as(x, &layout, result);
}

fr_status fr_moveaxis(const fr_tensor *x, const fr_integers *from, const fr_integers *to,
                      fr_tensor **result) {
    FR_REQUIRE("moveaxis", x);
    FR_REQUIRE("moveaxis", from);
    FR_REQUIRE("moveaxis", to);
    const int ndim = x->view.ndim;
    uint64_t moved, taken;
    FR_TRY(fr_find_axes("moveaxis", from, ndim, &moved));
    FR_TRY(fr_find_axes("moveaxis", to, ndim, &taken));
    if (from->count != to->count)
        return fr_fail(FR_ERROR_VALUE, "moveaxis: source has %d axes, but destination has %d",
                       from->count, to->count);
    fr_integers order = {ndim, {0}};
    for (int i = 0; i < to->count; i++)
        order.values[to->values[i] < 0 ? to->values[i] + ndim : to->values[i]] = from->values[i];
    for (int place = 0, axis = 0; place < ndim; place++) {
        if (taken >> place & 1)
            continue;
        while (moved >> axis & 1)
            axis++;
        order.values[place] = axis++;
    }
    return fr_permute_dims(x, &order, result);
}

fr_status fr_matrix_transpose(const fr_tensor *x, fr_tensor **result) {
    FR_REQUIRE("matrix_transpose", x);
    FR_REQUIRE("matrix_transpose", result);
    if (x->view.ndim < 2)
        return fr_fail(FR_ERROR_VALUE, "matrix_transpose: x must have at least 2 axes, not %d",
                       x->view.ndim);
    return fr_axis_last(x, x->view.ndim - 2, result);
}

fr_status fr_expand_dims(const fr_tensor *x, const fr_integers *axes, fr_tensor **result) {
    FR_REQUIRE("expand_dims", x);
    FR_TRY(fr_check_count("expand_dims", "axis", axes));
    const int ndim = x->view.ndim + axes->count;
    if (ndim > FR_MAX_DIMS)
        return fr_fail(FR_ERROR_VALUE, "expand_dims: an array has at most %d axes, not %d",
                       FR_MAX_DIMS, ndim);
    uint64_t added;
    FR_TRY(fr_find_axes("expand_dims", axes, ndim, &added));
    fr_layout layout;
    fr_layout_start(&layout, x, 0);
    for (int place = 0, axis = 0; place < ndim; place++) {
        if (added >> place & 1) {
            fr_layout_add(&layout, 1, 0);
        } else {
            fr_layout_add_axes(&layout, x, axis, axis + 1);
            axis++;
        }
    }
    return fr_view_as(x, &layout, result);
}

fr_status fr_squeeze(const fr_tensor *x, const fr_integers *axes, fr_tensor **result) {
    FR_REQUIRE("squeeze", x);
    uint64_t dropped;
    FR_TRY(fr_find_axes("squeeze", axes, x->view.ndim, &dropped));
    fr_layout layout;
    fr_layout_start(&layout, x, 0);
    for (int axis = 0; axis < x->view.ndim; axis++) {
        if (!(dropped >> axis & 1) || (!axes && x->view.shape[axis] != 1))
            fr_layout_add_axes(&layout, x, axis, axis + 1);
        else if (x->view.shape[axis] != 1)
            return fr_fail(FR_ERROR_VALUE, "squeeze: axis %d has length %" PRId64 ", not 1", axis,
                           x->view.shape[axis]);
    }
    return fr_view_as(x, &layout, result);
}

fr_status fr_flip(const fr_tensor *x, const fr_integers *axes, fr_tensor **result) {
    FR_REQUIRE("flip", x);
    uint64_t flipped;
    FR_TRY(fr_find_axes("flip", axes, x->view.ndim, &flipped));
    fr_layout layout;
    fr_layout_start(&layout, x, x->view.ndim);
    for (int axis = 0; x->count > 0 && axis < layout.ndim; axis++) {
        if (flipped >> axis & 1 && layout.shape[axis] > 1) {
            layout.offset += (layout.shape[axis] - 1) * layout.strides[axis];
            layout.strides[axis] *= -1;
        }
    }
    return fr_view_as(x, &layout, result);
}

fr_status fr_broadcast_to(const fr_tensor *x, const fr_integers *shape, fr_tensor **result) {
    FR_REQUIRE("broadcast_to", x);
    FR_TRY(fr_check_count("broadcast_to", "shape", shape));
    FR_TRY(fr_check_broadcast("broadcast_to", "x", x, shape->count, shape->values));
    fr_layout layout;
    fr_layout_start(&layout, x, 0);
    for (int axis = 0; axis < shape->count; axis++)
        fr_layout_add(&layout, shape->values[axis],
                      fr_broadcast_stride(&x->view, shape->count, axis));
    return fr_view_as(x, &layout, result);
}
