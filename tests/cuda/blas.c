/* cuBLASLt's integer product, with the requirements that its manual states. */
#include <cublasLt.h>

#include "simulator.h"

enum { WORKSPACE_BYTES = 1 << 16 };

typedef struct matrix {
    cudaDataType type;
    int64_t rows, columns, pitch;
} matrix;

typedef struct product {
    const int8_t *a, *b;
    int32_t *d;
    matrix a_shape, b_shape, d_shape;
} product;

static long products;

/* For tests, to see that the library was used. */
long simulated_products(void);
long simulated_products(void) {
    return products;
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "failure";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    RULE(current_device() >= 0);
    *lightHandle = (cublasLtHandle_t)&products;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    RULE(computeType == CUBLAS_COMPUTE_32I && scaleType == CUDA_R_32I &&
         (*matmulDesc = calloc(1, sizeof **matmulDesc)));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    RULE(attr == CUBLASLT_MATMUL_DESC_TRANSA && sizeInBytes == sizeof(int32_t));
    matmulDesc->data[0] = *(const int32_t *)buf == CUBLAS_OP_T;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    RULE((*pref = calloc(1, sizeof **pref)));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    RULE(attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES && sizeInBytes == sizeof(uint64_t));
    pref->data[0] = *(const uint64_t *)buf;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    RULE(ld >= (int64_t)rows && ld % 4 == 0 && (*matLayout = malloc(sizeof **matLayout)));
    *(matrix *)*matLayout = (matrix){type, (int64_t)rows, (int64_t)cols, ld};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
    free(matLayout);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    const matrix *a = (matrix *)Adesc, *b = (matrix *)Bdesc, *d = (matrix *)Ddesc;
    RULE(lightHandle && operationDesc->data[0] && Cdesc == Ddesc && requestedAlgoCount == 1);
    RULE(a->type == CUDA_R_8I && b->type == CUDA_R_8I && d->type == CUDA_R_32I);
    RULE(a->rows == b->rows && a->columns == d->rows && b->columns == d->columns);
    RULE(a->rows % 4 == 0 && a->columns % 4 == 0 && preference->data[0] >= WORKSPACE_BYTES);
    heuristicResultsArray[0] = (cublasLtMatmulHeuristicResult_t){.workspaceSize = WORKSPACE_BYTES};
    *returnAlgoCount = (int)setting("ALGORITHMS", 1);
    return CUBLAS_STATUS_SUCCESS;
}

static void multiply(void *untyped) {
    const product *p = untyped;
    for (int64_t n = 0; n < p->d_shape.columns; n++) {
        for (int64_t m = 0; m < p->d_shape.rows; m++) {
            int32_t sum = 0;
            for (int64_t k = 0; k < p->a_shape.rows; k++)
                sum += p->a[m * p->a_shape.pitch + k] * p->b[n * p->b_shape.pitch + k];
            p->d[n * p->d_shape.pitch + m] = sum;
        }
    }
    products++;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    RULE(lightHandle && computeDesc && algo && C == D && Cdesc == Ddesc);
    RULE(*(const int32_t *)alpha == 1 && *(const int32_t *)beta == 0);
    /* The heuristic assumes this alignment unless it is told otherwise. */
    RULE(((uintptr_t)A | (uintptr_t)B | (uintptr_t)D | (uintptr_t)workspace) % 256 == 0);
    RULE(workspace && workspaceSizeInBytes >= WORKSPACE_BYTES);
    product own = {A, B, D, *(matrix *)Adesc, *(matrix *)Bdesc, *(matrix *)Ddesc};
    enqueue(stream, multiply, &own, sizeof own);
    return CUBLAS_STATUS_SUCCESS;
}
