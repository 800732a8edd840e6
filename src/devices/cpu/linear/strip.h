/* A strip of a layer, as the kernels take it. One that reads its caller's weight makes each strip
 * as it is needed, in a worker's own memory. */
#ifndef FR_CPU_LINEAR_STRIP_H
#define FR_CPU_LINEAR_STRIP_H

#include "devices/cpu/linear/layer.h"

typedef struct fr_strip {
    int64_t index;
    fr_weights weights; /* of its first slice */
    const float *scales, *bias;
    bool extreme;
    bool is_finite; /* all the weights so far */
    float *own_columns;
    uint8_t *own_codes;
} fr_strip;

/* For one call on so many rows. */
fr_cpu_layer fr_layer_over(const fr_linear_weights *source, fr_activation activation, int64_t rows);

void fr_strip_lay_out(fr_strip *strip, const fr_cpu_layer *layer, fr_arena *arena);
void fr_strip_load(const fr_cpu_layer *layer, int64_t index, fr_strip *strip);
fr_weights fr_strip_slice(const fr_cpu_layer *layer, const fr_strip *strip, int64_t slice);

static inline int32_t fr_groups_in_slice(const fr_cpu_layer *layer, int64_t slice) {
    return (int32_t)fr_min(FR_SLICE_GROUPS, layer->groups - slice * FR_SLICE_GROUPS);
}

#endif
