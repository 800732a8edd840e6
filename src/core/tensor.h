/* Tensors, from the inside. */
#ifndef FR_CORE_TENSOR_H
#define FR_CORE_TENSOR_H

#include "core/submit.h"

typedef struct fr_buffer {
    fr_references references;
    void *memory;
    bool allocated; /* by the device; else it is the caller's */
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

/* Fails, calling the tensor `name`, if it is complex. NULL passes. */
fr_status fr_check_real(const char *name, const fr_tensor *tensor);

/* Ends a function that makes a tensor: gives `made` to the caller, or releases it on failure. */
fr_status fr_tensor_deliver(fr_status status, fr_tensor *made, fr_tensor **result);

#endif
