/* What the launch plans share. */
#ifndef FR_GPU_PLAN_H
#define FR_GPU_PLAN_H

#include "base/dtype.h"
#include "base/error.h"
#include "base/size.h"
#include "base/walk.h"
#include "devices/gpu/kernels/parameters.h"
#include "devices/gpu/runtime.h"
#include "embedded.h"

extern const fr_primitive fr_gpu_copying, fr_gpu_quantizing, fr_gpu_dequantizing, fr_gpu_extent,
    fr_gpu_histogram, fr_gpu_linear, fr_gpu_matmul, fr_gpu_map, fr_gpu_reduce, fr_gpu_scan,
    fr_gpu_gather, fr_gpu_scatter, fr_gpu_positions, fr_gpu_sort, fr_gpu_search, fr_gpu_normalize;

extern const fr_gpu_source fr_gpu_copy_source, fr_gpu_extent_source, fr_gpu_quantize_source,
    fr_gpu_pack_source, fr_gpu_binning_source, fr_gpu_counting_source, fr_gpu_encoding_source,
    fr_gpu_tiled_source, fr_gpu_thin_source, fr_gpu_fused_source, fr_gpu_finishing_source,
    fr_gpu_map_source, fr_gpu_totals_source, fr_gpu_matmul_source, fr_gpu_index_source,
    fr_gpu_normalize_source;

/* The most axes that the tuned histogram takes. Each type and number is a variant to compile. */
static inline int fr_gpu_counted_axes(int32_t dtype) {
    return dtype == FR_FLOAT32 || dtype == FR_FLOAT64 ? GPU_COUNTED_AXES : 1;
}

/* For the first `ndim` axes of a view, which may be NULL. Declines one that is not aligned, or that
 * has too many axes once they are merged. */
fr_status fr_gpu_lay_out_rows(const fr_view *view, int ndim, gpu_layout *layout);

static inline fr_status fr_gpu_lay_out(const fr_view *view, gpu_layout *layout) {
    return fr_gpu_lay_out_rows(view, view ? view->ndim : 0, layout);
}

/* The same for views that broadcast to the first's shape, in one order. Any other may be NULL. */
fr_status fr_gpu_lay_out_together(int count, const fr_view *const *views, bool follows_memory,
                                  gpu_layout *layouts);

/* The TYPE of kernels/values.cl that stands for a dtype. */
static inline fr_dtype fr_gpu_wide_dtype(fr_dtype dtype) {
    return dtype == FR_BOOL || dtype >= FR_FLOAT32 ? dtype : fr_compared_dtype(dtype);
}

fr_status fr_gpu_check_type(fr_target target, fr_dtype dtype);
/* Declines a view whose values need doubles that the device lacks. NULL passes. */
fr_status fr_gpu_check_doubles(fr_target target, const fr_view *view);

int64_t fr_gpu_count(const fr_view *view, int ndim);
/* Enough to fill the device, but with at least `least_share` items for each thread. */
int64_t fr_gpu_groups(fr_target target, int64_t items, int64_t least_share);

static inline void *fr_gpu_memory(const fr_view *view) {
    return view ? view->memory : NULL;
}

/* Device memory that is freed when its block ends. */
typedef struct fr_gpu_scratch {
    fr_target target;
    void *memory;
} fr_gpu_scratch;

static inline void fr_gpu_end_scratch(fr_gpu_scratch *scratch) {
    fr_gpu_free(scratch->target, scratch->memory);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration. */
#define FR_GPU_SCRATCH(name, target) \
    fr_gpu_scratch name __attribute__((cleanup(fr_gpu_end_scratch))) = {target, NULL}

/* Allocates one word of zeros, for a kernel to count in, or to raise to a maximum. */
fr_status fr_gpu_start_word(fr_gpu_scratch *word);

/* Whether all of a float32 or bfloat16 view is finite. It waits for the queue. */
fr_status fr_gpu_is_finite(fr_target target, const fr_view *view, bool *is_finite);

#endif
