/* _core.HistogramState, which ferrule.Histogram holds. Every call waits for the state's lock
 * without the GIL, since another thread may be filling it. */
#include "binning.h"

typedef struct {
    PyObject_HEAD
    fr_histogram_state *state;
} HistogramState;

static fr_histogram_state *state_of(PyObject *self) {
    return ((HistogramState *)self)->state;
}

static PyObject *state_object(PyTypeObject *type, fr_histogram_state *state) {
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self)
        ((HistogramState *)self)->state = state;
    else
        fr_histogram_release(state);
    return self;
}

static void state_dealloc(PyObject *self) {
    fr_histogram_release(state_of(self));
    free_object(self);
}

static PyObject *none_unless(int status) {
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *state_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
    PyObject *bins, *ranges;
    fr_queue *queue = NULL;
    if (!PyArg_ParseTuple(args, "OOO&", &bins, &ranges, to_queue, &queue))
        return NULL;
    binning given;
    start_binning(&given);
    fr_histogram_state *state = NULL;
    if (read_bins(&given, bins, ranges, true) == 0)
        CHECK_WITHOUT_GIL(fr_histogram_create(given.dimensions, given.bins, queue, &state));
    end_binning(&given);
    return state ? state_object(type, state) : NULL;
}

static PyObject *fill(PyObject *self, PyObject *args) {
    PyObject *columns, *weights;
    if (!PyArg_ParseTuple(args, "O!O", &PyTuple_Type, &columns, &weights))
        return NULL;
    int dimensions = fr_histogram_dimensions(state_of(self));
    if (PyTuple_Size(columns) != dimensions)
        return PyErr_Format(
            PyExc_ValueError,
            "Histogram.fill: the histogram has %d axes, but the data has %zd columns", dimensions,
            PyTuple_Size(columns));
    binning given;
    start_binning(&given);
    int status = read_columns(&given, columns, weights);
    if (status == 0)
        status =
            CHECK_WITHOUT_GIL(fr_histogram_fill(state_of(self), given.samples, &given.weights));
    end_binning(&given);
    return none_unless(status);
}

static PyObject *merge(PyObject *self, PyObject *other) {
    if (Py_TYPE(other) != Py_TYPE(self))
        return none_unless(
            fail_for_type(PyExc_TypeError, "%s must be a state, not %U", "other", other));
    return none_unless(CHECK_WITHOUT_GIL(fr_histogram_merge(state_of(self), state_of(other))));
}

static PyObject *project(PyObject *self, PyObject *which) {
    int axes[FR_MAX_DIMS], count = 0;
    fr_histogram_state *state;
    if ((which != Py_None && read_axes(which, axes, &count) < 0) ||
        CHECK_WITHOUT_GIL(fr_histogram_project(state_of(self), count,
                                               which == Py_None ? NULL : axes, &state)) < 0)
        return NULL;
    return state_object(Py_TYPE(self), state);
}

static PyObject *read_part(PyObject *self, PyObject *args) {
    int part, flow;
    fr_tensor *result;
    if (!PyArg_ParseTuple(args, "ip", &part, &flow) ||
        CHECK_WITHOUT_GIL(
            fr_histogram_read(state_of(self), (fr_histogram_part)part, flow, &result)) < 0)
        return NULL;
    return export_to_numpy(result);
}

static PyObject *edges(PyObject *self, PyObject *args) {
    int axis;
    fr_tensor *result;
    if (!PyArg_ParseTuple(args, "i", &axis) ||
        CHECK_WITHOUT_GIL(fr_histogram_edges(state_of(self), axis, &result)) < 0)
        return NULL;
    return export_to_numpy(result);
}

static PyObject *quantiles(PyObject *self, PyObject *args) {
    PyObject *fractions;
    int flow;
    if (!PyArg_ParseTuple(args, "Op", &fractions, &flow))
        return NULL;
    fr_tensor *q = import_tensor(fractions, &(import_request){.name = "quantile: q"}),
              *result = NULL;
    if (q)
        CHECK_WITHOUT_GIL(fr_histogram_quantiles(state_of(self), q, flow, &result));
    drop_tensor(q);
    return result ? export_to_numpy(result) : NULL;
}

static PyObject *load(PyObject *self, PyObject *args) {
    PyObject *values_object, *variances_object;
    long long nans;
    if (!PyArg_ParseTuple(args, "OOL", &values_object, &variances_object, &nans))
        return NULL;
    import_request request = {.name = "Histogram: the stored state"};
    fr_tensor *values = import_tensor(values_object, &request);
    fr_tensor *variances = values ? import_tensor(variances_object, &request) : NULL;
    int status = variances
                     ? CHECK_WITHOUT_GIL(fr_histogram_load(state_of(self), values, variances, nans))
                     : -1;
    drop_tensor(values);
    drop_tensor(variances);
    return none_unless(status);
}

static PyObject *get_nan_count(PyObject *self, void *Py_UNUSED(closure)) {
    int64_t count;
    return CHECK_WITHOUT_GIL(fr_histogram_nan_count(state_of(self), &count)) < 0
               ? NULL
               : PyLong_FromLongLong(count);
}

static PyObject *get_ndim(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(fr_histogram_dimensions(state_of(self)));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return device_object(fr_histogram_queue(state_of(self)));
}

static PyGetSetDef properties[] = {
    {"nan_count", get_nan_count, NULL, NULL, NULL},
    {"ndim", get_ndim, NULL, NULL, NULL},
    {"device", get_device, NULL, NULL, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"fill", fill, METH_VARARGS, "fill($self, columns, weights, /)\n--\n\n"},
    {"merge", merge, METH_O, "merge($self, other, /)\n--\n\n"},
    {"project", project, METH_O, "project($self, axes, /)\n--\n\n"},
    {"read", read_part, METH_VARARGS, "read($self, part, flow, /)\n--\n\n"},
    {"edges", edges, METH_VARARGS, "edges($self, axis, /)\n--\n\n"},
    {"quantiles", quantiles, METH_VARARGS, "quantiles($self, q, flow, /)\n--\n\n"},
    {"load", load, METH_VARARGS, "load($self, values, variances, nan_count, /)\n--\n\n"},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc,
     "HistogramState(bins, ranges, device, /)\n--\n\nThe C library's fr_histogram_state."},
    {Py_tp_new, state_new},
    {Py_tp_dealloc, state_dealloc},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec spec = {
    .name = "ferrule._core.HistogramState",
    .basicsize = sizeof(HistogramState),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};

int add_histogram_state(PyObject *module) {
    PyTypeObject *type = add_type(module, &spec);
    Py_XDECREF((PyObject *)type);
    return type ? 0 : -1;
}
