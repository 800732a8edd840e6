/* The histogram functions. _histograms.py gives them NumPy's signatures. */
#include "binning.h"

/* As _binning.py numbers them. */
typedef enum function {
    HISTOGRAM,
    HISTOGRAMDD,
    HISTC,
    BINCOUNT,
    EDGES,
    EDGES_DD,
    SUMS_DD /* histogramdd, leaving integers as they are */
} function;

enum { FUNCTION, COLUMNS, BINS, RANGES, WEIGHTS, DENSITY, AXIS, OUT, ARGUMENTS };

static int read_options(binning *given, PyObject *density, PyObject *out,
                        fr_histogram_options *options) {
    int truth = PyObject_IsTrue(density);
    options->density = truth > 0;
    options->weights = given->weights;
    if (truth < 0 || out == Py_None)
        return truth < 0 ? -1 : 0;
    options->out =
        hold(given, out, &(import_request){.name = "histogram: out", .purpose = IMPORT_OUTPUT});
    return options->out ? 0 : -1;
}

static fr_status run(function which, const binning *given, fr_histogram_options *options,
                     fr_tensor **counts, fr_tensor **edges) {
    const fr_bins *bins = given->bins;
    switch (which) {
    case HISTOGRAM:
    case EDGES:
        return fr_histogram(given->samples, bins, options, which == EDGES ? NULL : counts, edges);
    case HISTC:
        return fr_histc(given->samples, bins->count, bins->range, options, counts);
    case BINCOUNT:
        return fr_bincount(given->samples, bins->count, options, counts);
    default:
        options->keeps_integers = which == SUMS_DD;
        return fr_histogramdd(given->dimensions, given->samples, bins, options,
                              which == EDGES_DD ? NULL : counts, edges);
    }
}

static int read_call(function which, PyObject *const *args, binning *given,
                     fr_histogram_options *options, int *axes) {
    if (read_columns(given, args[COLUMNS], args[WEIGHTS]) < 0)
        return -1;
    int64_t count;
    PyObject *first_bins = PyTuple_GetItem(args[BINS], 0);
    if (!first_bins ||
        ((which == HISTC || which == BINCOUNT) &&
         read_count(first_bins, which == HISTC ? "histc: bins" : "bincount: minlength", &count) <
             0))
        return -1;
    if (args[AXIS] != Py_None) {
        options->axes = axes;
        if (read_axes(args[AXIS], axes, &options->axis_count) < 0)
            return -1;
    }
    bool are_several = which == HISTOGRAMDD || which >= EDGES_DD;
    if (read_bins(given, args[BINS], args[RANGES], are_several) < 0)
        return -1;
    return read_options(given, args[DENSITY], args[OUT], options);
}

static PyObject *export_results(fr_tensor *counts, fr_tensor **edges, int edge_count, PyObject *out,
                                array_kind kind) {
    PyObject *results = PyTuple_New(1 + edge_count);
    for (int i = 0; i <= edge_count; i++) {
        fr_tensor *tensor = i == 0 ? counts : edges[i - 1];
        if (!results) {
            drop_tensor(tensor);
            continue;
        }
        PyObject *item =
            tensor ? export_result(tensor, i == 0 ? out : Py_None, kind) : Py_NewRef(Py_None);
        if (!item || PyTuple_SetItem(results, i, item) < 0)
            Py_CLEAR(results);
    }
    return results;
}

static PyObject *bin_samples(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    long which = count == ARGUMENTS ? PyLong_AsLong(args[FUNCTION]) : -1;
    if (which < HISTOGRAM || which > SUMS_DD)
        return PyErr_Format(PyExc_TypeError, "bin_samples takes a function and seven arguments");
    binning given;
    start_binning(&given);
    fr_histogram_options options = FR_OPTIONS(fr_histogram_options);
    int axes[FR_MAX_DIMS];
    PyObject *results = NULL;
    if (read_call((function)which, args, &given, &options, axes) == 0) {
        fr_tensor *counts = NULL, *edges[FR_MAX_DIMS];
        int status = CHECK_WITHOUT_GIL(run((function)which, &given, &options, &counts, edges));
        int edge_count = which == HISTC || which == BINCOUNT    ? 0
                         : which == HISTOGRAM || which == EDGES ? 1
                                                                : given.dimensions;
        if (status == 0)
            results = export_results(counts, edges, edge_count, args[OUT], given.kind);
    }
    end_binning(&given);
    return results;
}

static PyObject *extremes(PyObject *Py_UNUSED(module), PyObject *columns) {
    binning given;
    start_binning(&given);
    fr_tensor *found = NULL;
    if (read_columns(&given, columns, Py_None) == 0) {
        CHECK_WITHOUT_GIL(fr_column_extremes(given.samples, &found));
    }
    end_binning(&given);
    return found ? export_tensor(found, KIND_NUMPY) : NULL;
}

static PyObject *finish_sums(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *sums, *edges, *density, *out;
    int keeps_integers;
    if (!PyArg_ParseTuple(args, "OO!OpO", &sums, &PyTuple_Type, &edges, &density, &keeps_integers,
                          &out))
        return NULL;
    binning given;
    start_binning(&given);
    fr_histogram_options options = FR_OPTIONS(fr_histogram_options);
    options.keeps_integers = keeps_integers;
    const fr_tensor *total = hold(&given, sums, &(import_request){.name = "sums"});
    fr_tensor *counts = NULL;
    if (total && read_columns(&given, edges, Py_None) == 0 &&
        read_options(&given, density, out, &options) == 0) {
        const fr_tensor *axes[FR_MAX_DIMS];
        for (int d = 0; d < given.dimensions; d++)
            axes[d] = given.samples[d].values;
        check(fr_histogram_finish(total, given.dimensions, axes, &options, &counts));
    }
    end_binning(&given);
    return counts ? export_result(counts, out, KIND_NUMPY) : NULL;
}

static PyMethodDef functions[] = {
    {"bin_samples", (PyCFunction)(void (*)(void))bin_samples, METH_FASTCALL,
     "bin_samples(function, columns, bins, ranges, weights, density, axis, out, /)\n--\n\n"
     "The counts, or None, and then each dimension's edges."},
    {"extremes", extremes, METH_O,
     "extremes(columns, /)\n--\n\nThe first column's least and greatest values, if it has any."},
    {"finish_sums", finish_sums, METH_VARARGS,
     "finish_sums(sums, edges, density, keeps_integers, out, /)\n--\n\n"
     "The result, from the total of several pieces' sums."},
    {0},
};

int add_histograms(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
