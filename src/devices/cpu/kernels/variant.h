/* For kernel files, which are compiled once per instruction set. The build defines FR_VARIANT as
 * the set's name, and FR_VECTOR_BYTES. */
#ifndef FR_CPU_VARIANT_H
#define FR_CPU_VARIANT_H

#include "devices/cpu/kernels/kernels.h"

#define FR_JOIN_(a, b, c) a##b##_##c
#define FR_JOIN(a, b, c) FR_JOIN_(a, b, c)
#define FR_KERNEL(name) FR_JOIN(fr_, name, FR_VARIANT)

#define FR_INLINE static inline __attribute__((always_inline))
/* With checks on every access, the unrolled kernels would take minutes to compile. */
#ifdef __SANITIZE_ADDRESS__
#define FR_UNROLL _Pragma("GCC unroll 1")
#else
#define FR_UNROLL _Pragma("GCC unroll 16")
#endif

/* A set may take each family of kernels from a lesser set, which the build names in FR_FROM_*. */
#define FR_COMMON(name) FR_JOIN(fr_, name, FR_FROM_COMMON)
#define FR_ARRAYS(name) FR_JOIN(fr_, name, FR_FROM_ARRAYS)
#define FR_PRODUCT(family, name) FR_JOIN(fr_, name, FR_FROM_##family)

#define FR_COMMON_KERNELS(X) \
    X(cast)                  \
    X(largest)               \
    X(quantize_exactly)      \
    X(quantize_nibbles)      \
    X(pack_panel)            \
    X(fold_scales)           \
    X(survey_weights)        \
    X(survey)                \
    X(sum)                   \
    X(find_beyond)           \
    X(quantize)              \
    X(quantize_shorts) X(largest_run) X(subtract) X(stage_floats) X(multiply) X(scale) X(add)

/* Declared from the table's own members, so that each signature is written once. */
#define FR_DECLARE_KERNEL(table, name) extern __typeof__(*((table *)0)->name) FR_COMMON(name);
#define FR_DECLARE_COMMON(name) FR_DECLARE_KERNEL(fr_kernels, name)
FR_COMMON_KERNELS(FR_DECLARE_COMMON)
FR_DECLARE_KERNEL(fr_kernels, histogram)
FR_DECLARE_KERNEL(fr_histogram_kernels, extend)
FR_DECLARE_KERNEL(fr_histogram_kernels, measure)
FR_DECLARE_KERNEL(fr_histogram_kernels, deviate)
FR_DECLARE_KERNEL(fr_histogram_kernels, locate)
#define FR_DECLARE_ARRAYS(name) extern __typeof__(*((fr_array_kernels *)0)->name) FR_ARRAYS(name);
FR_DECLARE_ARRAYS(count_true)
FR_DECLARE_ARRAYS(list_true)
FR_DECLARE_ARRAYS(transpose)
FR_DECLARE_ARRAYS(normalize)
extern const fr_array_kernels FR_ARRAYS(arrays);
extern const fr_matrix_kernels FR_ARRAYS(matrices)[4];
extern const fr_sort_kernels FR_PRODUCT(SORTS, sorts)[2];
extern const fr_activate FR_COMMON(activate)[FR_ACTIVATION_END];
extern const fr_product_kernels FR_PRODUCT(BYTES, bytes), FR_PRODUCT(DOTS, unpacked),
    FR_PRODUCT(DOTS, nibbles), FR_PRODUCT(SHORTS, shorts), FR_PRODUCT(BFLOATS, bfloats),
    FR_COMMON(floats);

#endif
