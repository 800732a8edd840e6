/* ferrule.Array */
#include "extension.h"

typedef struct {
    PyObject_HEAD
    fr_tensor *tensor;
} Array;

static PyTypeObject *array_type;

static fr_tensor *tensor_of(PyObject *self) {
    return ((Array *)self)->tensor;
}

PyObject *array_object(fr_tensor *tensor) {
    PyObject *self = PyType_GenericAlloc(array_type, 0);
    if (self)
        ((Array *)self)->tensor = tensor;
    else
        fr_tensor_release(tensor);
    return self;
}

fr_tensor *array_tensor(PyObject *object) {
    return Py_IS_TYPE(object, array_type) ? tensor_of(object) : NULL;
}

static void array_dealloc(PyObject *self) {
    drop_tensor(tensor_of(self));
    free_object(self);
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
    return shape_tuple(fr_tensor_ndim(tensor_of(self)), fr_tensor_shape(tensor_of(self)));
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(fr_tensor_ndim(tensor_of(self)));
}

static PyObject *get_size(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(fr_tensor_size(tensor_of(self)));
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return dtype_object(fr_tensor_dtype(tensor_of(self)));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return device_object(fr_tensor_queue(tensor_of(self)));
}

static const char *device_string(PyObject *self) {
    return fr_device_string(fr_queue_device(fr_tensor_queue(tensor_of(self))));
}

static PyObject *get_matrix_transpose(PyObject *self, void *Py_UNUSED(closure)) {
    fr_tensor *view;
    return check(fr_matrix_transpose(tensor_of(self), &view)) < 0 ? NULL : array_object(view);
}

static PyObject *get_transpose(PyObject *self, void *closure) {
    if (fr_tensor_ndim(tensor_of(self)) != 2)
        return PyErr_Format(PyExc_ValueError,
                            "T needs an array with 2 axes, not %d; use mT or permute_dims",
                            fr_tensor_ndim(tensor_of(self)));
    return get_matrix_transpose(self, closure);
}

/* Above NumPy's, so that its operators leave the work to ours. */
static PyObject *get_priority(PyObject *Py_UNUSED(self), void *Py_UNUSED(closure)) {
    return PyFloat_FromDouble(100);
}

static PyObject *array_repr(PyObject *self) {
    return call_python("ferrule._printing", "as_repr", self);
}

static PyObject *array_str(PyObject *self) {
    return call_python("ferrule._printing", "as_str", self);
}

static PyObject *array_namespace(PyObject *Py_UNUSED(self), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"api_version", NULL};
    PyObject *version = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$O:__array_namespace__", keywords, &version))
        return NULL;
    PyObject *checked = call_python("ferrule._inspection", "check_version", version);
    Py_XDECREF(checked);
    return checked ? PyImport_ImportModule("ferrule") : NULL;
}

static PyObject *to_device(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"", "stream", NULL};
    fr_queue *queue = NULL;
    PyObject *stream = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O&|$O:to_device", keywords, to_queue, &queue,
                                     &stream))
        return NULL;
    if (stream != Py_None)
        return PyErr_Format(PyExc_ValueError,
                            "to_device: stream must be None; pass a Queue as the device instead");
    return place_array(fr_tensor_retain(tensor_of(self)), FR_DTYPE_DEFAULT, queue,
                       FR_COPY_IF_NEEDED);
}

static PyObject *copy_array(PyObject *self, PyObject *Py_UNUSED(memo)) {
    return place_array(fr_tensor_retain(tensor_of(self)), FR_DTYPE_DEFAULT, NULL, FR_COPY_ALWAYS);
}

/* NumPy casts the result to the dtype that it asked for, so that argument can be ignored. */
static PyObject *as_numpy(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None;
    fr_copying copy = FR_COPY_IF_NEEDED;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|OO&:__array__", keywords, &dtype, to_copy_mode,
                                     &copy))
        return NULL;
    fr_tensor *tensor = tensor_of(self);
    if (!is_on_cpu(tensor))
        return PyErr_Format(PyExc_TypeError,
                            "the array is on %s; use ferrule.asnumpy to copy it to the host",
                            device_string(self));
    if (fr_tensor_dtype(tensor) == FR_BFLOAT16 && copy == FR_COPY_NEVER)
        return PyErr_Format(PyExc_ValueError,
                            "NumPy has no bfloat16, so the array needs a copy, as float32");
    tensor = copy == FR_COPY_ALWAYS ? convert_tensor(tensor, FR_DTYPE_DEFAULT, NULL)
                                    : fr_tensor_retain(tensor);
    return tensor ? export_to_numpy(tensor) : NULL;
}

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
    {"device", get_device, NULL, "Where the array lives, carrying its queue.", NULL},
    {"T", get_transpose, NULL, "A matrix's transpose, as a view.", NULL},
    {"mT", get_matrix_transpose, NULL, "A view with the last two axes swapped.", NULL},
    {"__array_priority__", get_priority, NULL, NULL, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"to_device", WITH_KEYWORDS(to_device),
     "to_device($self, device, /, *, stream=None)\n--\n\n"
     "The array on another device or queue. Within a device, memory is shared."},
    {"__array_namespace__", WITH_KEYWORDS(array_namespace),
     "__array_namespace__($self, /, *, api_version=None)\n--\n\n"},
    {"__complex__", array_complex, METH_NOARGS, "__complex__($self, /)\n--\n\n"},
    {"__format__", array_format, METH_O, "__format__($self, format_spec, /)\n--\n\n"},
    {"__copy__", copy_array, METH_NOARGS, NULL},
    {"__deepcopy__", copy_array, METH_O, NULL},
    {"__reduce__", reduce_array, METH_NOARGS, NULL},
    {"__array__", WITH_KEYWORDS(as_numpy), "__array__($self, /, dtype=None, copy=None)\n--\n\n"},
    {"__dlpack__", WITH_KEYWORDS(array_dlpack),
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"},
    {"__dlpack_device__", array_dlpack_device, METH_NOARGS, "__dlpack_device__($self, /)\n--\n\n"},
    {0},
};

enum { MOST_SLOTS = 64 };

static PyType_Slot slots[MOST_SLOTS] = {
    {Py_tp_doc,
     "An array on a device, as the Array API standard describes. Make one with asarray."},
    {Py_tp_str, array_str},
    {Py_bf_getbuffer, array_buffer},
    {Py_tp_dealloc, array_dealloc},
    {Py_tp_repr, array_repr},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec spec = {
    .name = "ferrule.Array",
    .basicsize = sizeof(Array),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};

int add_array(PyObject *module) {
    PyType_Slot *next = slots;
    while (next->slot)
        next++;
    for (const PyType_Slot *more = operator_slots; more->slot; more++)
        *next++ = *more;
    array_type = add_type(module, &spec);
    return array_type ? 0 : -1;
}
