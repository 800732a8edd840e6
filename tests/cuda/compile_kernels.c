/* Compiles each variant that the launch plans can choose on CUDA, for the architectures given, and
 * prints a line for it with NVRTC's log after it. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "devices/cuda/compiler.h"
#include "devices/gpu/plan.h"

enum { MOST_VARIANTS = 1024, VECTORS = 4, TABLE_BYTES = 32 << 10 };

static struct variant {
    const fr_gpu_source *source;
    int32_t options[FR_GPU_OPTIONS];
} variants[MOST_VARIANTS];
static int count;

#define ADD(name, ...) \
    (variants[count++] = (struct variant){&fr_gpu_##name##_source, {__VA_ARGS__}})

static void list_histograms(int32_t dtype) {
    ADD(extent, dtype);
    for (int32_t sums = GPU_COUNTS; sums <= GPU_DOUBLES; sums++)
        ADD(binning, dtype, sums, TABLE_BYTES, false);
    for (int32_t axes = 1; axes <= fr_gpu_counted_axes(dtype); axes++)
        for (int32_t flags = 0; flags < 4; flags++)
            ADD(counting, dtype, axes, flags & 1, flags >> 1);
}

static void list_layers(int32_t dtype) {
    bool has_codes = dtype != FR_FLOAT32 && dtype != FR_BFLOAT16,
         is_thin = dtype == FR_INT8 || dtype == FR_INT4;
    for (int32_t is_dynamic = 0; is_dynamic <= has_codes; is_dynamic++)
        ADD(encoding, dtype, is_dynamic);
    for (int32_t is_wide = dtype == FR_INT16; dtype != FR_INT4 && is_wide <= has_codes; is_wide++) {
        ADD(tiled, dtype, VECTORS, 1, is_wide);
        ADD(tiled, dtype, VECTORS, is_wide ? 2 : 4, is_wide);
    }
    for (int32_t shares = 0; is_thin && shares <= (dtype == FR_INT4); shares++) {
        for (int32_t flag = 0; flag < 2; flag++) {
            ADD(thin, dtype, VECTORS, flag ? 16 : 4, shares);
            ADD(fused, dtype, VECTORS, 4, shares, flag, true);
        }
    }
}

static void list_arrays(int32_t type) {
    ADD(totals, type);
    for (int32_t is_costly = 0; is_costly <= (fr_dtypes[type].kind == FR_KIND_FLOAT); is_costly++)
        ADD(map, type, is_costly);
    if (type == FR_INT64 || fr_dtypes[type].kind == FR_KIND_FLOAT)
        ADD(matmul, type);
}

static void list_variants(void) {
    for (fr_dtype dtype = FR_BOOL; dtype <= FR_COMPLEX128; dtype++)
        if (fr_gpu_wide_dtype(dtype) == dtype)
            list_arrays((int32_t)dtype);
    ADD(index, 0);
    ADD(normalize, 0);
    ADD(copy, 0);
    ADD(pack, 0);
    ADD(quantize, 0);
    ADD(finishing, FR_INT8, VECTORS);
    for (int32_t dtype = FR_BOOL; dtype <= FR_FLOAT64; dtype++)
        list_histograms(dtype);
    const int32_t weights[] = {FR_INT4, FR_INT8, FR_INT16, FR_BFLOAT16, FR_FLOAT32};
    for (size_t i = 0; i < FR_COUNT_OF(weights); i++)
        list_layers(weights[i]);
}

static fr_status print_error(fr_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    return status;
}

const fr_host *fr_gpu_host = &(fr_host){.set_error = print_error};

static bool compile(const fr_cu_compiler *compiler, const struct variant *own) {
    static const fr_gpu_limits limits = FR_CU_LIMITS;
    char *text = fr_gpu_program_text(fr_text_cuda_prelude, &limits, own->source, own->options);
    fr_cu_binary binary;
    bool is_built = fr_cu_compile(compiler, own->source->name, text, &binary) == FR_OK;
#pragma omp critical
    {
        printf("## %s %s", own->source->name, compiler->architecture);
        for (int i = 0; i < FR_GPU_OPTIONS && own->source->options[i]; i++)
            printf(" %s=%d", own->source->options[i], own->options[i]);
        printf("\n%s\n", binary.log);
    }
    free(text);
    free(binary.image);
    free(binary.log);
    return is_built;
}

int main(int argc, char **argv) {
    list_variants();
    int failures = 0;
    for (int a = 1; a < argc; a++) {
        fr_cu_compiler compiler;
        if (fr_cu_choose_compiler((int)strtol(argv[a], NULL, 10), &compiler) != FR_OK)
            return 1;
#pragma omp parallel for schedule(dynamic) reduction(+ : failures)
        for (int i = 0; i < count; i++)
            failures += !compile(&compiler, &variants[i]);
    }
    return failures > 0;
}
