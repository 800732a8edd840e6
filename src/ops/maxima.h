/* The scales that callers give for integer codes, and other vectors of floats. */
#ifndef FR_OPS_MAXIMA_H
#define FR_OPS_MAXIMA_H

#include "core/tensor.h"

/* int8 and int16 are how quantised values are stored, so they are never taken at face value. */
static inline bool fr_holds_codes(const fr_tensor *tensor) {
    return tensor->view.dtype == FR_INT8 || tensor->view.dtype == FR_INT16;
}

typedef enum fr_vector_kind {
    FR_MAXIMA,  /* finite and not negative; one may stand for all, and is left single */
    FR_FACTORS, /* finite; one may stand for all, and is repeated */
    FR_SCALES,  /* the same, and normal positive numbers */
    FR_BIASES
} fr_vector_kind;

/* A checked vector of `count` values, as contiguous float32 [count] or [1] on `queue`. Axes of
 * length 1 are ignored. `name` includes the operation, and `counted` says what there are `count`
 * of. */
fr_status fr_read_vector(const char *name, const fr_tensor *given, fr_vector_kind kind,
                         int64_t count, const char *counted, fr_queue *queue, fr_tensor **vector);

/* NULL passes. */
fr_status fr_check_max(const char *name, const float *maximum);

#endif
