/* The only file that uses NumPy's C API. */
#include "extension.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes are shared with NumPy as they are");

static const struct {
    char kind;
    int number;
} numpy_types[] = {
    [FR_BOOL] = {'b', NPY_BOOL},           [FR_INT8] = {'i', NPY_INT8},
    [FR_INT16] = {'i', NPY_INT16},         [FR_INT32] = {'i', NPY_INT32},
    [FR_INT64] = {'i', NPY_INT64},         [FR_UINT8] = {'u', NPY_UINT8},
    [FR_UINT16] = {'u', NPY_UINT16},       [FR_UINT32] = {'u', NPY_UINT32},
    [FR_UINT64] = {'u', NPY_UINT64},       [FR_FLOAT16] = {'f', NPY_FLOAT16},
    [FR_FLOAT32] = {'f', NPY_FLOAT32},     [FR_FLOAT64] = {'f', NPY_FLOAT64},
    [FR_COMPLEX64] = {'c', NPY_COMPLEX64}, [FR_COMPLEX128] = {'c', NPY_COMPLEX128},
};

int start_numpy(void) {
    PyObject *exceptions =
        PyArray_ImportNumPyAPI() < 0 ? NULL : PyImport_ImportModule("numpy.exceptions");
    axis_error = exceptions ? PyObject_GetAttrString(exceptions, "AxisError") : NULL;
    Py_XDECREF(exceptions);
    return axis_error ? 0 : -1;
}

bool is_numpy_array(PyObject *object) {
    return PyArray_Check(object);
}

bool is_numpy_scalar(PyObject *object) {
    return PyArray_IsScalar(object, Number) || PyArray_IsScalar(object, Bool);
}

/* By kind and size, since NumPy has two numbers for some integers. */
static fr_dtype dtype_of(PyArray_Descr *descr) {
    if (descr->type_num >= NPY_NTYPES_LEGACY)
        return FR_DTYPE_DEFAULT;
    for (fr_dtype dtype = FR_BOOL; dtype <= FR_COMPLEX128; dtype++)
        if (numpy_types[dtype].kind == descr->kind &&
            fr_dtype_size(dtype) == (size_t)PyDataType_ELSIZE(descr))
            return dtype;
    return FR_DTYPE_DEFAULT;
}

int dtype_through_numpy(PyObject *object, fr_dtype *dtype) {
    PyArray_Descr *descr;
    if (!PyArray_DescrConverter(object, &descr))
        return add_context(PyExc_TypeError, "dtype", "is not a data type or the name of one");
    *dtype = dtype_of(descr);
    if (*dtype == FR_DTYPE_DEFAULT)
        PyErr_Format(PyExc_TypeError, "Ferrule has no dtype like NumPy's %S", descr);
    Py_DECREF(descr);
    return *dtype == FR_DTYPE_DEFAULT ? -1 : 0;
}

/* What lies under a mask is not the array's value, so it must not be read as one. */
static int refuse_masked(PyObject *array, const char *name) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy.ma");
    if (!module)
        return 0;
    PyObject *answer = PyObject_CallMethod(module, "is_masked", "O", array);
    int masked = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    if (masked > 0)
        PyErr_Format(PyExc_ValueError, "%s has masked entries; give them values with .filled()",
                     name);
    return masked ? -1 : 0;
}

static fr_tensor *wrap_array(PyArrayObject *array, const char *name) {
    fr_host_array host = {
        .data = PyArray_DATA(array),
        .dtype = dtype_of(PyArray_DESCR(array)),
        .ndim = PyArray_NDIM(array),
        .shape = (const int64_t *)PyArray_DIMS(array),
        .strides = (const int64_t *)PyArray_STRIDES(array),
        .flags = (PyArray_ISWRITEABLE(array) ? 0 : FR_READ_ONLY) |
                 (PyArray_ISBYTESWAPPED(array) ? FR_BYTE_SWAPPED : 0),
        .release = release_python_owner,
        .owner = array,
    };
    if (host.dtype == FR_DTYPE_DEFAULT) {
        PyErr_Format(PyExc_TypeError,
                     "%s reads as NumPy dtype %S, which Ferrule lacks; pass numbers, or convert it "
                     "with .astype('%s')",
                     name, PyArray_DESCR(array), PyArray_ISDATETIME(array) ? "int64" : "float64");
        return NULL;
    }
    fr_tensor *tensor;
    if ((!PyArray_CheckExact(array) && refuse_masked((PyObject *)array, name) < 0) ||
        check(fr_tensor_wrap(&host, &tensor)) < 0)
        return NULL;
    Py_INCREF((PyObject *)array);
    return tensor;
}

/* Python's own numbers are read straight into an integer dtype that is asked for, so that one out
 * of range is an error. Any other type is found first, and cast later. */
static PyArray_Descr *descr_for_reading(PyObject *object, fr_dtype dtype) {
    bool is_plain = PyList_Check(object) || PyTuple_Check(object) || PyLong_Check(object);
    char kind = numpy_types[dtype].kind;
    return is_plain && (kind == 'i' || kind == 'u')
               ? PyArray_DescrFromType(numpy_types[dtype].number)
               : NULL;
}

fr_tensor *import_through_numpy(PyObject *object, const import_request *request) {
    if (PyArray_Check(object))
        return wrap_array((PyArrayObject *)object, request->name);
    if (object == Py_None || PyUnicode_Check(object) || PyDict_Check(object)) {
        fail_for_type(PyExc_TypeError, "%s must be an array or numbers, not %U", request->name,
                      object);
        return NULL;
    }
    /* NumPy would take bytes for one string. */
    PyObject *source = PyBytes_Check(object) ? PyMemoryView_FromObject(object) : Py_NewRef(object);
    if (!source)
        return NULL;
    int flags = must_share(request) ? NPY_ARRAY_ENSURENOCOPY : NPY_ARRAY_FORCECAST;
    PyObject *array =
        PyArray_FromAny(source, descr_for_reading(object, request->dtype), 0, 0, flags, NULL);
    Py_DECREF(source);
    if (!array) {
        if (PyErr_ExceptionMatches(PyExc_ValueError))
            add_context(PyExc_ValueError, request->name,
                        must_share(request) ? "cannot be used without a copy"
                                            : "cannot be read as an array");
        return NULL;
    }
    fr_tensor *tensor = wrap_array((PyArrayObject *)array, request->name);
    Py_DECREF(array);
    return tensor;
}

PyObject *numpy_float32(const float *value) {
    PyArray_Descr *descr = PyArray_DescrFromType(NPY_FLOAT32);
    PyObject *scalar = descr ? PyArray_Scalar((void *)value, descr, NULL) : NULL;
    Py_XDECREF((PyObject *)descr);
    return scalar;
}

PyObject *export_to_numpy(fr_tensor *tensor) {
    if (fr_tensor_dtype(tensor) == FR_BFLOAT16) {
        fr_tensor *widened = convert_tensor(tensor, FR_FLOAT32, NULL);
        fr_tensor_release(tensor);
        if (!widened)
            return NULL;
        tensor = widened;
    }
    PyObject *owner = array_object(tensor);
    if (!owner)
        return NULL;
    PyObject *array = PyArray_New(
        &PyArray_Type, fr_tensor_ndim(tensor), (const npy_intp *)fr_tensor_shape(tensor),
        numpy_types[fr_tensor_dtype(tensor)].number, (const npy_intp *)fr_tensor_strides(tensor),
        fr_tensor_data(tensor), 0, fr_tensor_flags(tensor) & FR_READ_ONLY ? 0 : NPY_ARRAY_WRITEABLE,
        NULL);
    if (!array)
        Py_DECREF(owner);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, owner) < 0)
        Py_CLEAR(array);
    return array;
}
