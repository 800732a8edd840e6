/* Brings tensors into the place, type or shape that an operation needs. None of these copies
 * without need. */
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
/* Merges the axes from `first` on into one. There may be none, which gives a length of 1. */
fr_status fr_tensor_merge_axes(const fr_tensor *source, int first, fr_tensor **merged);
/* A view in which the axis `from` is at `to`, and the others keep their order. */
fr_status fr_tensor_move_axis(const fr_tensor *source, int from, int to, fr_tensor **view);
/* A view of a contiguous tensor's elements in another shape. */
fr_status fr_tensor_reshape(const fr_tensor *source, int ndim, const int64_t *shape,
                            fr_tensor **view);
/* A tensor of one element, repeated to a shape. */
fr_status fr_tensor_broadcast(const fr_tensor *source, int ndim, const int64_t *shape,
                              fr_tensor **view);

#endif
