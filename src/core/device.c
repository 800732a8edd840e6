#include "core/device.h"

#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"

static fr_status start_queue(fr_queue *queue, fr_device *device, int32_t index) {
    *queue = (fr_queue){.references = 1, .device = device, .target.device = index};
    if (fr_device_is_asynchronous(device))
        return device->backend->queue_create(index, &queue->target.queue);
    return FR_OK;
}

fr_status fr_device_start(fr_device *device, const fr_backend *backend, int32_t index,
                          bool is_cpu) {
    *device = (fr_device){.backend = backend, .is_cpu = is_cpu, .info.size = sizeof device->info};
    if (is_cpu)
        snprintf(device->string, sizeof device->string, "%s", backend->type);
    else
        snprintf(device->string, sizeof device->string, "%s:%d", backend->type, (int)index);
    snprintf(device->info.name, sizeof device->info.name, "%s", device->string);
    if (backend->describe)
        backend->describe(index, &device->info);
    device->info.name[sizeof device->info.name - 1] = '\0';
    device->info.instruction_set[sizeof device->info.instruction_set - 1] = '\0';
    FR_TRY(start_queue(&device->default_queue, device, index));

    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&device->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
    return FR_OK;
}

void fr_device_stop(fr_device *device) {
    if (fr_device_is_asynchronous(device))
        device->backend->queue_destroy(device->default_queue.target);
    pthread_mutex_destroy(&device->lock);
}

const char *fr_device_type(const fr_device *device) {
    return device->backend->type;
}

int fr_device_index(const fr_device *device) {
    return device->default_queue.target.device;
}

const char *fr_device_string(const fr_device *device) {
    return device->string;
}

const char *fr_device_name(const fr_device *device) {
    return device->info.name;
}

int fr_device_dlpack_type(const fr_device *device) {
    return device->is_cpu ? 1 : device->backend->dlpack_type;
}

bool fr_queue_dlpack_stream(const fr_queue *queue, int64_t *stream) {
    const fr_backend *backend = queue->device->backend;
    if (backend->export_queue)
        *stream = backend->export_queue(queue->target);
    return backend->export_queue != NULL;
}

fr_queue *fr_device_queue(fr_device *device) {
    return &device->default_queue;
}

fr_status fr_device_synchronize(fr_device *device) {
    FR_REQUIRE("synchronize", device);
    if (!fr_device_is_asynchronous(device))
        return FR_OK;
    fr_status status = FR_OK;
    pthread_mutex_lock(&device->lock);
    for (fr_queue *queue = &device->default_queue; queue && status == FR_OK; queue = queue->next)
        status = fr_queue_synchronize(queue);
    pthread_mutex_unlock(&device->lock);
    return status;
}

fr_status fr_queue_create(fr_device *device, fr_queue **queue) {
    FR_REQUIRE("queue", device);
    FR_REQUIRE("queue", queue);
    fr_queue *made = fr_allocate(sizeof *made, "a queue");
    if (!made)
        return FR_ERROR_MEMORY;
    fr_status status = start_queue(made, device, fr_device_index(device));
    if (status != FR_OK) {
        fr_free(made);
        return status;
    }
    if (fr_device_is_asynchronous(device)) {
        pthread_mutex_lock(&device->lock);
        made->next = device->default_queue.next;
        device->default_queue.next = made;
        pthread_mutex_unlock(&device->lock);
    }
    *queue = made;
    return FR_OK;
}

static bool is_counted(const fr_queue *queue) {
    return queue && queue != &queue->device->default_queue;
}

fr_queue *fr_queue_retain(fr_queue *queue) {
    if (is_counted(queue))
        fr_add_reference(&queue->references);
    return queue;
}

void fr_queue_release(fr_queue *queue) {
    if (!is_counted(queue) || !fr_drop_reference(&queue->references))
        return;
    fr_device *device = queue->device;
    if (fr_device_is_asynchronous(device)) {
        pthread_mutex_lock(&device->lock);
        fr_queue *before = &device->default_queue;
        while (before->next != queue)
            before = before->next;
        before->next = queue->next;
        pthread_mutex_unlock(&device->lock);
        device->backend->queue_destroy(queue->target);
    }
    fr_free(queue);
}

fr_device *fr_queue_device(const fr_queue *queue) {
    return queue->device;
}

fr_status fr_queue_synchronize(fr_queue *queue) {
    if (!queue || !fr_device_is_asynchronous(queue->device))
        return FR_OK;
    return queue->device->backend->queue_wait(queue->target);
}
