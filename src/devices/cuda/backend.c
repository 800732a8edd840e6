/* The cuda plug-in's table, its queues and its events. */
#include <stdio.h>
#include <stdlib.h>

#include "devices/cuda/cuda_backend.h"

enum { DLPACK_CUDA = 2 };

const fr_host *fr_gpu_host;

static void describe(int32_t index, fr_device_info *info) {
    const fr_cu_device *device = fr_cu_device_at(index);
    snprintf(info->name, sizeof info->name, "%s", device->name);
    snprintf(info->instruction_set, sizeof info->instruction_set, "sm_%d", device->architecture);
}

static const fr_primitive *find_primitive(int32_t device, uint32_t id) {
    (void)device;
    return fr_gpu_find_primitive(id);
}

static fr_status queue_create(int32_t index, void **made) {
    fr_cu_device *device = fr_cu_device_at(index);
    fr_cu_queue *queue = *made = calloc(1, sizeof *queue);
    if (!queue)
        return fr_gpu_host->set_error(FR_ERROR_MEMORY, "out of memory for a queue");
    if (fr_cu_is_forked())
        return FR_OK;
    pthread_mutex_lock(&device->lock);
    queue->stream = device->has_default_queue ? NULL : CU_STREAM_LEGACY;
    device->has_default_queue = true;
    pthread_mutex_unlock(&device->lock);
    return FR_OK;
}

static fr_status queue_wait(fr_target target) {
    FR_CU_ENTER(scope, target);
    return FR_CU(cuStreamSynchronize, scope.stream);
}

static void end_stream(fr_target target) {
    const fr_cu_queue *queue = target.queue;
    FR_CU_SCOPE(scope, target);
    if (scope.status != FR_OK)
        return;
    /* So that waiting for the device, which no longer knows this queue, still covers its work. */
    fr_cu.cuStreamSynchronize(scope.stream);
    if (queue->staging)
        fr_cu.cuMemFreeHost(queue->staging);
    if (scope.stream != CU_STREAM_LEGACY)
        fr_cu.cuStreamDestroy(scope.stream);
}

static void queue_destroy(fr_target target) {
    if (((fr_cu_queue *)target.queue)->stream)
        end_stream(target);
    free(target.queue);
}

static fr_status record(const fr_cu_scope *scope, CUstream stream, CUevent *event) {
    FR_TRY(FR_CU(cuEventCreate, event, CU_EVENT_DISABLE_TIMING));
    fr_status status = stream ? FR_CU(cuEventRecord, *event, stream)
                              : FR_CU(cuCtxRecordEvent, scope->device->context, *event);
    if (status != FR_OK)
        fr_cu.cuEventDestroy(*event);
    return status;
}

static fr_status await(const fr_cu_scope *scope, CUstream stream, CUevent event) {
    return stream ? FR_CU(cuStreamWaitEvent, stream, event, CU_EVENT_WAIT_DEFAULT)
                  : FR_CU(cuCtxWaitEvent, scope->device->context, event);
}

fr_status fr_cu_order(const fr_cu_scope *scope, CUstream earlier, CUstream later) {
    CUevent event;
    FR_TRY(record(scope, earlier, &event));
    fr_status status = await(scope, later, event);
    fr_cu.cuEventDestroy(event);
    return status;
}

static fr_status event_record(fr_target target, void **event) {
    FR_CU_ENTER(scope, target);
    return record(&scope, scope.stream, (CUevent *)event);
}

static fr_status event_await(fr_target target, void *event) {
    FR_CU_ENTER(scope, target);
    return await(&scope, scope.stream, event);
}

static void event_destroy(int32_t device, void *event) {
    FR_CU_SCOPE(scope, (fr_target){.device = device});
    if (scope.status == FR_OK)
        fr_cu.cuEventDestroy(event);
}

/* DLPack's 1 is CU_STREAM_LEGACY, and any other stream is its handle. */
static int64_t export_queue(fr_target target) {
    FR_CU_SCOPE(scope, target);
    return (int64_t)(intptr_t)(scope.status == FR_OK ? scope.stream : CU_STREAM_LEGACY);
}

const fr_backend *ferrule_plugin(const fr_host *host) {
    static const fr_backend backend = {
        .size = sizeof backend,
        .major = FR_PLUGIN_MAJOR,
        .type = "cuda",
        .count_devices = fr_cu_find_devices,
        .allocate = fr_gpu_allocate,
        .free = fr_gpu_free,
        .copy_in = fr_cu_copy_in,
        .copy_out = fr_gpu_copy_out,
        .describe = describe,
        .find_primitive = find_primitive,
        .queue_create = queue_create,
        .queue_wait = queue_wait,
        .queue_destroy = queue_destroy,
        .event_record = event_record,
        .event_await = event_await,
        .event_destroy = event_destroy,
        .dlpack_type = DLPACK_CUDA,
        .export_memory = fr_cu_export,
        .import_memory = fr_cu_import,
        .export_queue = export_queue,
        .orders_imports = true,
    };
    fr_gpu_host = host;
    return &backend;
}
