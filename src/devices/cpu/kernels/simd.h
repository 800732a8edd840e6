/* A thin layer over vectors of 32-bit lanes, so that one kernel serves every width. Arithmetic
 * uses the compiler's vector operators; each instruction set supplies only what those cannot say:
 *
 *   fr_fma, fr_lesser, fr_greater, fr_if_less    as element/activation.h describes them
 *   fr_wide_fma and so on            the same four, for vectors of half as many doubles
 *   fr_truncate_pair, fr_narrow_pair two of those, as one vector of integers or floats
 *   fr_max_ints, fr_min_bits         the larger or the smaller, lane by lane
 *   fr_shift_right(v, counts)        by a count that is the same in every lane
 *   fr_gather(table, indices)        32-bit entries
 *   fr_round(v)                      the nearest integers, ties to even
 *   fr_lanes_greater(a, b)           a bit for each lane where a > b
 *   fr_load_part, fr_store_part      fewer than FR_LANES floats; loaded lanes past them are zero
 *   fr_store_codes(codes, v)         four vectors of integers as bytes
 *   fr_load_bfloats(address)         FR_LANES of them, as floats
 *   fr_zip(a, b, halves)             a's and b's lanes in turn, as two vectors
 *   FR_REGISTERS                     how many vectors fit in registers
 *
 * For products, each lane holds four bytes or two shorts:
 *
 *   fr_dot_shorts(sums, a, b)        adds both products to the lane
 *   fr_dot_bytes(sums, w, x)         adds all four, where FR_DOT_OFFSET is defined. That is 128 if
 *                                    w is unsigned, and 0 if it is signed, as x is
 *   fr_multiply_pairs(w, x)          unsigned times signed bytes, added in pairs into shorts
 *   fr_add_shorts, fr_widen_shorts   the second adds each lane's two shorts */
#ifndef FR_CPU_SIMD_H
#define FR_CPU_SIMD_H

#include <string.h>

#include "base/floats.h"
#include "devices/cpu/kernels/variant.h"

enum { FR_LANES = FR_VECTOR_BYTES / 4 };

typedef float fr_real __attribute__((vector_size(FR_VECTOR_BYTES)));
typedef double fr_wide __attribute__((vector_size(FR_VECTOR_BYTES)));
typedef int32_t fr_ints __attribute__((vector_size(FR_VECTOR_BYTES)));
typedef uint32_t fr_bits __attribute__((vector_size(FR_VECTOR_BYTES)));

FR_INLINE fr_bits fr_to_bits(fr_real v) {
    return (fr_bits)v;
}

FR_INLINE fr_real fr_from_bits(fr_bits v) {
    return (fr_real)v;
}

FR_INLINE fr_real fr_splat(float value) {
    return value - (fr_real){0};
}

FR_INLINE fr_real fr_to_real(fr_ints v) {
    return __builtin_convertvector(v, fr_real);
}

FR_INLINE fr_ints fr_load_ints(const void *address) {
    fr_ints v;
    memcpy(&v, address, sizeof v);
    return v;
}

FR_INLINE void fr_store_ints(void *address, fr_ints v) {
    memcpy(address, &v, sizeof v);
}

FR_INLINE fr_real fr_load(const float *address) {
    return (fr_real)fr_load_ints(address);
}

FR_INLINE void fr_store(float *address, fr_real v) {
    fr_store_ints(address, (fr_ints)v);
}

/* As integers, magnitudes keep their order, and NaN is above them all. */
FR_INLINE fr_ints fr_magnitude(fr_real v) {
    return (fr_ints)v & INT32_MAX;
}

/* Four bytes, in every lane. */
FR_INLINE fr_ints fr_broadcast(const void *address) {
    int32_t value;
    memcpy(&value, address, sizeof value);
    return value + (fr_ints){0};
}

/* Keeps a value in a register, and the instructions in the order written. */
#if defined(FR_EMULATED)
#define FR_PIN(value) (void)(value)
#elif defined(__x86_64__)
#define FR_PIN(value) __asm__ volatile("" : "+v"(value))
#elif defined(__aarch64__)
#define FR_PIN(value) __asm__ volatile("" : "+w"(value))
#else
#define FR_PIN(value) (void)(value)
#endif

#if FR_VECTOR_BYTES == 64
#include "devices/cpu/kernels/simd_avx512.h"
#elif defined(__AVX2__) && FR_VECTOR_BYTES == 32
#include "devices/cpu/kernels/simd_avx2.h"
#elif defined(FR_NEON)
#include "devices/cpu/kernels/simd_neon.h"
#else
#include "devices/cpu/kernels/simd_portable.h"
#endif

/* Exchanges lanes whose numbers differ by `distance`, a power of two. */
FR_INLINE fr_ints fr_swap_lanes(fr_ints v, int distance) {
    fr_ints swapped;
    FR_UNROLL
    for (int i = 0; i < FR_LANES; i++)
        swapped[i] = v[i ^ distance];
    return swapped;
}

#define FR_DEFINE_REDUCTION(name, scalar, vector, combined)              \
    FR_INLINE scalar name(vector v) {                                    \
        FR_UNROLL                                                        \
        for (int distance = FR_LANES / 2; distance > 0; distance /= 2) { \
            vector other = (vector)fr_swap_lanes((fr_ints)v, distance);  \
            v = (combined);                                              \
        }                                                                \
        return v[0];                                                     \
    }
FR_DEFINE_REDUCTION(fr_sum_of_lanes, float, fr_real, v + other)
FR_DEFINE_REDUCTION(fr_sum_of_int_lanes, int32_t, fr_ints, v + other)
FR_DEFINE_REDUCTION(fr_max_of_lanes, int32_t, fr_ints, fr_max_ints(v, other))

/* One round of a transposition of `count` vectors. With `adds`, each pair's halves are added
 * instead, and the rounds end with each vector's sum in its lane. */
FR_INLINE void fr_zip_round(fr_ints *vectors, int count, bool adds) {
    const int kept = adds ? count / 2 : count;
    fr_ints zipped[FR_LANES];
    FR_UNROLL
    for (int64_t i = 0; i < count / 2; i++)
        fr_zip(vectors[i], vectors[i + count / 2], zipped + 2 * i);
    FR_UNROLL
    for (int64_t i = 0; i < kept; i++)
        vectors[i] =
            adds ? (fr_ints)((fr_bits)zipped[2 * i] + (fr_bits)zipped[2 * i + 1]) : zipped[i];
}

/* The vector at `start`, with zeros for whatever lies at or past `end`. */
FR_INLINE fr_real fr_load_some(const float *array, int64_t start, int64_t end) {
    if (end - start >= FR_LANES)
        return fr_load(array + start);
    return start < end ? fr_load_part(array + start, (int)(end - start)) : fr_splat(0.0F);
}

#endif
