/* Errors, and small conversions that several types need. */
#include "extension.h"

PyObject *device_error, *axis_error;

static PyObject *exception_for(fr_status status) {
    switch (status) {
    case FR_UNSUPPORTED:
        return PyExc_NotImplementedError;
    case FR_ERROR_VALUE:
        return PyExc_ValueError;
    case FR_ERROR_TYPE:
        return PyExc_TypeError;
    case FR_ERROR_MEMORY:
        return PyExc_MemoryError;
    case FR_ERROR_FILE:
        return PyExc_OSError;
    case FR_ERROR_INDEX:
        return PyExc_IndexError;
    case FR_ERROR_AXIS:
        return axis_error;
    case FR_ERROR_OVERFLOW:
        return PyExc_OverflowError;
    default:
        return device_error;
    }
}

int check(fr_status status) {
    if (status == FR_OK)
        return 0;
    /* A signal's handler, or a warning that was made an error, has raised already. */
    if ((status != FR_UNSUPPORTED && status != FR_INTERRUPTED) || !PyErr_Occurred())
        PyErr_Format(exception_for(status), "%s", fr_last_error());
    return -1;
}

int fail_for_type(PyObject *type, const char *format, const char *name, PyObject *object) {
    PyObject *type_name = PyType_GetName(Py_TYPE(object));
    if (type_name)
        PyErr_Format(type, format, name, type_name);
    Py_XDECREF(type_name);
    return -1;
}

int add_context(PyObject *type, const char *name, const char *context) {
    if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError))
        return -1;
    PyObject *cause_type, *cause, *traceback;
    PyErr_Fetch(&cause_type, &cause, &traceback);
    PyErr_NormalizeException(&cause_type, &cause, &traceback);
    if (traceback)
        PyException_SetTraceback(cause, traceback);
    PyObject *error =
        PyObject_CallFunction(type, "N", PyUnicode_FromFormat("%s %s: %S", name, context, cause));
    if (error) {
        PyException_SetCause(error, Py_NewRef(cause));
        PyErr_SetObject(type, error);
    }
    Py_XDECREF(error);
    Py_XDECREF(cause_type);
    Py_XDECREF(cause);
    Py_XDECREF(traceback);
    return -1;
}

const char *text_of(PyObject *string, const char *name) {
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(string, &length);
    if (text && strlen(text) == (size_t)length)
        return text;
    PyErr_Clear();
    PyErr_Format(PyExc_ValueError, "invalid %s %.80R", name, string);
    return NULL;
}

int read_count(PyObject *object, const char *name, int64_t *count) {
    *count = PyNumber_AsSsize_t(object, NULL);
    return PyErr_Occurred() ? add_context(PyExc_TypeError, name, "must be an integer") : 0;
}

void put_item(PyObject **tuple, Py_ssize_t index, PyObject *item) {
    if (!item || PyTuple_SetItem(*tuple, index, item) < 0)
        Py_CLEAR(*tuple);
}

PyObject *shape_tuple(int ndim, const int64_t *shape) {
    PyObject *tuple = PyTuple_New(ndim);
    for (int axis = 0; tuple && axis < ndim; axis++)
        put_item(&tuple, axis, PyLong_FromLongLong(shape[axis]));
    return tuple;
}

PyObject *call_python(const char *module, const char *function, PyObject *argument) {
    PyObject *found = PyImport_ImportModule(module);
    PyObject *result = found ? PyObject_CallMethod(found, function, "(O)", argument) : NULL;
    Py_XDECREF(found);
    return result;
}

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    if (type && PyModule_AddType(module, type) < 0)
        Py_CLEAR(type);
    return type;
}

void free_object(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

PyObject *return_self(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return Py_NewRef(self);
}

void release_python_owner(void *owner) {
    /* Once the interpreter is going, the object goes with it. */
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)owner);
    PyGILState_Release(state);
}

void release_quietly(void (*release)(void *), void *owner) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    release(owner);
    PyErr_Restore(type, error, traceback);
}

static void release_tensor(void *tensor) {
    fr_tensor_release(tensor);
}

void drop_tensor(fr_tensor *tensor) {
    if (tensor)
        release_quietly(release_tensor, tensor);
}

int to_copy_mode(PyObject *object, void *mode) {
    if (object == Py_None)
        return 1;
    int truth = PyUnicode_Check(object)
                    ? fail_for_type(PyExc_TypeError, "%s must be True, False or None, not %U",
                                    "copy", object)
                    : PyObject_IsTrue(object);
    *(fr_copying *)mode = truth ? FR_COPY_ALWAYS : FR_COPY_NEVER;
    return truth >= 0;
}
