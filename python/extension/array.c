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

PyObject *unstack_array(PyObject *array, int axis) {
    const fr_tensor *tensor = array_tensor(array);
    if (!tensor || axis < 0 || axis >= fr_tensor_ndim(tensor))
        return PyErr_Format(PyExc_TypeError, "%R is not an Array with an axis %d", array, axis);
    PyObject *views = PyTuple_New(fr_tensor_shape(tensor)[axis]);
    for (int64_t index = 0; views && index < fr_tensor_shape(tensor)[axis]; index++) {
        fr_tensor *view;
        PyObject *item =
            check(fr_tensor_select(tensor, axis, index, &view)) < 0 ? NULL : array_object(view);
        if (!item || PyTuple_SetItem(views, index, item) < 0)
            Py_CLEAR(views);
    }
    return views;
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

static PyObject *array_repr(PyObject *self) {
    PyObject *shape = get_shape(self, NULL);
    if (!shape)
        return NULL;
    PyObject *text = PyUnicode_FromFormat("<ferrule.Array of %s, shape %R, on %s>",
                                          fr_dtype_name(fr_tensor_dtype(tensor_of(self))), shape,
                                          device_string(self));
    Py_DECREF(shape);
    return text;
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
    return place_array(fr_tensor_retain(tensor_of(self)), FR_DTYPE_DEFAULT, queue, COPY_IF_NEEDED);
}

static PyObject *copy_array(PyObject *self, PyObject *Py_UNUSED(memo)) {
    return place_array(fr_tensor_retain(tensor_of(self)), FR_DTYPE_DEFAULT, NULL, COPY_ALWAYS);
}

/* NumPy casts the result to the dtype that it asked for, so that argument can be ignored. */
static PyObject *as_numpy(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None;
    copy_mode copy = COPY_IF_NEEDED;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|OO&:__array__", keywords, &dtype, to_copy_mode,
                                     &copy))
        return NULL;
    fr_tensor *tensor = tensor_of(self);
    if (!is_on_cpu(tensor))
        return PyErr_Format(PyExc_TypeError,
                            "the array is on %s; use ferrule.asnumpy to copy it to the host",
                            device_string(self));
    if (fr_tensor_dtype(tensor) == FR_BFLOAT16 && copy == COPY_NEVER)
        return PyErr_Format(PyExc_ValueError,
                            "NumPy has no bfloat16, so the array needs a copy, as float32");
    tensor = copy == COPY_ALWAYS ? convert_tensor(tensor, FR_DTYPE_DEFAULT, NULL)
                                 : fr_tensor_retain(tensor);
    return tensor ? export_to_numpy(tensor) : NULL;
}

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
    {"device", get_device, NULL, "Where the array lives, carrying its queue.", NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"to_device", WITH_KEYWORDS(to_device),
     "to_device($self, device, /, *, stream=None)\n--\n\n"
     "The array on another device or queue. Within a device, memory is shared."},
    {"__copy__", copy_array, METH_NOARGS, NULL},
    {"__deepcopy__", copy_array, METH_O, NULL},
    {"__reduce__", reduce_array, METH_NOARGS, NULL},
    {"__array__", WITH_KEYWORDS(as_numpy), "__array__($self, /, dtype=None, copy=None)\n--\n\n"},
    {"__dlpack__", WITH_KEYWORDS(array_dlpack),
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"},
    {"__dlpack_device__", array_dlpack_device, METH_NOARGS, "__dlpack_device__($self, /)\n--\n\n"},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "An array on a device. Make one with asarray, from_numpy or from_dlpack."},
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
    array_type = add_type(module, &spec);
    return array_type ? 0 : -1;
}
