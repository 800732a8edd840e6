/* fc, quantize and dequantize */
#include "linear.h"

static PyObject *fc_result_type, *quantized_type;

/* Takes over both references, either of which may be NULL for an exception. */
static PyObject *named_pair(PyObject *type, PyObject *first, PyObject *second) {
    PyObject *pair = first && second ? PyType_GenericAlloc((PyTypeObject *)type, 2) : NULL;
    if (pair) {
        PyTuple_SetItem(pair, 0, Py_NewRef(first));
        PyTuple_SetItem(pair, 1, Py_NewRef(second));
    }
    Py_XDECREF(first);
    Py_XDECREF(second);
    return pair;
}

/* Takes over `maximum`. `first` may be NULL for an exception. */
static PyObject *pair_with_max(PyObject *type, PyObject *first, fr_tensor *maximum,
                               array_kind kind) {
    if (!first) {
        drop_tensor(maximum);
        return NULL;
    }
    bool is_scalar = kind == KIND_NUMPY && fr_tensor_ndim(maximum) == 0 && is_on_cpu(maximum);
    PyObject *second = is_scalar ? numpy_float32(fr_tensor_data(maximum))
                                 : export_tensor(fr_tensor_retain(maximum), kind);
    drop_tensor(maximum);
    return named_pair(type, first, second);
}

/* Points `*option` at `storage`, unless the object is None. */
static int read_int(PyObject *object, const char *name, int *storage, const int **option) {
    int64_t number;
    if (object == Py_None)
        return 0;
    if (read_count(object, name, &number) < 0)
        return -1;
    *storage = number < INT_MIN ? INT_MIN : number > INT_MAX ? INT_MAX : (int)number;
    *option = storage;
    return 0;
}

enum { X, W, BIAS, X_MAX, W_MAX, SCALE_MAX, TENSORS };

static int import_operands(PyObject *const *objects, fr_tensor **tensors, array_kind *kind) {
    static const char *const names[] = {"fc: x",     "fc: w",     "fc: bias",
                                        "fc: x_max", "fc: w_max", "fc: scale_max"};
    for (int i = 0; i < TENSORS; i++) {
        import_request request = {.name = names[i], .purpose = IMPORT_INPUT};
        if ((i <= W || objects[i] != Py_None) &&
            !(tensors[i] = import_tensor(objects[i], &request)))
            return -1;
        if (i == X)
            *kind = request.kind;
    }
    return 0;
}

static PyObject *fc(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"x",
                               "w",
                               "bias",
                               "x_max",
                               "w_max",
                               "scale_max",
                               "out_max",
                               "in_num_col_dims",
                               "transpose_x",
                               "alpha",
                               "beta",
                               "activation",
                               "activation_alpha",
                               "out_dtype",
                               "out",
                               NULL};
    PyObject *objects[TENSORS] = {NULL, NULL, Py_None, Py_None, Py_None, Py_None};
    PyObject *dims = Py_None, *alpha = Py_None, *beta = Py_None, *activation_alpha = Py_None;
    fr_fc_options options = FR_OPTIONS(fr_fc_options);
    result_arguments result = RESULT_ARGUMENTS;
    int transposes = 0, leading;
    float gain, parameter;
    if (!PyArg_ParseTupleAndKeywords(
            args, kwargs, "OO|O$OOOOOpOOO&OO&O:fc", keywords, &objects[X], &objects[W],
            &objects[BIAS], &objects[X_MAX], &objects[W_MAX], &objects[SCALE_MAX], &result.out_max,
            &dims, &transposes, &alpha, &beta, to_activation, &options.activation,
            &activation_alpha, to_dtype, &result.options.out_dtype, &result.out) ||
        read_int(dims, "fc: in_num_col_dims", &leading, &options.in_num_col_dims) < 0 ||
        read_float(alpha, "fc: alpha", &gain, &options.alpha) < 0 ||
        read_float(beta, "fc: beta", &options.beta, &(const float *){NULL}) < 0 ||
        read_float(activation_alpha, "activation_alpha", &parameter, &options.activation_alpha) < 0)
        return NULL;
    options.transpose_x = transposes;

    fr_tensor *tensors[TENSORS] = {NULL}, *y, *maximum;
    array_kind kind = KIND_NUMPY;
    PyObject *pair = NULL;
    if (import_operands(objects, tensors, &kind) == 0 &&
        read_result_arguments(&result, kind) == 0) {
        options.bias = tensors[BIAS];
        options.x_max = tensors[X_MAX];
        options.w_max = tensors[W_MAX];
        options.scale_max = tensors[SCALE_MAX];
        if (CHECK_WITHOUT_GIL(
                fr_fc(tensors[X], tensors[W], &options, &result.options, &y, &maximum)) == 0)
            pair = pair_with_max(fc_result_type, export_result(y, result.out, kind), maximum, kind);
    }
    for (int i = 0; i < TENSORS; i++)
        drop_tensor(tensors[i]);
    drop_tensor(result.options.out);
    return pair;
}

static PyObject *quantize(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"x", "dtype", "axis", "max", NULL};
    PyObject *object, *axis_object = Py_None, *max_object = Py_None;
    fr_dtype dtype = FR_DTYPE_DEFAULT;
    int along;
    const int *axis = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O&$OO:quantize", keywords, &object, to_dtype,
                                     &dtype, &axis_object, &max_object) ||
        read_int(axis_object, "quantize: axis", &along, &axis) < 0)
        return NULL;
    import_request request = {.name = "quantize: x"};
    fr_tensor *x = import_tensor(object, &request), *given = NULL, *values, *maximum;
    PyObject *pair = NULL;
    if (x && import_optional(max_object, "quantize: max", IMPORT_VALUES, &given) == 0 &&
        CHECK_WITHOUT_GIL(fr_quantize(x, dtype, axis, given, &values, &maximum)) == 0)
        pair = pair_with_max(quantized_type, export_tensor(values, request.kind), maximum,
                             request.kind);
    drop_tensor(x);
    drop_tensor(given);
    return pair;
}

static PyObject *dequantize(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"values", "max", "axis", NULL};
    PyObject *object, *max_object, *axis_object = Py_None;
    int along;
    const int *axis = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "OO|$O:dequantize", keywords, &object,
                                     &max_object, &axis_object) ||
        read_int(axis_object, "dequantize: axis", &along, &axis) < 0)
        return NULL;
    import_request request = {.name = "dequantize: values"};
    fr_tensor *values = import_tensor(object, &request), *result = NULL;
    fr_tensor *maximum =
        values ? import_tensor(max_object, &(import_request){.name = "dequantize: max"}) : NULL;
    if (maximum)
        CHECK_WITHOUT_GIL(fr_dequantize(values, maximum, axis, &result));
    drop_tensor(values);
    drop_tensor(maximum);
    return result ? export_tensor(result, request.kind) : NULL;
}

static PyMethodDef functions[] = {
    {"fc", WITH_KEYWORDS(fc),
     "fc(x, w, bias=None, *, x_max=None, w_max=None, scale_max=None, out_max=None, "
     "in_num_col_dims=None, transpose_x=False, alpha=1.0, beta=0.0, activation=None, "
     "activation_alpha=None, out_dtype=None, out=None)\n--\n\n"
     "activation(alpha * scale_max * (x @ w.T) + beta * out + bias), in one pass over w as it "
     "is.\n\n"
     "int8 and int16 arrays hold codes: q stands for q * max / 127, or / 32767. Returns (out, "
     "out_max),\n"
     "where out_max is an int8 result's scale, or a float result's largest magnitude."},
    {"quantize", WITH_KEYWORDS(quantize),
     "quantize(x, dtype='int8', *, axis=None, max=None)\n--\n\n"
     "(values, max): int8 or int16 codes, rounded half to even and clamped.\n\n"
     "There is a max for each index of axis, or one in all. It is measured unless it is given."},
    {"dequantize", WITH_KEYWORDS(dequantize),
     "dequantize(values, max, *, axis=None)\n--\n\nThe float32 values that int8 or int16 codes "
     "stand for."},
    {0},
};

static PyObject *add_named_pair(PyObject *module, const char *name, const char *fields) {
    PyObject *collections = PyImport_ImportModule("collections");
    PyObject *type =
        collections ? PyObject_CallMethod(collections, "namedtuple", "ss", name, fields) : NULL;
    PyObject *home = PyModule_GetNameObject(module);
    if (type && (!home || PyObject_SetAttrString(type, "__module__", home) < 0 ||
                 PyModule_AddObjectRef(module, name, type) < 0))
        Py_CLEAR(type);
    Py_XDECREF(collections);
    Py_XDECREF(home);
    return type;
}

int add_fc(PyObject *module) {
    fc_result_type = add_named_pair(module, "FcResult", "out out_max");
    quantized_type = fc_result_type ? add_named_pair(module, "Quantized", "values max") : NULL;
    return quantized_type ? PyModule_AddFunctions(module, functions) : -1;
}
