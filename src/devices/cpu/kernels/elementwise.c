/* The table of operations as loops, for every type, and the table of all the array kernels. */
#include <tgmath.h>

#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

#define OF(name) FR_JOIN(name, _of, NAME)
#ifdef __clang__
/* Some operations, such as dividing integers, have no vector form. */
#pragma clang diagnostic ignored "-Wpass-failed"
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define TYPE_OF_SAME V
#define TYPE_OF_TRUTH uint8_t
#define TYPE_OF_PART T
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are no expressions. */
#define MAP_CASE(id, name, operand_count, result, meanings)       \
    case FR_OP_##id: {                                            \
        enum { OPERANDS = (operand_count) };                      \
        typedef TYPE_OF_##result outcome __attribute__((unused)); \
        meanings break;                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define EACH(e)                                                                     \
    INDEPENDENT for (int64_t i = 0; i < count; i++) {                               \
        __attribute__((unused)) const V a = as[i], b = (OPERANDS > 1 ? bs : as)[i], \
                                        c = (OPERANDS > 2 ? cs : as)[i];            \
        __attribute__((unused)) const int64_t position = first + i;                 \
        ((outcome *)out)[i] = (e);                                                  \
    }
#define ON_COSTLY ON_FLOAT
#define ON_LIBM1(f) ON_FLOAT(f(a))
#define ON_LIBM2(f) ON_FLOAT(f(a, b))

/* Left alone, gcc unrolls this loop before it can be vectorised. Not unrolled at all, it keeps its
 * vectors in memory. */
#define EACH_WAY _Pragma("GCC unroll 4") for (int way = 0; way < WAYS; way++)

/* Lanes go their own ways, and then meet in pairs. There are as many for every instruction set.
 * Where an element `may_repeat`, the tail is one more whole step, which overlaps the one before. */
#define FOLD(combine, may_repeat)                                                                \
    do {                                                                                         \
        enum { WAYS = 128 / sizeof(V) };                                                         \
        V ways[WAYS], total = x[0];                                                              \
        int64_t at = 1;                                                                          \
        if (count >= WAYS) {                                                                     \
            EACH_WAY ways[way] = (may_repeat) ? combine(x[way], x[count - WAYS + way]) : x[way]; \
            for (at = WAYS; at + WAYS <= count; at += WAYS)                                      \
                EACH_WAY ways[way] = combine(ways[way], x[at + way]);                            \
            at = (may_repeat) ? count : at;                                                      \
            for (int way = 0; at < count; way++, at++)                                           \
                ways[way] = combine(ways[way], x[at]);                                           \
            FR_UNROLL                                                                            \
            for (int half = WAYS / 2; half > 0; half /= 2)                                       \
                for (int way = 0; way < half; way++)                                             \
                    ways[way] = combine(ways[way], ways[way + half]);                            \
            total = ways[0];                                                                     \
        }                                                                                        \
        for (; at < count; at++)                                                                 \
            total = combine(total, x[at]);                                                       \
        *(V *)result = total;                                                                    \
    } while (0)

/* clang-format off */
#define COMPLEX_LIBRARY(X) \
    X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cos) X(cosh) X(exp) X(log) X(sin) \
    X(sinh) X(sqrt) X(tan) X(tanh)
/* clang-format on */
#define FROM_LIBRARY(f)            \
    FR_ELEMENT V OF(f##_of)(V a) { \
        union {                    \
            V parts;               \
            _Complex T whole;      \
        } z = {a};                 \
        z.whole = f(z.whole);      \
        return z.parts;            \
    }

#define KIND 0
#define IS_SIGNED 0
#define T uint8_t
#define NAME truths
#include "devices/cpu/kernels/typed.h"

#undef KIND
#define KIND 1
#undef IS_SIGNED
#define IS_SIGNED ((T)-1 < 1)
#define WRAPPING uint32_t
#define DIVIDES_IN float
#define WHOLE_PART int32_t
#define T int8_t
#define NAME int8
#include "devices/cpu/kernels/typed.h"
#define T uint8_t
#define NAME uint8
#include "devices/cpu/kernels/typed.h"
#define T int16_t
#define NAME int16
#include "devices/cpu/kernels/typed.h"
#define T uint16_t
#define NAME uint16
#include "devices/cpu/kernels/typed.h"
#undef DIVIDES_IN
#define DIVIDES_IN double
#define T int32_t
#define NAME int32
#include "devices/cpu/kernels/typed.h"
#undef DIVIDES_IN
#define T uint32_t
#define NAME uint32
#include "devices/cpu/kernels/typed.h"
#undef WRAPPING
#define WRAPPING uint64_t
#define T int64_t
#define NAME int64
#include "devices/cpu/kernels/typed.h"
#define T uint64_t
#define NAME uint64
#include "devices/cpu/kernels/typed.h"

#undef KIND
#define KIND 2
#define T float
#define NAME float32
#include "devices/cpu/kernels/typed.h"
#define T double
#define NAME float64
#include "devices/cpu/kernels/typed.h"

#undef KIND
#define KIND 3
#define T float
#define NAME complex64
#include "devices/cpu/kernels/typed.h"
#define T double
#define NAME complex128
#include "devices/cpu/kernels/typed.h"

/* Floats and doubles travel in the same registers, so one loop serves both. */
FR_INLINE fr_ints call_once(void *function, const char *a, const char *b) {
    return (fr_ints)(b ? ((fr_real(*)(fr_real, fr_real))function)((fr_real)fr_load_ints(a),
                                                                  (fr_real)fr_load_ints(b))
                       : ((fr_real(*)(fr_real))function)((fr_real)fr_load_ints(a)));
}

static void call_vector(void *function, const void *a, const void *b, int64_t count, int32_t size,
                        void *out) {
    int64_t at = 0;
    for (; at + FR_VECTOR_BYTES <= count * size; at += FR_VECTOR_BYTES)
        fr_store_ints((char *)out + at,
                      call_once(function, (const char *)a + at, b ? (const char *)b + at : NULL));
    /* The tail takes the same function, with harmless numbers after it. */
    const size_t rest = (size_t)(count * size - at);
    if (rest == 0)
        return;
    char padded[2][FR_VECTOR_BYTES];
    memset(padded, 0x3f, sizeof padded);
    memcpy(padded[0], (const char *)a + at, rest);
    fr_ints last =
        call_once(function, padded[0], b ? memcpy(padded[1], (const char *)b + at, rest) : NULL);
    memcpy((char *)out + at, &last, rest);
}

const fr_array_kernels FR_KERNEL(arrays) = {
    .typed = {[FR_BOOL] = &kernels_of_truths,
              [FR_INT8] = &kernels_of_int8,
              [FR_INT16] = &kernels_of_int16,
              [FR_INT32] = &kernels_of_int32,
              [FR_INT64] = &kernels_of_int64,
              [FR_UINT8] = &kernels_of_uint8,
              [FR_UINT16] = &kernels_of_uint16,
              [FR_UINT32] = &kernels_of_uint32,
              [FR_UINT64] = &kernels_of_uint64,
              [FR_FLOAT32] = &kernels_of_float32,
              [FR_FLOAT64] = &kernels_of_float64,
              [FR_COMPLEX64] = &kernels_of_complex64,
              [FR_COMPLEX128] = &kernels_of_complex128},
    .matrices = {[FR_INT32] = &FR_ARRAYS(matrices)[0],
                 [FR_INT64] = &FR_ARRAYS(matrices)[1],
                 [FR_FLOAT32] = &FR_ARRAYS(matrices)[2],
                 [FR_FLOAT64] = &FR_ARRAYS(matrices)[3]},
#if defined(__x86_64__)
    .vector_abi = FR_VECTOR_BYTES == 64   ? 'e'
                  : FR_VECTOR_BYTES == 32 ? 'd'
                                          : 'b',
#elif defined(__aarch64__)
    .vector_abi = 'n',
#endif
    .vector_bytes = FR_VECTOR_BYTES,
    .call_vector = call_vector,
    .count_true = FR_ARRAYS(count_true),
    .list_true = FR_ARRAYS(list_true),
    .transpose = FR_ARRAYS(transpose),
    .normalize = FR_ARRAYS(normalize),
};
