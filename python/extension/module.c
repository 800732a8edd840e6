/* ferrule._core, and its functions about the CPU. */
#include "extension.h"

#include <unistd.h>

static PyObject *get_num_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    int count;
    return check(fr_get_num_threads(&count)) < 0 ? NULL : PyLong_FromLong(count);
}

static PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"n", NULL};
    int count;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "i:set_num_threads", keywords, &count)) {
        if (PyErr_ExceptionMatches(PyExc_OverflowError))
            add_context(PyExc_ValueError, "set_num_threads:", "the count is out of range");
        else
            add_context(PyExc_TypeError, "set_num_threads", "takes a whole number");
        return NULL;
    }
    return check(fr_set_num_threads(count)) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *use_threads(PyObject *Py_UNUSED(module), PyObject *args) {
    int count;
    return PyArg_ParseTuple(args, "i", &count) ? PyLong_FromLong(fr_use_threads(count)) : NULL;
}

static PyObject *cpu_isa(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    const char *name;
    return check(fr_cpu_isa(&name)) < 0 ? NULL : PyUnicode_FromString(name);
}

/* Python runs signal handlers only on its main thread. What one raises waits there for the caller.
 */
static bool has_handler_raised(void) {
    if (gettid() != getpid())
        return false;
    PyGILState_STATE state = PyGILState_Ensure();
    const bool has_raised = PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return has_raised;
}

static PyMethodDef functions[] = {
    {"get_num_threads", get_num_threads, METH_NOARGS,
     "get_num_threads()\n--\n\nThe number of threads that CPU work may use."},
    {"set_num_threads", WITH_KEYWORDS(set_num_threads),
     "set_num_threads(n)\n--\n\nSets the number of threads for CPU work, for the whole process."},
    {"use_threads", use_threads, METH_VARARGS,
     "use_threads(n, /)\n--\n\nSets the calling thread's own count, or with 0 unsets it. Returns "
     "the earlier one."},
    {"cpu_isa", cpu_isa, METH_NOARGS,
     "cpu_isa()\n--\n\nThe instruction set of the CPU kernels in use, such as 'avx2'."},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "ferrule._core",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    if (start_numpy() < 0)
        return NULL;
    fr_set_interrupt_check(has_handler_raised);
    device_error = PyErr_NewExceptionWithDoc(
        "ferrule.DeviceError", "A device is absent, or has failed.", PyExc_RuntimeError, NULL);
    PyObject *module = device_error ? PyModule_Create(&definition) : NULL;
    if (!module || PyModule_AddObjectRef(module, "DeviceError", device_error) < 0 ||
        PyModule_AddStringConstant(module, "__version__", fr_version()) < 0 ||
        add_dtypes(module) < 0 || add_devices(module) < 0 || add_array(module) < 0 ||
        add_creation(module) < 0 || add_linear(module) < 0 || add_fc(module) < 0 ||
        add_parts(module) < 0 || add_fallback(module) < 0 || add_pickling(module) < 0 ||
        add_calibration(module) < 0 || add_histograms(module) < 0 ||
        add_histogram_state(module) < 0 || add_elementwise(module) < 0 ||
        add_constructors(module) < 0 || add_manipulation(module) < 0 || add_analysis(module) < 0 ||
        add_torch_device(module) < 0 || add_torch_guard(module) < 0)
        Py_CLEAR(module);
    return module;
}
