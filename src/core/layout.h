/* Questions about where tensors' elements lie. */
#ifndef FR_CORE_LAYOUT_H
#define FR_CORE_LAYOUT_H

#include "core/tensor.h"

bool fr_tensor_has_shape(const fr_tensor *tensor, int ndim, const int64_t *shape);
/* Whether its elements are contiguous and row-major, in the host's byte order. */
bool fr_tensor_is_plain(const fr_tensor *tensor);

/* Whether the bytes that the two span meet. */
bool fr_tensors_may_overlap(const fr_tensor *a, const fr_tensor *b);
/* Whether they are the same elements, of the same type, in the same order. */
bool fr_tensors_coincide(const fr_tensor *a, const fr_tensor *b);

/* Fails, calling the tensor `name`, if it is read-only or if two of its elements may share
 * memory. */
fr_status fr_check_writable(const char *name, const fr_tensor *tensor);

#endif
