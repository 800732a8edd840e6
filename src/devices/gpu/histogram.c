/* FR_PRIMITIVE_HISTOGRAM */
#include <stdlib.h>

#include "devices/gpu/axis.h"

enum {
    /* Samples in a launch with several axes: few enough for their cells to take little memory. */
    MOST_CELLS_KEPT = 1 << 22,
    /* On a GPU, a larger table would leave room for too few groups at once. */
    GPU_TABLE_BYTES = 32 << 10,
    CPU_TABLE_BYTES = 256 << 10
};

/* A view whose offsets are each sample's first cell. */
static fr_status lay_out_kept(const fr_histogram_args *args, int64_t cells, gpu_layout *layout) {
    const fr_view *samples = args->axes[0]->samples;
    int64_t strides[FR_MAX_DIMS] = {0};
    for (int axis = samples->ndim - 1; axis >= 0; axis--) {
        if (args->kept_axes >> axis & 1) {
            strides[axis] = cells;
            cells *= samples->shape[axis];
        }
    }
    fr_view view = {
        .shape = samples->shape, .strides = strides, .ndim = samples->ndim, .dtype = FR_UINT8};
    return fr_gpu_lay_out(args->kept_axes ? &view : NULL, layout);
}

static fr_status plan_axes(fr_target target, const fr_histogram_args *args, fr_gpu_axis *plans) {
    gpu_binning common = {.cells = fr_gpu_count(args->sums, args->sums->ndim),
                          .sums_offset = args->sums->offset,
                          .squares_offset = args->squares ? args->squares->offset : 0,
                          .nan_offset = args->nan_count ? args->nan_count->offset : 0,
                          .axis.has_flow = args->nan_count != NULL,
                          .has_squares = args->squares != NULL,
                          .skips_nan_weights = args->skips_nan_weights};
    FR_TRY(fr_gpu_lay_out(args->weights, &common.weights));
    FR_TRY(fr_gpu_lay_out(args->missing_weights, &common.missing_weights));
    int64_t stride = 1;
    for (int a = args->axis_count - 1; a >= 0; a--) {
        const fr_histogram_axis *axis = args->axes[a];
        gpu_binning *p = &plans[a].p;
        *p = common;
        p->axis.bins = (int32_t)axis->bins;
        p->axis.cell_stride = (int32_t)fr_min(stride, INT32_MAX);
        p->is_first = a == 0;
        p->is_last = a == args->axis_count - 1;
        stride *= axis->bins + (p->axis.has_flow ? 2 : 0);
        FR_TRY(fr_gpu_lay_out(axis->samples, &p->samples));
        FR_TRY(fr_gpu_lay_out(axis->missing, &p->missing));
        FR_TRY(fr_gpu_send_thresholds(target, axis, &plans[a]));
    }
    return lay_out_kept(args, stride, &plans[0].p.kept);
}

/* The usual case, which on a CPU repays a variant of its own. */
static bool is_plain(const gpu_binning *p) {
    return p->is_first && p->is_private && p->samples.ndim == 1 && p->weights.ndim <= 1 &&
           !p->missing.dtype && !p->missing_weights.dtype && !p->kept.dtype;
}

static fr_status launch_axes(fr_target target, const fr_histogram_args *args, int32_t sums,
                             fr_gpu_axis *plans) {
    const fr_gpu_limits *limits = fr_gpu_limits_of(target.device);
    const fr_view *first = args->axes[0]->samples;
    int64_t count = fr_gpu_count(first, first->ndim),
            step = args->axis_count > 1 ? MOST_CELLS_KEPT : FR_GPU_MOST_SAMPLES;
    int32_t table_bytes = (int32_t)fr_min((int64_t)limits->local_bytes / 16 * 8,
                                          limits->side == 1 ? CPU_TABLE_BYTES : GPU_TABLE_BYTES);
    int64_t needed = plans->p.cells * (sums == GPU_COUNTS ? 4 : args->squares ? 16 : 8);
    FR_GPU_SCRATCH(cells, target);
    if (args->axis_count > 1)
        FR_TRY(
            fr_gpu_allocate(target, (size_t)fr_min(count, step) * sizeof(int32_t), &cells.memory));

    for (int64_t start = 0; start < count; start += step) {
        for (int a = 0; a < args->axis_count; a++) {
            gpu_binning *p = &plans[a].p;
            p->first = start;
            p->count = fr_min(step, count - start);
            /* A table must see more samples than it has cells to clear and add up. */
            p->is_private = p->is_last && needed <= table_bytes && p->cells <= p->count;
            int64_t groups = fr_gpu_groups(target, p->count, 8);
            groups = p->is_private ? fr_min(groups, p->count / p->cells) : groups;
            FR_TRY(fr_gpu_run(
                target,
                &(fr_gpu_launch){
                    &fr_gpu_binning_source,
                    "bin",
                    {p->samples.dtype, sums, table_bytes, limits->side == 1 && is_plain(p)},
                    groups,
                    FR_GPU_ARGUMENTS(
                        *p, args->axes[a]->samples->memory, fr_gpu_memory(args->axes[a]->missing),
                        plans[a].thresholds, cells.memory, fr_gpu_memory(args->weights),
                        fr_gpu_memory(args->missing_weights), args->sums->memory,
                        fr_gpu_memory(args->squares), fr_gpu_memory(args->nan_count))}));
        }
    }
    return FR_OK;
}

static fr_status add_up(fr_target target, const fr_histogram_args *args, int32_t sums,
                        bool squares_weights) {
    fr_gpu_axis *plans = calloc((size_t)args->axis_count, sizeof *plans);
    if (!plans)
        return fr_gpu_host->set_error(FR_ERROR_MEMORY, "out of memory for a histogram's plan");
    fr_status status = plan_axes(target, args, plans);
    plans[args->axis_count - 1].p.squares_weights = squares_weights;
    if (status == FR_OK && (status = fr_gpu_count_samples(target, args, plans)) == FR_UNSUPPORTED)
        status = launch_axes(target, args, sums, plans);
    for (int a = 0; a < args->axis_count; a++)
        fr_gpu_free(target, plans[a].thresholds);
    free(plans);
    return status;
}

static fr_status run_histogram(fr_target target, const void *untyped) {
    const fr_histogram_args *args = untyped;
    const fr_gpu_limits *limits = fr_gpu_limits_of(target.device);
    int32_t sums = !args->weights                    ? GPU_COUNTS
                   : args->sums->dtype == FR_FLOAT64 ? GPU_DOUBLES
                                                     : GPU_INTEGERS;
    if ((sums == GPU_DOUBLES || args->squares) &&
        !(limits->has_doubles && limits->has_wide_atomics))
        return FR_UNSUPPORTED;
    if (sums == GPU_DOUBLES || !args->squares)
        return add_up(target, args, sums, false);
    fr_histogram_args part = *args;
    part.squares = NULL;
    FR_TRY(add_up(target, &part, sums, false));
    part.sums = args->squares;
    return add_up(target, &part, GPU_DOUBLES, true);
}

const fr_primitive fr_gpu_histogram = {.size = sizeof(fr_primitive), .run = run_histogram};
