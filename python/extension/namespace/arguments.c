/* From Python's objects to the C API's arguments. */
#include "namespace.h"

int to_tensor(PyObject *object, void *tensor) {
    fr_tensor *own = array_tensor(object);
    *(fr_tensor **)tensor =
        own ? fr_tensor_retain(own)
            : import_tensor(object, &(import_request){"the argument", .purpose = IMPORT_INPUT});
    own = *(fr_tensor **)tensor;
    /* A result may be a view of it, and Arrays are in native byte order. */
    if (own && fr_tensor_flags(own) & FR_BYTE_SWAPPED) {
        *(fr_tensor **)tensor = convert_tensor(own, FR_DTYPE_DEFAULT, NULL);
        drop_tensor(own);
    }
    return *(fr_tensor **)tensor != NULL;
}

int to_tensor_or_none(PyObject *object, void *tensor) {
    return object == Py_None || to_tensor(object, tensor);
}

void end_tensors(tensor_list *list) {
    for (size_t i = 0; i < list->count; i++)
        drop_tensor((fr_tensor *)list->items[i]);
    PyMem_Free((void *)list->items);
}

int to_tensors(PyObject *object, void *untyped) {
    tensor_list *list = untyped;
    PyObject *items = PySequence_Tuple(object);
    if (!items)
        return add_context(PyExc_TypeError, "arrays", "must be a sequence of arrays") == 0;
    size_t count = (size_t)PyTuple_Size(items);
    list->items = PyMem_Calloc(count + 1, sizeof(fr_tensor *));
    while (list->items && list->count < count &&
           to_tensor(PyTuple_GetItem(items, (Py_ssize_t)list->count),
                     (void *)&list->items[list->count]))
        list->count++;
    Py_DECREF(items);
    return list->items ? list->count == count : PyErr_NoMemory() != NULL;
}

/* One too large for 64 bits is kept as its nearest double, which no integer type then takes. */
static int read_whole(PyObject *object, fr_value *value) {
    int overflow;
    long long whole = PyLong_AsLongLongAndOverflow(object, &overflow);
    *value = fr_value_of_int(whole);
    if (overflow > 0)
        *value = fr_value_of_unsigned(PyLong_AsUnsignedLongLong(object));
    if (overflow < 0 || (overflow > 0 && PyErr_Occurred())) {
        PyErr_Clear();
        value->number = (fr_number){PyLong_AsDouble(object), overflow < 0 ? -1 : 0, FR_INT64};
    }
    return overflow && PyErr_Occurred() ? -1 : 1;
}

int read_number(PyObject *object, fr_value *value) {
    if (PyBool_Check(object)) {
        *value = (fr_value){.number = {object == Py_True, 0, FR_BOOL}};
    } else if (PyFloat_Check(object)) {
        *value = fr_value_of_float(PyFloat_AsDouble(object));
    } else if (PyLong_Check(object)) {
        return read_whole(object, value);
    } else if (PyComplex_Check(object)) {
        *value = (fr_value){NULL,
                            {PyComplex_RealAsDouble(object), 0, FR_COMPLEX128},
                            PyComplex_ImagAsDouble(object)};
    } else if (is_numpy_scalar(object)) {
        TENSOR(own);
        return to_tensor(object, &own) && check(fr_item(own, value)) == 0 ? 1 : -1;
    } else {
        return 0;
    }
    return 1;
}

PyObject *number_object(fr_value value) {
    const fr_number number = value.number;
    if (number.dtype == FR_BOOL)
        return PyBool_FromLong(number.value != 0);
    if (number.dtype != FR_INT64)
        return number.dtype == FR_FLOAT64 ? PyFloat_FromDouble(number.value)
                                          : PyComplex_FromDoubles(number.value, value.imaginary);
    if (number.value < 0)
        return PyLong_FromLongLong((long long)number.value + number.excess);
    return PyLong_FromUnsignedLongLong(
        (number.value < 0x1p64 ? (unsigned long long)number.value : 0) +
        (unsigned long long)number.excess);
}

int to_operand(PyObject *object, void *untyped) {
    operand *own = untyped;
    own->is_given = true;
    /* The caller holds the object for as long as the call lasts. */
    if ((own->value = fr_value_of(array_tensor(object))).tensor)
        return 1;
    int is_number = read_number(object, &own->value);
    if (is_number == 0 && to_tensor(object, &own->held))
        own->value.tensor = own->held;
    return is_number > 0 || own->held;
}

int to_operand_or_none(PyObject *object, void *own) {
    return object == Py_None || to_operand(object, own);
}

int to_number(PyObject *object, void *untyped) {
    operand *own = untyped;
    if (!to_operand(object, own))
        return 0;
    const fr_tensor *given = own->value.tensor;
    return !given || fr_tensor_ndim(given) > 0 ||
           CHECK_WITHOUT_GIL(fr_item(given, &own->value)) == 0;
}

int to_integer(PyObject *object, void *integer) {
    *(int64_t *)integer = PyNumber_AsSsize_t(object, NULL);
    return *(int64_t *)integer != -1 || !PyErr_Occurred();
}

int to_integer_or_none(PyObject *object, void *optional) {
    optional_integer *own = optional;
    own->given = object == Py_None ? NULL : &own->value;
    return object == Py_None || to_integer(object, &own->value);
}

int to_integers(PyObject *object, void *untyped) {
    fr_integers *list = untyped;
    const fr_tensor *array = array_tensor(object);
    list->count = 1;
    if (PyLong_Check(object) || !PySequence_Check(object) || (array && fr_tensor_ndim(array) == 0))
        return to_integer(object, list->values);
    PyObject *items = PySequence_Tuple(object);
    Py_ssize_t count = items ? PyTuple_Size(items) : -1;
    if (count > FR_MAX_DIMS)
        PyErr_Format(PyExc_ValueError, "an array has at most %d axes, but %zd are given",
                     FR_MAX_DIMS, count);
    for (list->count = 0;
         count <= FR_MAX_DIMS && list->count < count &&
         to_integer(PyTuple_GetItem(items, list->count), &list->values[list->count]);)
        list->count++;
    Py_XDECREF(items);
    return list->count == count;
}

int to_integers_or_none(PyObject *object, void *optional) {
    optional_integers *own = optional;
    own->given = object == Py_None ? NULL : &own->list;
    return object == Py_None || to_integers(object, &own->list);
}

PyObject *array_tuple(int count, fr_tensor **tensors) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count; i++) {
        PyObject *item = tensors[i] ? array_object(tensors[i]) : Py_NewRef(Py_None);
        if (!tuple)
            Py_XDECREF(item);
        else
            put_item(&tuple, i, item);
    }
    return tuple;
}
