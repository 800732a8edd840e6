#include "core/mirror.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/walk.h"

static fr_status transfer(const fr_tensor *tensor, int64_t offset, int64_t bytes,
                          const void *from_host, void *to_host) {
    fr_queue *queue = tensor->queue;
    const fr_backend *backend = queue->device->backend;
    void *memory = tensor->view.memory;
    if (bytes == 0)
        return FR_OK;
    fr_submit_begin(queue);
    fr_status status = fr_submit_after(queue, &tensor->buffer->usage);
    if (status == FR_OK)
        status = to_host
                     ? backend->copy_out(queue->target, memory, offset, to_host, (size_t)bytes)
                     : backend->copy_in(queue->target, memory, offset, from_host, (size_t)bytes);
    fr_submit_end(queue);
    return status == FR_OK ? FR_OK : fr_fail(status, "copy: %s", fr_last_error());
}

fr_status fr_upload(fr_tensor *tensor, const void *host) {
    return transfer(tensor, tensor->view.offset + tensor->low, tensor->high - tensor->low, host,
                    NULL);
}

fr_status fr_download(const fr_tensor *tensor, void *host) {
    return transfer(tensor, tensor->view.offset + tensor->low, tensor->high - tensor->low, NULL,
                    host);
}

fr_status fr_mirror_on_host(const fr_tensor *source, bool copies, fr_tensor **mirror) {
    char *span = fr_allocate((size_t)(source->high - source->low), "a copy to the host");
    if (!span)
        return FR_ERROR_MEMORY;
    fr_host_array array = {.data = span - source->low,
                           .dtype = source->view.dtype,
                           .ndim = source->view.ndim,
                           .shape = source->view.shape,
                           .strides = source->view.strides,
                           .release = fr_free,
                           .owner = span};
    fr_status status = copies ? fr_download(source, span) : FR_OK;
    if (status == FR_OK)
        status = fr_tensor_wrap(&array, mirror);
    if (status != FR_OK)
        fr_free(span);
    return status;
}

fr_status fr_upload_mirror(const fr_tensor *mirror, const fr_tensor *tensor) {
    const fr_view *view = &tensor->view;
    const char *first = fr_tensor_data(mirror);
    int64_t size = fr_dtypes[view->dtype].size;
    if (tensor->high - tensor->low == tensor->count * size)
        return fr_upload((fr_tensor *)tensor, first + tensor->low);
    fr_walk walk;
    fr_walk_start(&walk, view->ndim, 1, &view);
    for (int64_t position = 0; position < walk.count;) {
        fr_run run = fr_walk_run(&walk, position, walk.count);
        int64_t length = run.strides[0] == size ? run.length : 1;
        FR_TRY(transfer(tensor, run.offsets[0], length * size,
                        first + (run.offsets[0] - view->offset), NULL));
        position += length;
    }
    return FR_OK;
}
