/* Pickled arrays. Format 1 is a call of ferrule._core.array_from_bytes with the version, the
 * dtype's name, the shape, the elements as row-major little-endian bytes, and the device's name. */
#include "extension.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pickles are little-endian");

enum { LATEST_VERSION = 1 };

static PyObject *rebuild;

PyObject *reduce_array(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const fr_tensor *tensor = array_tensor(self);
    fr_host_array array = {.dtype = fr_tensor_dtype(tensor),
                           .ndim = fr_tensor_ndim(tensor),
                           .shape = fr_tensor_shape(tensor)};
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, fr_tensor_size(tensor) *
                                                          (Py_ssize_t)fr_dtype_size(array.dtype));
    fr_tensor *on_host = NULL;
    if (bytes) {
        array.data = PyBytes_AsString(bytes);
        if (check(fr_tensor_wrap(&array, &on_host)) < 0 ||
            CHECK_WITHOUT_GIL(fr_tensor_copy(tensor, on_host)) < 0)
            Py_CLEAR(bytes);
    }
    drop_tensor(on_host);
    if (!bytes)
        return NULL;
    return Py_BuildValue("O(isNNs)", rebuild, LATEST_VERSION, fr_dtype_name(array.dtype),
                         shape_tuple(array.ndim, array.shape), bytes,
                         fr_device_string(fr_queue_device(fr_tensor_queue(tensor))));
}

static PyObject *array_from_bytes(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *first = PyTuple_GetItem(args, 0), *lengths;
    long version = first ? PyLong_AsLong(first) : -1;
    if (version != LATEST_VERSION)
        return PyErr_Occurred() ? NULL
                                : PyErr_Format(PyExc_ValueError,
                                               "this Array was pickled in format %ld, but this "
                                               "Ferrule reads format %d; upgrade it",
                                               version, LATEST_VERSION);
    int64_t shape[FR_MAX_DIMS];
    fr_host_array array = {.shape = shape};
    Py_ssize_t size;
    fr_queue *queue;
    if (!PyArg_ParseTuple(args, "lO&O!y#O&", &version, to_dtype, &array.dtype, &PyTuple_Type,
                          &lengths, &array.data, &size, to_stored_queue, &queue))
        return NULL;
    array.ndim = (int)Py_MIN(PyTuple_Size(lengths), FR_MAX_DIMS + 1);
    for (int axis = 0; axis < array.ndim && axis < FR_MAX_DIMS; axis++)
        if (read_count(PyTuple_GetItem(lengths, axis), "a pickled Array's length", &shape[axis]) <
            0)
            return NULL;
    fr_tensor *stored, *copy = NULL;
    if (check(fr_tensor_wrap(&array, &stored)) < 0)
        return NULL;
    if (fr_tensor_size(stored) * (int64_t)fr_dtype_size(array.dtype) == size)
        copy = convert_tensor(stored, FR_DTYPE_DEFAULT, queue);
    else
        PyErr_Format(PyExc_ValueError,
                     "this pickled Array is damaged: %zd bytes do not fit the shape %R", size,
                     lengths);
    drop_tensor(stored);
    return copy ? array_object(copy) : NULL;
}

static PyMethodDef functions[] = {
    {"array_from_bytes", array_from_bytes, METH_VARARGS,
     "array_from_bytes(version, /, *stored)\n--\n\n"},
    {0},
};

int add_pickling(PyObject *module) {
    if (PyModule_AddFunctions(module, functions) == 0)
        rebuild = PyObject_GetAttrString(module, "array_from_bytes");
    return rebuild ? 0 : -1;
}
