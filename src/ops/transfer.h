/* For operations that do part of their work on the host. None of these copies without need. */
#ifndef FR_OPS_TRANSFER_H
#define FR_OPS_TRANSFER_H

#include "core/tensor.h"

/* `source` as a CPU tensor whose data is a C array of `dtype`. */
fr_status fr_tensor_to_array(const fr_tensor *source, fr_dtype dtype, fr_tensor **array);
/* `source` on any queue. */
fr_status fr_tensor_to_queue(const fr_tensor *source, fr_queue *queue, fr_tensor **placed);
/* The elements of `source`, cast, in row-major order. */
fr_status fr_tensor_read(const fr_tensor *source, fr_dtype dtype, void *data);
fr_status fr_tensor_zeros(fr_queue *queue, fr_dtype dtype, int ndim, const int64_t *shape,
                          fr_tensor **zeros);
/* A tensor of one element, repeated to a shape. */
fr_status fr_tensor_broadcast(const fr_tensor *source, int ndim, const int64_t *shape,
                              fr_tensor **view);

#endif
