#include "core/submit.h"

#include "base/error.h"

void fr_submit_begin(fr_queue *queue) {
    if (fr_device_is_asynchronous(queue->device))
        pthread_mutex_lock(&queue->device->lock);
}

void fr_submit_end(fr_queue *queue) {
    if (fr_device_is_asynchronous(queue->device))
        pthread_mutex_unlock(&queue->device->lock);
}

static fr_status follow(fr_queue *queue, fr_queue *earlier) {
    const fr_backend *backend = queue->device->backend;
    if (!backend->event_record)
        return backend->queue_wait(earlier->target);
    void *event;
    FR_TRY(backend->event_record(earlier->target, &event));
    fr_status status = backend->event_await(queue->target, event);
    backend->event_destroy(queue->target.device, event);
    return status;
}

fr_status fr_submit_after(fr_queue *queue, fr_usage *usage) {
    if (!fr_device_is_asynchronous(queue->device) || usage->queue == queue)
        return FR_OK;
    FR_TRY(follow(queue, usage->queue));
    fr_queue_release(usage->queue);
    usage->queue = fr_queue_retain(queue);
    return FR_OK;
}

void fr_submit_free(fr_usage *usage, void (*free_handle)(fr_target, void *), void *handle) {
    fr_submit_begin(usage->queue);
    free_handle(usage->queue->target, handle);
    fr_submit_end(usage->queue);
    fr_queue_release(usage->queue);
}
