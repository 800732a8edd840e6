/* FR_PRIMITIVE_QUANTIZE and FR_PRIMITIVE_DEQUANTIZE */
#include "base/floats.h"
#include "base/weights.h"
#include "devices/gpu/plan.h"

enum { PIECE = 1 << 14 };

/* `maxima` and `codes` may be NULL. */
static fr_status describe(const fr_view *values, const fr_view *maxima, const fr_view *codes,
                          gpu_quantize *p) {
    *p = (gpu_quantize){.maxima_offset = maxima ? maxima->offset : 0,
                        .rows = values->shape[0],
                        .depth = values->shape[1],
                        .piece = PIECE,
                        .range = codes ? (int32_t)fr_code_range(codes->dtype) : 0};
    FR_TRY(fr_gpu_lay_out(values, &p->values));
    return fr_gpu_lay_out(codes, &p->codes);
}

static fr_status measure(fr_target target, const gpu_quantize *p, void *values, void *maxima,
                         float *largest) {
    FR_GPU_SCRATCH(found, target);
    FR_TRY(fr_gpu_start_word(&found));
    if (p->measures && p->rows > 0)
        FR_TRY(fr_gpu_clear(target, maxima, p->maxima_offset, (size_t)p->rows * sizeof(float)));
    int64_t tasks = p->rows * fr_divide_up(p->depth, PIECE);
    FR_TRY(
        fr_gpu_run(target, &(fr_gpu_launch){&fr_gpu_quantize_source, "measure",
                                            .groups = fr_gpu_groups(target, tasks * PIECE, 4),
                                            FR_GPU_ARGUMENTS(*p, values, maxima, found.memory)}));
    return fr_gpu_copy_out(target, found.memory, 0, largest, sizeof *largest);
}

fr_status fr_gpu_is_finite(fr_target target, const fr_view *view, bool *is_finite) {
    gpu_quantize p;
    float largest;
    FR_TRY(describe(view, NULL, NULL, &p));
    FR_TRY(measure(target, &p, view->memory, NULL, &largest));
    *is_finite = isfinite(largest);
    return FR_OK;
}

static fr_status run_quantize(fr_target target, const void *untyped) {
    const fr_quantize_args *args = untyped;
    gpu_quantize p;
    float largest;
    FR_TRY(fr_gpu_check_doubles(target, args->source));
    FR_TRY(describe(args->source, args->maxima, args->codes, &p));
    p.measures = args->measure;
    FR_TRY(measure(target, &p, args->source->memory, args->maxima->memory, &largest));
    if (!isfinite(largest))
        return fr_gpu_host->set_error(
            FR_ERROR_VALUE,
            "a value of %s is %s as a float32, but only finite values can be quantised", args->name,
            isnan(largest) ? "NaN" : "infinite");
    return fr_gpu_run(
        target, &(fr_gpu_launch){&fr_gpu_quantize_source, "quantize",
                                 .groups = fr_gpu_groups(target, p.rows * p.depth, 1),
                                 FR_GPU_ARGUMENTS(p, args->source->memory, args->maxima->memory,
                                                  args->codes->memory)});
}

static fr_status run_dequantize(fr_target target, const void *untyped) {
    const fr_dequantize_args *args = untyped;
    gpu_quantize p;
    if (!fr_gpu_limits_of(target.device)->has_doubles)
        return FR_UNSUPPORTED;
    FR_TRY(describe(args->result, args->maxima, args->codes, &p));
    return fr_gpu_run(
        target, &(fr_gpu_launch){&fr_gpu_quantize_source, "dequantize",
                                 .groups = fr_gpu_groups(target, p.rows * p.depth, 1),
                                 FR_GPU_ARGUMENTS(p, args->result->memory, args->maxima->memory,
                                                  args->codes->memory)});
}

const fr_primitive fr_gpu_quantizing = {.size = sizeof(fr_primitive), .run = run_quantize};
const fr_primitive fr_gpu_dequantizing = {.size = sizeof(fr_primitive), .run = run_dequantize};
