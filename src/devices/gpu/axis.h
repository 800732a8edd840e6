/* A histogram's axis, as the kernels take it. */
#ifndef FR_GPU_AXIS_H
#define FR_GPU_AXIS_H

#include "devices/gpu/plan.h"

/* Few enough for 32-bit counts. */
enum { FR_GPU_MOST_SAMPLES = 1 << 30 };

typedef struct fr_gpu_axis {
    gpu_binning p;
    void *thresholds; /* on the device, as keys; or NULL */
    int64_t threshold_bytes;
} fr_gpu_axis;

/* Also sets the guess. */
fr_status fr_gpu_send_thresholds(fr_target target, const fr_histogram_axis *axis,
                                 fr_gpu_axis *plan);

/* The tuned way, for plain counts. It declines any other case. */
fr_status fr_gpu_count_samples(fr_target target, const fr_histogram_args *args,
                               const fr_gpu_axis *plans);

#endif
