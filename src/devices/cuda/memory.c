/* Stream-ordered memory, copies, and sharing with other libraries. */
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "devices/cuda/cuda_backend.h"

enum { STAGING_BYTES = 1 << 20, MOST_STAGED = 1 << 16, NO_ORDERING = -1 };

typedef struct block {
    CUdeviceptr address;
    bool is_imported;
    CUstream consumer; /* of its exports: NULL if there was none */
    bool has_many_consumers;
} block;

CUdeviceptr fr_cu_address_of(const void *memory) {
    return memory ? ((const block *)memory)->address : 0;
}

int64_t fr_gpu_misalignment(const void *memory) {
    return (int64_t)(fr_cu_address_of(memory) % 256);
}

static fr_status make_block(block contents, void **memory) {
    *memory = malloc(sizeof contents);
    if (!*memory)
        return fr_gpu_host->set_error(FR_ERROR_MEMORY, "out of host memory for an array");
    *(block *)*memory = contents;
    return FR_OK;
}

static CUresult reserve(const fr_cu_scope *scope, size_t bytes, CUdeviceptr *address) {
    CUmemoryPool pool = scope->device->pool;
    if (!pool)
        return fr_cu.cuMemAlloc(address, bytes);
    CUresult code = fr_cu.cuMemAllocFromPoolAsync(address, bytes, pool, scope->stream);
    if (code != CUDA_ERROR_OUT_OF_MEMORY)
        return code;
    /* What has been freed counts as in use until the host has seen that. */
    fr_cu.cuStreamSynchronize(scope->stream);
    fr_cu.cuMemPoolTrimTo(pool, 0);
    return fr_cu.cuMemAllocFromPoolAsync(address, bytes, pool, scope->stream);
}

fr_status fr_gpu_allocate(fr_target target, size_t bytes, void **memory) {
    FR_CU_ENTER(scope, target);
    void *made;
    FR_TRY(make_block((block){0}, &made));
    CUresult code = bytes > scope.device->total_bytes
                        ? CUDA_ERROR_OUT_OF_MEMORY
                        : reserve(&scope, bytes, &((block *)made)->address);
    if (code == CUDA_SUCCESS)
        *memory = made;
    else
        free(made);
    if (code != CUDA_ERROR_OUT_OF_MEMORY)
        return fr_cu_check(code, "allocating");
    return fr_gpu_host->set_error(
        FR_ERROR_MEMORY,
        "out of device memory: %zu bytes are needed, and the device has %zu in all", bytes,
        scope.device->total_bytes);
}

/* DLPack does not say on which stream a producer will use its memory again, and a consumer's stream
 * may be gone by now. So these two wait for, or hold back, the whole context. */
static void release(const fr_cu_scope *scope, const block *own) {
    if (own->is_imported) {
        if (fr_cu_order(scope, scope->stream, NULL) != FR_OK)
            fr_cu.cuStreamSynchronize(scope->stream);
        return;
    }
    if (own->has_many_consumers || (own->consumer && own->consumer != scope->stream))
        fr_cu_order(scope, NULL, scope->stream);
    if (scope->device->pool) {
        fr_cu.cuMemFreeAsync(own->address, scope->stream);
    } else {
        fr_cu.cuStreamSynchronize(scope->stream);
        fr_cu.cuMemFree(own->address);
    }
}

void fr_gpu_free(fr_target target, void *memory) {
    if (!memory || fr_cu_is_forked())
        return;
    FR_CU_SCOPE(scope, target);
    if (scope.status == FR_OK)
        release(&scope, memory);
    free(memory);
}

fr_status fr_cu_import(fr_target target, void *native, void **memory) {
    (void)target;
    return make_block((block){(CUdeviceptr)(uintptr_t)native, .is_imported = true}, memory);
}

fr_status fr_cu_export(fr_target target, void *memory, const int64_t *stream, void **native) {
    if (stream && (*stream == 0 || *stream < NO_ORDERING))
        return fr_gpu_host->set_error(FR_ERROR_VALUE,
                                      "a CUDA stream must be None or 1 (the legacy default), 2 "
                                      "(the thread's), -1 or a handle, not %lld",
                                      (long long)*stream);
    FR_CU_ENTER(scope, target);
    block *own = memory;
    /* NOLINTBEGIN(performance-no-int-to-ptr): DLPack and the driver both carry these as integers.
     */
    CUstream consumer = stream ? (CUstream)(intptr_t)*stream : CU_STREAM_LEGACY;
    *native = (void *)(uintptr_t)own->address;
    /* NOLINTEND(performance-no-int-to-ptr) */
    own->has_many_consumers |= own->consumer && own->consumer != consumer;
    own->consumer = consumer;
    bool is_ordered = consumer == scope.stream || (stream && *stream == NO_ORDERING);
    return is_ordered ? FR_OK : fr_cu_order(&scope, scope.stream, consumer);
}

/* Pinned room for a copy of the caller's bytes. It is used again only after a wait. */
static fr_status stage(const fr_cu_scope *scope, fr_cu_queue *queue, const void **host,
                       size_t bytes) {
    if (!queue->staging)
        FR_TRY(FR_CU(cuMemHostAlloc, (void **)&queue->staging, STAGING_BYTES, 0));
    if (queue->staged_bytes + bytes > STAGING_BYTES) {
        FR_TRY(FR_CU(cuStreamSynchronize, scope->stream));
        queue->staged_bytes = 0;
    }
    *host = memcpy(queue->staging + queue->staged_bytes, *host, bytes);
    queue->staged_bytes += (size_t)fr_round_up((int64_t)bytes, FR_CACHE_LINE);
    return FR_OK;
}

/* The driver reads pinned memory after it has returned, and the caller's may be pinned. */
fr_status fr_cu_copy_in(fr_target target, void *memory, int64_t offset, const void *host,
                        size_t bytes) {
    FR_CU_ENTER(scope, target);
    if (bytes <= MOST_STAGED)
        FR_TRY(stage(&scope, target.queue, &host, bytes));
    FR_TRY(FR_CU(cuMemcpyHtoDAsync, fr_cu_address_of(memory) + offset, host, bytes, scope.stream));
    return bytes <= MOST_STAGED ? FR_OK : FR_CU(cuStreamSynchronize, scope.stream);
}

fr_status fr_gpu_upload(fr_target target, const void *host, size_t bytes, void **memory) {
    void *made = NULL;
    FR_TRY(fr_gpu_allocate(target, bytes, &made));
    fr_status status = fr_cu_copy_in(target, made, 0, host, bytes);
    if (status == FR_OK)
        *memory = made;
    else
        fr_gpu_free(target, made);
    return status;
}

fr_status fr_gpu_copy_out(fr_target target, void *memory, int64_t offset, void *host,
                          size_t bytes) {
    FR_CU_ENTER(scope, target);
    FR_TRY(FR_CU(cuMemcpyDtoHAsync, host, fr_cu_address_of(memory) + offset, bytes, scope.stream));
    return FR_CU(cuStreamSynchronize, scope.stream);
}

fr_status fr_gpu_copy(fr_target target, void *to, int64_t to_offset, void *from,
                      int64_t from_offset, size_t bytes) {
    FR_CU_ENTER(scope, target);
    return FR_CU(cuMemcpyDtoDAsync, fr_cu_address_of(to) + to_offset,
                 fr_cu_address_of(from) + from_offset, bytes, scope.stream);
}

fr_status fr_gpu_clear(fr_target target, void *memory, int64_t offset, size_t bytes) {
    FR_CU_ENTER(scope, target);
    return FR_CU(cuMemsetD8Async, fr_cu_address_of(memory) + offset, 0, bytes, scope.stream);
}
