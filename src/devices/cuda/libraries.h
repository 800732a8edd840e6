/* NVIDIA's three libraries, each opened on first use. They are not linked, so that the plug-in
 * loads without a driver and can say so, and nobody pays for cuBLASLt who does not multiply. */
#ifndef FR_CUDA_LIBRARIES_H
#define FR_CUDA_LIBRARIES_H

#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#include "devices/gpu/runtime.h"

/* clang-format off */
#define FR_CU_DRIVER(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) \
    X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) \
    X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuCtxRecordEvent) X(cuCtxWaitEvent) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
    X(cuEventCreate) X(cuEventRecord) X(cuEventDestroy) X(cuMemPoolCreate) \
    X(cuMemPoolSetAttribute) X(cuMemPoolTrimTo) X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyHtoDAsync) \
    X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync) X(cuMemsetD8Async) X(cuModuleLoadData) \
    X(cuModuleGetFunction) X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuLaunchKernel)

#define FR_CU_NVRTC(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
    X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram) X(nvrtcGetProgramLogSize) \
    X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)

#define FR_CU_BLAS(X) \
    X(cublasLtCreate) X(cublasLtGetStatusString) X(cublasLtMatmulDescCreate) \
    X(cublasLtMatmulDescSetAttribute) X(cublasLtMatmulPreferenceCreate) \
    X(cublasLtMatmulPreferenceSetAttribute) X(cublasLtMatrixLayoutCreate) \
    X(cublasLtMatrixLayoutDestroy) X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmul)
/* clang-format on */

/* Types and versioned names, such as cuMemAlloc_v2, both come from NVIDIA's headers. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration. */
#define FR_CU_MEMBER(name) __typeof__(name) *name;
typedef struct fr_cu_functions {
    FR_CU_DRIVER(FR_CU_MEMBER)
    FR_CU_NVRTC(FR_CU_MEMBER)
    FR_CU_BLAS(FR_CU_MEMBER)
} fr_cu_functions;

extern fr_cu_functions fr_cu;

typedef enum fr_cu_library { FR_CU_LIBCUDA, FR_CU_LIBNVRTC, FR_CU_LIBCUBLASLT } fr_cu_library;

/* Fills in a library's functions, or says what to install. */
fr_status fr_cu_load(fr_cu_library library);

/* FR_OK, or an error that names the driver's call. */
fr_status fr_cu_check(CUresult code, const char *call);
#define FR_CU(function, ...) fr_cu_check(fr_cu.function(__VA_ARGS__), #function)

#endif
