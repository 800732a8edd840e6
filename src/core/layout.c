#include "core/layout.h"

#include <stdlib.h>

#include "base/dtype.h"
#include "base/error.h"

bool fr_tensor_has_shape(const fr_tensor *tensor, int ndim, const int64_t *shape) {
    if (tensor->view.ndim != ndim)
        return false;
    for (int axis = 0; axis < ndim; axis++)
        if (tensor->view.shape[axis] != shape[axis])
            return false;
    return true;
}

bool fr_tensor_is_plain(const fr_tensor *tensor) {
    const fr_view *view = &tensor->view;
    int64_t stride = fr_dtypes[view->dtype].size;
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        if (view->shape[axis] > 1 && view->strides[axis] != stride)
            return false;
        stride *= view->shape[axis];
    }
    return !(view->flags & FR_BYTE_SWAPPED);
}

/* Host tensors wrapped separately can share memory, so they are compared by address. Elsewhere,
 * only views of one buffer can. Returns false if the two cannot be compared. */
static bool find_distance(const fr_tensor *a, const fr_tensor *b, int64_t *bytes) {
    if (fr_tensor_device(a)->is_cpu && fr_tensor_device(b)->is_cpu) {
        *bytes = (int64_t)((uintptr_t)fr_tensor_data(b) - (uintptr_t)fr_tensor_data(a));
        return true;
    }
    *bytes = b->view.offset - a->view.offset;
    return a->buffer == b->buffer;
}

bool fr_tensors_may_overlap(const fr_tensor *a, const fr_tensor *b) {
    int64_t distance;
    return a->count > 0 && b->count > 0 && find_distance(a, b, &distance) &&
           distance + b->low < a->high && a->low < distance + b->high;
}

bool fr_tensors_coincide(const fr_tensor *a, const fr_tensor *b) {
    int64_t distance;
    if (!find_distance(a, b, &distance) || distance != 0 || a->view.dtype != b->view.dtype ||
        ((a->view.flags ^ b->view.flags) & FR_BYTE_SWAPPED) ||
        !fr_tensor_has_shape(a, b->view.ndim, b->view.shape))
        return false;
    for (int axis = 0; axis < a->view.ndim; axis++)
        if (a->view.shape[axis] > 1 && a->view.strides[axis] != b->view.strides[axis])
            return false;
    return true;
}

/* Elements are distinct if each axis steps past everything that the finer axes span. Any slice or
 * transpose of a contiguous array passes. */
static bool may_overlap_itself(const fr_view *view) {
    for (int axis = 0; axis < view->ndim; axis++) {
        if (view->shape[axis] < 2)
            continue;
        int64_t finer_span = fr_dtypes[view->dtype].size;
        for (int other = 0; other < view->ndim; other++)
            if (other != axis && view->shape[other] > 1 &&
                llabs(view->strides[other]) <= llabs(view->strides[axis]))
                finer_span += (view->shape[other] - 1) * llabs(view->strides[other]);
        if (llabs(view->strides[axis]) < finer_span)
            return true;
    }
    return false;
}

fr_status fr_check_writable(const char *name, const fr_tensor *tensor) {
    if (tensor->view.flags & FR_READ_ONLY)
        return fr_fail(FR_ERROR_VALUE, "%s is read-only", name);
    if (tensor->count > 0 && may_overlap_itself(&tensor->view))
        return fr_fail(FR_ERROR_VALUE,
                       "%s cannot be written: with byte strides %s, its elements overlap", name,
                       fr_shape_phrase(tensor->view.ndim, tensor->view.strides).text);
    return FR_OK;
}
