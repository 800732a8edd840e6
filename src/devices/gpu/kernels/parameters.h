/* What the launch plans pass to the kernels. It compiles on both sides, so the structs hold only
 * fixed-width members, the widest first, and leave no padding. */
#ifndef FR_GPU_PARAMETERS_H
#define FR_GPU_PARAMETERS_H

enum { GPU_MOST_AXES = 8, GPU_MOST_TERMS = 3, GPU_MOST_OUTLIERS = 8 };

/* Where a view's elements lie, by their row-major position. The innermost axis is first. */
typedef struct gpu_layout {
    int64_t offset, lengths[GPU_MOST_AXES], strides[GPU_MOST_AXES];
    int32_t ndim, dtype; /* an absent view has no dtype */
} gpu_layout;

typedef struct gpu_copy {
    gpu_layout from, to;
    int64_t count;
    int32_t from_size, to_size;
} gpu_copy;

/* Its inverse takes the same. A task is a piece of a row. */
typedef struct gpu_quantize {
    gpu_layout values, codes;
    int64_t maxima_offset, rows, depth, piece;
    int32_t measures, range;
} gpu_quantize;

typedef struct gpu_extent {
    gpu_layout values, missing;
    int64_t count, result_offset;
    int32_t skips_nan, groups;
} gpu_extent;

/* How samples find their slots on one axis. The guess at a bin is (sample - origin) * scale, and no
 * threshold's guess is further than `margin` from its number. */
typedef struct gpu_axis {
    uint64_t origin; /* a float's bits, or an integer's key */
    float scale, margin;
    int32_t bins, threshold_count; /* negative where the integers are their own thresholds */
    int32_t cell_stride, has_flow;
} gpu_axis;

/* One axis of any histogram, over `count` samples from `first`. */
typedef struct gpu_binning {
    gpu_layout samples, missing, weights, missing_weights;
    gpu_layout kept; /* in cells, and not bytes */
    gpu_axis axis;
    int64_t first, count, cells, sums_offset, squares_offset, nan_offset;
    int32_t has_squares, skips_nan_weights, is_first, is_last, is_private;
    int32_t squares_weights; /* a launch for the squares alone, whose sums are not integers */
} gpu_binning;

enum { GPU_COUNTED_AXES = 3 };

/* All the axes of a histogram that only counts. Its cells are split into `tiles`, and a group keeps
 * 2^copy_shift copies of one. */
typedef struct gpu_counting {
    gpu_axis axes[GPU_COUNTED_AXES];
    int64_t offsets[GPU_COUNTED_AXES], strides[GPU_COUNTED_AXES];
    int64_t sums_offset, nan_offset;
    int32_t count, cells, tiles, tile_cells, copy_shift, staged_bytes;
} gpu_counting;

/* What a histogram's cells add up. */
#define GPU_COUNTS 0
#define GPU_INTEGERS 1
#define GPU_DOUBLES 2

/* A unit is 32 bits of one weight row. A CPU packs them as [panel][unit][column], and a GPU as
 * [panel][column][unit], which is a plain matrix. A panel of a gated layer has gates in its first
 * half, and their partners in its second. */
typedef struct gpu_packed {
    int64_t outputs, depth, panels, units;
    int32_t panel, is_gated;
} gpu_packed;

typedef struct gpu_packing {
    gpu_packed shape;
    int64_t offset, row_stride;
    int32_t bits, size; /* of a field in a unit, and of its element in bytes */
    int32_t fields, unpacks;
} gpu_packing;

/* An offset is negative where there is no such vector. */
typedef struct gpu_folding {
    gpu_packed shape;
    int64_t maxima_offset, maxima_stride, factors_offset, bias_offset;
    float range, gain;
} gpu_folding;

/* An input row is 2^exponent times the sum of its terms of codes, each at a step, and its outliers.
 */
typedef struct gpu_row {
    float steps[GPU_MOST_TERMS], values[GPU_MOST_OUTLIERS];
    int32_t features[GPU_MOST_OUTLIERS];
    int32_t terms, outliers, exponent;
    int32_t further; /* the row of codes that holds its second term, and is followed by its third */
} gpu_row;

/* So many rows from `first`. The layouts are of the rows' starts. */
typedef struct gpu_linear {
    gpu_packed shape;
    gpu_layout x, addend, result;
    int64_t x_stride, addend_stride, result_stride;
    int64_t first, rows, groups, scale_units;
    int64_t x_max_offset, x_max_stride, largest_offset; /* negative offsets: none */
    int32_t group_runs;                                 /* of 16 features, in an int4 group */
    int32_t has_input_scales, has_importance, activation, is_gate;
    int32_t compacts; /* further terms leave no gaps, so a counter hands out their rows */
    float input_max, alpha, addend_scale, result_max;
} gpu_linear;

/* What a map gives, and the bits of its constants' parts. */
enum { GPU_SAME, GPU_TRUTH, GPU_PART };

typedef struct gpu_map {
    gpu_layout result, inputs[3];
    uint64_t constants[3][2];
    int64_t count;
    int32_t operation, gives;
} gpu_map;

/* The elements that one thread adds up in turn. */
enum { GPU_PIECE = 32 };

/* Results, and their places if they are sought, are stored as [piece][row]. */
typedef struct gpu_reduce {
    gpu_layout kept, reduced;
    int64_t rows, length, pieces, result_offset, places_offset;
    int32_t reduction, finds_place, has_places, is_teamed, result_dtype, result_size;
} gpu_reduce;

/* The layouts are of the rows' starts, here and in gpu_normalize. */
typedef struct gpu_scan {
    gpu_layout source, result;
    int64_t source_stride, result_stride, rows, length, pieces;
    int32_t reduction, carry_size;
} gpu_scan;

typedef struct gpu_normalize {
    gpu_layout source, result, weight, bias;
    int64_t source_stride, result_stride, rows, length;
    int32_t kind;
    float epsilon;
} gpu_normalize;

typedef struct gpu_index {
    gpu_layout values, table, indices;
    int64_t count, length, stride;
    int32_t scatters, accumulates, skew, unused; /* the table's address is `skew` past a word's */
} gpu_index;

typedef struct gpu_positions {
    int64_t count, length, result_offset;
} gpu_positions;

typedef struct gpu_search {
    gpu_layout values;
    int64_t count, length, sorted_offset, sorted_stride, result_offset, from_right;
} gpu_search;

typedef struct gpu_sort {
    gpu_layout source, values, indices;
    int64_t rows, length, run, descending;
} gpu_sort;

enum { GPU_MATMUL_ROWS = 4, GPU_MATMUL_CPU_COLUMNS = 8 };

/* The layouts are of the matrices' starts. */
typedef struct gpu_matmul {
    gpu_layout a, b;
    int64_t batches, rows, columns, depth, a_row, a_depth, b_row, b_depth, result_offset;
} gpu_matmul;

/* A step through the depth stages this many units. Rows are padded to it. */
enum { GPU_STAGE = 16 };
/* The rows that a group takes, when it finishes a library's sums. */
enum { GPU_FINISHED_ROWS = 16 };

#define GPU_FEATURES_IN_UNIT(dtype) \
    ((dtype) == FR_INT4 ? 8 : (dtype) == FR_INT8 ? 4 : (dtype) == FR_FLOAT32 ? 1 : 2)

#endif
