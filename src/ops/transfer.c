#include "ops/transfer.h"

#include <inttypes.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/number.h"
#include "base/walk.h"
#include "core/layout.h"
#include "core/registry.h"

fr_status fr_tensor_to_array(const fr_tensor *source, fr_dtype dtype, fr_tensor **array) {
    uintptr_t address = (uintptr_t)fr_tensor_data(source);
    if (!address || source->view.dtype != dtype || !fr_tensor_is_plain(source) ||
        address & (uintptr_t)(fr_dtypes[dtype].size - 1))
        return fr_tensor_convert(source, dtype, NULL, array);
    *array = fr_tensor_retain((fr_tensor *)source);
    return FR_OK;
}

fr_status fr_tensor_to_queue(const fr_tensor *source, fr_queue *queue, fr_tensor **placed) {
    FR_TRY(fr_queue_or_cpu(&queue));
    if (queue->device != fr_tensor_device(source))
        return fr_tensor_convert(source, FR_DTYPE_DEFAULT, queue, placed);
    if (queue != source->queue)
        return fr_tensor_on_queue(source, queue, placed);
    *placed = fr_tensor_retain((fr_tensor *)source);
    return FR_OK;
}

fr_status fr_tensor_read(const fr_tensor *source, fr_dtype dtype, void *data) {
    fr_host_array array = {
        .data = data, .dtype = dtype, .ndim = source->view.ndim, .shape = source->view.shape};
    FR_LOCAL(destination);
    FR_TRY(fr_tensor_wrap(&array, &destination));
    return fr_tensor_copy(source, destination);
}

fr_status fr_tensor_item(const fr_tensor *tensor, fr_number *number) {
    FR_REQUIRE("item", tensor);
    FR_REQUIRE("item", number);
    FR_TRY(fr_check_real("item: the tensor", tensor));
    if (tensor->count != 1)
        return fr_fail(FR_ERROR_VALUE, "item: the tensor has %" PRId64 " elements, not one",
                       tensor->count);
    union {
        double real;
        int64_t whole;
    } value;
    fr_dtype dtype = tensor->view.dtype;
    fr_dtype wide = fr_dtypes[dtype].kind == FR_KIND_FLOAT ? FR_FLOAT64 : fr_compared_dtype(dtype);
    FR_TRY(fr_tensor_read(tensor, wide, &value));
    *number = fr_number_at(&value, wide, 0);
    number->dtype = dtype;
    return FR_OK;
}

fr_status fr_tensor_zeros(fr_queue *queue, fr_dtype dtype, int ndim, const int64_t *shape,
                          fr_tensor **zeros) {
    FR_LOCAL(on_host);
    FR_TRY(fr_tensor_empty(NULL, dtype, ndim, shape, &on_host));
    memset(fr_tensor_data(on_host), 0, (size_t)on_host->high);
    return fr_tensor_to_queue(on_host, queue, zeros);
}

fr_status fr_tensor_broadcast(const fr_tensor *source, int ndim, const int64_t *shape,
                              fr_tensor **view) {
    static const int64_t no_strides[FR_MAX_DIMS];
    fr_view layout = source->view;
    layout.ndim = ndim;
    layout.shape = shape;
    layout.strides = no_strides;
    return fr_tensor_view(source, &layout, view);
}

fr_status fr_tensor_reshape(const fr_tensor *source, int ndim, const int64_t *shape,
                            fr_tensor **view) {
    fr_view layout = {
        .offset = source->view.offset, .shape = shape, .ndim = ndim, .dtype = source->view.dtype};
    return fr_tensor_view(source, &layout, view);
}

fr_status fr_tensor_merge_axes(const fr_tensor *source, int first, fr_tensor **merged) {
    const fr_view *view = &source->view;
    fr_view tail = {.shape = view->shape + first, .strides = view->strides + first};
    fr_walk walk;
    fr_walk_start(&walk, view->ndim - first, 1, &(const fr_view *){&tail});
    int64_t shape[FR_MAX_DIMS + 1], strides[FR_MAX_DIMS + 1];
    memcpy(shape, view->shape, (size_t)first * sizeof *shape);
    memcpy(strides, view->strides, (size_t)first * sizeof *strides);
    shape[first] = walk.count;
    strides[first] = walk.count > 1 ? walk.axes[0].strides[0] : fr_dtypes[view->dtype].size;
    if (walk.ndim == 1) {
        fr_view layout = {.offset = view->offset,
                          .shape = shape,
                          .strides = strides,
                          .ndim = first + 1,
                          .dtype = view->dtype};
        return fr_tensor_view(source, &layout, merged);
    }
    FR_LOCAL(copy);
    FR_TRY(fr_tensor_convert(source, FR_DTYPE_DEFAULT, source->queue, &copy));
    return fr_tensor_reshape(copy, first + 1, shape, merged);
}

fr_status fr_tensor_move_axis(const fr_tensor *source, int from, int to, fr_tensor **view) {
    int64_t shape[FR_MAX_DIMS], strides[FR_MAX_DIMS];
    fr_view layout = source->view;
    for (int axis = 0, next = 0; axis < layout.ndim; axis++) {
        next += next == from;
        int old = axis == to ? from : next++;
        shape[axis] = layout.shape[old];
        strides[axis] = layout.strides[old];
    }
    layout.shape = shape;
    layout.strides = strides;
    return fr_tensor_view(source, &layout, view);
}
