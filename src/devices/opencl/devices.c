/* Finds every platform's devices, and what each can do. */
#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/size.h"
#include "devices/opencl/opencl.h"

enum { MOST_PLATFORMS = 32, MOST_DEVICES = 256 };

static fr_cl_device *devices;
static bool is_forked;

fr_cl_device *fr_cl_device_at(int32_t index) {
    return &devices[index];
}

const fr_gpu_limits *fr_gpu_limits_of(int32_t device) {
    return &devices[device].limits;
}

bool fr_cl_is_forked(void) {
    return is_forked;
}

static void note_fork(void) {
    is_forked = true;
}

fr_status fr_cl_check(cl_int code, const char *call) {
    if (code == CL_SUCCESS)
        return FR_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY)
        return fr_gpu_host->set_error(FR_ERROR_MEMORY, "out of %s memory in %s",
                                      code == CL_OUT_OF_HOST_MEMORY ? "host" : "device", call);
    return fr_gpu_host->set_error(FR_ERROR_DEVICE, "%s failed with OpenCL error %d%s", call,
                                  (int)code,
                                  code == CL_OUT_OF_RESOURCES ? " (out of resources)" : "");
}

/* A property that cannot be read counts as zero, or as empty. */
#define PROPERTY(device, type, name)                                       \
    __extension__({                                                        \
        type value_ = 0;                                                   \
        clGetDeviceInfo((device)->id, name, sizeof value_, &value_, NULL); \
        value_;                                                            \
    })

typedef struct text {
    char text[1 << 14];
} text;

static const char *read_text(const fr_cl_device *device, cl_device_info name, text *room) {
    if (clGetDeviceInfo(device->id, name, sizeof room->text, room->text, NULL) != CL_SUCCESS)
        room->text[0] = '\0';
    return room->text;
}

static bool has_extension(const char *list, const char *name) {
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ' ') && (at[strlen(name)] == ' ' || !at[strlen(name)]))
            return true;
    return false;
}

/* FERRULE_OPENCL_AS makes a device pass for a GPU, or for one with nothing optional, so that tests
 * can reach those plans. */
static void read_limits(fr_cl_device *device, text *room) {
    const char *pretence = getenv("FERRULE_OPENCL_AS");
    bool is_minimal = pretence && strcmp(pretence, "minimal") == 0,
         is_gpu = pretence && strcmp(pretence, "gpu") == 0;
    bool is_cpu = !is_gpu && !is_minimal &&
                  (PROPERTY(device, cl_device_type, CL_DEVICE_TYPE) &
                   ~(cl_device_type)CL_DEVICE_TYPE_DEFAULT) == CL_DEVICE_TYPE_CPU;
    size_t lengths[16] = {1};
    clGetDeviceInfo(device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof lengths, lengths, NULL);
    int64_t threads = is_minimal
                          ? 16
                          : fr_min((int64_t)PROPERTY(device, size_t, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                                   (int64_t)lengths[0]);
    fr_gpu_limits *limits = &device->limits;
    limits->side = 1;
    while (!is_cpu && limits->side < 16 && 4 * (int64_t)limits->side * limits->side <= threads)
        limits->side *= 2;
    cl_uint width = PROPERTY(device, cl_uint, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    limits->lanes = !is_cpu ? 1 : width >= 16 ? 16 : width >= 8 ? 8 : 4;
    limits->units = (int32_t)fr_max(PROPERTY(device, cl_uint, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    limits->local_bytes =
        (int32_t)fr_min((int64_t)PROPERTY(device, cl_ulong, CL_DEVICE_LOCAL_MEM_SIZE),
                        is_minimal ? 32 << 10 : INT32_MAX);
    const char *extensions = is_minimal ? "" : read_text(device, CL_DEVICE_EXTENSIONS, room);
    limits->has_doubles = has_extension(extensions, "cl_khr_fp64");
    limits->has_wide_atomics = has_extension(extensions, "cl_khr_int64_base_atomics");

    cl_device_fp_config floats =
        is_minimal ? 0 : PROPERTY(device, cl_device_fp_config, CL_DEVICE_SINGLE_FP_CONFIG);
    /* PoCL leaves the flag out for processors that do fuse, and all those with wide vectors do. */
    snprintf(device->options, sizeof device->options, "-cl-std=CL1.2 -w -DHAS_FMA=%d%s",
             (floats & CL_FP_FMA) || limits->lanes >= 8,
             floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                 ? " -cl-fp32-correctly-rounded-divide-sqrt"
                 : "");
}

/* The full profile of OpenCL C 1.2 has all that the kernels assume: 64-bit integers, 32-bit
 * atomics, 32 KB of local memory and 1 KB of arguments. Any other device still holds arrays. */
static bool can_run_kernels(const fr_cl_device *device, text *room) {
    const char *version = read_text(device, CL_DEVICE_OPENCL_C_VERSION, room);
    return strcmp(version, "OpenCL C 1.2") >= 0 &&
           strcmp(read_text(device, CL_DEVICE_PROFILE, room), "FULL_PROFILE") == 0 &&
           PROPERTY(device, cl_bool, CL_DEVICE_COMPILER_AVAILABLE) &&
           PROPERTY(device, cl_bool, CL_DEVICE_ENDIAN_LITTLE);
}

static void start_device(fr_cl_device *device, cl_platform_id platform, cl_device_id id) {
    static text room;
    *device = (fr_cl_device){platform, id, .lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(device->name, sizeof device->name, "%.127s", read_text(device, CL_DEVICE_NAME, &room));
    read_limits(device, &room);
    device->runs_kernels = can_run_kernels(device, &room);
    device->total_bytes = PROPERTY(device, cl_ulong, CL_DEVICE_GLOBAL_MEM_SIZE);
    device->largest_block = PROPERTY(device, cl_ulong, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    const cl_device_info identity[] = {CL_DEVICE_NAME, CL_DEVICE_VENDOR, CL_DEVICE_VERSION,
                                       CL_DRIVER_VERSION};
    size_t used =
        (size_t)snprintf(device->compiler, sizeof device->compiler, "%s", device->options);
    for (size_t i = 0; i < FR_COUNT_OF(identity); i++)
        used += (size_t)snprintf(device->compiler + used, sizeof device->compiler - used,
                                 "\n%.160s", read_text(device, identity[i], &room));
}

fr_status fr_cl_find_devices(int32_t *count) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    cl_int code = clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count);
    if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && platform_count == 0))
        return fr_gpu_host->set_error(FR_ERROR_DEVICE,
                                      "no OpenCL platform is installed; install your card's "
                                      "driver, or PoCL for the CPU (pocl-opencl-icd on Debian)");
    FR_TRY(fr_cl_check(code, "clGetPlatformIDs"));
    devices = calloc(MOST_DEVICES + 1, sizeof *devices); /* the list ends at one with no id */
    if (!devices)
        return fr_gpu_host->set_error(FR_ERROR_MEMORY,
                                      "out of memory for the list of OpenCL devices");
    *count = 0;
    for (cl_uint p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
        cl_device_id ids[MOST_DEVICES];
        cl_uint found = 0;
        /* One platform's failure should not hide the others. */
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &found) !=
            CL_SUCCESS)
            continue;
        for (cl_uint d = 0; d < found && *count < MOST_DEVICES; d++)
            start_device(&devices[(*count)++], platforms[p], ids[d]);
    }
    pthread_atfork(NULL, NULL, note_fork);
    if (*count == 0)
        return fr_gpu_host->set_error(FR_ERROR_DEVICE,
                                      "none of the %u OpenCL platforms has a device",
                                      (unsigned)platform_count);
    return FR_OK;
}

static fr_status open_locked(fr_cl_device *device, fr_cl_queue *queue) {
    cl_int code;
    if (!device->context) {
        const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                    (cl_context_properties)device->platform, 0};
        device->context = clCreateContext(properties, 1, &device->id, NULL, NULL, &code);
        FR_TRY(fr_cl_check(code, "clCreateContext"));
    }
    if (!queue->commands) {
        queue->commands = clCreateCommandQueue(device->context, device->id, 0, &code);
        FR_TRY(fr_cl_check(code, "clCreateCommandQueue"));
    }
    return FR_OK;
}

fr_status fr_cl_open(fr_target target, cl_command_queue *commands) {
    if (is_forked)
        return fr_gpu_host->set_error(FR_ERROR_DEVICE,
                                      "OpenCL does not work in a process that was forked after its "
                                      "first use; start workers by 'spawn'");
    fr_cl_device *device = &devices[target.device];
    fr_cl_queue *queue = target.queue;
    pthread_mutex_lock(&device->lock);
    fr_status status = open_locked(device, queue);
    *commands = queue->commands;
    pthread_mutex_unlock(&device->lock);
    return status;
}
