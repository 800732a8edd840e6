/* The smallest and the largest of some values. */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

enum { CHAINS = 4, PREFETCH_BYTES = 4096 };

/* The compiler vectorises these. */
#define EXTEND_INTEGERS(type, number_of)                                                 \
    {                                                                                    \
        const type *values = x;                                                          \
        type low = values[0], high = values[0];                                          \
        for (int64_t i = 0; i < count; i++) {                                            \
            low = values[i] < low ? values[i] : low;                                     \
            high = values[i] > high ? values[i] : high;                                  \
        }                                                                                \
        fr_extremes_include(all, (fr_extremes){number_of(low), number_of(high), false}); \
        return;                                                                          \
    }

/* A vector past the end overlaps the one before it, which changes nothing. */
#define DEFINE_EXTEND_FLOATS(name, type, vector, lesser, greater)                                 \
    static void name(const type *x, int64_t count, fr_extremes *all) {                            \
        enum { LANES = sizeof(vector) / sizeof(type) };                                           \
        type padded[LANES];                                                                       \
        if (count < LANES) {                                                                      \
            for (int64_t i = 0; i < LANES; i++)                                                   \
                padded[i] = x[fr_min(i, count - 1)];                                              \
            x = padded;                                                                           \
            count = LANES;                                                                        \
        }                                                                                         \
        vector lows[CHAINS], highs[CHAINS], nans = {0};                                           \
        for (int c = 0; c < CHAINS; c++)                                                          \
            highs[c] = -(lows[c] = (type)INFINITY - (vector){0});                                 \
        for (int64_t i = 0; i < count;) {                                                         \
            FR_UNROLL                                                                             \
            for (int c = 0; c < CHAINS; c++, i += LANES) {                                        \
                if (c * FR_VECTOR_BYTES % FR_CACHE_LINE == 0)                                     \
                    __builtin_prefetch((const char *)(x + i) + PREFETCH_BYTES);                   \
                vector v = (vector)fr_load_ints(x + fr_min(i, count - LANES));                    \
                lows[c] = lesser(v, lows[c]);                                                     \
                highs[c] = greater(v, highs[c]);                                                  \
                nans = (vector)((fr_ints)nans | (fr_ints)(v != v));                               \
            }                                                                                     \
        }                                                                                         \
        vector low = lesser(lesser(lows[0], lows[1]), lesser(lows[2], lows[3]));                  \
        vector high = greater(greater(highs[0], highs[1]), greater(highs[2], highs[3]));          \
        FR_UNROLL                                                                                 \
        for (int distance = FR_LANES / 2; distance >= FR_LANES / LANES; distance /= 2) {          \
            low = lesser(low, (vector)fr_swap_lanes((fr_ints)low, distance));                     \
            high = greater(high, (vector)fr_swap_lanes((fr_ints)high, distance));                 \
        }                                                                                         \
        bool has_nan = fr_lanes_greater((fr_ints){0}, (fr_ints)nans) != 0;                        \
        fr_extremes_include(all,                                                                  \
                            (fr_extremes){fr_number_of(low[0]), fr_number_of(high[0]), has_nan}); \
    }
DEFINE_EXTEND_FLOATS(extend_floats, float, fr_real, fr_lesser, fr_greater)
DEFINE_EXTEND_FLOATS(extend_doubles, double, fr_wide, fr_wide_lesser, fr_wide_greater)

void FR_KERNEL(extend)(const void *x, fr_dtype dtype, int64_t count, fr_extremes *all) {
    switch (dtype) {
    case FR_INT8:
        EXTEND_INTEGERS(int8_t, fr_number_of)
    case FR_INT16:
        EXTEND_INTEGERS(int16_t, fr_number_of)
    case FR_INT32:
        EXTEND_INTEGERS(int32_t, fr_number_of)
    case FR_INT64:
        EXTEND_INTEGERS(int64_t, fr_number_of_signed)
    case FR_UINT8:
        EXTEND_INTEGERS(uint8_t, fr_number_of)
    case FR_UINT16:
        EXTEND_INTEGERS(uint16_t, fr_number_of)
    case FR_UINT32:
        EXTEND_INTEGERS(uint32_t, fr_number_of)
    case FR_UINT64:
        EXTEND_INTEGERS(uint64_t, fr_number_of_unsigned)
    case FR_FLOAT32:
        extend_floats(x, count, all);
        return;
    default:
        extend_doubles(x, count, all);
    }
}
