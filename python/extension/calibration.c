/* ferrule.Observer and ferrule.balance */
#include "linear.h"

typedef struct {
    PyObject_HEAD
    fr_observer *observer;
} Observer;

static fr_observer *observer_of(PyObject *self) {
    return ((Observer *)self)->observer;
}

static PyObject *observer_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"device", NULL};
    fr_queue *queue = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$O&:Observer", keywords, to_queue, &queue))
        return NULL;
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && check(fr_observer_create(queue, &((Observer *)self)->observer)) < 0)
        Py_CLEAR(self);
    return self;
}

static void observer_dealloc(PyObject *self) {
    fr_observer_release(observer_of(self));
    free_object(self);
}

static PyObject *update(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"x", NULL};
    PyObject *object;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O:update", keywords, &object))
        return NULL;
    fr_tensor *x = import_tensor(object, &(import_request){.name = "Observer.update: x"});
    int status = x ? CHECK_WITHOUT_GIL(fr_observer_update(observer_of(self), x)) : -1;
    drop_tensor(x);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *choose_max(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"method", "percentile", "dtype", NULL};
    fr_clip_options options = FR_OPTIONS(fr_clip_options);
    PyObject *given = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|s$OO&:max", keywords, &options.method, &given,
                                     to_dtype, &options.dtype))
        return NULL;
    double percentile = given == Py_None ? 0 : PyFloat_AsDouble(given);
    if (PyErr_Occurred()) {
        add_context(PyExc_TypeError, "Observer.max: percentile", "is not a number");
        return NULL;
    }
    options.percentile = given == Py_None ? NULL : &percentile;
    float maximum;
    if (CHECK_WITHOUT_GIL(fr_observer_max(observer_of(self), &options, &maximum)) < 0)
        return NULL;
    return PyFloat_FromDouble((double)maximum);
}

static PyObject *histogram(PyObject *self, PyObject *Py_UNUSED(unused)) {
    fr_tensor *counts, *edges;
    if (CHECK_WITHOUT_GIL(fr_observer_histogram(observer_of(self), &counts, &edges)) < 0)
        return NULL;
    PyObject *first = export_to_numpy(counts);
    if (!first)
        fr_tensor_release(edges);
    return first ? Py_BuildValue("NN", first, export_to_numpy(edges)) : NULL;
}

static PyMethodDef methods[] = {
    {"update", WITH_KEYWORDS(update),
     "update($self, /, x)\n--\n\nCounts a batch of finite values, of any shape and range."},
    {"max", WITH_KEYWORDS(choose_max),
     "max($self, /, method='mse', *, percentile=None, dtype='int8')\n--\n\n"
     "A max at which to quantise values like those seen.\n\n"
     "The methods are 'absmax', 'percentile' (by default 99.99), 'mse' and 'entropy'."},
    {"histogram", histogram, METH_NOARGS,
     "histogram($self, /)\n--\n\nThe counts and edges of the magnitudes seen."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Observer(*, device=None)\n--\n\nWatches batches in fixed memory, to choose a "
                "layer's input_max."},
    {Py_tp_new, observer_new},
    {Py_tp_dealloc, observer_dealloc},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec spec = {
    .name = "ferrule.Observer",
    .basicsize = sizeof(Observer),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};

static PyObject *balance(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"weight", "input_rms", NULL};
    PyObject *weight_object, *rms_object = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O:balance", keywords, &weight_object,
                                     &rms_object))
        return NULL;
    import_request request = {.name = "balance: weight"};
    fr_tensor *weight = import_tensor(weight_object, &request), *rms = NULL, *scales = NULL;
    if (weight && import_optional(rms_object, "balance: input_rms", IMPORT_VALUES, &rms) == 0)
        CHECK_WITHOUT_GIL(fr_balance(weight, rms, &scales));
    drop_tensor(weight);
    drop_tensor(rms);
    return scales ? export_tensor(scales, request.kind) : NULL;
}

static PyMethodDef functions[] = {
    {"balance", WITH_KEYWORDS(balance),
     "balance(weight, input_rms=None)\n--\n\n"
     "The input_scales that round a Linear's weight best.\n\n"
     "input_rms is each feature's typical magnitude. Without it, they are taken to be alike."},
    {0},
};

int add_calibration(PyObject *module) {
    PyTypeObject *type = add_type(module, &spec);
    Py_XDECREF((PyObject *)type);
    return type ? PyModule_AddFunctions(module, functions) : -1;
}
