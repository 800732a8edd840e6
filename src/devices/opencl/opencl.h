/* The OpenCL back end, from the inside. */
#ifndef FR_OPENCL_H
#define FR_OPENCL_H

#include <CL/cl.h>
#include <pthread.h>

#include "base/error.h"
#include "devices/gpu/runtime.h"

/* Each doubling of size has four classes of block. */
enum { FR_CL_CLASSES = 4 * 64 };

typedef struct fr_cl_block fr_cl_block;

/* Work in a queue is in order, so a block that is freed there can be used again there at once. */
typedef struct fr_cl_queue {
    cl_command_queue commands;
    fr_cl_block *idle[FR_CL_CLASSES];
    struct fr_cl_queue *next;
} fr_cl_queue;

typedef struct fr_cl_device {
    cl_platform_id platform;
    cl_device_id id;
    char name[128], compiler[768], options[96];
    fr_gpu_limits limits;
    bool runs_kernels;
    cl_ulong total_bytes, largest_block;
    fr_gpu_program *programs; /* used only by submissions, which never overlap */

    pthread_mutex_t lock; /* for the rest, and the queues' blocks */
    cl_context context;   /* NULL until it is needed, since one can take much memory and time */
    fr_cl_queue *queues;
    cl_ulong held_bytes, idle_bytes;
} fr_cl_device;

fr_status fr_cl_find_devices(int32_t *count);
fr_cl_device *fr_cl_device_at(int32_t index);
/* Makes the context and the command queue if this is their first use. */
fr_status fr_cl_open(fr_target target, cl_command_queue *commands);
/* The driver's threads are not in a forked child, so nothing there may call it. */
bool fr_cl_is_forked(void);

/* FR_OK, or an error that names the call. */
fr_status fr_cl_check(cl_int code, const char *call);
#define FR_CL(function, ...) fr_cl_check(function(__VA_ARGS__), #function)

/* NULL for NULL. */
cl_mem fr_cl_buffer_of(const void *memory);
/* Gives a queue's idle blocks back to the driver. The caller has the device's lock. */
void fr_cl_trim(fr_cl_device *device, fr_cl_queue *queue);
fr_status fr_cl_copy_in(fr_target target, void *memory, int64_t offset, const void *host,
                        size_t bytes);
fr_status fr_cl_import(fr_target target, void *native, void **memory);

#endif
