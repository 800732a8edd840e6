#include "devices/cuda/compiler.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/size.h"

enum { MOST_ARCHITECTURES = 256 };

/* Division, square roots and subnormals are exact by default. */
#define ROUNDING "--fmad=false"

static fr_status check(nvrtcResult code, const char *call) {
    if (code == NVRTC_SUCCESS)
        return FR_OK;
    return fr_gpu_host->set_error(code == NVRTC_ERROR_OUT_OF_MEMORY ? FR_ERROR_MEMORY
                                                                    : FR_ERROR_DEVICE,
                                  "%s failed: %s", call, fr_cu.nvrtcGetErrorString(code));
}
#define NVRTC(function, ...) check(fr_cu.function(__VA_ARGS__), #function)

fr_status fr_cu_choose_compiler(int architecture, fr_cu_compiler *compiler) {
    int major, minor, count, known[MOST_ARCHITECTURES] = {0}, nearest = 0;
    FR_TRY(fr_cu_load(FR_CU_LIBNVRTC));
    FR_TRY(NVRTC(nvrtcVersion, &major, &minor));
    FR_TRY(NVRTC(nvrtcGetNumSupportedArchs, &count));
    FR_TRY(count <= MOST_ARCHITECTURES
               ? NVRTC(nvrtcGetSupportedArchs, known)
               : check(NVRTC_ERROR_INTERNAL_ERROR, "listing architectures"));
    for (int i = 0; i < count && known[i] <= architecture; i++)
        nearest = known[i];
    if (!nearest)
        return fr_gpu_host->set_error(
            FR_ERROR_DEVICE,
            "the device is sm_%d, which is too old for NVRTC %d.%d; Ferrule needs sm_75 or later",
            architecture, major, minor);
    /* Machine code runs on later devices of the same generation. */
    compiler->gives_ptx = nearest / 10 != architecture / 10;
    snprintf(compiler->architecture, sizeof compiler->architecture, "--gpu-architecture=%s_%d",
             compiler->gives_ptx ? "compute" : "sm", nearest);
    snprintf(compiler->identity, sizeof compiler->identity, "NVRTC %d.%d %s " ROUNDING, major,
             minor, compiler->architecture);
    return FR_OK;
}

/* Sizes include a text's closing zero. */
static fr_status fetch(nvrtcProgram program, __typeof__(nvrtcGetPTXSize) *measure,
                       __typeof__(nvrtcGetPTX) *read, char **contents, size_t *bytes) {
    FR_TRY(check(measure(program, bytes), "measuring NVRTC's output"));
    *contents = calloc(*bytes + 1, 1);
    return check(*contents ? read(program, *contents) : NVRTC_ERROR_OUT_OF_MEMORY,
                 "reading NVRTC's output");
}

static fr_status build(const fr_cu_compiler *compiler, const char *name, nvrtcProgram program,
                       fr_cu_binary *binary) {
    const char *const options[] = {compiler->architecture, ROUNDING, "--ptxas-options=-v"};
    nvrtcResult code = fr_cu.nvrtcCompileProgram(program, FR_COUNT_OF(options), options);
    FR_TRY(fetch(program, fr_cu.nvrtcGetProgramLogSize, fr_cu.nvrtcGetProgramLog, &binary->log,
                 &(size_t){0}));
    if (code != NVRTC_SUCCESS)
        return fr_gpu_host->set_error(
            FR_ERROR_DEVICE, "the %s kernels failed to build with %s: %s: %.480s", name,
            compiler->identity, fr_cu.nvrtcGetErrorString(code), binary->log);
    if (compiler->gives_ptx)
        return fetch(program, fr_cu.nvrtcGetPTXSize, fr_cu.nvrtcGetPTX, &binary->image,
                     &binary->bytes);
    return fetch(program, fr_cu.nvrtcGetCUBINSize, fr_cu.nvrtcGetCUBIN, &binary->image,
                 &binary->bytes);
}

fr_status fr_cu_compile(const fr_cu_compiler *compiler, const char *name, const char *text,
                        fr_cu_binary *binary) {
    nvrtcProgram program;
    *binary = (fr_cu_binary){0};
    FR_TRY(NVRTC(nvrtcCreateProgram, &program, text, name, 0, NULL, NULL));
    fr_status status = build(compiler, name, program, binary);
    fr_cu.nvrtcDestroyProgram(&program);
    return status;
}
