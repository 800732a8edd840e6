/* Reductions, sorting, sets, products, and the operations between layers. */
#include "namespace.h"

/* The arguments that follow go to the C function, after x's. */
#define DEFINE_OVER_AXES(name, ...)                                                                \
    FUNCTION(array_##name) {                                                                       \
        TENSOR(x);                                                                                 \
        AXES(axes);                                                                                \
        int keepdims = 0;                                                                          \
        PARSE("O&|$O&p:" #name, NAMES("", "axis", "keepdims"), to_tensor, &x, to_integers_or_none, \
              &axes, &keepdims);                                                                   \
        return ARRAY_FROM(is_light(x), __VA_ARGS__);                                               \
    }
#define OVER x, axes.given, keepdims
DEFINE_OVER_AXES(min, fr_reduce, FR_MIN, OVER, FR_DTYPE_DEFAULT)
DEFINE_OVER_AXES(max, fr_reduce, FR_MAX, OVER, FR_DTYPE_DEFAULT)
DEFINE_OVER_AXES(argmin, fr_reduce, FR_ARGMIN, OVER, FR_DTYPE_DEFAULT)
DEFINE_OVER_AXES(argmax, fr_reduce, FR_ARGMAX, OVER, FR_DTYPE_DEFAULT)
DEFINE_OVER_AXES(all, fr_reduce, FR_MIN, OVER, FR_BOOL)
DEFINE_OVER_AXES(any, fr_reduce, FR_MAX, OVER, FR_BOOL)
DEFINE_OVER_AXES(count_nonzero, fr_count_nonzero, OVER)
DEFINE_OVER_AXES(mean, fr_mean, OVER)

#define DEFINE_TOTALS(name, reduction)                                                           \
    FUNCTION(name) {                                                                             \
        TENSOR(x);                                                                               \
        AXES(axes);                                                                              \
        fr_dtype dtype = FR_DTYPE_DEFAULT;                                                       \
        int keepdims = 0;                                                                        \
        PARSE("O&|$O&O&p:" #name, NAMES("", "axis", "dtype", "keepdims"), to_tensor, &x,         \
              to_integers_or_none, &axes, to_dtype, &dtype, &keepdims);                          \
        return ARRAY_FROM(is_light(x), fr_reduce, reduction, OVER, dtype);                       \
    }                                                                                            \
    FUNCTION(cumulative_##name) {                                                                \
        TENSOR(x);                                                                               \
        optional_integer axis = {0};                                                             \
        fr_dtype dtype = FR_DTYPE_DEFAULT;                                                       \
        int initial = 0;                                                                         \
        PARSE("O&|$O&O&p:cumulative_" #name, NAMES("", "axis", "dtype", "include_initial"),      \
              to_tensor, &x, to_integer_or_none, &axis, to_dtype, &dtype, &initial);             \
        return ARRAY_FROM(is_light(x), fr_cumulative, reduction, x, axis.given, dtype, initial); \
    }
DEFINE_TOTALS(sum, FR_SUM)
DEFINE_TOTALS(prod, FR_PROD)

#define DEFINE_SPREAD(name, takes_root)                                                      \
    FUNCTION(name) {                                                                         \
        TENSOR(x);                                                                           \
        AXES(axes);                                                                          \
        double correction = 0;                                                               \
        int keepdims = 0;                                                                    \
        PARSE("O&|$O&dp:" #name, NAMES("", "axis", "correction", "keepdims"), to_tensor, &x, \
              to_integers_or_none, &axes, &correction, &keepdims);                           \
        return ARRAY_FROM(is_light(x), fr_variance, OVER, correction, takes_root);           \
    }
DEFINE_SPREAD(var, false)
DEFINE_SPREAD(std, true)

FUNCTION(diff) {
    TENSOR(x);
    TENSOR(before);
    TENSOR(after);
    int64_t axis = -1, order = 1;
    PARSE("O&|$O&O&O&O&:diff", NAMES("", "axis", "n", "prepend", "append"), to_tensor, &x,
          to_integer, &axis, to_integer, &order, to_tensor_or_none, &before, to_tensor_or_none,
          &after);
    return COMPUTED_BY(fr_diff, x, axis, order, before, after);
}

static fr_status sort_one(const fr_tensor *x, int64_t axis, bool descending, bool gives_indices,
                          fr_tensor **result) {
    return fr_sort(x, axis, descending, gives_indices ? NULL : result,
                   gives_indices ? result : NULL);
}

#define DEFINE_SORT(name, gives_indices)                                                   \
    FUNCTION(name) {                                                                       \
        TENSOR(x);                                                                         \
        int64_t axis = -1;                                                                 \
        int descending = 0, stable;                                                        \
        PARSE("O&|$O&pp:" #name, NAMES("", "axis", "descending", "stable"), to_tensor, &x, \
              to_integer, &axis, &descending, &stable);                                    \
        return ARRAY_FROM(is_light(x), sort_one, x, axis, descending, gives_indices);      \
    }
DEFINE_SORT(sort, false)
DEFINE_SORT(argsort, true)

FUNCTION(searchsorted) {
    TENSOR(sorted);
    OPERAND(values);
    TENSOR(sorter);
    const char *side = "left";
    PARSE("O&O&|$sO&:searchsorted", NAMES("", "", "side", "sorter"), to_tensor, &sorted, to_operand,
          &values, &side, to_tensor_or_none, &sorter);
    if (strcmp(side, "left") != 0 && strcmp(side, "right") != 0)
        return PyErr_Format(PyExc_ValueError, "searchsorted: side must be 'left' or 'right'");
    return ARRAY_FROM(is_light(sorted) && is_light(values.value.tensor), fr_searchsorted, sorted,
                      values.value, *side == 'r', sorter);
}

FUNCTION(unique) {
    TENSOR(x);
    int wanted[3];
    fr_tensor *parts[4] = {0};
    PARSE("O&ppp:unique", NAMES("", "indices", "inverse", "counts"), to_tensor, &x, &wanted[0],
          &wanted[1], &wanted[2]);
    if (CHECK_UNLESS_LIGHT(is_light(x), fr_unique(x, parts, wanted[0] ? &parts[1] : NULL,
                                                  wanted[1] ? &parts[2] : NULL,
                                                  wanted[2] ? &parts[3] : NULL)) < 0)
        return NULL;
    return array_tuple(4, parts);
}

FUNCTION(isin) {
    OPERAND(x);
    OPERAND(set);
    int invert = 0;
    PARSE("O&O&|$p:isin", NAMES("", "", "invert"), to_operand, &x, to_operand, &set, &invert);
    return COMPUTED_BY(fr_isin, x.value, set.value, invert);
}

FUNCTION(matmul) {
    TENSOR(a);
    TENSOR(b);
    PARSE("O&O&:matmul", NAMES("", ""), to_tensor, &a, to_tensor, &b);
    return ARRAY_FROM(is_light(a) && is_light(b), fr_matmul, a, b);
}

FUNCTION(vecdot) {
    TENSOR(a);
    TENSOR(b);
    int64_t axis = -1;
    PARSE("O&O&|$O&:vecdot", NAMES("", "", "axis"), to_tensor, &a, to_tensor, &b, to_integer,
          &axis);
    return ARRAY_FROM(is_light(a) && is_light(b), fr_vecdot, a, b, axis);
}

/* A count stands for the last axes of one array, and the first of the other. */
static int read_summed_axes(PyObject *object, fr_integers axes[2]) {
    if (object && PySequence_Check(object)) {
        PyObject *pair = PySequence_Tuple(object);
        int is_read =
            pair && PyArg_ParseTuple(pair, "O&O&;tensordot: axes must be a count, or two sequences",
                                     to_integers, &axes[0], to_integers, &axes[1]);
        Py_XDECREF(pair);
        return is_read;
    }
    int64_t count = 2;
    if (object && !to_integer(object, &count))
        return 0;
    if (count < 0 || count > FR_MAX_DIMS)
        return PyErr_Format(PyExc_ValueError, "tensordot: axes must be from 0 to %d, not %lld",
                            FR_MAX_DIMS, (long long)count) != NULL;
    axes[0].count = axes[1].count = (int)count;
    for (int i = 0; i < count; i++) {
        axes[0].values[i] = i - count;
        axes[1].values[i] = i;
    }
    return 1;
}

FUNCTION(tensordot) {
    TENSOR(a);
    TENSOR(b);
    PyObject *given = NULL;
    fr_integers axes[2];
    PARSE("O&O&|$O:tensordot", NAMES("", "", "axes"), to_tensor, &a, to_tensor, &b, &given);
    return read_summed_axes(given, axes) ? COMPUTED_BY(fr_tensordot, a, b, &axes[0], &axes[1])
                                         : NULL;
}

#define DEFINE_SOFTMAX(name, takes_log)                                             \
    FUNCTION(name) {                                                                \
        TENSOR(x);                                                                  \
        int64_t axis = -1;                                                          \
        PARSE("O&|O&:" #name, NAMES("", "axis"), to_tensor, &x, to_integer, &axis); \
        return ARRAY_FROM(is_light(x), fr_softmax, x, axis, takes_log);             \
    }
DEFINE_SOFTMAX(softmax, false)
DEFINE_SOFTMAX(log_softmax, true)

FUNCTION(layer_norm) {
    TENSOR(x);
    TENSOR(weight);
    TENSOR(bias);
    double epsilon = 1e-5;
    PARSE("O&|O&O&$d:layer_norm", NAMES("", "weight", "bias", "eps"), to_tensor, &x,
          to_tensor_or_none, &weight, to_tensor_or_none, &bias, &epsilon);
    return ARRAY_FROM(is_light(x), fr_layer_norm, x, weight, bias, epsilon);
}

#define REDUCING "(x, /, *, axis=None, keepdims=False)"
#define TOTALLING "(x, /, *, axis=None, dtype=None, keepdims=False)"
#define RUNNING "(x, /, *, axis=None, dtype=None, include_initial=False)"
#define SPREADING "(x, /, *, axis=None, correction=0.0, keepdims=False)"
#define SORTING "(x, /, *, axis=-1, descending=False, stable=True)"

static PyMethodDef functions[] = {
    ENTRY(all, array_all, REDUCING, "Whether no element is zero."),
    ENTRY(any, array_any, REDUCING, "Whether some element is not zero."),
    ENTRY(argmax, array_argmax, REDUCING, "The position of the first greatest element, or NaN."),
    ENTRY(argmin, array_argmin, REDUCING, "The position of the first least element, or NaN."),
    ENTRY(argsort, argsort, SORTING, "The indices that sort x. It is always stable."),
    ENTRY(count_nonzero, array_count_nonzero, REDUCING, "How many elements are not zero."),
    ENTRY(cumulative_prod, cumulative_prod, RUNNING, "Running products."),
    ENTRY(cumulative_sum, cumulative_sum, RUNNING, "Running sums."),
    ENTRY(diff, diff, "(x, /, *, axis=-1, n=1, prepend=None, append=None)",
          "The differences of neighbours, taken n times."),
    ENTRY(isin, isin, "(x1, x2, /, *, invert=False)", "Whether each element of x1 is in x2."),
    ENTRY(layer_norm, layer_norm, "(x, /, weight=None, bias=None, *, eps=1e-05)",
          "(x - mean) / sqrt(var + eps) * weight + bias, over the last axis."),
    ENTRY(log_softmax, log_softmax, "(x, /, axis=-1)", "The logarithm of softmax."),
    ENTRY(matmul, matmul, "(x1, x2, /)", "The matrix product."),
    ENTRY(max, array_max, REDUCING, "The greatest element, or NaN."),
    ENTRY(mean, array_mean, REDUCING, "The mean."),
    ENTRY(min, array_min, REDUCING, "The least element, or NaN."),
    ENTRY(prod, prod, TOTALLING, "The product."),
    ENTRY(searchsorted, searchsorted, "(x1, x2, /, *, side='left', sorter=None)",
          "Where each of x2 would go in the sorted x1."),
    ENTRY(softmax, softmax, "(x, /, axis=-1)",
          "exp(x) over its sum along an axis, without overflow."),
    ENTRY(sort, sort, SORTING, "x in order, with NaN as the greatest value. It is always stable."),
    ENTRY(std, std, SPREADING, "The standard deviation."),
    ENTRY(sum, sum, TOTALLING, "The sum, which is pairwise for floats."),
    ENTRY(tensordot, tensordot, "(x1, x2, /, *, axes=2)",
          "The sum of products over some axes of each."),
    ENTRY(unique, unique, "(x, /, indices, inverse, counts)",
          "The distinct values, and each of the three that is asked for or None."),
    ENTRY(var, var, SPREADING, "The variance."),
    ENTRY(vecdot, vecdot, "(x1, x2, /, *, axis=-1)",
          "The dot products of x1's conjugate and x2 along an axis."),
    {0},
};

int add_analysis(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
