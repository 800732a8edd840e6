/* FR_PRIMITIVE_EXTENT */
#include "devices/gpu/plan.h"

static fr_status run_extent(fr_target target, const void *untyped) {
    const fr_extent_args *args = untyped;
    const fr_view *values = args->values;
    gpu_extent p = {.count = fr_gpu_count(values, values->ndim),
                    .result_offset = args->result->offset,
                    .skips_nan = args->skips_nan};
    FR_TRY(fr_gpu_lay_out(values, &p.values));
    FR_TRY(fr_gpu_lay_out(args->missing, &p.missing));
    p.groups = (int32_t)fr_gpu_groups(target, p.count, 8);
    FR_GPU_SCRATCH(partials, target);
    FR_TRY(fr_gpu_allocate(target, 3 * sizeof(uint64_t) * (size_t)p.groups, &partials.memory));
    FR_TRY(fr_gpu_run(
        target, &(fr_gpu_launch){&fr_gpu_extent_source,
                                 "extent",
                                 {p.values.dtype},
                                 p.groups,
                                 FR_GPU_ARGUMENTS(p, values->memory, fr_gpu_memory(args->missing),
                                                  partials.memory)}));
    return fr_gpu_run(target,
                      &(fr_gpu_launch){&fr_gpu_extent_source,
                                       "finish_extent",
                                       {p.values.dtype},
                                       1,
                                       FR_GPU_ARGUMENTS(p, partials.memory, args->result->memory)});
}

const fr_primitive fr_gpu_extent = {.size = sizeof(fr_primitive), .run = run_extent};
