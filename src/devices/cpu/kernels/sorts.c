/* Quicksort of signed integer keys: a vector at a time through each split, and then a bitonic
 * network in registers. */
#include "base/size.h"
#include "devices/cpu/kernels/lane_orders.h"
#include "devices/cpu/kernels/simd.h"

_Static_assert(FR_LANES <= 8, "a vector's lanes must fit fr_lane_orders");

enum { MOST_VECTORS = 16, READ_TOGETHER = 4 };

/* The lanes whose bits are set, and then the others. */
FR_INLINE fr_ints set_lanes_first(fr_ints v, unsigned bits) {
    const fr_ints order = fr_load_ints(fr_lane_orders[bits]);
#if FR_VECTOR_BYTES == 32
    return (fr_ints)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)order);
#else
    return fr_gather(&v, order);
#endif
}

/* As fr_swap_lanes, in a form that the compiler keeps to one shuffle. */
FR_INLINE fr_ints flip_lanes(fr_ints v, int flipped) {
#if FR_VECTOR_BYTES == 32
    const __m256i all = (__m256i)v;
    return (fr_ints)(flipped == 1   ? _mm256_shuffle_epi32(all, 0xb1)
                     : flipped == 2 ? _mm256_shuffle_epi32(all, 0x4e)
                     : flipped == 3 ? _mm256_shuffle_epi32(all, 0x1b)
                     : flipped == 4
                         ? _mm256_permute2x128_si256(all, all, 1)
                         : _mm256_permutevar8x32_epi32(
                               all, (__m256i)((fr_ints){0, 1, 2, 3, 4, 5, 6, 7} ^ flipped)));
#else
    return fr_swap_lanes(v, flipped);
#endif
}

#define OF(name) FR_JOIN(name, _of, T)
#define T int32_t
#define GREATEST INT32_MAX
#include "devices/cpu/kernels/sort_keys.h"
#define T int64_t
#define GREATEST INT64_MAX
#include "devices/cpu/kernels/sort_keys.h"

const fr_sort_kernels FR_KERNEL(sorts)[] = {{split_of_int32_t, sort_of_int32_t},
                                            {split_of_int64_t, sort_of_int64_t}};
