/* ferrule.DType, with one instance per data type. */
#include "extension.h"

typedef struct {
    PyObject_HEAD
    fr_dtype dtype;
} DType;

static PyTypeObject *dtype_type;
static PyObject *instances[FR_COMPLEX128 + 1];

PyObject *dtype_object(fr_dtype dtype) {
    return Py_NewRef(instances[dtype]);
}

static int parse_name(PyObject *string, size_t skipped, fr_dtype *dtype) {
    const char *name = string ? text_of(string, "dtype") : NULL;
    return name ? check(fr_dtype_parse(name + skipped, dtype)) : -1;
}

int to_dtype(PyObject *object, void *dtype) {
    if (object == Py_None)
        return 1;
    if (Py_IS_TYPE(object, dtype_type)) {
        *(fr_dtype *)dtype = ((DType *)object)->dtype;
        return 1;
    }
    if (PyUnicode_Check(object))
        return parse_name(object, 0, dtype) == 0;
    if (!is_torch_instance(object, "dtype"))
        return dtype_through_numpy(object, dtype) == 0;
    PyObject *string = PyObject_Str(object);
    int result = parse_name(string, strlen("torch."), dtype);
    Py_XDECREF(string);
    return result == 0;
}

static PyObject *dtype_str(PyObject *self) {
    return PyUnicode_FromString(fr_dtype_name(((DType *)self)->dtype));
}

static PyObject *dtype_repr(PyObject *self) {
    return PyUnicode_FromFormat("ferrule.%S", self);
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
    return dtype_str(self);
}

static PyObject *get_itemsize(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(fr_dtype_size(((DType *)self)->dtype));
}

/* A string tells pickle that the object is the module's global of that name. */
static PyObject *dtype_reduce(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return dtype_str(self);
}

static PyGetSetDef properties[] = {
    {"name", get_name, NULL, "Such as 'float32'.", NULL},
    {"itemsize", get_itemsize, NULL, "Bytes in one element.", NULL},
    {0},
};

static PyMethodDef methods[] = {{"__reduce__", dtype_reduce, METH_NOARGS, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A data type, such as ferrule.float32."},
    {Py_tp_str, dtype_str},
    {Py_tp_repr, dtype_repr},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec spec = {
    .name = "ferrule.DType",
    .basicsize = sizeof(DType),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};

int add_dtypes(PyObject *module) {
    dtype_type = add_type(module, &spec);
    if (!dtype_type)
        return -1;
    for (fr_dtype dtype = FR_BOOL; dtype <= FR_COMPLEX128; dtype++) {
        instances[dtype] = PyType_GenericAlloc(dtype_type, 0);
        if (PyModule_AddObjectRef(module, fr_dtype_name(dtype), instances[dtype]) < 0)
            return -1;
        ((DType *)instances[dtype])->dtype = dtype;
    }
    return 0;
}
