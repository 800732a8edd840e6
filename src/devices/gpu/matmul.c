/* FR_PRIMITIVE_MATMUL */
#include "devices/gpu/plan.h"

static fr_status run_matmul(fr_target target, const void *untyped) {
    const fr_matmul_args *args = untyped;
    const fr_view *a = args->a, *b = args->b;
    if (a->dtype != args->result->dtype)
        return FR_UNSUPPORTED;
    FR_TRY(fr_gpu_check_doubles(target, a));
    gpu_layout layouts[3];
    FR_TRY(fr_gpu_lay_out_rows(a, 0, layouts));
    FR_TRY(fr_gpu_lay_out_rows(b, 0, layouts));
    fr_view batches[] = {*args->result, *a, *b};
    for (int v = 0; v < 3; v++)
        batches[v].ndim -= 2;
    FR_TRY(fr_gpu_lay_out_together(3, (const fr_view *[]){&batches[0], &batches[1], &batches[2]},
                                   false, layouts));
    const gpu_matmul p = {layouts[1],
                          layouts[2],
                          fr_gpu_count(batches, batches->ndim),
                          a->shape[a->ndim - 2],
                          b->shape[b->ndim - 2],
                          a->shape[a->ndim - 1],
                          a->strides[a->ndim - 2],
                          a->strides[a->ndim - 1],
                          b->strides[b->ndim - 2],
                          b->strides[b->ndim - 1],
                          args->result->offset};
    const int64_t tiles = p.batches * fr_divide_up(p.rows, GPU_MATMUL_ROWS) *
                          fr_divide_up(p.columns, GPU_MATMUL_ROWS);
    const int64_t groups = fr_gpu_groups(
        target, fr_gpu_limits_of(target.device)->side == 1 ? tiles * fr_min(p.depth, 4096) : tiles,
        1);
    return fr_gpu_run(
        target, &(fr_gpu_launch){&fr_gpu_matmul_source,
                                 "matmul",
                                 {(int32_t)fr_gpu_wide_dtype(a->dtype)},
                                 groups,
                                 FR_GPU_ARGUMENTS(p, a->memory, b->memory, args->result->memory)});
}

const fr_primitive fr_gpu_matmul = {.size = sizeof(fr_primitive), .run = run_matmul};
