/* asarray and from_dlpack */
#include "extension.h"

/* Why the tensor cannot be shared as it is, or NULL. Arrays are always in native byte order. */
static const char *why_copy(const fr_tensor *tensor, fr_dtype dtype, const fr_queue *queue) {
    if (dtype != FR_DTYPE_DEFAULT && dtype != fr_tensor_dtype(tensor))
        return "its dtype";
    if (fr_queue_device(queue) != fr_queue_device(fr_tensor_queue(tensor)))
        return "its device";
    return fr_tensor_flags(tensor) & FR_BYTE_SWAPPED ? "its byte order" : NULL;
}

PyObject *place_array(fr_tensor *tensor, fr_dtype dtype, fr_queue *queue, fr_copying copy) {
    if (!queue)
        queue = fr_tensor_queue(tensor);
    const char *reason = why_copy(tensor, dtype, queue);
    fr_tensor *placed = NULL;
    if (reason && copy == FR_COPY_NEVER)
        PyErr_Format(PyExc_ValueError, "copy=False, but the array needs a copy to change %s",
                     reason);
    else if (reason || copy == FR_COPY_ALWAYS)
        placed = convert_tensor(tensor, dtype, queue);
    else if (queue == fr_tensor_queue(tensor))
        placed = fr_tensor_retain(tensor);
    else
        check(fr_tensor_on_queue(tensor, queue, &placed));
    drop_tensor(tensor);
    return placed ? array_object(placed) : NULL;
}

static import_request request_for(const char *name, fr_dtype dtype, const fr_queue *queue,
                                  fr_copying copy) {
    return (import_request){.name = name,
                            .purpose = copy == FR_COPY_NEVER ? IMPORT_VIEW : IMPORT_VALUES,
                            .dtype = dtype,
                            .to_cpu = queue != NULL};
}

static PyObject *asarray(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"", "dtype", "device", "copy", NULL};
    PyObject *object;
    fr_dtype dtype = FR_DTYPE_DEFAULT;
    fr_queue *queue = NULL;
    fr_copying copy = FR_COPY_IF_NEEDED;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|$O&O&O&:asarray", keywords, &object, to_dtype,
                                     &dtype, to_queue, &queue, to_copy_mode, &copy))
        return NULL;
    const fr_tensor *own = array_tensor(object);
    if (own && copy != FR_COPY_ALWAYS && (!queue || queue == fr_tensor_queue(own)) &&
        !why_copy(own, dtype, fr_tensor_queue(own)))
        return Py_NewRef(object);
    import_request request = request_for("asarray: obj", dtype, queue, copy);
    fr_tensor *tensor = import_tensor(object, &request);
    return tensor ? place_array(tensor, dtype, queue, copy) : NULL;
}

static PyObject *from_dlpack(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"", "device", "copy", NULL};
    PyObject *object;
    fr_queue *queue = NULL;
    fr_copying copy = FR_COPY_IF_NEEDED;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|$O&O&:from_dlpack", keywords, &object,
                                     to_queue, &queue, to_copy_mode, &copy))
        return NULL;
    import_request request = request_for("from_dlpack: x", FR_DTYPE_DEFAULT, queue, copy);
    fr_tensor *tensor = import_dlpack_object(object, &request);
    return tensor ? place_array(tensor, FR_DTYPE_DEFAULT, queue, copy) : NULL;
}

static PyMethodDef functions[] = {
    {"asarray", WITH_KEYWORDS(asarray),
     "asarray(obj, /, *, dtype=None, device=None, copy=None)\n--\n\n"
     "An Array from an array of any library, a buffer, a sequence or a number.\n\n"
     "It shares obj's memory where it can. copy=True always copies, and copy=False raises\n"
     "ValueError if a copy is needed."},
    {"from_dlpack", WITH_KEYWORDS(from_dlpack),
     "from_dlpack(x, /, *, device=None, copy=None)\n--\n\n"
     "An Array that shares memory with an object that has __dlpack__, or with a capsule."},
    {0},
};

int add_creation(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
