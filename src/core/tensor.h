/* Tensors, from the inside. */
#ifndef FR_CORE_TENSOR_H
#define FR_CORE_TENSOR_H

#include "core/submit.h"

typedef struct fr_buffer {
    fr_references references;
    void *memory;
    bool allocated; /* the device must free the handle */
    void (*release)(void *owner);
    void *owner;
    fr_usage usage;
} fr_buffer;

struct fr_tensor {
    fr_references references;
    fr_buffer *buffer;
    fr_queue *queue;
    fr_view view;
    int64_t count;
    int64_t low, high;    /* the bytes that the elements span, from the first one */
    int64_t dimensions[]; /* the shape, then the strides */
};

static inline fr_device *fr_tensor_device(const fr_tensor *tensor) {
    return tensor->queue->device;
}

static inline const fr_view *fr_view_of(const fr_tensor *tensor) {
    return tensor ? &tensor->view : NULL;
}

static inline void fr_release_local(fr_tensor **tensor) {
    fr_tensor_release(*tensor);
}

/* Declares a tensor variable that is released when its block ends, on every path. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration. */
#define FR_LOCAL(name) fr_tensor *name __attribute__((cleanup(fr_release_local))) = NULL

/* Passes on a variable's reference. */
static inline fr_tensor *fr_pass_on(fr_tensor **tensor) {
    fr_tensor *taken = *tensor;
    *tensor = NULL;
    return taken;
}

/* Another look at `source`'s memory, as `layout` describes it. Only its offset, shape, strides and
 * dtype count. The caller keeps it within bounds. */
fr_status fr_tensor_view(const fr_tensor *source, const fr_view *layout, fr_tensor **tensor);

/* Fails, calling the tensor `name`, if it is complex. NULL passes. */
fr_status fr_check_real(const char *name, const fr_tensor *tensor);

/* Ends a function that makes a tensor: gives `made` to the caller, or releases it on failure. */
fr_status fr_tensor_deliver(fr_status status, fr_tensor *made, fr_tensor **result);

#endif
