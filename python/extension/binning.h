/* The arguments of a histogram call. A column is an array that is not a tuple, or else a tuple
 * (values, mask or None, whether NaN is missing). */
#ifndef FERRULE_BINNING_H
#define FERRULE_BINNING_H

#include "extension.h"

typedef struct binning {
    int dimensions;
    array_kind kind; /* of the first column */
    fr_column weights;
    int held_count;
    fr_column samples[FR_MAX_DIMS];
    fr_bins bins[FR_MAX_DIMS];
    fr_number ranges[FR_MAX_DIMS][2];
    fr_tensor *held[3 * FR_MAX_DIMS + 3];
} binning;

void start_binning(binning *given);
void end_binning(binning *given);

/* import_tensor, for a tensor that lasts until the end. */
fr_tensor *hold(binning *given, PyObject *object, import_request *request);

/* Each takes tuples with an entry for every dimension. `weights` is a column, or None. */
int read_columns(binning *given, PyObject *columns, PyObject *weights);
int read_bins(binning *given, PyObject *bins, PyObject *ranges, bool are_several);

/* An integer or a sequence of up to FR_MAX_DIMS. */
int read_axes(PyObject *object, int *axes, int *count);

#endif
