#include "core/tensor.h"

#include <inttypes.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/size.h"
#include "core/registry.h"

static fr_status check_shape(fr_dtype dtype, int ndim, const int64_t *shape) {
    FR_TRY(fr_check_dtype("tensor", dtype));
    if (ndim < 0 || ndim > FR_MAX_DIMS)
        return fr_fail(FR_ERROR_VALUE, "tensor: ndim must be from 0 to %d, not %d", FR_MAX_DIMS,
                       ndim);
    if (ndim > 0)
        FR_REQUIRE("tensor", shape);
    /* Empty axes count as 1, so that no product of a tensor's lengths can overflow later. */
    int64_t bytes = fr_dtypes[dtype].size;
    for (int axis = 0; axis < ndim; axis++) {
        if (shape[axis] < 0)
            return fr_fail(FR_ERROR_VALUE, "tensor: the shape %s has a negative length",
                           fr_shape_phrase(ndim, shape).text);
        if (__builtin_mul_overflow(bytes, fr_max(shape[axis], 1), &bytes))
            return fr_fail(FR_ERROR_VALUE, "tensor: the shape %s is too large to address",
                           fr_shape_phrase(ndim, shape).text);
    }
    return FR_OK;
}

static bool measure_span(fr_tensor *tensor) {
    const fr_view *view = &tensor->view;
    if (tensor->count == 0)
        return true;
    tensor->high = fr_dtypes[view->dtype].size;
    for (int axis = 0; axis < view->ndim; axis++) {
        int64_t reach;
        int64_t *end = view->strides[axis] < 0 ? &tensor->low : &tensor->high;
        if (__builtin_mul_overflow(view->shape[axis] - 1, view->strides[axis], &reach) ||
            __builtin_add_overflow(*end, reach, end))
            return false;
    }
    int64_t bytes;
    return !__builtin_sub_overflow(tensor->high, tensor->low, &bytes);
}

/* Makes a tensor with no buffer yet. */
static fr_status lay_out(fr_queue *queue, fr_dtype dtype, int ndim, const int64_t *shape,
                         const int64_t *strides, fr_tensor **result) {
    FR_TRY(fr_queue_or_cpu(&queue));
    FR_TRY(check_shape(dtype, ndim, shape));
    fr_tensor *tensor = fr_allocate(sizeof *tensor + 2 * sizeof *shape * (size_t)ndim, "a tensor");
    if (!tensor)
        return FR_ERROR_MEMORY;
    atomic_init(&tensor->references, 1);
    tensor->buffer = NULL;
    tensor->queue = fr_queue_retain(queue);
    tensor->count = 1;
    tensor->low = tensor->high = 0;
    tensor->view = (fr_view){.size = sizeof tensor->view,
                             .shape = tensor->dimensions,
                             .strides = tensor->dimensions + ndim,
                             .ndim = ndim,
                             .dtype = dtype};
    int64_t row_major = fr_dtypes[dtype].size;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        tensor->dimensions[axis] = shape[axis];
        tensor->dimensions[ndim + axis] = strides ? strides[axis] : row_major;
        tensor->count *= shape[axis];
        row_major *= fr_max(shape[axis], 1);
    }
    if (!measure_span(tensor)) {
        fr_set_error(FR_ERROR_VALUE, "tensor: the strides %s reach further than can be addressed",
                     fr_shape_phrase(ndim, tensor->view.strides).text);
        fr_tensor_release(tensor);
        return FR_ERROR_VALUE;
    }
    *result = tensor;
    return FR_OK;
}

static fr_status add_buffer(fr_tensor *tensor) {
    tensor->buffer = fr_allocate(sizeof *tensor->buffer, "a tensor");
    if (!tensor->buffer)
        return FR_ERROR_MEMORY;
    *tensor->buffer = (fr_buffer){.references = 1, .usage.queue = fr_queue_retain(tensor->queue)};
    return FR_OK;
}

static void release_buffer(fr_buffer *buffer) {
    if (!buffer || !fr_drop_reference(&buffer->references))
        return;
    /* The owner may reuse its memory at once. */
    const fr_backend *backend = buffer->usage.queue->device->backend;
    if (buffer->release && !backend->orders_imports)
        fr_queue_synchronize(buffer->usage.queue);
    if (buffer->allocated)
        fr_submit_free(&buffer->usage, backend->free, buffer->memory);
    else
        fr_queue_release(buffer->usage.queue);
    if (buffer->release)
        buffer->release(buffer->owner);
    fr_free(buffer);
}

fr_status fr_tensor_deliver(fr_status status, fr_tensor *made, fr_tensor **result) {
    if (status == FR_OK)
        *result = made;
    else
        fr_tensor_release(made);
    return status;
}

static fr_status adopt_host_array(fr_tensor *tensor, const fr_host_array *array) {
    if (!array->data && tensor->count > 0)
        return fr_fail(FR_ERROR_VALUE, "tensor: data is NULL, but the shape %s is not empty",
                       fr_shape_phrase(array->ndim, array->shape).text);
    if (array->flags & ~(uint32_t)(FR_READ_ONLY | FR_BYTE_SWAPPED))
        return fr_fail(FR_ERROR_VALUE, "tensor: unknown flags 0x%x", (unsigned)array->flags);
    FR_TRY(add_buffer(tensor));
    tensor->view.flags = array->flags;
    /* An empty tensor still gets an address, so that kernels may do arithmetic on it. */
    tensor->buffer->memory = array->data ? array->data : (void *)tensor->buffer;
    tensor->view.memory = tensor->buffer->memory;
    tensor->buffer->release = array->release;
    tensor->buffer->owner = array->owner;
    return FR_OK;
}

fr_status fr_tensor_wrap(const fr_host_array *array, fr_tensor **tensor) {
    FR_REQUIRE("tensor", array);
    FR_REQUIRE("tensor", tensor);
    fr_tensor *made;
    FR_TRY(lay_out(NULL, array->dtype, array->ndim, array->shape, array->strides, &made));
    return fr_tensor_deliver(adopt_host_array(made, array), made, tensor);
}

static fr_status check_shares(const fr_device *device) {
    if (!device->backend->dlpack_type)
        return fr_fail(FR_UNSUPPORTED, "%s cannot share its memory with other libraries",
                       device->string);
    return FR_OK;
}

fr_status fr_tensor_import(fr_queue *queue, const fr_host_array *array, int64_t offset,
                           fr_tensor **tensor) {
    FR_REQUIRE("tensor", queue);
    FR_REQUIRE("tensor", array);
    FR_REQUIRE("tensor", tensor);
    FR_TRY(check_shares(queue->device));
    FR_LOCAL(made);
    FR_TRY(lay_out(queue, array->dtype, array->ndim, array->shape, array->strides, &made));
    if (array->flags & ~(uint32_t)FR_READ_ONLY || (!array->data && made->count > 0))
        return fr_fail(FR_ERROR_VALUE,
                       "tensor: a device's array needs a handle, and has no flag but FR_READ_ONLY");
    FR_TRY(add_buffer(made));
    fr_buffer *buffer = made->buffer;
    const fr_backend *backend = queue->device->backend;
    FR_TRY(array->data ? backend->import_memory(queue->target, array->data, &buffer->memory)
                       : backend->allocate(queue->target, 1, &buffer->memory));
    buffer->allocated = true;
    buffer->release = array->release;
    buffer->owner = array->owner;
    made->view.memory = buffer->memory;
    made->view.offset = offset;
    made->view.flags = array->flags;
    *tensor = fr_pass_on(&made);
    return FR_OK;
}

fr_status fr_tensor_export(const fr_tensor *tensor, const int64_t *stream, void **native,
                           int64_t *offset) {
    FR_REQUIRE("tensor", tensor);
    FR_REQUIRE("tensor", native);
    FR_REQUIRE("tensor", offset);
    fr_queue *queue = tensor->queue;
    FR_TRY(check_shares(queue->device));
    fr_submit_begin(queue);
    fr_status status = fr_submit_after(queue, &tensor->buffer->usage);
    if (status == FR_OK)
        status = queue->device->backend->export_memory(queue->target, tensor->view.memory, stream,
                                                       native);
    fr_submit_end(queue);
    if (status == FR_OK)
        *offset = tensor->view.offset;
    return status;
}

static fr_status allocate_elements(fr_tensor *tensor) {
    FR_TRY(add_buffer(tensor));
    size_t bytes = (size_t)fr_max(tensor->high, 1);
    const fr_backend *backend = fr_tensor_device(tensor)->backend;
    FR_TRY(backend->allocate(tensor->queue->target, bytes, &tensor->buffer->memory));
    tensor->buffer->allocated = true;
    tensor->view.memory = tensor->buffer->memory;
    return FR_OK;
}

fr_status fr_tensor_empty(fr_queue *queue, fr_dtype dtype, int ndim, const int64_t *shape,
                          fr_tensor **tensor) {
    FR_REQUIRE("tensor", tensor);
    fr_tensor *made;
    FR_TRY(lay_out(queue, dtype, ndim, shape, NULL, &made));
    return fr_tensor_deliver(allocate_elements(made), made, tensor);
}

static fr_status share(const fr_tensor *source, fr_queue *queue, const fr_view *layout,
                       fr_tensor **tensor) {
    fr_tensor *made;
    FR_TRY(lay_out(queue, layout->dtype, layout->ndim, layout->shape, layout->strides, &made));
    made->view.memory = source->view.memory;
    made->view.offset = layout->offset;
    made->view.flags = source->view.flags;
    made->buffer = source->buffer;
    fr_add_reference(&made->buffer->references);
    *tensor = made;
    return FR_OK;
}

fr_status fr_tensor_view(const fr_tensor *source, const fr_view *layout, fr_tensor **tensor) {
    return share(source, source->queue, layout, tensor);
}

fr_status fr_tensor_on_queue(const fr_tensor *source, fr_queue *queue, fr_tensor **tensor) {
    FR_REQUIRE("tensor", source);
    FR_REQUIRE("tensor", tensor);
    FR_TRY(fr_queue_or_cpu(&queue));
    if (queue->device != fr_tensor_device(source))
        return fr_fail(FR_ERROR_VALUE, "a tensor on %s cannot be placed on %s without a copy",
                       fr_tensor_device(source)->string, queue->device->string);
    return share(source, queue, &source->view, tensor);
}

fr_status fr_tensor_select(const fr_tensor *source, int axis, int64_t index, fr_tensor **tensor) {
    FR_REQUIRE("select", source);
    FR_REQUIRE("select", tensor);
    const fr_view *view = &source->view;
    if (axis < 0 || axis >= view->ndim || index < 0 || index >= view->shape[axis])
        return fr_fail(FR_ERROR_VALUE, "select: the shape %s has no index %" PRId64 " on axis %d",
                       fr_shape_phrase(view->ndim, view->shape).text, index, axis);
    int64_t shape[FR_MAX_DIMS], strides[FR_MAX_DIMS];
    fr_view layout = {.offset = view->offset + (source->count ? index * view->strides[axis] : 0),
                      .shape = shape,
                      .strides = strides,
                      .ndim = view->ndim - 1,
                      .dtype = view->dtype};
    for (int kept = 0; kept < layout.ndim; kept++) {
        shape[kept] = view->shape[kept + (kept >= axis)];
        strides[kept] = view->strides[kept + (kept >= axis)];
    }
    return fr_tensor_view(source, &layout, tensor);
}

fr_status fr_check_real(const char *name, const fr_tensor *tensor) {
    if (tensor && fr_dtypes[tensor->view.dtype].kind == FR_KIND_COMPLEX)
        return fr_fail(FR_ERROR_TYPE, "%s must be real, not %s", name,
                       fr_dtypes[tensor->view.dtype].name);
    return FR_OK;
}

fr_tensor *fr_tensor_retain(fr_tensor *tensor) {
    if (tensor)
        fr_add_reference(&tensor->references);
    return tensor;
}

void fr_tensor_release(fr_tensor *tensor) {
    if (!tensor || !fr_drop_reference(&tensor->references))
        return;
    release_buffer(tensor->buffer);
    fr_queue_release(tensor->queue);
    fr_free(tensor);
}

fr_dtype fr_tensor_dtype(const fr_tensor *tensor) {
    return tensor->view.dtype;
}

int fr_tensor_ndim(const fr_tensor *tensor) {
    return tensor->view.ndim;
}

const int64_t *fr_tensor_shape(const fr_tensor *tensor) {
    return tensor->view.shape;
}

const int64_t *fr_tensor_strides(const fr_tensor *tensor) {
    return tensor->view.strides;
}

int64_t fr_tensor_size(const fr_tensor *tensor) {
    return tensor->count;
}

uint32_t fr_tensor_flags(const fr_tensor *tensor) {
    return tensor->view.flags;
}

bool fr_tensor_shares_memory(const fr_tensor *tensor) {
    const fr_buffer *buffer = tensor->buffer;
    return tensor->count > 0 &&
           (atomic_load(&buffer->references) > 1 || !buffer->allocated || buffer->release);
}

fr_queue *fr_tensor_queue(const fr_tensor *tensor) {
    return tensor->queue;
}

void *fr_tensor_data(const fr_tensor *tensor) {
    if (!fr_tensor_device(tensor)->is_cpu)
        return NULL;
    return (char *)tensor->view.memory + tensor->view.offset;
}
