/* For kernel files, which are compiled once per instruction set. The build defines FR_VARIANT as
 * the set's name, and FR_VECTOR_BYTES. */
#ifndef FR_CPU_VARIANT_H
#define FR_CPU_VARIANT_H

#include "devices/cpu/kernels/kernels.h"

#define FR_JOIN_(a, b, c) a##b##_##c
#define FR_JOIN(a, b, c) FR_JOIN_(a, b, c)
#define FR_KERNEL(name) FR_JOIN(fr_, name, FR_VARIANT)

#define FR_INLINE static inline __attribute__((always_inline))
#define FR_UNROLL _Pragma("GCC unroll 16")

/* Declared from the table's own members, so that each signature is written once. */
#define FR_DECLARE_KERNEL(table, name) extern __typeof__(*((table *)0)->name) FR_KERNEL(name)

FR_DECLARE_KERNEL(fr_kernels, cast);
FR_DECLARE_KERNEL(fr_kernels, largest);
FR_DECLARE_KERNEL(fr_kernels, quantize_exactly);
FR_DECLARE_KERNEL(fr_kernels, survey_weights);
FR_DECLARE_KERNEL(fr_kernels, survey);
FR_DECLARE_KERNEL(fr_kernels, sum);
FR_DECLARE_KERNEL(fr_kernels, find_beyond);
FR_DECLARE_KERNEL(fr_kernels, quantize);
FR_DECLARE_KERNEL(fr_kernels, subtract);
FR_DECLARE_KERNEL(fr_kernels, product);
FR_DECLARE_KERNEL(fr_kernels, stage_floats);
FR_DECLARE_KERNEL(fr_kernels, dot_floats);
FR_DECLARE_KERNEL(fr_kernels, scale);
FR_DECLARE_KERNEL(fr_kernels, add);
FR_DECLARE_KERNEL(fr_kernels, histogram);
FR_DECLARE_KERNEL(fr_histogram_kernels, extend);
FR_DECLARE_KERNEL(fr_histogram_kernels, measure);
FR_DECLARE_KERNEL(fr_histogram_kernels, deviate);
FR_DECLARE_KERNEL(fr_histogram_kernels, locate);
extern const fr_activate FR_KERNEL(activate)[FR_ACTIVATION_END];

#endif
