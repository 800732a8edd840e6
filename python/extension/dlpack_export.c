/* DLPack capsules from tensors. Deleters touch only the C library and the C heap, so they may run
 * on any thread, without the GIL, or after the interpreter has gone. */
#include "extension.h"

#include "dlpack_types.h"

typedef struct exported {
    union {
        DLManagedTensorVersioned versioned;
        DLManagedTensor legacy;
    };
    fr_tensor *tensor;
    int64_t dimensions[];
} exported;

static void delete_exported(exported *record) {
    fr_tensor_release(record->tensor);
    free(record);
}

static void delete_versioned(DLManagedTensorVersioned *managed) {
    delete_exported(managed->manager_ctx);
}

static void delete_legacy(DLManagedTensor *managed) {
    delete_exported(managed->manager_ctx);
}

static DLDevice dlpack_device_of(const fr_tensor *tensor) {
    const fr_device *device = fr_queue_device(fr_tensor_queue(tensor));
    return (DLDevice){(DLDeviceType)fr_device_dlpack_type(device), fr_device_index(device)};
}

/* Takes over the reference to a tensor whose strides are whole elements. */
static exported *make_record(fr_tensor *tensor, bool versioned, const int64_t *stream) {
    void *data = fr_tensor_data(tensor);
    int64_t offset = 0;
    if (!data && CHECK_WITHOUT_GIL(fr_tensor_export(tensor, stream, &data, &offset)) < 0) {
        drop_tensor(tensor);
        return NULL;
    }
    int ndim = fr_tensor_ndim(tensor);
    exported *record = malloc(sizeof *record + 2 * sizeof(int64_t) * (size_t)ndim);
    if (!record) {
        fr_tensor_release(tensor);
        PyErr_NoMemory();
        return NULL;
    }
    record->tensor = tensor;
    /* CUDA's handle is an address, and some consumers never look at an offset. */
    if (dlpack_device_of(tensor).device_type == kDLCUDA) {
        data = (char *)data + offset;
        offset = 0;
    }
    DLTensor view = {.data = fr_tensor_size(tensor) > 0 ? data : NULL,
                     .byte_offset = (uint64_t)offset,
                     .device = dlpack_device_of(tensor),
                     .ndim = ndim,
                     .dtype = dlpack_dtype(fr_tensor_dtype(tensor)),
                     .shape = record->dimensions,
                     .strides = record->dimensions + ndim};
    for (int axis = 0; axis < ndim; axis++) {
        view.shape[axis] = fr_tensor_shape(tensor)[axis];
        view.strides[axis] = fr_tensor_strides(tensor)[axis] / (view.dtype.bits / 8);
    }
    uint64_t flags = fr_tensor_flags(tensor) & FR_READ_ONLY ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
    if (versioned)
        record->versioned = (DLManagedTensorVersioned){
            {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, record, delete_versioned, flags, view};
    else
        record->legacy = (DLManagedTensor){view, record, delete_legacy};
    return record;
}

DLManagedTensorVersioned *export_managed(fr_tensor *tensor, const int64_t *stream) {
    exported *record = make_record(tensor, true, stream);
    return record ? &record->versioned : NULL;
}

/* A consumer renames the capsule. If none has, the record is still ours. */
static void destroy_capsule(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    if (name && (strcmp(name, VERSIONED_CAPSULE) == 0 || strcmp(name, LEGACY_CAPSULE) == 0))
        delete_exported(PyCapsule_GetPointer(capsule, name));
}

static bool is_shareable(const fr_tensor *tensor) {
    int64_t size = (int64_t)fr_dtype_size(fr_tensor_dtype(tensor));
    for (int axis = 0; axis < fr_tensor_ndim(tensor); axis++)
        if (fr_tensor_shape(tensor)[axis] > 1 && fr_tensor_strides(tensor)[axis] % size != 0)
            return false;
    return true;
}

static int read_pair(PyObject *pair, const char *name, int *first, int *second) {
    if (pair == Py_None)
        return 0;
    if (!PyTuple_Check(pair))
        return fail_for_type(PyExc_TypeError, "%s must be a tuple of two integers, not %U", name,
                             pair);
    if (!PyArg_ParseTuple(pair, "ii", first, second))
        return add_context(PyExc_TypeError, name, "must be a tuple of two integers");
    return 0;
}

static int read_stream(PyObject *object, bool is_for_cpu, int64_t *stream) {
    if (object == Py_None)
        return 0;
    if (PyLong_Check(object) && read_count(object, "stream", stream) == 0 &&
        (!is_for_cpu || *stream == -1))
        return 0;
    PyErr_Format(PyExc_ValueError, "__dlpack__: %s",
                 is_for_cpu ? "the CPU has no streams, so stream must be None"
                            : "stream must be an integer or None");
    return -1;
}

static PyObject *refuse(const char *why) {
    return PyErr_Format(PyExc_BufferError, "__dlpack__: %s", why);
}

PyObject *array_dlpack(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *max_version = Py_None, *dl_device = Py_None;
    fr_copying copy = FR_COPY_IF_NEEDED;
    fr_tensor *tensor = array_tensor(self);
    DLDevice own = dlpack_device_of(tensor);
    int major = 0, minor = 0, device_type = (int)own.device_type, device_index = own.device_id;
    int64_t stream_number;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$OOOO&:__dlpack__", keywords, &stream,
                                     &max_version, &dl_device, to_copy_mode, &copy) ||
        read_pair(max_version, "max_version", &major, &minor) < 0 ||
        read_pair(dl_device, "dl_device", &device_type, &device_index) < 0 ||
        read_stream(stream, device_type == kDLCPU, &stream_number) < 0)
        return NULL;

    bool versioned = major >= DLPACK_MAJOR_VERSION;
    bool stays = own.device_type != 0 && device_type == (int)own.device_type &&
                 device_index == own.device_id;
    bool copied = copy == FR_COPY_ALWAYS || !stays || !is_shareable(tensor);
    if (!stays && (device_type != kDLCPU || device_index != 0))
        return refuse(
            own.device_type
                ? "an array can be exported only on its own device, or to the CPU, dl_device=(1, 0)"
                : "the array's device has no DLPack type, so it can be exported only to the CPU, "
                  "dl_device=(1, 0)");
    if (copied && copy == FR_COPY_NEVER)
        return refuse("copy=False, but the array is on another device or its strides are not whole "
                      "elements");
    if (!copied && !versioned && (fr_tensor_flags(tensor) & FR_READ_ONLY))
        return refuse("the array is read-only, which a capsule can say only from DLPack 1 on; pass "
                      "max_version=(1, 0) or copy=True");

    tensor = copied
                 ? convert_tensor(tensor, FR_DTYPE_DEFAULT, stays ? fr_tensor_queue(tensor) : NULL)
                 : fr_tensor_retain(tensor);
    exported *record =
        tensor ? make_record(tensor, versioned, stream == Py_None ? NULL : &stream_number) : NULL;
    if (!record)
        return NULL;
    if (copied && versioned)
        record->versioned.flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
    PyObject *capsule =
        PyCapsule_New(record, versioned ? VERSIONED_CAPSULE : LEGACY_CAPSULE, destroy_capsule);
    if (!capsule)
        delete_exported(record);
    return capsule;
}

PyObject *array_dlpack_device(PyObject *self, PyObject *Py_UNUSED(unused)) {
    DLDevice device = dlpack_device_of(array_tensor(self));
    if (device.device_type == 0)
        return refuse("the array's device has no DLPack type");
    return Py_BuildValue("(ii)", (int)device.device_type, device.device_id);
}
