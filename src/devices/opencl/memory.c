/* Pooled buffers, and copies. */
#include <stdlib.h>
#include <string.h>

#include "devices/opencl/opencl.h"

enum { LEAST_BLOCK = 256, MOST_STAGED = 1 << 16, UNPOOLED = -1 };

struct fr_cl_block {
    cl_mem buffer;
    size_t bytes; /* 0 if it is another library's */
    int size_class;
    fr_cl_block *next;
};

cl_mem fr_cl_buffer_of(const void *memory) {
    return memory ? ((const fr_cl_block *)memory)->buffer : NULL;
}

int64_t fr_gpu_misalignment(const void *memory) {
    (void)memory;
    return 0;
}

/* Rounds `bytes` up, by at most a quarter. */
static int classify(size_t *bytes) {
    size_t last = (*bytes < LEAST_BLOCK ? LEAST_BLOCK : *bytes) - 1;
    int shift = 61 - __builtin_clzll(last);
    *bytes = ((last >> shift) + 1) << shift;
    return 4 * shift + (int)(last >> shift) - 4;
}

/* The driver keeps a buffer until the work that uses it is done. */
static void release_block(fr_cl_device *device, fr_cl_block *block) {
    clReleaseMemObject(block->buffer);
    device->held_bytes -= block->bytes;
    free(block);
}

void fr_cl_trim(fr_cl_device *device, fr_cl_queue *queue) {
    for (int size_class = 0; size_class < FR_CL_CLASSES; size_class++) {
        for (fr_cl_block *block; (block = queue->idle[size_class]);) {
            queue->idle[size_class] = block->next;
            device->idle_bytes -= block->bytes;
            release_block(device, block);
        }
    }
}

/* Drivers allocate late, and some then overcommit, so the total is kept here. */
static cl_int create_buffer(fr_cl_device *device, const void *host, fr_cl_block *block) {
    if (device->held_bytes + block->bytes > device->total_bytes)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    cl_int code;
    block->buffer = clCreateBuffer(device->context, host ? CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE,
                                   block->bytes, (void *)host, &code);
    if (code == CL_SUCCESS)
        device->held_bytes += block->bytes;
    return code;
}

static fr_status create_block(fr_cl_device *device, const void *host, fr_cl_block wanted,
                              void **memory) {
    fr_cl_block *block = malloc(sizeof *block);
    if (!block)
        return fr_cl_check(CL_OUT_OF_HOST_MEMORY, "allocating");
    *block = wanted;
    cl_int code = create_buffer(device, host, block);
    if (code != CL_SUCCESS) {
        for (fr_cl_queue *queue = device->queues; queue; queue = queue->next)
            fr_cl_trim(device, queue);
        code = create_buffer(device, host, block);
    }
    if (code == CL_SUCCESS) {
        *memory = block;
        return FR_OK;
    }
    free(block);
    if (code != CL_MEM_OBJECT_ALLOCATION_FAILURE && code != CL_OUT_OF_RESOURCES)
        return fr_cl_check(code, "clCreateBuffer");
    return fr_gpu_host->set_error(
        FR_ERROR_MEMORY, "out of device memory: %zu bytes are needed, and %llu of %llu are in use",
        wanted.bytes, (unsigned long long)device->held_bytes,
        (unsigned long long)device->total_bytes);
}

static fr_status obtain(fr_target target, const void *host, size_t bytes, void **memory) {
    cl_command_queue commands;
    FR_TRY(fr_cl_open(target, &commands));
    fr_cl_device *device = fr_cl_device_at(target.device);
    if (bytes > device->largest_block)
        return fr_gpu_host->set_error(
            FR_ERROR_MEMORY,
            "out of device memory: %zu bytes are needed, and the most in one piece is %llu", bytes,
            (unsigned long long)device->largest_block);
    fr_cl_block wanted = {.bytes = bytes, .size_class = UNPOOLED};
    /* Rounding up the largest blocks would waste too much. */
    if (!host && bytes <= device->largest_block / 4)
        wanted.size_class = classify(&wanted.bytes);

    fr_status status = FR_OK;
    fr_cl_queue *queue = target.queue;
    pthread_mutex_lock(&device->lock);
    fr_cl_block *idle = wanted.size_class == UNPOOLED ? NULL : queue->idle[wanted.size_class];
    if (idle) {
        queue->idle[wanted.size_class] = idle->next;
        device->idle_bytes -= idle->bytes;
        *memory = idle;
    } else {
        status = create_block(device, host, wanted, memory);
    }
    pthread_mutex_unlock(&device->lock);
    return status;
}

fr_status fr_gpu_allocate(fr_target target, size_t bytes, void **memory) {
    return obtain(target, NULL, bytes, memory);
}

fr_status fr_gpu_upload(fr_target target, const void *host, size_t bytes, void **memory) {
    return obtain(target, host, bytes, memory);
}

void fr_gpu_free(fr_target target, void *memory) {
    if (!memory || fr_cl_is_forked())
        return;
    fr_cl_device *device = fr_cl_device_at(target.device);
    fr_cl_queue *queue = target.queue;
    fr_cl_block *block = memory;
    pthread_mutex_lock(&device->lock);
    /* Other libraries need the device's memory too. */
    if (block->size_class == UNPOOLED ||
        device->idle_bytes + block->bytes > device->total_bytes / 8) {
        release_block(device, block);
    } else {
        block->next = queue->idle[block->size_class];
        queue->idle[block->size_class] = block;
        device->idle_bytes += block->bytes;
    }
    pthread_mutex_unlock(&device->lock);
}

fr_status fr_cl_import(fr_target target, void *native, void **memory) {
    cl_command_queue commands;
    cl_context context;
    FR_TRY(fr_cl_open(target, &commands));
    FR_TRY(FR_CL(clGetMemObjectInfo, native, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL));
    if (context != fr_cl_device_at(target.device)->context)
        return fr_gpu_host->set_error(
            FR_ERROR_VALUE, "the buffer belongs to another OpenCL context than Ferrule's");
    fr_cl_block *block = malloc(sizeof *block);
    if (!block)
        return fr_cl_check(CL_OUT_OF_HOST_MEMORY, "importing");
    clRetainMemObject(native);
    *block = (fr_cl_block){native, .size_class = UNPOOLED};
    *memory = block;
    return FR_OK;
}

static void CL_CALLBACK free_staged(cl_event event, cl_int status, void *staged) {
    (void)event, (void)status;
    free(staged);
}

/* A small write goes from a copy, so that the host need not wait for the queue. */
fr_status fr_cl_copy_in(fr_target target, void *memory, int64_t offset, const void *host,
                        size_t bytes) {
    cl_command_queue commands;
    FR_TRY(fr_cl_open(target, &commands));
    void *staged = bytes <= MOST_STAGED ? malloc(bytes) : NULL;
    if (!staged)
        return FR_CL(clEnqueueWriteBuffer, commands, fr_cl_buffer_of(memory), CL_TRUE,
                     (size_t)offset, bytes, host, 0, NULL, NULL);
    cl_event written = NULL;
    fr_status status = FR_CL(clEnqueueWriteBuffer, commands, fr_cl_buffer_of(memory), CL_FALSE,
                             (size_t)offset, bytes, memcpy(staged, host, bytes), 0, NULL, &written);
    if (status != FR_OK ||
        clSetEventCallback(written, CL_COMPLETE, free_staged, staged) != CL_SUCCESS) {
        clFinish(commands);
        free(staged);
    }
    if (written)
        clReleaseEvent(written);
    return status;
}

fr_status fr_gpu_copy_out(fr_target target, void *memory, int64_t offset, void *host,
                          size_t bytes) {
    cl_command_queue commands;
    FR_TRY(fr_cl_open(target, &commands));
    return FR_CL(clEnqueueReadBuffer, commands, fr_cl_buffer_of(memory), CL_TRUE, (size_t)offset,
                 bytes, host, 0, NULL, NULL);
}

fr_status fr_gpu_copy(fr_target target, void *to, int64_t to_offset, void *from,
                      int64_t from_offset, size_t bytes) {
    cl_command_queue commands;
    FR_TRY(fr_cl_open(target, &commands));
    FR_TRY(FR_CL(clEnqueueCopyBuffer, commands, fr_cl_buffer_of(from), fr_cl_buffer_of(to),
                 (size_t)from_offset, (size_t)to_offset, bytes, 0, NULL, NULL));
    return FR_CL(clFlush, commands);
}

fr_status fr_gpu_clear(fr_target target, void *memory, int64_t offset, size_t bytes) {
    cl_command_queue commands;
    FR_TRY(fr_cl_open(target, &commands));
    return FR_CL(clEnqueueFillBuffer, commands, fr_cl_buffer_of(memory), &(cl_uint){0},
                 sizeof(cl_uint), (size_t)offset, bytes, 0, NULL, NULL);
}
