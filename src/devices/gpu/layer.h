/* A layer as a GPU holds it. kernels/parameters.h has the layout. */
#ifndef FR_GPU_LAYER_H
#define FR_GPU_LAYER_H

#include "devices/gpu/plan.h"

typedef struct fr_gpu_layer {
    gpu_packed shape;
    fr_dtype dtype;
    int64_t groups; /* of int4 scales, which are packed two to a unit */
    int32_t group_runs, has_input_max;
    float input_max;
    /* On the device, or NULL. */
    void *weights, *group_scales, *columns, *input_scales, *importance;
    float *vectors; /* on the host, for exporting: the maxima, and then the bias */
} fr_gpu_layer;

/* The vectors of columns that a thread sums. */
static inline int32_t fr_gpu_vectors(const fr_gpu_limits *limits) {
    return limits->side == 1 ? 2 : 4;
}

/* Packs a weight for one call. `layer` starts as zeros, and is to be released even on failure. */
fr_status fr_gpu_layer_over(fr_target target, const fr_linear_args *args, fr_gpu_layer *layer);
void fr_gpu_layer_release(fr_target target, fr_gpu_layer *layer);

fr_status fr_gpu_layer_create(fr_target target, const void *untyped, void **object, size_t *bytes);
fr_status fr_gpu_layer_export(fr_target target, const void *object, const void *untyped);
void fr_gpu_layer_destroy(fr_target target, void *object);

#endif
