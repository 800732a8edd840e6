/* The one way to the quantising primitive. */
#ifndef FR_OPS_QUANTIZE_H
#define FR_OPS_QUANTIZE_H

#include "core/tensor.h"

/* As in fr_quantize_args. */
typedef struct fr_quantizing {
    const char *operation, *name;
    const fr_tensor *source;
    fr_tensor *codes, *maxima, *group_scales;
    bool measure;
    int64_t group_size;
    const float *factors;
} fr_quantizing;

fr_status fr_quantize_rows(const fr_quantizing *work);

#endif
