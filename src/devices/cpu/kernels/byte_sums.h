/* What the weights' offset adds to a term's sums. A running sum may wrap on the way, but the true
 * sum of a slice fits, so starting from minus this ends exactly on it. */
#ifndef FR_CPU_BYTE_SUMS_H
#define FR_CPU_BYTE_SUMS_H

#include "devices/cpu/kernels/simd.h"

/* The padding after the last group is zeros. */
FR_INLINE int32_t fr_offset_times(const int8_t *codes, int32_t groups, int32_t offset) {
    fr_ints sums = {0};
    for (int64_t k = 0; offset != 0 && k < (int64_t)groups * FR_GROUP; k += FR_VECTOR_BYTES)
        sums = fr_dot_bytes(sums, 0x01010101 + (fr_ints){0}, fr_load_ints(codes + k));
    return offset * fr_sum_of_int_lanes(sums);
}

#endif
