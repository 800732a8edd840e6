/* Matrix products. */
#include <stdlib.h>

#include "ops/array/common.h"

/* result = a * b^T, for operands of the result's type. */
static fr_status multiply_reals(const fr_tensor *a, const fr_tensor *b, fr_tensor *result) {
    if (a->view.shape[a->view.ndim - 1] == 0)
        return fr_fill("matmul", result, fr_value_of_int(0));
    /* A GPU gives each result one thread, which would leave a lone dot product to crawl. */
    if (result->count == 1 && !fr_tensor_device(result)->is_cpu) {
        FR_MAP(terms, MULTIPLY, fr_value_of(a), fr_value_of(b));
        FR_MAKE(sum, fr_reduce, FR_SUM, terms, NULL, true, result->view.dtype);
        return fr_tensor_copy(sum, result);
    }
    fr_matmul_args args = {sizeof args, &a->view, &b->view, &result->view};
    return fr_dispatch(&(fr_launch){"matmul", FR_PRIMITIVE_MATMUL, &args,
                                    FR_OPERANDS({"x1", a}, {"x2", b}, {"the result", result}),
                                    .is_empty = result->count == 0, .may_stop = true});
}

/* Packed, since each is read twice. */
static fr_status copy_part(const fr_tensor *x, bool is_imaginary, fr_tensor **copy) {
    FR_MAKE(part, fr_complex_part, x, is_imaginary);
    return fr_astype(part, FR_DTYPE_DEFAULT, copy);
}

static fr_status multiply_complex(const fr_tensor *a, const fr_tensor *b, fr_tensor *result) {
    FR_MAKE(a_real, copy_part, a, false);
    FR_MAKE(a_imaginary, copy_part, a, true);
    FR_MAKE(b_real, copy_part, b, false);
    FR_MAKE(b_imaginary, copy_part, b, true);
    FR_MAKE(first, fr_tensor_empty, result->queue, a_real->view.dtype, result->view.ndim,
            result->view.shape);
    FR_MAKE(second, fr_tensor_empty, result->queue, a_real->view.dtype, result->view.ndim,
            result->view.shape);
    for (int part = 0; part < 2; part++) {
        FR_TRY(multiply_reals(a_real, part ? b_imaginary : b_real, first));
        FR_TRY(multiply_reals(a_imaginary, part ? b_real : b_imaginary, second));
        FR_MAKE(place, fr_complex_part, result, part);
        FR_TRY(fr_map(part ? FR_OP_ADD : FR_OP_SUBTRACT,
                      (fr_value[]){fr_value_of(first), fr_value_of(second)}, place, NULL));
    }
    return FR_OK;
}

/* Integers wrap, so a wider type gives the same low bits. Bools are counted. */
static fr_dtype product_dtype(fr_dtype dtype) {
    return dtype >= FR_FLOAT16          ? fr_working_dtype(dtype)
           : fr_dtypes[dtype].size == 8 ? FR_INT64
                                        : FR_INT32;
}

/* With the summed axis last, and a vector as one row. */
static fr_status as_rows(const fr_tensor *x, bool is_right, fr_dtype dtype, fr_tensor **rows) {
    FR_MAKE(cast, fr_in_dtype, x, dtype);
    if (x->view.ndim == 1)
        return fr_expand_dims(cast, FR_LIST(0), rows);
    return fr_axis_last(cast, x->view.ndim - 1 - is_right, rows);
}

fr_status fr_matmul(const fr_tensor *a, const fr_tensor *b, fr_tensor **result) {
    FR_REQUIRE("matmul", a);
    FR_REQUIRE("matmul", b);
    FR_REQUIRE("matmul", result);
    FR_TRY(fr_check_together("matmul", a, b));
    const int a_axes = a->view.ndim, b_axes = b->view.ndim;
    if (a_axes == 0 || b_axes == 0 ||
        a->view.shape[a_axes - 1] != b->view.shape[b_axes - 1 - (b_axes > 1)])
        return fr_fail(FR_ERROR_VALUE,
                       "matmul: the shapes %s and %s have no axis to sum over in common",
                       fr_shape_phrase(a_axes, a->view.shape).text,
                       fr_shape_phrase(b_axes, b->view.shape).text);
    const fr_dtype dtype = fr_promote(a->view.dtype, b->view.dtype), working = product_dtype(dtype);
    FR_MAKE(left, as_rows, a, false, working);
    FR_MAKE(right, as_rows, b, true, working);
    fr_integers shape;
    shape.count = 0;
    FR_TRY(fr_join_shape("matmul", &shape, left->view.ndim - 2, left->view.shape));
    FR_TRY(fr_join_shape("matmul", &shape, right->view.ndim - 2, right->view.shape));
    const int64_t rows = shape.values[shape.count] = left->view.shape[left->view.ndim - 2];
    const int64_t columns = shape.values[shape.count + 1] = right->view.shape[right->view.ndim - 2];
    FR_MAKE(product, fr_tensor_empty, a->queue, working, shape.count + 2, shape.values);
    FR_TRY(fr_dtypes[dtype].kind == FR_KIND_COMPLEX ? multiply_complex(left, right, product)
                                                    : multiply_reals(left, right, product));
    FR_MAKE(cast, fr_in_dtype, product, dtype);
    if (a_axes > 1 && b_axes > 1)
        return fr_give(&cast, result);
    shape.values[shape.count] = a_axes > 1 ? rows : columns;
    return fr_tensor_reshape(cast, shape.count + (a_axes > 1 || b_axes > 1), shape.values, result);
}

/* A matrix of the other axes by the summed ones. The other axes' lengths are added to `shape`. */
static fr_status as_matrix(const fr_tensor *x, const fr_integers *summed, fr_layout *shape,
                           fr_tensor **matrix) {
    uint64_t mask;
    FR_TRY(fr_find_axes("tensordot", summed, x->view.ndim, &mask));
    fr_integers order = {0};
    int64_t lengths[] = {1, 1};
    for (int axis = 0; axis < x->view.ndim; axis++) {
        lengths[mask >> axis & 1] *= x->view.shape[axis];
        if (!(mask >> axis & 1)) {
            order.values[order.count++] = axis;
            fr_layout_add(shape, x->view.shape[axis], 0);
        }
    }
    for (int i = 0; i < summed->count; i++)
        order.values[order.count++] = summed->values[i];
    FR_MAKE(ordered, fr_permute_dims, x, &order);
    return fr_reshape(ordered, FR_LIST(lengths[0], lengths[1]), FR_COPY_IF_NEEDED, matrix);
}

static int64_t length_at(const fr_tensor *x, int64_t axis) {
    return x->view.shape[axis < 0 ? axis + x->view.ndim : axis];
}

fr_status fr_tensordot(const fr_tensor *a, const fr_tensor *b, const fr_integers *a_axes,
                       const fr_integers *b_axes, fr_tensor **result) {
    FR_REQUIRE("tensordot", a);
    FR_REQUIRE("tensordot", b);
    FR_REQUIRE("tensordot", a_axes);
    FR_REQUIRE("tensordot", b_axes);
    FR_REQUIRE("tensordot", result);
    fr_layout shape;
    shape.ndim = 0;
    FR_MAKE(left, as_matrix, a, a_axes, &shape);
    FR_MAKE(right, as_matrix, b, b_axes, &shape);
    bool fits = a_axes->count == b_axes->count;
    for (int i = 0; fits && i < a_axes->count; i++)
        fits = length_at(a, a_axes->values[i]) == length_at(b, b_axes->values[i]);
    if (!fits)
        return fr_fail(FR_ERROR_VALUE,
                       "tensordot: the axes %s of shape %s do not match the axes %s of shape %s",
                       fr_shape_phrase(a_axes->count, a_axes->values).text,
                       fr_shape_phrase(a->view.ndim, a->view.shape).text,
                       fr_shape_phrase(b_axes->count, b_axes->values).text,
                       fr_shape_phrase(b->view.ndim, b->view.shape).text);
    FR_MAKE(columns, fr_matrix_transpose, right);
    FR_MAKE(product, fr_matmul, left, columns);
    return fr_tensor_reshape(product, shape.ndim, shape.shape, result);
}

fr_status fr_vecdot(const fr_tensor *a, const fr_tensor *b, int64_t axis, fr_tensor **result) {
    FR_REQUIRE("vecdot", a);
    FR_REQUIRE("vecdot", b);
    int a_axis, b_axis;
    FR_TRY(fr_find_axis("vecdot", axis, a->view.ndim, &a_axis));
    FR_TRY(fr_find_axis("vecdot", axis, b->view.ndim, &b_axis));
    if (a->view.shape[a_axis] != b->view.shape[b_axis])
        return fr_fail(FR_ERROR_VALUE,
                       "vecdot: along axis %" PRId64 ", x1 has length %" PRId64
                       ", but x2 has %" PRId64,
                       axis, a->view.shape[a_axis], b->view.shape[b_axis]);
    FR_LOCAL(conjugate);
    if (fr_kind_of(a) == FR_KIND_COMPLEX)
        FR_TRY(fr_map(FR_OPERATION(CONJ, fr_value_of(a)), NULL, &conjugate));
    FR_MAKE(left, fr_axis_last, conjugate ? conjugate : a, a_axis);
    FR_MAKE(right, fr_axis_last, b, b_axis);
    /* Where the vectors lie side by side, it is quicker to go along all of them at once. */
    if (fr_tensor_has_shape(left, right->view.ndim, right->view.shape) &&
        a->view.dtype >= FR_FLOAT32 && a->view.ndim > 1 &&
        llabs(a->view.strides[a_axis]) > fr_dtypes[a->view.dtype].size) {
        FR_MAP(terms, MULTIPLY, fr_value_of(left), fr_value_of(right));
        return fr_reduce(FR_SUM, terms, FR_LIST(-1), false, FR_DTYPE_DEFAULT, result);
    }
    FR_MAKE(rows, fr_expand_dims, left, FR_LIST(-2));
    FR_MAKE(columns, fr_expand_dims, right, FR_LIST(-1));
    FR_MAKE(products, fr_matmul, rows, columns);
    return fr_squeeze(products, FR_LIST(-2, -1), result);
}
