/* glibc's vector functions, which are used where the system has them. */
#ifndef FR_CPU_VECTOR_MATH_H
#define FR_CPU_VECTOR_MATH_H

#include <ferrule/operations.h>
#include <ferrule/plugin.h>

/* For fr_array_kernels.call_vector; or NULL if there is none for this operation and type. */
void *fr_vector_function(fr_operation operation, fr_dtype dtype);

#endif
