/* FR_PRIMITIVE_QUANTIZE */
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>

#include "base/size.h"
#include "devices/cpu/state.h"

enum { BLOCK = 1024 };

typedef struct quantize_job {
    const fr_quantize_args *args;
    int64_t depth;
    atomic_bool failed;
} quantize_job;

static const float *read_block(const fr_view *source, int64_t row, int64_t start, int64_t count,
                               float *spare) {
    int64_t offset = source->offset + row * source->strides[0] + start * source->strides[1];
    return fr_read_floats(fr_span_of(source, offset, source->strides[1]), count, spare);
}

static void quantize_row(void *context, int64_t row, int32_t worker) {
    (void)worker;
    quantize_job *job = context;
    const fr_quantize_args *args = job->args;
    float *maximum = (float *)((char *)args->maxima->memory + args->maxima->offset) + row;
    int8_t *codes = (int8_t *)args->codes->memory + args->codes->offset + row * job->depth;
    float spare[BLOCK];

    float largest = 0;
    for (int64_t k = 0; k < job->depth; k += BLOCK) {
        int64_t count = fr_min(BLOCK, job->depth - k);
        float found =
            fr_cpu.kernels->largest(read_block(args->source, row, k, count, spare), count);
        if (!isfinite(found)) {
            atomic_store(&job->failed, true);
            return;
        }
        largest = found > largest ? found : largest;
    }
    if (args->measure)
        *maximum = largest;
    for (int64_t k = 0; k < job->depth; k += BLOCK) {
        int64_t count = fr_min(BLOCK, job->depth - k);
        fr_cpu.kernels->quantize_exactly(read_block(args->source, row, k, count, spare), count,
                                         *maximum, codes + k);
    }
}

static fr_status report_first_not_finite(const fr_quantize_args *args) {
    for (int64_t row = 0; row < args->source->shape[0]; row++) {
        for (int64_t k = 0; k < args->source->shape[1]; k++) {
            float spare;
            float value = *read_block(args->source, row, k, 1, &spare);
            if (!isfinite(value))
                return fr_cpu.host->set_error(
                    FR_ERROR_VALUE,
                    "%s[%" PRId64 ", %" PRId64 "] is %s as a float32, but "
                    "only finite values can be quantised",
                    args->name, row, k, isnan(value) ? "NaN" : "infinite");
        }
    }
    return fr_cpu.host->set_error(FR_ERROR_VALUE, "%s changed while it was being read", args->name);
}

static fr_status run_quantize(fr_target target, const void *untyped) {
    (void)target;
    const fr_quantize_args *args = untyped;
    int64_t rows = args->source->shape[0];
    quantize_job job = {.args = args, .depth = args->source->shape[1]};
    fr_cpu.host->parallel_for(rows, fr_cpu_workers((double)rows * (double)job.depth), quantize_row,
                              &job);
    return atomic_load(&job.failed) ? report_first_not_finite(args) : FR_OK;
}

const fr_primitive fr_cpu_quantize = {.size = sizeof(fr_primitive), .run = run_quantize};
