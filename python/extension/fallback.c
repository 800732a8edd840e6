/* ferrule.FallbackWarning, fallbacks and set_fallback */
#include "extension.h"

static PyObject *fallback_warning;

/* The calling thread has let go of the GIL. An exception that a filter raises waits there for it.
 */
static bool warn(const char *message) {
    PyGILState_STATE state = PyGILState_Ensure();
    bool goes_on = PyErr_WarnEx(fallback_warning, message, 1) == 0;
    PyGILState_Release(state);
    return goes_on;
}

static PyObject *fallbacks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *counts = PyDict_New();
    fr_fallback found;
    for (size_t i = 0; counts && fr_fallback_at(i, &found); i++) {
        PyObject *entry = Py_BuildValue("{(ss):L}", found.operation, fr_device_string(found.device),
                                        (long long)found.calls);
        if (!entry || PyDict_Update(counts, entry) < 0)
            Py_CLEAR(counts);
        Py_XDECREF(entry);
    }
    return counts;
}

static PyObject *set_fallback(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"mode", NULL};
    const char *mode;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "s:set_fallback", keywords, &mode) ||
        check(fr_set_fallback(mode)) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *get_fallback(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    const char *mode;
    return check(fr_get_fallback(&mode)) < 0 ? NULL : PyUnicode_FromString(mode);
}

static PyMethodDef functions[] = {
    {"get_fallback", get_fallback, METH_NOARGS, "get_fallback()\n--\n\n'warn' or 'error'."},
    {"fallbacks", fallbacks, METH_NOARGS,
     "fallbacks()\n--\n\nThe calls that the CPU has served for other devices, by (operation, "
     "device)."},
    {"set_fallback", WITH_KEYWORDS(set_fallback),
     "set_fallback(mode)\n--\n\nWhat happens when a device lacks a kernel: 'warn' or 'error'."},
    {0},
};

int add_fallback(PyObject *module) {
    fallback_warning = PyErr_NewExceptionWithDoc(
        "ferrule.FallbackWarning", "A device lacks a kernel, so the CPU does the work.",
        PyExc_RuntimeWarning, NULL);
    if (PyModule_AddObjectRef(module, "FallbackWarning", fallback_warning) < 0)
        return -1;
    fr_set_fallback_warner(warn);
    return PyModule_AddFunctions(module, functions);
}
