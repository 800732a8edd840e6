/* Same kind in, same kind out: picks the route between a Python object and a tensor. */
#include "extension.h"

static bool offers_dlpack(PyObject *object) {
    return PyCapsule_CheckExact(object) ||
           (!PyType_Check(object) && PyObject_HasAttrString(object, "__dlpack__"));
}

/* Ferrule's own arrays and PyTorch's. Returns false if the object is neither. */
static bool import_own_kind(PyObject *object, import_request *request, fr_tensor **tensor) {
    if (array_tensor(object)) {
        request->kind = KIND_FERRULE;
        *tensor = fr_tensor_retain(array_tensor(object));
    } else if (is_torch_tensor(object)) {
        request->kind = KIND_TORCH;
        *tensor = import_torch(object, request);
    }
    return request->kind != KIND_NUMPY;
}

fr_tensor *import_tensor(PyObject *object, import_request *request) {
    request->kind = KIND_NUMPY;
    if (is_numpy_array(object) || PyFloat_Check(object))
        return import_through_numpy(object, request);
    fr_tensor *tensor = NULL;
    if (import_own_kind(object, request, &tensor))
        return tensor;
    if (!offers_dlpack(object))
        return import_through_numpy(object, request);
    tensor = import_dlpack(object, request);
    if (tensor || !PyErr_ExceptionMatches(PyExc_Exception))
        return tensor;

    /* DLPack cannot describe some arrays that NumPy can read, such as Arrow's packed booleans. */
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    bool has_other_route = PyObject_HasAttrString(object, "__array__");
    PyErr_Restore(type, error, traceback);
    if (!has_other_route)
        return NULL;
    PyErr_Clear();
    return import_through_numpy(object, request);
}

fr_tensor *import_dlpack_object(PyObject *object, import_request *request) {
    request->kind = KIND_NUMPY;
    fr_tensor *tensor = NULL;
    if (import_own_kind(object, request, &tensor))
        return tensor;
    if (offers_dlpack(object))
        return import_dlpack(object, request);
    fail_for_type(PyExc_AttributeError, "%s must have a __dlpack__ method, and %U has none",
                  request->name, object);
    return NULL;
}

PyObject *export_tensor(fr_tensor *tensor, array_kind kind) {
    if (kind == KIND_TORCH_DEVICE)
        return export_to_torch_device(tensor);
    if (kind == KIND_TORCH && torch_has_device(tensor))
        return export_to_torch(tensor);
    return kind == KIND_FERRULE || !is_on_cpu(tensor) ? array_object(tensor)
                                                      : export_to_numpy(tensor);
}

PyObject *export_result(fr_tensor *tensor, PyObject *out, array_kind kind) {
    if (out == Py_None)
        return export_tensor(tensor, kind);
    fr_tensor_release(tensor);
    return is_torch_tensor(out) && note_torch_write(out) < 0 ? NULL : Py_NewRef(out);
}

fr_tensor *convert_tensor(const fr_tensor *source, fr_dtype dtype, fr_queue *queue) {
    fr_tensor *converted = NULL;
    CHECK_WITHOUT_GIL(fr_tensor_convert(source, dtype, queue, &converted));
    return converted;
}

bool is_on_cpu(const fr_tensor *tensor) {
    return fr_tensor_data(tensor) != NULL;
}
