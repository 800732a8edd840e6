/* Layers, and the arguments that they share with fc. The to_ functions are "O&" converters. */
#ifndef FERRULE_LINEAR_H
#define FERRULE_LINEAR_H

#include "extension.h"

/* Takes over the reference, even on failure. `kind` is what `dequantize` gives. */
PyObject *linear_object(fr_linear *layer, array_kind kind);
/* Borrows. */
int to_layer(PyObject *object, void *layer);
/* Linear.__reduce__ */
PyObject *reduce_layer(PyObject *self, PyObject *unused);

int to_activation(PyObject *object, void *result);

/* Points `*option` at `storage`, unless the object is None. */
int read_float(PyObject *object, const char *name, float *storage, const float **option);
/* Leaves `*tensor` alone if the object is None. */
int import_optional(PyObject *object, const char *name, import_purpose purpose, fr_tensor **tensor);

typedef struct result_arguments {
    PyObject *out, *out_max;
    fr_result_options options;
    float maximum;
} result_arguments;

#define RESULT_ARGUMENTS \
    { Py_None, Py_None, {.size = sizeof(fr_result_options)}, 0 }

/* The caller drops `options.out`. `kind` is that of x. */
int read_result_arguments(result_arguments *given, array_kind kind);

#endif
