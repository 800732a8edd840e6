/* FR_PRIMITIVE_COPY */
#include "devices/gpu/plan.h"

static bool is_dense(const gpu_layout *layout, int32_t size) {
    return layout->ndim == 1 && (layout->strides[0] == size || layout->lengths[0] == 1);
}

static fr_status run_copy(fr_target target, const void *untyped) {
    const fr_copy_args *args = untyped;
    const fr_view *from = args->source, *to = args->result;
    gpu_copy p = {.count = fr_gpu_count(from, from->ndim),
                  .from_size = fr_dtypes[from->dtype].size,
                  .to_size = fr_dtypes[to->dtype].size};
    gpu_layout layouts[2];
    FR_TRY(fr_gpu_lay_out_together(2, (const fr_view *[]){to, from}, true, layouts));
    p.to = layouts[0];
    p.from = layouts[1];
    if (from->dtype != to->dtype) {
        FR_TRY(fr_gpu_check_doubles(target, from));
        FR_TRY(fr_gpu_check_doubles(target, to));
    } else if (is_dense(&p.from, p.from_size) && is_dense(&p.to, p.to_size)) {
        return fr_gpu_copy(target, to->memory, to->offset, from->memory, from->offset,
                           (size_t)(p.count * p.to_size));
    }
    return fr_gpu_run(target, &(fr_gpu_launch){&fr_gpu_copy_source, "copy",
                                               .groups = fr_gpu_groups(target, p.count, 2),
                                               FR_GPU_ARGUMENTS(p, from->memory, to->memory)});
}

const fr_primitive fr_gpu_copying = {.size = sizeof(fr_primitive), .run = run_copy};
