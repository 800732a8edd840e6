/* FR_PRIMITIVE_NORMALIZE */
#include "devices/gpu/plan.h"

static fr_status run_normalize(fr_target target, const void *untyped) {
    const fr_normalize_args *args = untyped;
    const int last = args->source->ndim - 1;
    gpu_normalize p = {.source_stride = args->source->strides[last],
                       args->result->strides[last],
                       fr_gpu_count(args->source, last),
                       args->source->shape[last],
                       args->kind,
                       args->epsilon};
    FR_TRY(fr_gpu_lay_out_rows(args->source, last, &p.source));
    FR_TRY(fr_gpu_lay_out_rows(args->result, last, &p.result));
    FR_TRY(fr_gpu_lay_out(args->weight, &p.weight));
    FR_TRY(fr_gpu_lay_out(args->bias, &p.bias));
    const int64_t side = fr_gpu_limits_of(target.device)->side;
    const int64_t groups =
        fr_min(p.rows, fr_gpu_groups(target, p.rows * fr_max(p.length, side * side), 1));
    return fr_gpu_run(
        target,
        &(fr_gpu_launch){&fr_gpu_normalize_source, "normalize_rows", .groups = groups,
                         FR_GPU_ARGUMENTS(p, args->source->memory, fr_gpu_memory(args->weight),
                                          fr_gpu_memory(args->bias), args->result->memory)});
}

const fr_primitive fr_gpu_normalize = {.size = sizeof(fr_primitive), .run = run_normalize};
