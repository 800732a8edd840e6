/* The launch plan of kernels/counting.cl. */
#include "devices/gpu/axis.h"

enum {
    /* Copies of a small table stop at this, which leaves room for several groups on a unit. */
    COPIES_BYTES = 34 << 10,
    MOST_COPY_SHIFT = 5,
    MOST_STAGED_BYTES = 20 << 10,
    MOST_TILE_BYTES = 72 << 10,
    /* Each tile reads every sample. Beyond this, atomics in global memory cost less. */
    MOST_TILES = 6,
    /* However many fit on a unit at once, they come in full waves. */
    GROUPS_ON_UNIT = 12,
    LEAST_SHARE = 1 << 13
};

static bool only_counts(const fr_histogram_args *args, const fr_gpu_axis *plans) {
    bool is_so = !args->weights && !args->squares && !args->kept_axes &&
                 args->axis_count <= fr_gpu_counted_axes(plans->p.samples.dtype);
    for (int a = 0; is_so && a < args->axis_count; a++)
        is_so = !args->axes[a]->missing && plans[a].p.samples.ndim == 1 &&
                plans[a].p.samples.dtype == plans->p.samples.dtype;
    return is_so;
}

/* Thresholds are worth local memory only if most samples will read them. */
static int32_t staged_bytes(int axes, const fr_gpu_axis *plans) {
    int64_t bytes = 0;
    bool are_read = plans->p.samples.dtype < FR_FLOAT16;
    for (int a = 0; a < axes; a++) {
        bytes += plans[a].threshold_bytes;
        are_read |= plans[a].p.axis.margin > 0.01F;
    }
    return are_read && bytes <= MOST_STAGED_BYTES ? (int32_t)bytes : 0;
}

static bool plan_tables(const fr_gpu_limits *limits, int64_t cells, gpu_counting *p) {
    /* Some drivers keep a little for themselves. */
    int64_t room = limits->local_bytes - 1024 - p->staged_bytes;
    int64_t tiles = fr_divide_up(4 * cells, fr_min(room, MOST_TILE_BYTES));
    if (tiles > MOST_TILES)
        return false;
    p->cells = (int32_t)cells;
    p->tiles = (int32_t)tiles;
    p->tile_cells = (int32_t)fr_divide_up(cells, tiles);
    while (p->copy_shift < MOST_COPY_SHIFT &&
           8 * cells << p->copy_shift <= fr_min(room, COPIES_BYTES))
        p->copy_shift++;
    return true;
}

fr_status fr_gpu_count_samples(fr_target target, const fr_histogram_args *args,
                               const fr_gpu_axis *plans) {
    const fr_gpu_limits *limits = fr_gpu_limits_of(target.device);
    const int axes = args->axis_count;
    if (limits->side == 1 || !only_counts(args, plans))
        return FR_UNSUPPORTED;
    const int32_t dtype = plans->p.samples.dtype;
    const int64_t count = plans->p.samples.lengths[0], cells = plans->p.cells;
    gpu_counting p = {.sums_offset = plans->p.sums_offset,
                      .nan_offset = plans->p.nan_offset,
                      .staged_bytes = staged_bytes(axes, plans)};
    /* A table must see more samples than it has cells to clear and add up. */
    if (count < cells || !plan_tables(limits, cells, &p))
        return FR_UNSUPPORTED;
    void *samples[GPU_COUNTED_AXES] = {0}, *thresholds[GPU_COUNTED_AXES] = {0};
    bool is_dense = true;
    for (int a = 0; a < axes; a++) {
        samples[a] = args->axes[a]->samples->memory;
        thresholds[a] = plans[a].thresholds;
        p.axes[a] = plans[a].p.axis;
        p.strides[a] = plans[a].p.samples.strides[0];
        is_dense &= p.strides[a] == fr_dtypes[dtype].size &&
                    (plans[a].p.samples.offset + fr_gpu_misalignment(samples[a])) % 16 == 0;
    }
    for (int64_t start = 0; start < count; start += FR_GPU_MOST_SAMPLES) {
        p.count = (int32_t)fr_min(FR_GPU_MOST_SAMPLES, count - start);
        for (int a = 0; a < axes; a++)
            p.offsets[a] = plans[a].p.samples.offset + start * p.strides[a];
        int64_t parts = fr_min(p.count / fr_max(LEAST_SHARE, 2 * (int64_t)p.tile_cells),
                               GROUPS_ON_UNIT * (int64_t)limits->units / p.tiles);
        FR_TRY(fr_gpu_run(
            target,
            &(fr_gpu_launch){&fr_gpu_counting_source,
                             "count",
                             {dtype, axes, is_dense, p.staged_bytes > 0},
                             fr_max(parts, 1) * p.tiles,
                             p.staged_bytes + (4 * (int64_t)p.tile_cells << p.copy_shift),
                             FR_GPU_ARGUMENTS(p, samples[0], samples[1], samples[2], thresholds[0],
                                              thresholds[1], thresholds[2], args->sums->memory,
                                              fr_gpu_memory(args->nan_count))}));
    }
    return FR_OK;
}
