/* The CUDA back end, from the inside. */
#ifndef FR_CUDA_BACKEND_H
#define FR_CUDA_BACKEND_H

#include <pthread.h>

#include "base/error.h"
#include "devices/cuda/libraries.h"

typedef struct fr_cu_queue {
    /* A device's first queue is the legacy default stream, which PyTorch and CuPy also start on.
     * Any other is NULL until its first use. */
    CUstream stream;
    char *staging; /* pinned; used only by submissions, which never overlap */
    size_t staged_bytes;
} fr_cu_queue;

typedef struct fr_cu_device {
    CUdevice handle;
    char name[128];
    int architecture; /* 90 for sm_90 */
    size_t total_bytes;
    fr_gpu_limits limits;
    bool has_pools;

    /* Used only by submissions. */
    fr_gpu_program *programs;
    struct fr_cu_blas *blas;

    pthread_mutex_t lock; /* for the rest, and the queues' streams */
    bool has_default_queue;
    CUcontext context; /* the primary one; NULL until it is needed, since it takes much memory */
    CUmemoryPool pool;
} fr_cu_device;

fr_status fr_cu_find_devices(int32_t *count);
fr_cu_device *fr_cu_device_at(int32_t index);
/* The driver does not work in a forked child, so nothing there may call it. */
bool fr_cu_is_forked(void);

/* A device's context is current for the length of a block, and the caller's is then put back. */
typedef struct fr_cu_scope {
    fr_cu_device *device;
    CUstream stream;
    fr_status status; /* unless it is FR_OK, nothing was made current */
} fr_cu_scope;

fr_cu_scope fr_cu_enter(fr_target target);
void fr_cu_leave(const fr_cu_scope *scope);

#define FR_CU_SCOPE(name, target) \
    const fr_cu_scope name __attribute__((cleanup(fr_cu_leave))) = fr_cu_enter(target)
#define FR_CU_ENTER(name, target) \
    FR_CU_SCOPE(name, target);    \
    FR_TRY((name).status)

/* 0 for NULL. */
CUdeviceptr fr_cu_address_of(const void *memory);
fr_status fr_cu_copy_in(fr_target target, void *memory, int64_t offset, const void *host,
                        size_t bytes);
fr_status fr_cu_import(fr_target target, void *native, void **memory);
fr_status fr_cu_export(fr_target target, void *memory, const int64_t *stream, void **native);

/* Makes one stream wait for another's work so far. NULL stands for all the context's streams. */
fr_status fr_cu_order(const fr_cu_scope *scope, CUstream earlier, CUstream later);

fr_status fr_cu_multiply_bytes(fr_target target, const fr_gpu_byte_product *product);

#endif
