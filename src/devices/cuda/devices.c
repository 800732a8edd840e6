/* Finds the devices, and enters their primary contexts. */
#include <stdlib.h>

#include "base/size.h"
#include "devices/cuda/compiler.h"
#include "devices/cuda/cuda_backend.h"

enum { LEAST_DRIVER = 13000 };

static fr_cu_device *devices;
static bool is_forked;

fr_cu_device *fr_cu_device_at(int32_t index) {
    return &devices[index];
}

const fr_gpu_limits *fr_gpu_limits_of(int32_t device) {
    return &devices[device].limits;
}

bool fr_cu_is_forked(void) {
    return is_forked;
}

static void note_fork(void) {
    is_forked = true;
}

static fr_status start_device(fr_cu_device *device, int index) {
    *device = (fr_cu_device){.lock = PTHREAD_MUTEX_INITIALIZER, .limits = FR_CU_LIMITS};
    device->limits.multiply_bytes = fr_cu_multiply_bytes;
    FR_TRY(FR_CU(cuDeviceGet, &device->handle, index));
    FR_TRY(FR_CU(cuDeviceGetName, device->name, sizeof device->name, device->handle));
    FR_TRY(FR_CU(cuDeviceTotalMem, &device->total_bytes, device->handle));
    int major, minor, has_pools;
    const struct {
        int *value;
        CUdevice_attribute name;
    } facts[] = {
        {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED},
        {&device->limits.units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&device->limits.local_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
    };
    for (size_t i = 0; i < FR_COUNT_OF(facts); i++)
        FR_TRY(FR_CU(cuDeviceGetAttribute, facts[i].value, facts[i].name, device->handle));
    device->architecture = 10 * major + minor;
    device->has_pools = has_pools;
    return FR_OK;
}

fr_status fr_cu_find_devices(int32_t *count) {
    int version, found;
    FR_TRY(fr_cu_load(FR_CU_LIBCUDA));
    FR_TRY(FR_CU(cuDriverGetVersion, &version));
    if (version < LEAST_DRIVER)
        return fr_gpu_host->set_error(
            FR_ERROR_DEVICE,
            "the NVIDIA driver is for CUDA %d.%d, but Ferrule needs one for CUDA 13 (580 or later)",
            version / 1000, version % 1000 / 10);
    FR_TRY(FR_CU(cuInit, 0));
    pthread_atfork(NULL, NULL, note_fork);
    FR_TRY(FR_CU(cuDeviceGetCount, &found));
    free(devices);
    devices = calloc((size_t)found + 1, sizeof *devices);
    if (!devices)
        return fr_gpu_host->set_error(FR_ERROR_MEMORY,
                                      "out of memory for the list of CUDA devices");
    for (int index = 0; index < found; index++)
        FR_TRY(start_device(&devices[index], index));
    *count = found;
    return FR_OK;
}

/* A pool of Ferrule's own, so that its threshold changes nothing for other libraries. */
static fr_status make_pool(fr_cu_device *device, int index) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = index}};
    cuuint64_t kept_bytes = device->total_bytes / 8;
    FR_TRY(FR_CU(cuMemPoolCreate, &device->pool, &properties));
    return FR_CU(cuMemPoolSetAttribute, device->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                 &kept_bytes);
}

static fr_status enter_locked(fr_cu_device *device, fr_target target) {
    fr_cu_queue *queue = target.queue;
    if (!device->context)
        FR_TRY(FR_CU(cuDevicePrimaryCtxRetain, &device->context, device->handle));
    FR_TRY(FR_CU(cuCtxPushCurrent, device->context));
    fr_status status =
        device->has_pools && !device->pool ? make_pool(device, target.device) : FR_OK;
    if (status == FR_OK && queue && !queue->stream)
        status = FR_CU(cuStreamCreate, &queue->stream, CU_STREAM_NON_BLOCKING);
    if (status != FR_OK)
        fr_cu.cuCtxPopCurrent(&(CUcontext){0});
    return status;
}

fr_cu_scope fr_cu_enter(fr_target target) {
    fr_cu_scope scope = {.device = &devices[target.device]};
    if (is_forked) {
        scope.status = fr_gpu_host->set_error(FR_ERROR_DEVICE,
                                              "CUDA does not work in a process that was forked "
                                              "after its first use; start workers by 'spawn'");
        return scope;
    }
    pthread_mutex_lock(&scope.device->lock);
    scope.status = enter_locked(scope.device, target);
    scope.stream = target.queue ? ((fr_cu_queue *)target.queue)->stream : NULL;
    pthread_mutex_unlock(&scope.device->lock);
    return scope;
}

void fr_cu_leave(const fr_cu_scope *scope) {
    if (scope->status == FR_OK)
        fr_cu.cuCtxPopCurrent(&(CUcontext){0});
}
