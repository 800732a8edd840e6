/* The functions that make arrays from nothing, and those about types. */
#include "namespace.h"

/* What every one of these takes. */
typedef struct place {
    fr_dtype dtype;
    fr_queue *queue;
} place;

#define PLACE(own) to_dtype, &(own).dtype, to_queue, &(own).queue

/* With no `fill`, the elements are left as they are. */
static PyObject *make(const fr_integers *shape, const fr_value *fill, place own) {
    const bool light = !own.queue && shape->count == 1 && shape->values[0] < 2048;
    if (fill)
        return ARRAY_FROM(light, fr_full, shape, *fill, own.dtype, own.queue);
    return ARRAY_FROM(!own.queue, fr_tensor_empty, own.queue, own.dtype ? own.dtype : FR_FLOAT64,
                      shape->count, shape->values);
}

static PyObject *make_like(const fr_tensor *x, const fr_value *fill, place own) {
    fr_integers shape = {fr_tensor_ndim(x), {0}};
    memcpy(shape.values, fr_tensor_shape(x), (size_t)shape.count * sizeof *shape.values);
    return make(&shape, fill,
                (place){own.dtype ? own.dtype : fr_tensor_dtype(x),
                        own.queue ? own.queue : fr_tensor_queue(x)});
}

#define DEFINE_FILLED(name, fill)                                                                  \
    FUNCTION(name) {                                                                               \
        fr_integers shape;                                                                         \
        place own = {0};                                                                           \
        PARSE("O&|$O&O&:" #name, NAMES("shape", "dtype", "device"), to_integers, &shape,           \
              PLACE(own));                                                                         \
        return make(&shape, fill, own);                                                            \
    }                                                                                              \
    FUNCTION(name##_like) {                                                                        \
        TENSOR(x);                                                                                 \
        place own = {0};                                                                           \
        PARSE("O&|$O&O&:" #name "_like", NAMES("", "dtype", "device"), to_tensor, &x, PLACE(own)); \
        return make_like(x, fill, own);                                                            \
    }
DEFINE_FILLED(empty, NULL)
DEFINE_FILLED(zeros, &(fr_value){.number.value = 0})
DEFINE_FILLED(ones, &(fr_value){.number.value = 1})

FUNCTION(full) {
    fr_integers shape;
    OPERAND(fill);
    place own = {0};
    PARSE("O&O&|$O&O&:full", NAMES("shape", "fill_value", "dtype", "device"), to_integers, &shape,
          to_operand, &fill, PLACE(own));
    own.queue = !own.queue && fill.value.tensor ? fr_tensor_queue(fill.value.tensor) : own.queue;
    return make(&shape, &fill.value, own);
}

FUNCTION(full_like) {
    TENSOR(x);
    OPERAND(fill);
    place own = {0};
    PARSE("O&O&|$O&O&:full_like", NAMES("", "fill_value", "dtype", "device"), to_tensor, &x,
          to_operand, &fill, PLACE(own));
    return make_like(x, &fill.value, own);
}

FUNCTION(arange) {
    OPERAND(first);
    OPERAND(stop);
    OPERAND(step);
    PyObject *second = Py_None;
    place own = {0};
    step.value = fr_value_of_int(1);
    PARSE("O&|OO&$O&O&:arange", NAMES("", "stop", "step", "dtype", "device"), to_number, &first,
          &second, to_number, &step, PLACE(own));
    if (second != Py_None && !to_number(second, &stop))
        return NULL;
    return COMPUTED_BY(fr_arange, stop.is_given ? first.value : fr_value_of_int(0),
                       stop.is_given ? stop.value : first.value, step.value, own.dtype, own.queue);
}

FUNCTION(linspace) {
    OPERAND(start);
    OPERAND(stop);
    int64_t count;
    int endpoint = 1;
    place own = {0};
    PARSE("O&O&O&|$O&O&p:linspace", NAMES("", "", "num", "dtype", "device", "endpoint"), to_number,
          &start, to_number, &stop, to_integer, &count, PLACE(own), &endpoint);
    return COMPUTED_BY(fr_linspace, start.value, stop.value, count, endpoint, own.dtype, own.queue);
}

FUNCTION(eye) {
    int64_t rows, k = 0;
    optional_integer columns = {0};
    place own = {0};
    PARSE("O&|O&$O&O&O&:eye", NAMES("", "", "k", "dtype", "device"), to_integer, &rows,
          to_integer_or_none, &columns, to_integer, &k, PLACE(own));
    return COMPUTED_BY(fr_eye, rows, columns.given ? columns.value : rows, k, own.dtype, own.queue);
}

#define DEFINE_TRIANGLE(name, is_upper)                                        \
    FUNCTION(name) {                                                           \
        TENSOR(x);                                                             \
        int64_t k = 0;                                                         \
        PARSE("O&|$O&:" #name, NAMES("", "k"), to_tensor, &x, to_integer, &k); \
        return ARRAY_FROM(is_light(x), fr_triangle, x, is_upper, k);           \
    }
DEFINE_TRIANGLE(tril, false)
DEFINE_TRIANGLE(triu, true)

static PyObject *meshgrid(PyObject *Py_UNUSED(module), PyObject *arrays, PyObject *kwargs) {
    TENSORS(vectors);
    const char *indexing = "xy";
    PyObject *args = PyTuple_New(0);
    Py_XDECREF(args); /* the empty tuple lives for ever */
    PARSE("|$s:meshgrid", NAMES("indexing"), &indexing);
    if (strcmp(indexing, "xy") != 0 && strcmp(indexing, "ij") != 0)
        return PyErr_Format(PyExc_ValueError, "meshgrid: indexing must be 'xy' or 'ij'");
    PyObject *grids = to_tensors(arrays, &vectors) ? PyTuple_New((Py_ssize_t)vectors.count) : NULL;
    for (size_t i = 0; grids && i < vectors.count; i++)
        put_item(&grids, (Py_ssize_t)i,
                 COMPUTED_BY(fr_meshgrid, vectors.count, vectors.items, i, *indexing == 'x'));
    return grids;
}

FUNCTION(astype) {
    PyObject *object;
    int copy = 1;
    place own = {0};
    TENSOR(x);
    PARSE("OO&|$pO&:astype", NAMES("", "", "copy", "device"), &object, to_dtype, &own.dtype, &copy,
          to_queue, &own.queue);
    if (!to_tensor(object, &x))
        return NULL;
    if (own.queue && own.queue != fr_tensor_queue(x))
        return place_array(fr_tensor_retain(x), own.dtype, own.queue,
                           copy ? FR_COPY_ALWAYS : FR_COPY_IF_NEEDED);
    if (!copy && array_tensor(object) && own.dtype == fr_tensor_dtype(x))
        return Py_NewRef(object);
    return ARRAY_FROM(is_light(x), fr_astype, x, own.dtype);
}

static int to_dtype_of(PyObject *object, void *dtype) {
    if (array_tensor(object))
        *(fr_dtype *)dtype = fr_tensor_dtype(array_tensor(object));
    else if (object == Py_None)
        return fail_for_type(PyExc_TypeError, "%s must be an array or a dtype, not %U",
                             "the argument", object) == 0;
    return array_tensor(object) || to_dtype(object, dtype);
}

FUNCTION(can_cast) {
    fr_dtype from, to;
    PARSE("O&O&:can_cast", NAMES("", ""), to_dtype_of, &from, to_dtype_of, &to);
    return PyBool_FromLong(fr_can_cast(from, to));
}

/* Numbers come last, since they take their type from the rest. */
static PyObject *result_type(PyObject *Py_UNUSED(module), PyObject *args) {
    fr_dtype joint = FR_DTYPE_DEFAULT, own = FR_DTYPE_DEFAULT;
    for (int takes_numbers = 0; takes_numbers < 2; takes_numbers++) {
        for (Py_ssize_t i = 0; i < PyTuple_Size(args); i++) {
            fr_value number;
            const int is_number = read_number(PyTuple_GetItem(args, i), &number);
            if (is_number < 0 || (!is_number && !to_dtype_of(PyTuple_GetItem(args, i), &own)))
                return NULL;
            if (is_number == takes_numbers)
                joint = is_number ? fr_promote_number(joint, number) : fr_promote(joint, own);
        }
    }
    return joint ? dtype_object(joint)
                 : PyErr_Format(PyExc_ValueError, "result_type needs at least one array or dtype");
}

#define WHERE "dtype=None, device=None)"

static PyMethodDef functions[] = {
    ENTRY(arange, arange, "(start, /, stop=None, step=1, *, " WHERE,
          "Evenly spaced values, up to but not including stop."),
    ENTRY(astype, astype, "(x, dtype, /, *, copy=True, device=None)", "x in another type."),
    ENTRY(can_cast, can_cast, "(from_, to, /)",
          "Whether one type promotes to another of its kind."),
    ENTRY(empty, empty, "(shape, *, " WHERE, "An array whose elements are not set."),
    ENTRY(empty_like, empty_like, "(x, /, *, " WHERE,
          "An array like x, whose elements are not set."),
    ENTRY(eye, eye, "(n_rows, n_cols=None, /, *, k=0, " WHERE,
          "Ones on the k-th diagonal, and zeros elsewhere."),
    ENTRY(full, full, "(shape, fill_value, *, " WHERE, "An array of one value."),
    ENTRY(full_like, full_like, "(x, /, fill_value, *, " WHERE, "An array like x, of one value."),
    ENTRY(linspace, linspace, "(start, stop, /, num, *, dtype=None, device=None, endpoint=True)",
          "num evenly spaced values."),
    ENTRY(meshgrid, meshgrid, "(*arrays, indexing='xy')", "A grid of coordinates for each vector."),
    ENTRY(ones, ones, "(shape, *, " WHERE, "An array of ones."),
    ENTRY(ones_like, ones_like, "(x, /, *, " WHERE, "An array like x, of ones."),
    ENTRY(tril, tril, "(x, /, *, k=0)", "x with zeros above the k-th diagonal."),
    ENTRY(triu, triu, "(x, /, *, k=0)", "x with zeros below the k-th diagonal."),
    ENTRY(zeros, zeros, "(shape, *, " WHERE, "An array of zeros."),
    ENTRY(zeros_like, zeros_like, "(x, /, *, " WHERE, "An array like x, of zeros."),
    {"result_type", result_type, METH_VARARGS,
     "result_type(*arrays_and_dtypes)\n--\n\nThe type that these promote to."},
    {0},
};

int add_constructors(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
