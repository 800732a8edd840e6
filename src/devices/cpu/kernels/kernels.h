/* The table of micro-kernels. Each instruction set fills one; the drivers see nothing else of it.
 * A kernel computes on the memory that it is handed: it does not allocate, check or fail.
 *
 * The linear kernels use these words:
 *
 *   unit    32 bits of one weight row: 8 nibbles, 4 bytes, 2 shorts or bfloat16s, or a float.
 *   group   four consecutive units. Rows and weights are padded with zeros to whole groups.
 *   panel   16 weight rows (so, result columns), stored as [unit][column].
 *   strip   four panels: the columns that are finished together.
 *   term    a row of codes with one scale. An input row is usually one term.
 *   tile    a few terms, laid out as the product kernel likes them.
 *   slice   as many groups as int32 can sum. */
#ifndef FR_CPU_KERNELS_H
#define FR_CPU_KERNELS_H

#include <ferrule/plugin.h>
#include <stdbool.h>

#include "base/dtype.h"
#include "devices/cpu/kernels/arrays.h"
#include "devices/cpu/kernels/histogram.h"
#include "element/activation_table.h"

enum {
    FR_GROUP = 16, /* bytes of one row */
    FR_PANEL = 16,
    FR_QUAD_BYTES = 4 * FR_PANEL, /* a unit of each column */
    FR_GROUP_BYTES = FR_GROUP * FR_PANEL,
    FR_STRIP_PANELS = 4,
    FR_STRIP = FR_STRIP_PANELS * FR_PANEL,
    FR_WEIGHT_OFFSET = 128,
    FR_SLICE_GROUPS = 8188, /* 128 * 128 * 16 * 8188 is just under 2^31 */
    FR_MOST_TERMS = 3,
    FR_MOST_TILE_TERMS = 16,
    FR_CODE_PADDING = 64, /* a buffer of codes is a multiple of this long */
    FR_SAFE_LEVEL = 31,   /* byte codes no larger than this are safe for every product kernel */
    /* Short codes are safe if in each run of this many, their magnitudes add up to at most this. */
    FR_SHORT_RUN = 32,
    FR_SAFE_RUN_SUM = 65534
};

/* How weights are held. */
typedef enum fr_format {
    FR_BYTES,    /* with 128 added, since x86 multiplies unsigned bytes by signed ones */
    FR_UNPACKED, /* the caller's own signed bytes, row by row */
    FR_NIBBLES,  /* with 8 added; byte i of a unit holds feature i, and above it feature i + 4 */
    FR_SHORTS,
    FR_BFLOATS,
    FR_FLOATS,
    FR_FORMATS
} fr_format;

typedef struct fr_format_facts {
    int32_t unit_shift; /* a unit holds 2^this features */
    uint32_t flip;      /* the bits of a unit that adding the offset changes */
    fr_dtype codes;     /* of a term */
    bool sums_floats;   /* else int32 */
} fr_format_facts;

static const fr_format_facts fr_formats[FR_FORMATS] = {
    [FR_BYTES] = {2, 0x80808080U, FR_INT8, false},  [FR_UNPACKED] = {2, 0, FR_INT8, false},
    [FR_NIBBLES] = {3, 0x88888888U, FR_INT8, true}, [FR_SHORTS] = {1, 0, FR_INT16, true},
    [FR_BFLOATS] = {1, 0, FR_FLOAT32, true},        [FR_FLOATS] = {0, 0, FR_FLOAT32, true},
};

static inline fr_format fr_format_of(fr_dtype weight_dtype) {
    return weight_dtype == FR_INT4       ? FR_NIBBLES
           : weight_dtype == FR_INT8     ? FR_BYTES
           : weight_dtype == FR_INT16    ? FR_SHORTS
           : weight_dtype == FR_BFLOAT16 ? FR_BFLOATS
                                         : FR_FLOATS;
}

/* The features in a group. */
static inline int64_t fr_group_length(fr_format format) {
    return INT64_C(4) << fr_formats[format].unit_shift;
}

/* Products and sums of squares stay inside float32 for magnitudes from 1 / this to this. */
#define FR_ORDINARY_RANGE 0x1p30F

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

/* Up to a strip of weights, over one slice at most. */
typedef struct fr_weights {
    const uint8_t *codes;
    int64_t panel_stride;
    int32_t panels;
    int32_t groups;
    fr_format format;
    /* FR_UNPACKED has this instead: where each panel's 16 rows start. A row may be read up to a
     * multiple of FR_CODE_PADDING. */
    const uint8_t *rows[FR_STRIP_PANELS];
    int64_t row_stride;
    /* FR_NIBBLES: a bfloat16 for every `scale_length` features, as [panel][run][column]. The first
     * run is the one that holds the slice's start, `scale_phase` features into it. */
    const uint16_t *scales;
    int64_t scales_stride;
    int32_t scale_length, scale_phase;
} fr_weights;

/* Where in its unit a feature of an integer format lies, in bits. */
static inline int fr_field_of(fr_format format, uint32_t feature) {
    return (int)(format == FR_SHORTS    ? feature % 2 * 16
                 : format == FR_NIBBLES ? feature % 4 * 8 + feature / 4 % 2 * 4
                                        : feature % 4 * 8);
}

/* The scales of a panel's columns at a feature. */
static inline const uint16_t *fr_scales_at(const fr_weights *weights, int64_t panel,
                                           uint32_t feature) {
    uint32_t run = (feature + (uint32_t)weights->scale_phase) / (uint32_t)weights->scale_length;
    return weights->scales + panel * weights->scales_stride + (int64_t)run * FR_PANEL;
}

/* One weight of an integer format, before its column's scale. */
static inline float fr_weight_at(const fr_weights *weights, int64_t column, uint32_t feature) {
    int64_t panel = column / FR_PANEL, lane = column % FR_PANEL;
    if (weights->format == FR_UNPACKED)
        return (int8_t)weights->rows[panel][lane * weights->row_stride + feature];
    fr_format_facts facts = fr_formats[weights->format];
    uint32_t unit;
    memcpy(&unit,
           weights->codes + panel * weights->panel_stride +
               (int64_t)(feature >> facts.unit_shift) * FR_QUAD_BYTES + lane * 4,
           sizeof unit);
    int spare_bits = 32 - (32 >> facts.unit_shift);
    float code = (float)((int32_t)((unit ^ facts.flip)
                                   << (spare_bits - fr_field_of(weights->format, feature))) >>
                         spare_bits);
    return weights->scales ? code * fr_from_bfloat16(fr_scales_at(weights, panel, feature)[lane])
                           : code;
}

/* A tile has room for `slots` terms, and takes slots * (term_bytes + groups * group_bytes), with
 * `groups` rounded up to a multiple of four. */
typedef struct fr_product_tile {
    char *data;
    int32_t slots;
    int32_t terms;
    int32_t index; /* how many tiles have met these weights before it */
} fr_product_tile;

/* The product for one format. */
typedef struct fr_product_kernels {
    int32_t tile_terms; /* from FR_MOST_TERMS to FR_MOST_TILE_TERMS */
    int32_t term_bytes;
    int32_t group_bytes;
    int32_t macs_per_cycle; /* roughly, for planning */

    /* NULL if `dot` is right for all codes. Zeroes codes until it is, and lists their features.
     * `bounds` are from `survey_weights`. Returns how many, or -1 if that would be more than
     * `capacity`. */
    int32_t (*make_safe)(void *codes, int64_t groups, const uint16_t *bounds, int32_t *features,
                         int32_t capacity);
    void (*pack_term)(const void *codes, int32_t groups, const fr_product_tile *tile, int32_t slot);
    /* sums[term][column] = the sum of code * weight, exactly for integers before it is stored.
     * `sums` is aligned, FR_STRIP wide, and has room for a whole tile. */
    void (*dot)(const fr_product_tile *tile, const fr_weights *weights, void *sums);
    /* NULL, or called before and after a thread's run of `dot` calls. */
    void (*enter)(void);
    void (*leave)(void);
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
    /* As fr_quantize_args describes, to int8 or int16. Returns whether there was a NaN. */
    bool (*quantize_exactly)(const float *x, int64_t count, float maximum, fr_dtype dtype,
                             void *codes);
    /* The codes of some weights, in units of `maximum`, at the scale that rounds them
     * best. Returns that as a bfloat16. */
    uint16_t (*quantize_nibbles)(const float *x, int64_t count, float maximum, int8_t *codes);
    /* Turns `bytes` of each of up to 16 rows into whole groups of a panel, flipped as its format
     * is. Returns whether all are finite, which means something only for the float formats. */
    bool (*pack_panel)(const void *rows, int64_t stride, int32_t count, int64_t bytes,
                       fr_format format, uint8_t *panel);
    /* scales = maxima / range * factors * gain for up to a panel, padded to a whole one. NULL
     * stands for ones. Returns false if float32 is too narrow for that, or for its products. */
    bool (*fold_scales)(const float *maxima, float range, const float *factors, float gain,
                        int32_t count, float *scales);
    /* Adds one weight row of whole groups to the statistics of all: each feature's sum of squares,
     * and the largest sum of squares among each group's features 0, 1 (mod 4), and 2, 3 (mod 4).
     * `peaks` may be NULL. */
    void (*survey_weights)(const int8_t *codes, int32_t groups, float *energies, int32_t *peaks);

    /* `norm` is a power of two that keeps squares in range. `importance` is padded like codes,
     * or is NULL if all features count alike. */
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
    /* The same for shorts, clamping. */
    void (*quantize_shorts)(const float *x, int64_t count, float norm, float factor,
                            int16_t *codes);
    /* Over runs of FR_SHORT_RUN, the largest sum of |x * norm|, for magnitudes up to `limit`. */
    float (*largest_run)(const float *x, int64_t count, float norm, float limit);
    /* residue = x - codes * step. `residue` may be `x`. */
    void (*subtract)(const float *x, int64_t count, const void *codes, fr_dtype dtype, double step,
                     float *residue);
    /* row = x * norm, padded with zeros to a multiple of 16. Returns x's largest magnitude, or NaN.
     */
    float (*stage_floats)(const float *x, int64_t count, float norm, float *row);

    /* products = x * factors. `products` may be `x`. */
    void (*multiply)(const float *x, const float *factors, int64_t count, float *products);

    const fr_product_kernels *products[FR_FORMATS];

    /* values[row] + start = (the row's sums at their steps + its exceptions' products) * scales +
     * bias. `sums` has the rows' terms in order. Everything is FR_STRIP wide. */
    void (*scale)(const fr_encoded_row *rows, int32_t count, const void *sums,
                  const fr_weights *weights, const float *scales, const float *bias,
                  float *const *values, int64_t start);
    void (*add)(float *values, const float *addend, float factor, int32_t columns);
    const fr_activate *activate; /* by fr_activation */

    const fr_histogram_kernels *histogram;
    const fr_array_kernels *arrays;
    const fr_sort_kernels *sorts; /* for keys of 32 bits, and of 64 */
} fr_kernels;

#endif
