/* Layers as dicts of arrays, which files, pickles and state dicts all carry. Pickles name
 * ferrule._core.layer_from_parts, so it must keep that name and its arguments. */
#include "linear.h"

static PyObject *layer_parts(PyObject *Py_UNUSED(module), PyObject *object) {
    fr_linear *layer = NULL;
    fr_tensor *tensors[FR_LINEAR_PARTS];
    if (!to_layer(object, &layer) || CHECK_WITHOUT_GIL(fr_linear_export(layer, tensors)) < 0)
        return NULL;
    PyObject *parts = PyDict_New();
    for (int part = 0; part < FR_LINEAR_PARTS; part++) {
        if (!parts || !tensors[part]) {
            fr_tensor_release(tensors[part]);
            continue;
        }
        PyObject *array = export_to_numpy(tensors[part]);
        if (!array || PyDict_SetItemString(parts, fr_linear_part_name(part), array) < 0)
            Py_CLEAR(parts);
        Py_XDECREF(array);
    }
    return parts;
}

static PyObject *layer_from_parts(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *parts, *device;
    int is_pickled = false;
    fr_queue *queue = NULL;
    if (!PyArg_ParseTuple(args, "O!O|p", &PyDict_Type, &parts, &device, &is_pickled) ||
        !(is_pickled ? to_stored_queue : to_queue)(device, &queue))
        return NULL;
    fr_tensor *tensors[FR_LINEAR_PARTS] = {NULL};
    int status = 0;
    for (int part = 0; part < FR_LINEAR_PARTS && status == 0; part++) {
        const char *name = fr_linear_part_name(part);
        PyObject *array = Py_XNewRef(PyDict_GetItemString(parts, name));
        status = array ? import_optional(array, name, IMPORT_VALUES, &tensors[part]) : 0;
        Py_XDECREF(array);
    }
    fr_linear *layer = NULL;
    if (status == 0)
        CHECK_WITHOUT_GIL(fr_linear_import(tensors, queue, &layer));
    for (int part = 0; part < FR_LINEAR_PARTS; part++)
        drop_tensor(tensors[part]);
    return layer ? linear_object(layer, KIND_NUMPY) : NULL;
}

static PyObject *rebuild;

PyObject *reduce_layer(PyObject *self, PyObject *Py_UNUSED(unused)) {
    fr_linear *layer = NULL;
    if (!to_layer(self, &layer))
        return NULL;
    return Py_BuildValue("O(NsO)", rebuild, layer_parts(NULL, self),
                         fr_device_string(fr_queue_device(fr_linear_queue(layer))), Py_True);
}

static PyMethodDef functions[] = {
    {"layer_parts", layer_parts, METH_O, "layer_parts(layer, /)\n--\n\n"},
    {"layer_from_parts", layer_from_parts, METH_VARARGS,
     "layer_from_parts(parts, device, is_pickled=False, /)\n--\n\n"},
    {0},
};

int add_parts(PyObject *module) {
    PyObject *names = PyTuple_New(FR_LINEAR_PARTS);
    for (int part = 0; names && part < FR_LINEAR_PARTS; part++) {
        PyObject *name = PyUnicode_FromString(fr_linear_part_name(part));
        if (!name || PyTuple_SetItem(names, part, name) < 0)
            Py_CLEAR(names);
    }
    if (names && PyModule_AddObjectRef(module, "LAYER_PARTS", names) == 0 &&
        PyModule_AddFunctions(module, functions) == 0)
        rebuild = PyObject_GetAttrString(module, "layer_from_parts");
    Py_XDECREF(names);
    return rebuild ? 0 : -1;
}
