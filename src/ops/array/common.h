/* What the array operations share: axes, layouts, and short ways to compose them. */
#ifndef FR_OPS_ARRAY_COMMON_H
#define FR_OPS_ARRAY_COMMON_H

#include <ferrule/array.h>
#include <inttypes.h>

#include "base/dtype.h"
#include "base/error.h"
#include "core/dispatch.h"
#include "core/layout.h"
#include "ops/transfer.h"

/* Declares a tensor that `function` makes, and that is released when the block ends. */
#define FR_MAKE(name, function, ...) \
    FR_LOCAL(name);                  \
    FR_TRY(function(__VA_ARGS__, &(name)))

#define FR_OPERATION(operation, ...) FR_OP_##operation, ((const fr_value[]){__VA_ARGS__})
#define FR_MAP(name, ...) FR_MAKE(name, fr_map, FR_OPERATION(__VA_ARGS__), NULL)
#define FR_MAP_INTO(out, ...) FR_TRY(fr_map(FR_OPERATION(__VA_ARGS__), out, NULL))
#define FR_LIST(...) (&(const fr_integers){FR_COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* Ends a function with a local tensor as its result. */
static inline fr_status fr_give(fr_tensor **local, fr_tensor **result) {
    if (result)
        *result = fr_pass_on(local);
    return FR_OK;
}

static inline fr_kind fr_kind_of(const fr_tensor *x) {
    return fr_dtypes[x->view.dtype].kind;
}

static inline bool fr_is_integer(fr_dtype dtype) {
    return fr_dtypes[dtype].kind == FR_KIND_SIGNED || fr_dtypes[dtype].kind == FR_KIND_UNSIGNED;
}

/* Arithmetic on 16-bit floats is done in float32. */
static inline fr_dtype fr_working_dtype(fr_dtype dtype) {
    return dtype == FR_FLOAT16 || dtype == FR_BFLOAT16 ? FR_FLOAT32 : dtype;
}

/* ---- axes.c ---- */

fr_status fr_check_count(const char *operation, const char *name, const fr_integers *list);
fr_status fr_find_axis(const char *operation, int64_t axis, int ndim, int *found);
/* A bit for each axis. */
fr_status fr_find_axes(const char *operation, const fr_integers *axes, int ndim, uint64_t *found);
fr_status fr_join_shape(const char *operation, fr_integers *joint, int ndim, const int64_t *shape);
/* Fails, calling x `name`, unless it broadcasts to the shape. */
fr_status fr_check_broadcast(const char *operation, const char *name, const fr_tensor *x, int ndim,
                             const int64_t *shape);
void fr_shape_of(const fr_tensor *x, fr_integers *shape);
/* Fails, naming both devices, unless the two share one. NULL passes. */
fr_status fr_check_together(const char *operation, const fr_tensor *a, const fr_tensor *b);

/* ---- views.c ---- */

/* A view in the making. It counts axes past the limit, and fails when it is used. */
typedef struct fr_layout {
    int ndim;
    int64_t offset, shape[FR_MAX_DIMS], strides[FR_MAX_DIMS];
} fr_layout;

static inline void fr_layout_add(fr_layout *layout, int64_t length, int64_t stride) {
    if (layout->ndim < FR_MAX_DIMS) {
        layout->shape[layout->ndim] = length;
        layout->strides[layout->ndim] = stride;
    }
    layout->ndim++;
}

/* Adds x's axes from `first` up to `end`. */
void fr_layout_add_axes(fr_layout *layout, const fr_tensor *x, int first, int end);
/* Starts with x's axes before `end`. */
void fr_layout_start(fr_layout *layout, const fr_tensor *x, int end);
fr_status fr_view_as(const fr_tensor *x, const fr_layout *layout, fr_tensor **view);

fr_status fr_narrow(const fr_tensor *x, int axis, int64_t start, int64_t length, fr_tensor **view);
/* A vector, which is a view if it can be. */
fr_status fr_flatten(const fr_tensor *x, fr_tensor **vector);
/* x flattened if `axis` is NULL, and the axis to work along. */
fr_status fr_along(const char *operation, const fr_tensor *x, const int64_t *axis, int *found,
                   fr_tensor **result);
/* A view with `axis` last, or NULL for NULL. */
fr_status fr_axis_last(const fr_tensor *x, int axis, fr_tensor **view);
/* The real parts of a complex tensor, or the imaginary ones. */
fr_status fr_complex_part(const fr_tensor *x, bool is_imaginary, fr_tensor **view);

/* ---- values.c ---- */

/* Fails if an integer is out of the range of `dtype`. */
fr_status fr_constant_of(const char *operation, fr_value number, fr_dtype dtype,
                         fr_constant *constant);
/* These two are for integer types. */
fr_number fr_end_of_range(fr_dtype dtype, bool is_top);
bool fr_number_fits(fr_number whole, fr_dtype dtype);
/* x itself if it has the type already, and else a copy. */
fr_status fr_in_dtype(const fr_tensor *x, fr_dtype dtype, fr_tensor **result);
/* The same for a value. A number goes to `queue`. */
fr_status fr_tensor_of(fr_value value, fr_dtype dtype, fr_queue *queue, fr_tensor **result);
/* The type that tensors and numbers have together. */
fr_dtype fr_promote_values(int count, const fr_value *values);
/* Bool, then integers, floats and complex numbers. */
int fr_rank_of(fr_dtype dtype);
/* Lies in memory as `model` does, if that has as many axes. It may be NULL. */
fr_status fr_empty_after(const fr_tensor *model, fr_queue *queue, fr_dtype dtype,
                         const fr_integers *shape, fr_tensor **result);

/* ---- map.c ---- */

/* Sets all of `out` to a number. */
fr_status fr_fill(const char *operation, fr_tensor *out, fr_value number);

/* ---- gather.c ---- */

/* The flat positions of a mask's true elements, as int64. */
fr_status fr_positions(const fr_tensor *mask, fr_tensor **positions);
/* A vector for each axis of a shape. */
fr_status fr_unravel(const fr_tensor *positions, int ndim, const int64_t *shape,
                     fr_tensor **coordinates);
/* `indices` as int64, once they are known to lie within an axis. */
fr_status fr_check_indices(const char *operation, const fr_tensor *indices, int axis,
                           int64_t length, fr_tensor **checked);

/* Elements of a table, whose first axis is the one that is indexed. Its others, and the indices,
 * broadcast to `shape`. */
typedef struct fr_selection {
    fr_tensor *table, *indices;
    fr_integers shape;
} fr_selection;

static inline void fr_end_selection(fr_selection *selection) {
    fr_tensor_release(selection->table);
    fr_tensor_release(selection->indices);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration. */
#define FR_SELECTION(name)                                        \
    fr_selection name __attribute__((cleanup(fr_end_selection))); \
    (name).table = (name).indices = NULL;                         \
    (name).shape.count = 0

fr_status fr_gather_selection(const char *operation, const fr_selection *selection,
                              fr_tensor **result);
fr_status fr_scatter_selection(const char *operation, const fr_selection *selection, fr_value value,
                               bool accumulates);
/* vector[indices], for int64 indices that are known to be in range. */
fr_status fr_pick(const fr_tensor *vector, const fr_tensor *indices, fr_tensor **result);

#endif
