/* Reads the arguments that the histogram functions and HistogramState share. */
#include "binning.h"

#include <math.h>

void start_binning(binning *given) {
    given->dimensions = given->held_count = 0;
    given->weights = (fr_column){0};
    given->kind = KIND_NUMPY;
}

void end_binning(binning *given) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    while (given->held_count > 0)
        fr_tensor_release(given->held[--given->held_count]);
    PyErr_Restore(type, error, traceback);
}

fr_tensor *hold(binning *given, PyObject *object, import_request *request) {
    fr_tensor *tensor = import_tensor(object, request);
    if (tensor)
        given->held[given->held_count++] = tensor;
    return tensor;
}

static int read_column(binning *given, PyObject *object, import_request *request,
                       fr_column *column) {
    PyObject *missing = Py_None;
    int nan_is_missing = 0;
    if (PyTuple_Check(object) &&
        !PyArg_ParseTuple(object, "OOp", &object, &missing, &nan_is_missing))
        return -1;
    *column = (fr_column){.values = hold(given, object, request), .nan_is_missing = nan_is_missing};
    if (!column->values || missing == Py_None)
        return column->values ? 0 : -1;
    column->missing = hold(given, missing, &(import_request){.name = "a mask"});
    return column->missing ? 0 : -1;
}

static int count_dimensions(binning *given, PyObject *tuple) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count >= 1 && count <= FR_MAX_DIMS) {
        given->dimensions = (int)count;
        return 0;
    }
    if (count >= 0)
        PyErr_Format(PyExc_ValueError, "a histogram has from 1 to %d dimensions, not %zd",
                     FR_MAX_DIMS, count);
    return -1;
}

int read_columns(binning *given, PyObject *columns, PyObject *weights) {
    if (count_dimensions(given, columns) < 0)
        return -1;
    for (int d = 0; d < given->dimensions; d++) {
        import_request request = {.name = "histogram: the data"};
        if (read_column(given, PyTuple_GetItem(columns, d), &request, &given->samples[d]) < 0)
            return -1;
        if (d == 0)
            given->kind = request.kind;
    }
    if (weights == Py_None)
        return 0;
    return read_column(given, weights, &(import_request){.name = "histogram: weights"},
                       &given->weights);
}

/* NumPy's scalars keep their types, which decide those of the edges. */
static int read_number(PyObject *object, fr_number *number) {
    if (PyFloat_CheckExact(object) || PyLong_Check(object)) {
        *number = (fr_number){.value = PyFloat_AsDouble(object)};
        if (PyErr_Occurred())
            return add_context(PyExc_ValueError, "histogram: range", "is not finite");
        if (PyLong_Check(object) && fabs(number->value) >= 0x1p53 &&
            fabs(number->value) <= 0x1p64) {
            PyObject *rounded = PyLong_FromDouble(number->value);
            PyObject *excess = rounded ? PyNumber_Subtract(object, rounded) : NULL;
            number->excess = excess ? (int32_t)PyLong_AsLong(excess) : 0;
            Py_XDECREF(rounded);
            Py_XDECREF(excess);
        }
        return PyErr_Occurred() ? -1 : 0;
    }
    fr_tensor *tensor =
        import_tensor(object, &(import_request){.name = "histogram: each end of range"});
    if (!tensor)
        return -1;
    int status = check(fr_tensor_item(tensor, number));
    drop_tensor(tensor);
    if (status < 0)
        return add_context(PyExc_TypeError, "histogram: each end of range",
                           "must be a real number");
    return 0;
}

static int read_range(PyObject *object, fr_number range[2]) {
    PyObject *ends = PySequence_Tuple(object);
    if (!ends)
        return add_context(PyExc_TypeError, "histogram: range", "must be a pair of numbers");
    int status = -1;
    if (PyTuple_Size(ends) != 2)
        PyErr_Format(PyExc_ValueError, "histogram: range must be (min, max), but has %zd entries",
                     PyTuple_Size(ends));
    else if (read_number(PyTuple_GetItem(ends, 0), &range[0]) == 0)
        status = read_number(PyTuple_GetItem(ends, 1), &range[1]);
    Py_DECREF(ends);
    return status;
}

static int read_scalar_bins(const fr_tensor *scalar, bool are_several, fr_bins *bins) {
    fr_number number;
    if (check(fr_tensor_item(scalar, &number)) < 0)
        return -1;
    if (number.dtype <= FR_UINT64) {
        bins->count = number.value < 0x1p62 ? (int64_t)number.value : INT64_MAX;
        return 0;
    }
    /* NumPy's histogramdd looks at the size first. */
    PyErr_Format(are_several && number.value < 1 ? PyExc_ValueError : PyExc_TypeError,
                 "histogram: `bins` must be an integer, a string, or an array, not a %s",
                 fr_dtype_name(number.dtype));
    return -1;
}

static int read_axis_bins(binning *given, PyObject *object, bool are_several, fr_bins *bins) {
    if (PyLong_Check(object))
        return read_count(object, "histogram: `bins`", &bins->count);
    if (PyUnicode_Check(object))
        return (bins->rule = text_of(object, "estimator for `bins`")) ? 0 : -1;
    const fr_tensor *tensor = hold(given, object, &(import_request){.name = "histogram: `bins`"});
    if (!tensor)
        return -1;
    if (fr_tensor_ndim(tensor) == 0)
        return read_scalar_bins(tensor, are_several, bins);
    bins->edges = tensor;
    return 0;
}

int read_bins(binning *given, PyObject *bins, PyObject *ranges, bool are_several) {
    if (given->dimensions == 0 && count_dimensions(given, bins) < 0)
        return -1;
    for (int d = 0; d < given->dimensions; d++) {
        PyObject *own = PyTuple_GetItem(bins, d), *range = own ? PyTuple_GetItem(ranges, d) : NULL;
        given->bins[d] = (fr_bins){0};
        if (!range || read_axis_bins(given, own, are_several, &given->bins[d]) < 0)
            return -1;
        if (range == Py_None || given->bins[d].edges)
            continue;
        given->bins[d].range = given->ranges[d];
        if (read_range(range, given->ranges[d]) < 0)
            return -1;
    }
    return 0;
}

int read_axes(PyObject *object, int *axes, int *count) {
    bool are_several = PyTuple_Check(object) || PyList_Check(object);
    PyObject *all = are_several ? PySequence_Tuple(object) : PyTuple_Pack(1, object);
    Py_ssize_t length = all ? PyTuple_Size(all) : 0;
    if (length > FR_MAX_DIMS)
        PyErr_Format(PyExc_ValueError, "%zd axes are named, but no array has so many", length);
    for (*count = 0; *count < length && !PyErr_Occurred(); ++*count) {
        int64_t axis;
        read_count(PyTuple_GetItem(all, *count), "axis", &axis);
        axes[*count] = axis < INT_MIN ? INT_MIN : axis > INT_MAX ? INT_MAX : (int)axis;
    }
    Py_XDECREF(all);
    return PyErr_Occurred() ? -1 : 0;
}
