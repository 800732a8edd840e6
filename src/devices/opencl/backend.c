/* The opencl plug-in's table, its queues and its events. */
#include <stdio.h>
#include <stdlib.h>

#include "devices/opencl/opencl.h"

enum { DLPACK_OPENCL = 4 };

const fr_host *fr_gpu_host;

static void describe(int32_t device, fr_device_info *info) {
    snprintf(info->name, sizeof info->name, "%s", fr_cl_device_at(device)->name);
}

static const fr_primitive *find_primitive(int32_t device, uint32_t id) {
    return fr_cl_device_at(device)->runs_kernels ? fr_gpu_find_primitive(id) : NULL;
}

static fr_status queue_create(int32_t index, void **made) {
    fr_cl_device *device = fr_cl_device_at(index);
    fr_cl_queue *queue = *made = calloc(1, sizeof *queue);
    if (!queue)
        return fr_cl_check(CL_OUT_OF_HOST_MEMORY, "making a queue");
    if (fr_cl_is_forked())
        return FR_OK;
    pthread_mutex_lock(&device->lock);
    queue->next = device->queues;
    device->queues = queue;
    pthread_mutex_unlock(&device->lock);
    return FR_OK;
}

static fr_status queue_wait(fr_target target) {
    cl_command_queue commands;
    FR_TRY(fr_cl_open(target, &commands));
    return FR_CL(clFinish, commands);
}

static void queue_destroy(fr_target target) {
    fr_cl_device *device = fr_cl_device_at(target.device);
    fr_cl_queue *queue = target.queue;
    if (fr_cl_is_forked())
        return;
    /* So that waiting for the device, which no longer knows this queue, still covers its work. */
    if (queue->commands) {
        clFinish(queue->commands);
        clReleaseCommandQueue(queue->commands);
    }
    pthread_mutex_lock(&device->lock);
    fr_cl_trim(device, queue);
    fr_cl_queue **link = &device->queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    pthread_mutex_unlock(&device->lock);
    free(queue);
}

/* Another queue may wait only for an event whose own queue has been flushed. */
static fr_status event_record(fr_target target, void **event) {
    cl_command_queue commands;
    cl_event marker;
    FR_TRY(fr_cl_open(target, &commands));
    FR_TRY(FR_CL(clEnqueueMarkerWithWaitList, commands, 0, NULL, &marker));
    fr_status status = FR_CL(clFlush, commands);
    if (status == FR_OK)
        *event = marker;
    else
        clReleaseEvent(marker);
    return status;
}

static fr_status event_await(fr_target target, void *event) {
    cl_command_queue commands;
    FR_TRY(fr_cl_open(target, &commands));
    return FR_CL(clEnqueueBarrierWithWaitList, commands, 1, &(cl_event){event}, NULL);
}

static void event_destroy(int32_t device, void *event) {
    (void)device;
    clReleaseEvent(event);
}

/* DLPack defines no streams for OpenCL, so the buffer is handed over finished. */
static fr_status export_memory(fr_target target, void *memory, const int64_t *stream,
                               void **native) {
    if (stream && *stream != -1)
        return fr_gpu_host->set_error(FR_ERROR_VALUE,
                                      "OpenCL has no streams in DLPack, so stream must be None");
    *native = fr_cl_buffer_of(memory);
    return stream ? FR_OK : queue_wait(target);
}

/* A driver's threads may still be compiling or running when its library is torn down. */
static void finish_at_exit(void) {
    for (int32_t index = 0; !fr_cl_is_forked() && fr_cl_device_at(index)->id; index++) {
        fr_cl_device *device = fr_cl_device_at(index);
        pthread_mutex_lock(&device->lock);
        for (const fr_cl_queue *queue = device->queues; queue; queue = queue->next)
            if (queue->commands)
                clFinish(queue->commands);
        pthread_mutex_unlock(&device->lock);
    }
}

static fr_status count_devices(int32_t *count) {
    FR_TRY(fr_cl_find_devices(count));
    atexit(finish_at_exit);
    return FR_OK;
}

const fr_backend *ferrule_plugin(const fr_host *host) {
    static const fr_backend backend = {
        .size = sizeof backend,
        .major = FR_PLUGIN_MAJOR,
        .type = "opencl",
        .count_devices = count_devices,
        .allocate = fr_gpu_allocate,
        .free = fr_gpu_free,
        .copy_in = fr_cl_copy_in,
        .copy_out = fr_gpu_copy_out,
        .describe = describe,
        .find_primitive = find_primitive,
        .queue_create = queue_create,
        .queue_wait = queue_wait,
        .queue_destroy = queue_destroy,
        .event_record = event_record,
        .event_await = event_await,
        .event_destroy = event_destroy,
        .dlpack_type = DLPACK_OPENCL,
        .export_memory = export_memory,
        .import_memory = fr_cl_import,
    };
    fr_gpu_host = host;
    return &backend;
}
