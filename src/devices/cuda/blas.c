/* Exact int8 products on the tensor cores, through cuBLASLt. Its matrices are column-major, so this
 * is weights^T x codes: the "TN" form that it requires of integers. Where it is absent or has no
 * algorithm, Ferrule's own kernel gives the same sums. */
#include <stdlib.h>

#include "devices/cuda/cuda_backend.h"
#include "devices/gpu/plan.h"

/* What NVIDIA advises for Hopper. */
static const uint64_t WORKSPACE_BYTES = 32 << 20;

struct fr_cu_blas {
    bool is_ready;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatmulPreference_t preference;
};

static fr_status check(cublasStatus_t code, const char *call) {
    if (code == CUBLAS_STATUS_SUCCESS || code == CUBLAS_STATUS_NOT_SUPPORTED)
        return code == CUBLAS_STATUS_SUCCESS ? FR_OK : FR_UNSUPPORTED;
    return fr_gpu_host->set_error(code == CUBLAS_STATUS_ALLOC_FAILED ? FR_ERROR_MEMORY
                                                                     : FR_ERROR_DEVICE,
                                  "%s failed: %s", call, fr_cu.cublasLtGetStatusString(code));
}
#define BLAS(function, ...) check(fr_cu.function(__VA_ARGS__), #function)

static fr_status start(struct fr_cu_blas *blas) {
    const int32_t transposed = CUBLAS_OP_T;
    FR_TRY(fr_cu_load(FR_CU_LIBCUBLASLT));
    FR_TRY(BLAS(cublasLtCreate, &blas->handle));
    FR_TRY(BLAS(cublasLtMatmulDescCreate, &blas->operation, CUBLAS_COMPUTE_32I, CUDA_R_32I));
    FR_TRY(BLAS(cublasLtMatmulDescSetAttribute, blas->operation, CUBLASLT_MATMUL_DESC_TRANSA,
                &transposed, sizeof transposed));
    FR_TRY(BLAS(cublasLtMatmulPreferenceCreate, &blas->preference));
    return BLAS(cublasLtMatmulPreferenceSetAttribute, blas->preference,
                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &WORKSPACE_BYTES, sizeof WORKSPACE_BYTES);
}

static void *pointer_to(const void *memory) {
    return (void *)(uintptr_t)fr_cu_address_of(memory); /* NOLINT(performance-no-int-to-ptr) */
}

static fr_status multiply(fr_target target, const fr_cu_scope *scope,
                          const fr_gpu_byte_product *product, cublasLtMatrixLayout_t layouts[3]) {
    const struct fr_cu_blas *blas = scope->device->blas;
    const int64_t k = product->depth, m = product->columns, n = product->rows;
    FR_TRY(BLAS(cublasLtMatrixLayoutCreate, &layouts[0], CUDA_R_8I, (uint64_t)k, (uint64_t)m, k));
    FR_TRY(BLAS(cublasLtMatrixLayoutCreate, &layouts[1], CUDA_R_8I, (uint64_t)k, (uint64_t)n, k));
    FR_TRY(BLAS(cublasLtMatrixLayoutCreate, &layouts[2], CUDA_R_32I, (uint64_t)m, (uint64_t)n, m));
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    FR_TRY(BLAS(cublasLtMatmulAlgoGetHeuristic, blas->handle, blas->operation, layouts[0],
                layouts[1], layouts[2], layouts[2], blas->preference, 1, &best, &found));
    if (found == 0 || best.state != CUBLAS_STATUS_SUCCESS)
        return FR_UNSUPPORTED;
    FR_GPU_SCRATCH(workspace, target);
    if (best.workspaceSize > 0)
        FR_TRY(fr_gpu_allocate(target, best.workspaceSize, &workspace.memory));
    const int32_t one = 1, zero = 0;
    void *sums = pointer_to(product->sums);
    return BLAS(cublasLtMatmul, blas->handle, blas->operation, &one, pointer_to(product->weights),
                layouts[0], pointer_to(product->codes), layouts[1], &zero, sums, layouts[2], sums,
                layouts[2], &best.algo, pointer_to(workspace.memory), best.workspaceSize,
                scope->stream);
}

fr_status fr_cu_multiply_bytes(fr_target target, const fr_gpu_byte_product *product) {
    FR_CU_ENTER(scope, target);
    fr_cu_device *device = scope.device;
    if (!device->blas && (device->blas = calloc(1, sizeof *device->blas)))
        device->blas->is_ready = start(device->blas) == FR_OK;
    if (!device->blas || !device->blas->is_ready)
        return FR_UNSUPPORTED;
    cublasLtMatrixLayout_t layouts[3] = {0};
    fr_status status = multiply(target, &scope, product, layouts);
    for (int i = 0; i < 3 && layouts[i]; i++)
        fr_cu.cublasLtMatrixLayoutDestroy(layouts[i]);
    return status;
}
