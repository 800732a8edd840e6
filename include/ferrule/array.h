/* Arrays: the operations of the Python Array API standard, 2025.12, under the same names.
 *
 * ferrule.h has the rules for errors and ownership. The last argument receives a new reference.
 * Operands broadcast, and must be on one device. An axis may count from the end. Where the standard
 * leaves a result open, it is NumPy's; docs/array-api.md lists the exceptions. */
#ifndef FERRULE_ARRAY_H
#define FERRULE_ARRAY_H

#include "ferrule.h"
#include "operations.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A shape, or some axes. As axes, NULL stands for all of them. */
typedef struct fr_integers {
    int count;
    int64_t values[FR_MAX_DIMS];
} fr_integers;

/* A tensor; or else a number, which takes the type of the tensors beside it if it is of their kind.
 * A number's dtype says only its kind: FR_BOOL, FR_INT64, FR_FLOAT64 or FR_COMPLEX128. */
typedef struct fr_value {
    const fr_tensor *tensor;
    fr_number number;
    double imaginary;
} fr_value;

static inline fr_value fr_value_of(const fr_tensor *tensor) {
    fr_value value = {tensor, {0, 0, FR_DTYPE_DEFAULT}, 0};
    return value;
}

static inline fr_value fr_value_of_float(double number) {
    fr_value value = {NULL, {number, 0, FR_FLOAT64}, 0};
    return value;
}

FR_API fr_value fr_value_of_int(int64_t number);
FR_API fr_value fr_value_of_unsigned(uint64_t number);
/* The one element of a tensor of any type. */
FR_API fr_status fr_item(const fr_tensor *x, fr_value *value);

/* ---- Types ---- */

/* FR_DTYPE_DEFAULT, on either side, stands for no type yet. */
FR_API fr_dtype fr_promote(fr_dtype a, fr_dtype b);
/* The type that tensors of `dtype` and a number have together. */
FR_API fr_dtype fr_promote_number(fr_dtype dtype, fr_value number);
/* Whether every value of one type is a value of the other, of the same kind. */
FR_API bool fr_can_cast(fr_dtype from, fr_dtype to);
/* A copy whose axes lie in memory in the same order as x's. */
FR_API fr_status fr_astype(const fr_tensor *x, fr_dtype dtype, fr_tensor **result);

/* ---- Creation. FR_DTYPE_DEFAULT is the type of the numbers given. ---- */

FR_API fr_status fr_full(const fr_integers *shape, fr_value fill, fr_dtype dtype, fr_queue *queue,
                         fr_tensor **result);
FR_API fr_status fr_arange(fr_value start, fr_value stop, fr_value step, fr_dtype dtype,
                           fr_queue *queue, fr_tensor **result);
FR_API fr_status fr_linspace(fr_value start, fr_value stop, int64_t count, bool endpoint,
                             fr_dtype dtype, fr_queue *queue, fr_tensor **result);
FR_API fr_status fr_eye(int64_t rows, int64_t columns, int64_t k, fr_dtype dtype, fr_queue *queue,
                        fr_tensor **result);
/* triu, or else tril. */
FR_API fr_status fr_triangle(const fr_tensor *x, bool is_upper, int64_t k, fr_tensor **result);
/* The grid of the vector at `which`. `is_cartesian` is indexing="xy". */
FR_API fr_status fr_meshgrid(size_t count, const fr_tensor *const *vectors, size_t which,
                             bool is_cartesian, fr_tensor **result);

/* ---- Element-wise ---- */

/* NULL for a value that is no operation. */
FR_API const char *fr_operation_name(fr_operation operation);
FR_API int fr_operation_operands(fr_operation operation);
/* The result lies in memory as the operands do. If there is an `out`, it receives the result, and
 * `result` may be NULL. The operands must broadcast to it, and may overlap it in any way. It must
 * not be of a lesser kind than the result, as integers are to floats. */
FR_API fr_status fr_map(fr_operation operation, const fr_value *operands, fr_tensor *out,
                        fr_tensor **result);
/* Keeps x's type. Either bound may be NULL. */
FR_API fr_status fr_clip(const fr_tensor *x, const fr_value *least, const fr_value *most,
                         fr_tensor **result);

/* ---- Views. These copy nothing, but for a reshape that must. ---- */

typedef enum fr_copying { FR_COPY_IF_NEEDED, FR_COPY_ALWAYS, FR_COPY_NEVER } fr_copying;

FR_API fr_status fr_reshape(const fr_tensor *x, const fr_integers *shape, fr_copying copy,
                            fr_tensor **result);
FR_API fr_status fr_permute_dims(const fr_tensor *x, const fr_integers *axes, fr_tensor **result);
FR_API fr_status fr_moveaxis(const fr_tensor *x, const fr_integers *from, const fr_integers *to,
                             fr_tensor **result);
FR_API fr_status fr_matrix_transpose(const fr_tensor *x, fr_tensor **result);
FR_API fr_status fr_expand_dims(const fr_tensor *x, const fr_integers *axes, fr_tensor **result);
FR_API fr_status fr_squeeze(const fr_tensor *x, const fr_integers *axes, fr_tensor **result);
FR_API fr_status fr_flip(const fr_tensor *x, const fr_integers *axes, fr_tensor **result);
FR_API fr_status fr_broadcast_to(const fr_tensor *x, const fr_integers *shape, fr_tensor **result);
/* Widens `joint`, which starts with no axes, to take in another shape. */
FR_API fr_status fr_broadcast_shapes(fr_integers *joint, int ndim, const int64_t *shape);
/* Any other look at the bytes that x spans. `offset` counts from x's first element, and it and the
 * strides are in bytes. */
FR_API fr_status fr_as_strided(const fr_tensor *x, fr_dtype dtype, const fr_integers *shape,
                               const int64_t *strides, int64_t offset, fr_tensor **result);

/* ---- Joining and repeating. An `axis` that is NULL flattens first. ---- */

FR_API fr_status fr_concat(size_t count, const fr_tensor *const *arrays, const int64_t *axis,
                           fr_tensor **result);
FR_API fr_status fr_stack(size_t count, const fr_tensor *const *arrays, int64_t axis,
                          fr_tensor **result);
FR_API fr_status fr_roll(const fr_tensor *x, const fr_integers *shifts, const fr_integers *axes,
                         fr_tensor **result);
FR_API fr_status fr_tile(const fr_tensor *x, const fr_integers *repetitions, fr_tensor **result);
FR_API fr_status fr_repeat(const fr_tensor *x, fr_value repeats, const int64_t *axis,
                           fr_tensor **result);

/* ---- Indexing. An index out of range is FR_ERROR_INDEX, and nothing is then written. ---- */

typedef enum fr_index_kind {
    FR_INDEX_AT,
    FR_INDEX_SLICE,
    FR_INDEX_NEW_AXIS,
    FR_INDEX_ELLIPSIS,
    FR_INDEX_TENSOR
} fr_index_kind;

typedef struct fr_index {
    fr_index_kind kind;
    /* FR_INDEX_AT has only a start. A slice is clipped as Python's are, so INT64_MIN and INT64_MAX
     * stand for its ends. */
    int64_t start, stop, step;
    const fr_tensor *tensor; /* integers, or a mask */
} fr_index;

/* x[key], which is a view unless the key has a tensor. */
FR_API fr_status fr_get(const fr_tensor *x, int count, const fr_index *key, fr_tensor **result);
/* x[key] = value, or with `accumulates`, adds it as often as the key names an element. */
FR_API fr_status fr_set(fr_tensor *x, int count, const fr_index *key, fr_value value,
                        bool accumulates);
FR_API fr_status fr_take(const fr_tensor *x, const fr_tensor *indices, const int64_t *axis,
                         fr_tensor **result);
FR_API fr_status fr_take_along_axis(const fr_tensor *x, const fr_tensor *indices, int64_t axis,
                                    fr_tensor **result);
FR_API fr_status fr_put_along_axis(fr_tensor *x, const fr_tensor *indices, int64_t axis,
                                   fr_value value, bool accumulates);
/* `coordinates` receives a vector for each axis of x. */
FR_API fr_status fr_nonzero(const fr_tensor *x, fr_tensor **coordinates);

/* ---- Reductions. Sums of floats are pairwise, and the same for any number of threads. ---- */

/* `dtype` is the one to compute in, or FR_DTYPE_DEFAULT. FR_MIN and FR_MAX in FR_BOOL are `all`
 * and `any`. */
FR_API fr_status fr_reduce(fr_reduction reduction, const fr_tensor *x, const fr_integers *axes,
                           bool keepdims, fr_dtype dtype, fr_tensor **result);
FR_API fr_status fr_count_nonzero(const fr_tensor *x, const fr_integers *axes, bool keepdims,
                                  fr_tensor **result);
FR_API fr_status fr_mean(const fr_tensor *x, const fr_integers *axes, bool keepdims,
                         fr_tensor **result);
/* var, or with `takes_root`, std. */
FR_API fr_status fr_variance(const fr_tensor *x, const fr_integers *axes, bool keepdims,
                             double correction, bool takes_root, fr_tensor **result);
/* Of FR_SUM or FR_PROD. `axis` may be NULL for a vector. */
FR_API fr_status fr_cumulative(fr_reduction reduction, const fr_tensor *x, const int64_t *axis,
                               fr_dtype dtype, bool include_initial, fr_tensor **result);
/* `before` and `after` may be NULL. */
FR_API fr_status fr_diff(const fr_tensor *x, int64_t axis, int64_t order, const fr_tensor *before,
                         const fr_tensor *after, fr_tensor **result);

/* ---- Sorting and sets. Sorts are stable, and count NaN as the greatest value. ---- */

/* Either result may be NULL. */
FR_API fr_status fr_sort(const fr_tensor *x, int64_t axis, bool descending, fr_tensor **values,
                         fr_tensor **indices);
/* `sorter` may be NULL. */
FR_API fr_status fr_searchsorted(const fr_tensor *sorted, fr_value values, bool from_right,
                                 const fr_tensor *sorter, fr_tensor **result);
/* The values come sorted. The other results may be NULL. */
FR_API fr_status fr_unique(const fr_tensor *x, fr_tensor **values, fr_tensor **indices,
                           fr_tensor **inverse, fr_tensor **counts);
FR_API fr_status fr_isin(fr_value x, fr_value set, bool invert, fr_tensor **result);

/* ---- Products ---- */

FR_API fr_status fr_matmul(const fr_tensor *a, const fr_tensor *b, fr_tensor **result);
FR_API fr_status fr_tensordot(const fr_tensor *a, const fr_tensor *b, const fr_integers *a_axes,
                              const fr_integers *b_axes, fr_tensor **result);
FR_API fr_status fr_vecdot(const fr_tensor *a, const fr_tensor *b, int64_t axis,
                           fr_tensor **result);

/* ---- Between layers. The result has x's type, which must be a real float. ---- */

FR_API fr_status fr_softmax(const fr_tensor *x, int64_t axis, bool takes_log, fr_tensor **result);
/* Over the last axis. `weight` and `bias` are vectors, or NULL. */
FR_API fr_status fr_layer_norm(const fr_tensor *x, const fr_tensor *weight, const fr_tensor *bias,
                               double epsilon, fr_tensor **result);

#ifdef __cplusplus
}
#endif

#endif
