/* The launches of one call of a layer. */
#ifndef FR_GPU_PRODUCT_H
#define FR_GPU_PRODUCT_H

#include "devices/gpu/layer.h"

/* `p` describes the call, but for which rows a launch takes. */
fr_status fr_gpu_multiply(fr_target target, const fr_linear_args *args, const fr_gpu_layer *layer,
                          gpu_linear *p, void *largest);

#endif
