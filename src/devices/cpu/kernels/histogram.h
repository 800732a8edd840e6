/* The micro-kernels of histograms. They use plugin.h's words, and these:
 *
 *   code    an integer that a ruler gives a sample. A larger sample never has a smaller code, so
 *           the thresholds' own codes prove what any other code means, however the ruler rounds.
 *   doubt   a code that samples on both sides of a threshold share. Only those are compared.
 *   cell    a place in the result: a row, and a bin of every axis.
 *
 * Arrays of slots and cells have room for whole vectors. */
#ifndef FR_CPU_KERNELS_HISTOGRAM_H
#define FR_CPU_KERNELS_HISTOGRAM_H

#include "base/number.h"

enum { FR_SAMPLE_BLOCK = 1024, FR_MOST_LANES = 16 };

/* Cells that are in no result. */
#define FR_OUTSIDE UINT32_MAX
#define FR_MISSING (UINT32_MAX - 1)

typedef struct fr_extremes {
    fr_number low, high; /* of the values that are not NaN */
    bool has_nan;
} fr_extremes;

#define FR_NO_EXTREMES ((fr_extremes){{.value = INFINITY}, {.value = -INFINITY}, false})

static inline void fr_extremes_include(fr_extremes *all, fr_extremes more) {
    if (fr_number_less(more.low, all->low))
        all->low = more.low;
    if (fr_number_less(all->high, more.high))
        all->high = more.high;
    all->has_nan |= more.has_nan;
}

/* code = x < first ? below : x > last ? above : clamp(x * scale + offset, bottom, top), or `nan`,
 * which is the largest. Every member is exact in the arithmetic's type. */
typedef struct fr_ruler {
    fr_dtype dtype; /* of the samples: float32 or float64 */
    /* x is replaced by its signed bits as a float32, which are nearly its logarithm, and the
     * arithmetic is float32. */
    bool by_bits;
    double scale, offset, bottom, top;
    double first, last, below, above, nan;
} fr_ruler;

/* How to find samples' slots. */
typedef struct fr_locator {
    fr_ruler ruler;
    /* A code's lowest possible slot is either in a table, with the sign bit set for doubt... */
    const int32_t *table;
    /* ...or the whole part of a fixed-point number, whose highest `window` fractions are doubts. */
    int32_t bias, fraction_bits, window;
    int32_t steps; /* of binary search, that settle any doubt */
    fr_dtype compared;
    int32_t threshold_count;
    const void *thresholds;
} fr_locator;

/* Where a table keeps cells. Lanes take turns among the copies, so that equal neighbours do not
 * wait for each other. Each copy ends with FR_MOST_LANES places for every other cell. */
typedef struct fr_table_layout {
    uint32_t first, span;
    uint32_t copies; /* a power of two, at most FR_MOST_LANES */
    uint32_t stride;
} fr_table_layout;

typedef struct fr_histogram_kernels {
    /* Adds one or more integers, float32s or float64s to the extremes. */
    void (*extend)(const void *x, fr_dtype dtype, int64_t count, fr_extremes *all);

    void (*measure)(const fr_ruler *ruler, const void *x, int32_t count, int32_t *codes);
    /* Widens range[0] and range[1] to hold each codes[i] - (start + i * step). */
    void (*deviate)(const int32_t *codes, int32_t count, int32_t start, int32_t step,
                    int32_t range[2]);
    /* Up to FR_SAMPLE_BLOCK samples, as the ruler's type in `x` and the compared type in `exact`.
     */
    void (*locate)(const fr_locator *locator, const void *x, const void *exact, int32_t count,
                   uint32_t *slots);

    /* cell = cell * extent + slot - first, or FR_OUTSIDE for good if the slot is out of range.
     * Unless `row` is negative, every cell starts as that. */
    void (*combine)(uint32_t *cells, int64_t row, const uint32_t *slots, int32_t count,
                    uint32_t first, uint32_t extent);
    /* Make cells FR_MISSING. */
    void (*drop_masked)(uint32_t *cells, const uint8_t *mask, int32_t count);
    void (*drop_nans)(uint32_t *cells, const double *values, int32_t count);
    int32_t (*count_outside)(const uint32_t *cells, int32_t count);
    /* Turns cells into places in a table. */
    void (*aim)(uint32_t *cells, int32_t count, fr_table_layout layout);
} fr_histogram_kernels;

#endif
