/* PyTorch asks Python for its device guard's type from C++ destructors. A Python error may be on
 * its way out just then, and a call that meets one ends the process. So the method is looked up as
 * an object that holds the error while it lives, and runs no Python that a signal could interrupt.
 */
#include "extension.h"

typedef struct {
    PyObject_HEAD
    PyObject *answer, *error_type, *error, *traceback;
} Method;

static PyTypeObject *method_type;

static PyObject *method_call(PyObject *self, PyObject *Py_UNUSED(args),
                             PyObject *Py_UNUSED(kwargs)) {
    return Py_NewRef(((Method *)self)->answer);
}

static void method_dealloc(PyObject *self) {
    const Method held = *(Method *)self;
    Py_XDECREF(held.answer);
    free_object(self);
    if (held.error_type)
        PyErr_Restore(held.error_type, held.error, held.traceback);
}

static PyObject *guard_method(PyObject *Py_UNUSED(module), PyObject *guard) {
    Method *self = (Method *)PyType_GenericAlloc(method_type, 0);
    if (!self)
        return NULL;
    PyErr_Fetch(&self->error_type, &self->error, &self->traceback);
    self->answer = PyObject_GetAttrString(guard, "answer");
    if (!self->answer)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyMethodDef functions[] = {
    {"guard_method", guard_method, METH_O,
     "guard_method(guard, /)\n--\n\nA property's getter: a method that gives guard.answer."},
    {0},
};

int add_torch_guard(PyObject *module) {
    static PyType_Slot slots[] = {{Py_tp_call, method_call}, {Py_tp_dealloc, method_dealloc}, {0}};
    static PyType_Spec spec = {"ferrule._core.GuardMethod", sizeof(Method), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    method_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return method_type ? PyModule_AddFunctions(module, functions) : -1;
}
