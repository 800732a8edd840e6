#include "devices/cpu/kernels/variant.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

#define ENTRY(name) .name = FR_COMMON(name),

const fr_kernels FR_KERNEL(kernels) = {.name = QUOTE(FR_VARIANT),
                                       .products = {[FR_BYTES] = &FR_PRODUCT(BYTES, bytes),
                                                    [FR_UNPACKED] = &FR_PRODUCT(DOTS, unpacked),
                                                    [FR_NIBBLES] = &FR_PRODUCT(DOTS, nibbles),
                                                    [FR_SHORTS] = &FR_PRODUCT(SHORTS, shorts),
                                                    [FR_BFLOATS] = &FR_PRODUCT(BFLOATS, bfloats),
                                                    [FR_FLOATS] = &FR_COMMON(floats)},
                                       .activate = FR_COMMON(activate),
                                       .histogram = &FR_COMMON(histogram),
                                       .arrays = &FR_ARRAYS(arrays),
                                       .sorts = FR_PRODUCT(SORTS, sorts),
                                       FR_COMMON_KERNELS(ENTRY)};
