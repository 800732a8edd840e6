/* ferrule.Linear */
#include "linear.h"

typedef struct {
    PyObject_HEAD
    fr_linear *layer;
    array_kind kind; /* of the weight that it was made from */
} Linear;

static fr_linear *layer_of(PyObject *self) {
    return ((Linear *)self)->layer;
}

static PyTypeObject *linear_type;

int to_layer(PyObject *object, void *layer) {
    if (Py_TYPE(object) != linear_type)
        return !fail_for_type(PyExc_TypeError, "%s must be a ferrule.Linear, not %U", "a layer",
                              object);
    *(fr_linear **)layer = layer_of(object);
    return 1;
}

PyObject *linear_object(fr_linear *layer, array_kind kind) {
    Linear *self = (Linear *)PyType_GenericAlloc(linear_type, 0);
    if (!self) {
        fr_linear_release(layer);
        return NULL;
    }
    self->layer = layer;
    self->kind = kind;
    return (PyObject *)self;
}

static void linear_dealloc(PyObject *self) {
    fr_linear_release(layer_of(self));
    free_object(self);
}

int to_activation(PyObject *object, void *result) {
    fr_activation *activation = result;
    if (object == Py_None)
        return 1;
    if (PyUnicode_Check(object)) {
        const char *name = text_of(object, "activation");
        return name && check(fr_activation_parse(name, activation)) == 0;
    }
    if (PyBool_Check(object) || !PyIndex_Check(object))
        return !fail_for_type(PyExc_TypeError, "%s must be a name, a number or None, not %U",
                              "activation", object);
    Py_ssize_t number = PyNumber_AsSsize_t(object, NULL);
    if (number < 0 || number > INT_MAX) {
        if (!PyErr_Occurred())
            PyErr_Format(PyExc_ValueError, "unknown activation number %S", object);
        return 0;
    }
    *activation = (fr_activation)number;
    return 1;
}

static int to_weight_dtype(PyObject *object, void *dtype) {
    if (PyUnicode_Check(object)) {
        const char *name = text_of(object, "weight_dtype");
        return name && check(fr_weight_dtype_parse(name, dtype)) == 0;
    }
    return to_dtype(object, dtype) ||
           !add_context(PyExc_ValueError, "linear: weight_dtype", "is no type of weight");
}

int read_float(PyObject *object, const char *name, float *storage, const float **option) {
    if (object == Py_None)
        return 0;
    *option = storage;
    if (PyFloat_Check(object) || PyLong_Check(object) || PyUnicode_Check(object)) {
        *storage = (float)PyFloat_AsDouble(object);
        return PyErr_Occurred() ? add_context(PyExc_TypeError, name, "is not a number") : 0;
    }
    fr_tensor *tensor = import_tensor(object, &(import_request){.name = name});
    fr_number number = {0};
    int status = tensor ? check(fr_tensor_item(tensor, &number)) : -1;
    drop_tensor(tensor);
    *storage = (float)number.value;
    return status < 0 ? add_context(PyExc_TypeError, name, "is not a number") : 0;
}

int import_optional(PyObject *object, const char *name, import_purpose purpose,
                    fr_tensor **tensor) {
    if (object == Py_None)
        return 0;
    *tensor = import_tensor(object, &(import_request){.name = name, .purpose = purpose});
    return *tensor ? 0 : -1;
}

int read_result_arguments(result_arguments *given, array_kind kind) {
    if (kind == KIND_NUMPY && given->out == Py_None && given->options.out_dtype == FR_BFLOAT16) {
        PyErr_Format(PyExc_TypeError,
                     "out_dtype is bfloat16, which NumPy lacks; pass x as a Ferrule "
                     "array or a PyTorch tensor");
        return -1;
    }
    if (read_float(given->out_max, "out_max", &given->maximum, &given->options.out_max) < 0)
        return -1;
    return import_optional(given->out, "out", IMPORT_OUTPUT, &given->options.out);
}

static PyObject *linear_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {
        "weight",    "bias",       "weight_dtype", "activation",   "activation_alpha",
        "input_max", "weight_max", "group_size",   "input_scales", "device",
        NULL};
    PyObject *weight_object, *bias_object = Py_None, *alpha_object = Py_None, *max_object = Py_None;
    PyObject *input_object = Py_None, *group_object = Py_None, *scales_object = Py_None;
    fr_linear_options options = FR_OPTIONS(fr_linear_options);
    float alpha, input_max;
    int64_t group_size;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O$O&O&OOOOOO&:Linear", keywords,
                                     &weight_object, &bias_object, to_weight_dtype,
                                     &options.weight_dtype, to_activation, &options.activation,
                                     &alpha_object, &input_object, &max_object, &group_object,
                                     &scales_object, to_queue, &options.queue) ||
        read_float(alpha_object, "activation_alpha", &alpha, &options.activation_alpha) < 0 ||
        read_float(input_object, "linear: input_max", &input_max, &options.input_max) < 0 ||
        (group_object != Py_None &&
         read_count(group_object, "linear: group_size", &group_size) < 0))
        return NULL;
    options.group_size = group_object == Py_None ? NULL : &group_size;

    import_request request = {.name = "linear: weight"};
    fr_tensor *weight = import_tensor(weight_object, &request), *bias = NULL, *maxima = NULL,
              *scales = NULL;
    fr_linear *layer = NULL;
    if (weight && import_optional(bias_object, "linear: bias", IMPORT_VALUES, &bias) == 0 &&
        import_optional(max_object, "linear: weight_max", IMPORT_VALUES, &maxima) == 0 &&
        import_optional(scales_object, "linear: input_scales", IMPORT_VALUES, &scales) == 0) {
        options.input_scales = scales;
        options.bias = bias;
        options.weight_max = maxima;
        CHECK_WITHOUT_GIL(fr_linear_create(weight, &options, &layer));
    }
    drop_tensor(weight);
    drop_tensor(bias);
    drop_tensor(maxima);
    drop_tensor(scales);
    return layer ? linear_object(layer, request.kind) : NULL;
}

static PyObject *linear_call(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"x", "residual", "gate", "out_dtype", "out_max", "out", NULL};
    PyObject *x_object, *residual_object = Py_None, *gate_object = Py_None;
    result_arguments given = RESULT_ARGUMENTS;
    if (!kwargs && PyTuple_Size(args) == 1)
        x_object = PyTuple_GetItem(args, 0);
    else if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|$OOO&OO:Linear", keywords, &x_object,
                                          &residual_object, &gate_object, to_dtype,
                                          &given.options.out_dtype, &given.out_max, &given.out))
        return NULL;
    bool is_gated = gate_object != Py_None;
    if (is_gated && residual_object != Py_None)
        return PyErr_Format(PyExc_ValueError,
                            "linear: a call takes a residual or a gate, not both");
    import_request request = {.name = "linear: x", .purpose = IMPORT_INPUT};
    fr_tensor *x = import_tensor(x_object, &request), *other = NULL, *result = NULL;
    if (x &&
        import_optional(is_gated ? gate_object : residual_object,
                        is_gated ? "linear: gate" : "linear: residual", IMPORT_INPUT,
                        &other) == 0 &&
        read_result_arguments(&given, request.kind) == 0)
        CHECK_WITHOUT_GIL((is_gated ? fr_linear_apply_gated : fr_linear_apply)(
            layer_of(self), x, other, &given.options, &result));
    drop_tensor(x);
    drop_tensor(other);
    drop_tensor(given.options.out);
    return result ? export_result(result, given.out, request.kind) : NULL;
}

static PyObject *dequantize(PyObject *self, PyObject *Py_UNUSED(unused)) {
    fr_tensor *weight;
    if (CHECK_WITHOUT_GIL(fr_linear_dequantize(layer_of(self), &weight)) < 0)
        return NULL;
    return export_tensor(weight, ((Linear *)self)->kind);
}

static PyObject *to_device(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"device", NULL};
    fr_queue *queue = fr_linear_queue(layer_of(self));
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O&:to_device", keywords, to_queue, &queue))
        return NULL;
    if (queue == fr_linear_queue(layer_of(self)))
        return Py_NewRef(self);
    fr_linear *moved;
    if (CHECK_WITHOUT_GIL(fr_linear_to_queue(layer_of(self), queue, &moved)) < 0)
        return NULL;
    return linear_object(moved, ((Linear *)self)->kind);
}

static PyObject *with_activation(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"activation", "activation_alpha", NULL};
    fr_activation activation = FR_ACTIVATION_NONE;
    PyObject *alpha_object = Py_None;
    float storage;
    const float *alpha = NULL;
    fr_linear *changed;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O&|O:with_activation", keywords, to_activation,
                                     &activation, &alpha_object) ||
        read_float(alpha_object, "activation_alpha", &storage, &alpha) < 0 ||
        check(fr_linear_with_activation(layer_of(self), activation, alpha, &changed)) < 0)
        return NULL;
    return linear_object(changed, ((Linear *)self)->kind);
}

static PyObject *get_input_max(PyObject *self, void *Py_UNUSED(closure)) {
    const float *maximum = fr_linear_input_max(layer_of(self));
    return maximum ? PyFloat_FromDouble((double)*maximum) : Py_NewRef(Py_None);
}

static PyObject *get_group_size(PyObject *self, void *Py_UNUSED(closure)) {
    int64_t size = fr_linear_group_size(layer_of(self));
    return size ? PyLong_FromLongLong(size) : Py_NewRef(Py_None);
}

static PyObject *get_in_features(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(fr_linear_in_features(layer_of(self)));
}

static PyObject *get_out_features(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(fr_linear_out_features(layer_of(self)));
}

static PyObject *get_weight_dtype(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(fr_weight_dtype_name(fr_linear_weight_dtype(layer_of(self))));
}

static PyObject *get_activation(PyObject *self, void *Py_UNUSED(closure)) {
    fr_activation activation = fr_linear_activation(layer_of(self));
    return Py_BuildValue("z", activation ? fr_activation_name(activation) : NULL);
}

static PyObject *get_nbytes(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(fr_linear_nbytes(layer_of(self)));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return device_object(fr_linear_queue(layer_of(self)));
}

static PyObject *linear_repr(PyObject *self) {
    const fr_linear *layer = layer_of(self);
    fr_activation activation = fr_linear_activation(layer);
    return PyUnicode_FromFormat(
        "<ferrule.Linear %lld -> %lld, %s%s%s, on %s>", (long long)fr_linear_in_features(layer),
        (long long)fr_linear_out_features(layer),
        fr_weight_dtype_name(fr_linear_weight_dtype(layer)), activation ? ", " : "",
        activation ? fr_activation_name(activation) : "",
        fr_device_string(fr_queue_device(fr_linear_queue(layer))));
}

static PyGetSetDef properties[] = {
    {"in_features", get_in_features, NULL, "The length of an input's last axis.", NULL},
    {"out_features", get_out_features, NULL, "The length of a result's last axis.", NULL},
    {"weight_dtype", get_weight_dtype, NULL, "The name of the type that the weight is held in.",
     NULL},
    {"activation", get_activation, NULL, "The activation's name, or None.", NULL},
    {"input_max", get_input_max, NULL, "The max at which inputs are quantised, or None.", NULL},
    {"group_size", get_group_size, NULL, "For int4, how many weights share a scale; else None.",
     NULL},
    {"nbytes", get_nbytes, NULL, "All the memory that the layer holds on its device.", NULL},
    {"device", get_device, NULL, "Where the layer lives.", NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"dequantize", dequantize, METH_NOARGS,
     "dequantize($self, /)\n--\n\n"
     "The float32 weight that the layer computes with, as the kind of array it was made from."},
    {"to_device", WITH_KEYWORDS(to_device),
     "to_device($self, /, device)\n--\n\n"
     "The same layer on another device or queue, with no further rounding."},
    {"with_activation", WITH_KEYWORDS(with_activation),
     "with_activation($self, /, activation, activation_alpha=None)\n--\n\n"
     "A layer that shares this one's weight, with another activation."},
    {"__reduce__", reduce_layer, METH_NOARGS, NULL},
    {"__copy__", return_self, METH_NOARGS, NULL},
    {"__deepcopy__", return_self, METH_O, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc,
     "Linear(weight, bias=None, *, weight_dtype='int8', activation=None, activation_alpha=None, "
     "input_max=None, weight_max=None, group_size=None, input_scales=None, device=None)\n--\n\n"
     "A fused, quantised linear layer. weight is [out, in], as in torch.nn.Linear.\n\n"
     "layer(x, *, residual=None, gate=None, out_dtype=None, out_max=None, out=None) computes\n"
     "activation(x @ weight.T + bias + residual) * gate, from [..., in] to [..., out]. The result "
     "is the\n"
     "same kind of array as x, and each of its rows depends only on that row of x. A layer never\n"
     "changes, and may be called from many threads at once."},
    {Py_tp_new, linear_new},
    {Py_tp_dealloc, linear_dealloc},
    {Py_tp_call, linear_call},
    {Py_tp_repr, linear_repr},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec spec = {
    .name = "ferrule.Linear",
    .basicsize = sizeof(Linear),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};

int add_linear(PyObject *module) {
    linear_type = add_type(module, &spec);
    return linear_type ? 0 : -1;
}
