/* Checks of axes and shapes. */
#include "ops/array/common.h"

fr_status fr_check_count(const char *operation, const char *name, const fr_integers *list) {
    if (!list)
        return fr_fail(FR_ERROR_VALUE, "%s: %s must not be NULL", operation, name);
    if (list->count < 0 || list->count > FR_MAX_DIMS)
        return fr_fail(FR_ERROR_VALUE, "%s: %s must have from 0 to %d entries, not %d", operation,
                       name, FR_MAX_DIMS, list->count);
    return FR_OK;
}

fr_status fr_find_axis(const char *operation, int64_t axis, int ndim, int *found) {
    if (axis < -ndim || axis >= ndim)
        return fr_fail(FR_ERROR_AXIS,
                       "%s: axis %" PRId64 " is out of range for an array with %d ax%cs", operation,
                       axis, ndim, ndim == 1 ? 'i' : 'e');
    *found = (int)(axis < 0 ? axis + ndim : axis);
    return FR_OK;
}

fr_status fr_find_axes(const char *operation, const fr_integers *axes, int ndim, uint64_t *found) {
    *found = axes || ndim == 0 ? 0 : ~UINT64_C(0) >> (64 - ndim);
    if (axes)
        FR_TRY(fr_check_count(operation, "axis", axes));
    for (int i = 0, axis; axes && i < axes->count; i++) {
        FR_TRY(fr_find_axis(operation, axes->values[i], ndim, &axis));
        if (*found >> axis & 1)
            return fr_fail(FR_ERROR_VALUE, "%s: axis %d is named twice", operation, axis);
        *found |= UINT64_C(1) << axis;
    }
    return FR_OK;
}

fr_status fr_join_shape(const char *operation, fr_integers *joint, int ndim, const int64_t *shape) {
    for (int back = 1; back <= ndim && back <= joint->count; back++) {
        int64_t own = joint->values[joint->count - back], other = shape[ndim - back];
        if (own != other && own != 1 && other != 1)
            return fr_fail(FR_ERROR_VALUE, "%s: the shapes %s and %s do not broadcast together",
                           operation, fr_shape_phrase(joint->count, joint->values).text,
                           fr_shape_phrase(ndim, shape).text);
    }
    int count = joint->count > ndim ? joint->count : ndim;
    for (int back = 1; back <= count; back++) {
        int64_t own = back <= joint->count ? joint->values[joint->count - back] : 1;
        joint->values[count - back] = own == 1 && back <= ndim ? shape[ndim - back] : own;
    }
    joint->count = count;
    return FR_OK;
}

fr_status fr_broadcast_shapes(fr_integers *joint, int ndim, const int64_t *shape) {
    FR_TRY(fr_check_count("broadcast", "joint", joint));
    if (ndim < 0 || ndim > FR_MAX_DIMS || (ndim > 0 && !shape))
        return fr_fail(FR_ERROR_VALUE, "broadcast: a shape must have from 0 to %d lengths",
                       FR_MAX_DIMS);
    for (int axis = 0; axis < ndim; axis++)
        if (shape[axis] < 0)
            return fr_fail(FR_ERROR_VALUE, "broadcast: the shape %s has a negative length",
                           fr_shape_phrase(ndim, shape).text);
    return fr_join_shape("broadcast", joint, ndim, shape);
}

fr_status fr_check_broadcast(const char *operation, const char *name, const fr_tensor *x, int ndim,
                             const int64_t *shape) {
    const fr_view *view = &x->view;
    bool fits = view->ndim <= ndim;
    for (int back = 1; fits && back <= view->ndim; back++)
        fits = view->shape[view->ndim - back] == 1 ||
               view->shape[view->ndim - back] == shape[ndim - back];
    if (!fits)
        return fr_fail(FR_ERROR_VALUE, "%s: %s has shape %s, which does not broadcast to %s",
                       operation, name, fr_shape_phrase(view->ndim, view->shape).text,
                       fr_shape_phrase(ndim, shape).text);
    return FR_OK;
}

void fr_shape_of(const fr_tensor *x, fr_integers *shape) {
    shape->count = x->view.ndim;
    for (int axis = 0; axis < shape->count; axis++)
        shape->values[axis] = x->view.shape[axis];
}

fr_status fr_check_together(const char *operation, const fr_tensor *a, const fr_tensor *b) {
    if (a && b && fr_tensor_device(a) != fr_tensor_device(b))
        return fr_fail(FR_ERROR_VALUE, "%s: one array is on %s, but another is on %s", operation,
                       fr_tensor_device(a)->string, fr_tensor_device(b)->string);
    return FR_OK;
}
