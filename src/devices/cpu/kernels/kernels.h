/* The table of micro-kernels. Each instruction set fills one; the drivers see nothing else of it.
 * A kernel computes on the memory that it is handed: it does not allocate, check or fail.
 *
 * The linear kernels use these words:
 *
 *   group   16 consecutive features. Rows and weights are padded with zeros to whole groups.
 *   panel   16 weight rows (so, result columns), stored as [feature / 4][column][feature % 4].
 *           Each code has 128 added, since x86 multiplies unsigned bytes by signed ones.
 *   strip   four panels: the columns that are finished together.
 *   term    a row of int8 codes with one scale. An input row is usually one term.
 *   tile    a few terms, laid out as the product kernel likes them.
 *   slice   as many groups as int32 can sum. */
#ifndef FR_CPU_KERNELS_H
#define FR_CPU_KERNELS_H

#include <ferrule/plugin.h>
#include <stdbool.h>

#include "base/dtype.h"
#include "devices/cpu/kernels/histogram.h"
#include "element/activation_table.h"

enum {
    FR_GROUP = 16,
    FR_PANEL = 16,
    FR_QUAD_BYTES = 4 * FR_PANEL,
    FR_GROUP_BYTES = FR_GROUP * FR_PANEL,
    FR_STRIP_PANELS = 4,
    FR_STRIP = FR_STRIP_PANELS * FR_PANEL,
    FR_WEIGHT_OFFSET = 128,
    FR_SLICE_GROUPS = 8192, /* 128 * 127 * 16 * 8192 is just under 2^31 */
    FR_MOST_TERMS = 3,
    FR_MOST_TILE_TERMS = 16,
    FR_CODE_PADDING = 64, /* a buffer of codes is a multiple of this long */
    FR_SAFE_LEVEL = 31    /* codes no larger than this are safe for every product kernel */
};

/* Evenly spaced elements of any type, order and alignment. */
typedef struct fr_span {
    char *data;
    int64_t stride;
    fr_dtype dtype;
    bool swapped;
} fr_span;

/* Whether a span is an ordinary C array. */
static inline bool fr_span_is_array(fr_span span) {
    int64_t size = fr_dtypes[span.dtype].size;
    return span.stride == size && !span.swapped &&
           ((uintptr_t)span.data & (uintptr_t)(size - 1)) == 0;
}

/* A row's statistics, over its entries of magnitude up to a limit. */
typedef struct fr_survey {
    float largest;  /* magnitude; NaN or infinite if an entry is, and there is no limit */
    float energy;   /* sum of (entry * norm)^2 */
    float signal;   /* the same, weighted by each feature's importance; only with no limit */
    int32_t beyond; /* how many entries are over the limit */
} fr_survey;

/* An input entry that is multiplied in floating point, and left out of its term. */
typedef struct fr_exception {
    int32_t feature;
    float value;
} fr_exception;

/* An input row: the sum of steps[t] * (the codes of term t), and of its exceptions. */
typedef struct fr_encoded_row {
    double steps[FR_MOST_TERMS];
    const fr_exception *exceptions;
    int32_t exception_count;
    int16_t terms;
    bool extreme; /* its magnitudes need double's range */
} fr_encoded_row;

/* Up to a strip of packed weights, over one slice at most. */
typedef struct fr_weights {
    const uint8_t *codes;
    int64_t panel_stride;
    int32_t panels;
    int32_t groups;
} fr_weights;

/* A tile has room for `slots` terms, and takes slots * (term_bytes + groups * group_bytes). */
typedef struct fr_tile {
    char *data;
    int32_t slots;
    int32_t terms;
    int32_t index; /* how many tiles have met these weights before it */
} fr_tile;

/* The integer product. */
typedef struct fr_product_kernels {
    int32_t tile_terms; /* from FR_MOST_TERMS to FR_MOST_TILE_TERMS */
    int32_t term_bytes;
    int32_t group_bytes;
    int32_t macs_per_cycle; /* roughly, for planning */

    /* NULL unless `dot` sums in 16 bits. Zeroes codes until no such sum can overflow, and lists
     * their features. `bounds` are from `survey_weights`. Returns how many, or -1 if that would be
     * more than `capacity`. */
    int32_t (*make_safe)(int8_t *codes, int64_t groups, const uint16_t *bounds, int32_t *features,
                         int32_t capacity);
    /* Puts codes from -127 to 127 into a slot. */
    void (*pack_term)(const int8_t *codes, int32_t groups, const fr_tile *tile, int32_t slot);
    /* sums[term][column] = the exact sum of code * weight. `sums` is aligned, FR_STRIP wide. */
    void (*dot)(const fr_tile *tile, const fr_weights *weights, int32_t *sums);
} fr_product_kernels;

/* Applies an activation to `values`, FR_STRIP wide, and stores `columns` results of each row at
 * results[row] + start. A gated activation reads alternate panels as gates and their partners. */
typedef void (*fr_activate)(const float *values, int32_t rows, int32_t columns, float alpha,
                            float *const *results, int64_t start);

typedef struct fr_kernels {
    const char *name;

    /* As fr_copy_args describes. */
    void (*cast)(fr_span to, fr_span from, int64_t count);

    /* The largest magnitude, or NaN. */
    float (*largest)(const float *x, int64_t count);
    /* As fr_quantize_args describes. */
    void (*quantize_exactly)(const float *x, int64_t count, float maximum, int8_t *codes);
    /* Adds one weight row of whole groups to the statistics of all: each feature's sum of squares,
     * and the largest sum of squares among each group's features 0, 1 (mod 4), and 2, 3 (mod 4). */
    void (*survey_weights)(const int8_t *codes, int32_t groups, float *energies, int32_t *peaks);

    /* `norm` is a power of two that keeps squares in range. `importance` is padded like codes. */
    void (*survey)(const float *x, int64_t count, const float *importance, float norm, float limit,
                   fr_survey *result);
    /* The sum of x * norm. */
    float (*sum)(const float *x, int64_t count, float norm);
    /* Lists the entries whose magnitude is over `limit`, up to `capacity`. Returns how many. */
    int32_t (*find_beyond)(const float *x, int64_t count, float limit, int32_t *features,
                           int32_t capacity);
    /* codes = round(x * norm * factor), clamped to +-127 only by the caller's choice of factor:
     * a larger product gives any code. Fills the padding with zeros. */
    void (*quantize)(const float *x, int64_t count, float norm, float factor, int8_t *codes);
    /* residue = x - codes * step. `residue` may be `x`. */
    void (*subtract)(const float *x, int64_t count, const int8_t *codes, double step,
                     float *residue);

    const fr_product_kernels *product;

    /* Copies a row, padded with zeros to whole vectors. Returns whether any entry is NaN, or has a
     * magnitude over `limit`. */
    bool (*stage_floats)(const float *x, int64_t count, float limit, float *row);
    /* values[row] = x[row] * panel + bias, for a panel stored as [feature][column]. `values` is
     * FR_STRIP wide. */
    void (*dot_floats)(const float *x, int64_t x_stride, int32_t rows, int64_t depth,
                       const float *panel, const float *bias, float *values);

    /* values[row] = (the row's sums at their steps + its exceptions' products) * scales + bias.
     * `sums` has the rows' terms in order. Everything is aligned, and FR_STRIP wide. */
    void (*scale)(const fr_encoded_row *rows, int32_t count, const int32_t *sums,
                  const fr_weights *weights, const float *scales, const float *bias, float *values);
    void (*add)(float *values, const float *addend, int32_t columns);
    const fr_activate *activate; /* by fr_activation */

    const fr_histogram_kernels *histogram;
} fr_kernels;

#endif
