/* Tensors from DLPack capsules. */
#include "extension.h"

#include "dlpack_types.h"

static void delete_versioned(void *owner) {
    DLManagedTensorVersioned *managed = owner;
    if (managed->deleter)
        managed->deleter(managed);
}

static void delete_legacy(void *owner) {
    DLManagedTensor *managed = owner;
    if (managed->deleter)
        managed->deleter(managed);
}

static fr_dtype find_dtype(DLDataType type) {
    for (fr_dtype dtype = FR_BOOL; dtype <= FR_COMPLEX128; dtype++) {
        DLDataType own = dlpack_dtype(dtype);
        if (own.code == type.code && own.bits == type.bits && own.lanes == type.lanes)
            return dtype;
    }
    return FR_DTYPE_DEFAULT;
}

static int describe(const DLTensor *source, const char *name, int64_t *strides,
                    fr_host_array *array) {
    array->dtype = find_dtype(source->dtype);
    if (array->dtype == FR_DTYPE_DEFAULT) {
        PyErr_Format(PyExc_BufferError,
                     "%s has a dtype that Ferrule lacks (DLPack code %d, %d bits, %d lanes)", name,
                     source->dtype.code, source->dtype.bits, source->dtype.lanes);
        return -1;
    }
    array->ndim = source->ndim;
    array->shape = source->shape;
    array->strides = source->strides ? strides : NULL;
    for (int axis = 0; source->strides && axis < source->ndim && axis < FR_MAX_DIMS; axis++) {
        if (__builtin_mul_overflow(source->strides[axis], (int64_t)fr_dtype_size(array->dtype),
                                   &strides[axis])) {
            PyErr_Format(PyExc_BufferError, "%s has a stride too large to address", name);
            return -1;
        }
    }
    return 0;
}

/* Pinned memory is ordinary memory to the CPU. */
static bool is_host(int device) {
    return device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost;
}

static int wrap(const DLTensor *source, const char *name, fr_host_array *array,
                fr_tensor **tensor) {
    if (is_host((int)source->device.device_type)) {
        array->data = source->data ? (char *)source->data + source->byte_offset : NULL;
        return check(fr_tensor_wrap(array, tensor));
    }
    fr_queue *queue =
        find_dlpack_queue((int)source->device.device_type, source->device.device_id, name);
    array->data = source->data;
    if (queue && check(fr_tensor_import(queue, array, (int64_t)source->byte_offset, tensor)) < 0)
        return add_context(PyExc_BufferError, name, "cannot be shared");
    return queue ? 0 : -1;
}

static fr_tensor *adopt(const DLTensor *source, const char *name, fr_host_array array) {
    int64_t strides[FR_MAX_DIMS];
    fr_tensor *tensor = NULL;
    if (describe(source, name, strides, &array) < 0 || wrap(source, name, &array, &tensor) < 0)
        release_quietly(array.release, array.owner);
    return tensor;
}

fr_tensor *import_torch_storage(const DLTensor *source, const char *name) {
    int64_t strides[FR_MAX_DIMS];
    fr_host_array layout;
    if (describe(source, name, strides, &layout) < 0)
        return NULL;
    return view_torch_storage(source->device.device_id,
                              (uintptr_t)source->data + source->byte_offset, &layout, name);
}

fr_tensor *import_managed(DLManagedTensorVersioned *managed, const char *name) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
        PyErr_Format(PyExc_BufferError, "%s uses DLPack %u, but Ferrule reads version %d", name,
                     managed->version.major, DLPACK_MAJOR_VERSION);
        release_quietly(delete_versioned, managed);
        return NULL;
    }
    uint32_t flags = managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY ? FR_READ_ONLY : 0;
    return adopt(&managed->dl_tensor, name,
                 (fr_host_array){.flags = flags, .release = delete_versioned, .owner = managed});
}

/* Renaming a capsule takes over its deleter. */
static fr_tensor *import_capsule(PyObject *capsule, const char *name) {
    if (PyCapsule_IsValid(capsule, VERSIONED_CAPSULE)) {
        DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE);
        PyCapsule_SetName(capsule, "used_" VERSIONED_CAPSULE);
        return import_managed(managed, name);
    }
    if (PyCapsule_IsValid(capsule, LEGACY_CAPSULE)) {
        DLManagedTensor *managed = PyCapsule_GetPointer(capsule, LEGACY_CAPSULE);
        PyCapsule_SetName(capsule, "used_" LEGACY_CAPSULE);
        return adopt(&managed->dl_tensor, name,
                     (fr_host_array){.release = delete_legacy, .owner = managed});
    }
    PyErr_Format(PyExc_BufferError, "%s is not a DLPack capsule, or has been used already", name);
    return NULL;
}

/* The stream that the producer must order its work before, or None. Whatever is wrong with its
 * device shows again when the capsule is read. */
static PyObject *stream_for(PyObject *object, const import_request *request) {
    PyObject *device =
        request->to_cpu ? NULL : PyObject_CallMethod(object, "__dlpack_device__", NULL);
    int type, index;
    int64_t stream;
    fr_queue *queue = device && PyArg_ParseTuple(device, "ii", &type, &index) && !is_host(type)
                          ? find_dlpack_queue(type, index, request->name)
                          : NULL;
    Py_XDECREF(device);
    PyErr_Clear();
    return queue && fr_queue_dlpack_stream(queue, &stream) ? PyLong_FromLongLong(stream)
                                                           : Py_NewRef(Py_None);
}

static PyObject *ask_for_capsule(PyObject *object, PyObject *method,
                                 const import_request *request) {
    PyObject *options =
        Py_BuildValue("{s:N,s:(ii),s:N,s:O}", "stream", stream_for(object, request), "max_version",
                      DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION, "dl_device",
                      request->to_cpu ? Py_BuildValue("(ii)", kDLCPU, 0) : Py_NewRef(Py_None),
                      "copy", must_share(request) ? Py_False : Py_None);
    PyObject *nothing = options ? PyTuple_New(0) : NULL;
    PyObject *capsule = nothing ? PyObject_Call(method, nothing, options) : NULL;
    Py_XDECREF(options);
    Py_XDECREF(nothing);
    if (capsule || !PyErr_ExceptionMatches(PyExc_TypeError))
        return capsule;
    /* The standard's way to meet a producer from before DLPack 1. */
    PyErr_Clear();
    return PyObject_CallNoArgs(method);
}

fr_tensor *import_dlpack(PyObject *object, const import_request *request) {
    if (PyCapsule_CheckExact(object))
        return import_capsule(object, request->name);
    PyObject *method = PyObject_GetAttrString(object, "__dlpack__");
    PyObject *capsule = method ? ask_for_capsule(object, method, request) : NULL;
    fr_tensor *tensor = capsule ? import_capsule(capsule, request->name) : NULL;
    Py_XDECREF(method);
    Py_XDECREF(capsule);
    return tensor;
}
