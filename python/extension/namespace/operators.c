/* An Array's operators, conversions to numbers, and indexing. */
#include "namespace.h"

/* Anything else has its turn at the operator. */
static bool is_known(PyObject *object) {
    return array_tensor(object) || PyFloat_Check(object) || PyLong_Check(object) ||
           PyComplex_Check(object) || is_numpy_scalar(object) || is_numpy_array(object) ||
           PyList_Check(object) || PyTuple_Check(object);
}

static PyObject *binary(fr_operation operation, PyObject *a, PyObject *b, PyObject *out) {
    if (!is_known(a) || !is_known(b))
        Py_RETURN_NOTIMPLEMENTED;
    return apply_operation(operation, (PyObject *[]){a, b}, out);
}

/* clang-format off */
#define BINARY_OPERATORS(X) \
    X(add, ADD) X(subtract, SUBTRACT) X(multiply, MULTIPLY) X(true_divide, DIVIDE) \
    X(floor_divide, FLOOR_DIVIDE) X(remainder, REMAINDER) X(and, BITWISE_AND) X(or, BITWISE_OR) \
    X(xor, BITWISE_XOR) X(lshift, BITWISE_LEFT_SHIFT) X(rshift, BITWISE_RIGHT_SHIFT)
/* clang-format on */
#define UNARY_OPERATORS(X) \
    X(absolute, ABS) X(negative, NEGATIVE) X(positive, POSITIVE) X(invert, BITWISE_INVERT)

#define DEFINE_BINARY(slot, operation)                                \
    static PyObject *array_##slot(PyObject *a, PyObject *b) {         \
        return binary(FR_OP_##operation, a, b, NULL);                 \
    }                                                                 \
    static PyObject *array_inplace_##slot(PyObject *a, PyObject *b) { \
        return binary(FR_OP_##operation, a, b, a);                    \
    }
#define DEFINE_UNARY(slot, operation)                        \
    static PyObject *array_##slot(PyObject *a) {             \
        return apply_operation(FR_OP_##operation, &a, NULL); \
    }
BINARY_OPERATORS(DEFINE_BINARY)
UNARY_OPERATORS(DEFINE_UNARY)

static PyObject *array_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? binary(FR_OP_POW, a, b, NULL) : Py_NewRef(Py_NotImplemented);
}

static PyObject *array_inplace_power(PyObject *a, PyObject *b, PyObject *Py_UNUSED(modulus)) {
    return binary(FR_OP_POW, a, b, a);
}

static PyObject *array_compare(PyObject *a, PyObject *b, int how) {
    static const fr_operation operations[] = {
        [Py_LT] = FR_OP_LESS,      [Py_LE] = FR_OP_LESS_EQUAL, [Py_EQ] = FR_OP_EQUAL,
        [Py_NE] = FR_OP_NOT_EQUAL, [Py_GT] = FR_OP_GREATER,    [Py_GE] = FR_OP_GREATER_EQUAL};
    return binary(operations[how], a, b, NULL);
}

static PyObject *array_matrix_multiply(PyObject *first, PyObject *second) {
    if (!is_known(first) || !is_known(second))
        Py_RETURN_NOTIMPLEMENTED;
    TENSOR(a);
    TENSOR(b);
    return to_tensor(first, &a) && to_tensor(second, &b)
               ? ARRAY_FROM(is_light(a) && is_light(b), fr_matmul, a, b)
               : NULL;
}

static PyObject *array_inplace_matrix_multiply(PyObject *self, PyObject *other) {
    PyObject *product = array_matrix_multiply(self, other);
    if (!product || product == Py_NotImplemented)
        return product;
    const fr_tensor *made = array_tensor(product), *own = array_tensor(self);
    PyObject *result =
        fr_tensor_size(made) == fr_tensor_size(own)
            ? apply_operation(FR_OP_POSITIVE, &product, self)
            : PyErr_Format(
                  PyExc_ValueError,
                  "matmul: the product does not have the shape of the array that it would replace");
    Py_DECREF(product);
    return result;
}

/* ---- Numbers ---- */

static PyObject *item_of(PyObject *self) {
    const fr_tensor *own = array_tensor(self);
    fr_value value;
    if (fr_tensor_ndim(own) > 0)
        return PyErr_Format(PyExc_TypeError,
                            "only an array with no axes is a number, and this has %d",
                            fr_tensor_ndim(own));
    return CHECK_UNLESS_LIGHT(is_light(own), fr_item(own, &value)) < 0 ? NULL
                                                                       : number_object(value);
}

static PyObject *convert_item(PyObject *self, PyObject *(*convert)(PyObject *)) {
    PyObject *item = item_of(self), *converted = item ? convert(item) : NULL;
    Py_XDECREF(item);
    return converted;
}

static PyObject *array_int(PyObject *self) {
    return convert_item(self, PyNumber_Long);
}

static PyObject *array_float(PyObject *self) {
    return convert_item(self, PyNumber_Float);
}

static PyObject *complex_of(PyObject *number) {
    return PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, number, NULL);
}

PyObject *array_complex(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return convert_item(self, complex_of);
}

PyObject *array_format(PyObject *self, PyObject *specification) {
    PyObject *subject = PyObject_IsTrue(specification) ? item_of(self) : PyObject_Str(self);
    PyObject *text = subject ? PyObject_Format(subject, specification) : NULL;
    Py_XDECREF(subject);
    return text;
}

static PyObject *array_index(PyObject *self) {
    const fr_dtype dtype = fr_tensor_dtype(array_tensor(self));
    if (dtype < FR_INT8 || dtype > FR_UINT64)
        return PyErr_Format(PyExc_TypeError, "an array of %s is not an integer",
                            fr_dtype_name(dtype));
    return item_of(self);
}

static int array_bool(PyObject *self) {
    const fr_tensor *own = array_tensor(self);
    fr_value value;
    if (fr_tensor_size(own) != 1) {
        PyErr_Format(PyExc_ValueError,
                     "an array of %lld elements is neither true nor false; use any or all",
                     (long long)fr_tensor_size(own));
        return -1;
    }
    return CHECK_UNLESS_LIGHT(is_light(own), fr_item(own, &value)) < 0
               ? -1
               : value.number.value != 0 || value.imaginary != 0;
}

/* ---- Indexing ---- */

typedef struct key {
    int count;
    bool has_tensors;
    fr_index entries[2 * FR_MAX_DIMS];
} key;

static void end_key(key *own) {
    for (int i = 0; own->has_tensors && i < own->count; i++)
        drop_tensor((fr_tensor *)own->entries[i].tensor);
}

#define KEY(name)                               \
    key name __attribute__((cleanup(end_key))); \
    (name).count = 0;                           \
    (name).has_tensors = false

static int read_entry(PyObject *object, key *own) {
    fr_index *entry = &own->entries[own->count++];
    *entry = (fr_index){object == Py_None ? FR_INDEX_NEW_AXIS : FR_INDEX_ELLIPSIS, .tensor = NULL};
    if (PySlice_Check(object)) {
        entry->kind = FR_INDEX_SLICE;
        return PySlice_Unpack(object, &entry->start, &entry->stop, &entry->step);
    }
    if (object == Py_None || object == Py_Ellipsis)
        return 0;
    if (!PyBool_Check(object) &&
        (PyLong_Check(object) ||
         (PyIndex_Check(object) && !PySequence_Check(object) && !is_torch_tensor(object)))) {
        entry->kind = FR_INDEX_AT;
        return to_integer(object, &entry->start) ? 0 : -1;
    }
    entry->kind = FR_INDEX_TENSOR;
    own->has_tensors = true;
    if (to_tensor(object, (void *)&entry->tensor))
        return 0;
    return add_context(PyExc_IndexError, "an index",
                       "must be an integer, a slice, None, an ellipsis or an array");
}

static int read_key(PyObject *object, key *own) {
    if (!PyTuple_Check(object))
        return read_entry(object, own);
    if (PyTuple_Size(object) > 2 * (Py_ssize_t)FR_MAX_DIMS) {
        PyErr_Format(PyExc_IndexError, "a key may have %d entries at most", 2 * FR_MAX_DIMS);
        return -1;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(object); i++)
        if (read_entry(PyTuple_GetItem(object, i), own) < 0)
            return -1;
    return 0;
}

static PyObject *get_item(PyObject *self, PyObject *object) {
    KEY(own);
    if (read_key(object, &own) < 0)
        return NULL;
    bool light = !own.has_tensors || is_light(array_tensor(self));
    for (int i = 0; i < own.count; i++)
        light &= is_light(own.entries[i].tensor);
    return ARRAY_FROM(light, fr_get, array_tensor(self), own.count, own.entries);
}

int write_items(fr_tensor *x, PyObject *object, PyObject *given, bool accumulates) {
    KEY(own);
    OPERAND(value);
    if (read_key(object, &own) < 0 || !to_operand(given, &value))
        return -1;
    return CHECK_UNLESS_LIGHT(is_light(x) && !own.has_tensors,
                              fr_set(x, own.count, own.entries, value.value, accumulates));
}

static int set_item(PyObject *self, PyObject *object, PyObject *given) {
    if (given)
        return write_items(array_tensor(self), object, given, false);
    PyErr_SetString(PyExc_TypeError, "an array's elements cannot be deleted");
    return -1;
}

static Py_ssize_t array_length(PyObject *self) {
    const fr_tensor *own = array_tensor(self);
    if (fr_tensor_ndim(own) > 0)
        return fr_tensor_shape(own)[0];
    PyErr_SetString(PyExc_TypeError, "an array with no axes has no length");
    return -1;
}

static PyObject *item_at(PyObject *self, Py_ssize_t index) {
    return VIEW_FROM(fr_get, array_tensor(self), 1, &(fr_index){FR_INDEX_AT, .start = index});
}

static PyObject *array_iterate(PyObject *self) {
    return array_length(self) < 0 ? NULL : PySeqIter_New(self);
}

#define BINARY_SLOTS(slot, operation) \
    {Py_nb_##slot, array_##slot}, {Py_nb_inplace_##slot, array_inplace_##slot},
#define UNARY_SLOT(slot, operation) {Py_nb_##slot, array_##slot},

const PyType_Slot operator_slots[] = {
    BINARY_OPERATORS(BINARY_SLOTS) BINARY_SLOTS(power, POW) BINARY_SLOTS(matrix_multiply, )
        UNARY_OPERATORS(UNARY_SLOT){Py_nb_int, array_int},
    {Py_nb_float, array_float},
    {Py_nb_index, array_index},
    {Py_nb_bool, array_bool},
    {Py_tp_richcompare, array_compare},
    {Py_tp_iter, array_iterate},
    {Py_mp_subscript, get_item},
    {Py_mp_ass_subscript, set_item},
    {Py_sq_length, array_length},
    {Py_sq_item, item_at},
    {0},
};
