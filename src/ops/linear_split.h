/* An int8 layer on a device that has only an integer matmul. The host turns rows into codes, the
 * device multiplies them, and the CPU's own layer does the rest. */
#ifndef FR_OPS_LINEAR_SPLIT_H
#define FR_OPS_LINEAR_SPLIT_H

#include "core/tensor.h"

/* All NULL for any other layer or device. */
typedef struct fr_split_weight {
    fr_tensor *codes; /* on the device */
    fr_tensor *host_codes, *maxima, *importance,
        *input_scales; /* on the host; the last may be NULL */
} fr_split_weight;

/* The caller frees it, even on failure. */
fr_status fr_split_weight_make(const fr_linear_form *form, fr_queue *queue,
                               fr_split_weight *weight);
void fr_split_weight_free(fr_split_weight *weight);

typedef struct fr_split_call {
    const fr_linear *layer;
    fr_queue *queue;
    fr_tensor *products; /* which the caller releases */
} fr_split_call;

/* An fr_launch's `assist`, with an fr_split_call. */
fr_status fr_split_multiply(void *context, void *host_args);

#endif
