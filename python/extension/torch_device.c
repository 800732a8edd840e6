/* The memory of tensors on PyTorch's "ferrule" device.
 *
 * PyTorch wants an address, and a device has only handles. So each storage is given a range of
 * addresses at which nothing can be mapped: a slot's number, and then an offset. PyTorch does its
 * arithmetic on those, and they are turned back into views here. */
#include "namespace/namespace.h"

#include <pthread.h>

#include "dlpack_types.h"

enum {
    OFFSET_BITS = 40,
    FIRST_SLOT = 1 << 16,
    MOST_SLOTS = (1 << 23) - FIRST_SLOT,
    MOST_DEVICES = 127
};

typedef struct storage {
    DLManagedTensorVersioned managed;
    fr_tensor *memory;
    size_t slot;
    int64_t dimensions[];
} storage;

/* Deleters run on any thread, with or without the GIL. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot {
    storage *holder;
    size_t next_free;
} * slots;
static size_t slot_count, first_free;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void give_lock(void) {
    pthread_mutex_unlock(&lock);
}

static bool claim_slot(storage *own) {
    take_lock();
    if (first_free == slot_count && slot_count < MOST_SLOTS) {
        size_t count = slot_count < MOST_SLOTS / 2 ? 2 * slot_count + 1 : MOST_SLOTS;
        struct slot *more = realloc(slots, count * sizeof *more);
        for (slots = more ? more : slots; more && slot_count < count; slot_count++)
            slots[slot_count] = (struct slot){NULL, slot_count + 1};
    }
    const bool has_one = first_free < slot_count;
    if (has_one) {
        own->slot = first_free;
        first_free = slots[own->slot].next_free;
        slots[own->slot].holder = own;
    }
    give_lock();
    return has_one;
}

static void delete_storage(DLManagedTensorVersioned *managed) {
    storage *own = managed->manager_ctx;
    take_lock();
    slots[own->slot] = (struct slot){NULL, first_free};
    first_free = own->slot;
    give_lock();
    fr_tensor_release(own->memory);
    free(own);
}

/* PyTorch's index of a device is its place in fr_devices, which only grows. */
static fr_device *devices[MOST_DEVICES];

static int list_devices(void) {
    fr_device *found[MOST_DEVICES] = {0};
    if (CHECK_WITHOUT_GIL(fr_devices(found, MOST_DEVICES, &(size_t){0})) < 0)
        return -1;
    memcpy(devices, found, sizeof devices);
    return 0;
}

static int index_of(const fr_device *device) {
    for (int attempt = 0; attempt < 2; attempt++) {
        for (int index = 0; index < MOST_DEVICES && devices[index]; index++)
            if (devices[index] == device)
                return index;
        if (list_devices() < 0)
            return -1;
    }
    PyErr_Format(device_error, "PyTorch has room for only %d devices", MOST_DEVICES);
    return -1;
}

fr_tensor *view_torch_storage(int index, uint64_t address, const fr_host_array *layout,
                              const char *name) {
    fr_integers shape;
    shape.count = layout->ndim;
    bool is_empty = false;
    for (int axis = 0; axis < layout->ndim && axis < FR_MAX_DIMS; axis++)
        is_empty |= (shape.values[axis] = layout->shape[axis]) == 0;
    fr_tensor *view = NULL;
    if (is_empty && index >= 0 && index < MOST_DEVICES && devices[index]) {
        check(fr_tensor_empty(fr_device_queue(devices[index]), layout->dtype, layout->ndim,
                              layout->shape, &view));
        return view;
    }
    const uint64_t slot = (address >> OFFSET_BITS) - FIRST_SLOT;
    take_lock();
    fr_tensor *memory = slot < slot_count && slots[slot].holder
                            ? fr_tensor_retain(slots[slot].holder->memory)
                            : NULL;
    give_lock();
    if (memory)
        check(fr_as_strided(memory, layout->dtype, &shape, layout->strides,
                            (int64_t)(address & ((UINT64_C(1) << OFFSET_BITS) - 1)), &view));
    else
        PyErr_Format(PyExc_BufferError,
                     "%s is on an extension's device, and has no memory of Ferrule's", name);
    fr_tensor_release(memory);
    return view;
}

/* Whether the elements fill their memory from its start, as PyTorch's new tensors do. */
static bool is_dense(const fr_tensor *tensor, bool must_be_row_major) {
    const int64_t size = (int64_t)fr_dtype_size(fr_tensor_dtype(tensor));
    int64_t row_major = size, span = size;
    bool is_so = true;
    for (int axis = fr_tensor_ndim(tensor) - 1; axis >= 0; axis--) {
        const int64_t length = fr_tensor_shape(tensor)[axis],
                      stride = fr_tensor_strides(tensor)[axis];
        is_so &= length < 2 || (must_be_row_major ? stride == row_major : stride > 0);
        span += (length - 1) * stride;
        row_major *= length;
    }
    return is_so && span == row_major;
}

/* Takes over `memory`, even on failure. The strides are in elements, or NULL for the memory's own.
 */
static PyObject *make_tensor(fr_tensor *memory, int ndim, const int64_t *shape,
                             const int64_t *strides) {
    const int index = index_of(fr_queue_device(fr_tensor_queue(memory)));
    const int64_t size = (int64_t)fr_dtype_size(fr_tensor_dtype(memory));
    storage *own = index < 0 || fr_tensor_size(memory) * size >> OFFSET_BITS
                       ? NULL
                       : malloc(sizeof *own + 2 * sizeof *shape * (size_t)ndim);
    if (own)
        own->memory = memory;
    if (!own || !claim_slot(own)) {
        free(own);
        drop_tensor(memory);
        return index < 0 ? NULL : PyErr_NoMemory();
    }
    for (int64_t axis = ndim - 1, row_major = 1; axis >= 0;
         row_major *= shape[axis] > 1 ? shape[axis] : 1, axis--) {
        own->dimensions[axis] = shape[axis];
        own->dimensions[ndim + axis] = strides           ? strides[axis]
                                       : shape[axis] > 1 ? fr_tensor_strides(memory)[axis] / size
                                                         : row_major;
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is ever read there. */
    void *address = (void *)((uintptr_t)(own->slot + FIRST_SLOT) << OFFSET_BITS);
    own->managed = (DLManagedTensorVersioned){{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                              own,
                                              delete_storage,
                                              0,
                                              {address,
                                               {kDLExtDev, index},
                                               ndim,
                                               dlpack_dtype(fr_tensor_dtype(memory)),
                                               own->dimensions,
                                               own->dimensions + ndim,
                                               0}};
    return torch_tensor_of(&own->managed);
}

static PyObject *adopt(fr_tensor *tensor, bool must_be_row_major) {
    if (fr_tensor_shares_memory(tensor) || !is_dense(tensor, must_be_row_major)) {
        fr_tensor *copy = NULL;
        CHECK_WITHOUT_GIL(must_be_row_major ? fr_tensor_convert(tensor, FR_DTYPE_DEFAULT,
                                                                fr_tensor_queue(tensor), &copy)
                                            : fr_astype(tensor, FR_DTYPE_DEFAULT, &copy));
        drop_tensor(tensor);
        tensor = copy;
    }
    return tensor ? make_tensor(tensor, fr_tensor_ndim(tensor), fr_tensor_shape(tensor), NULL)
                  : NULL;
}

PyObject *export_to_torch_device(fr_tensor *tensor) {
    return adopt(tensor, true);
}

static fr_tensor *require_array(PyObject *object) {
    if (!array_tensor(object))
        fail_for_type(PyExc_TypeError, "%s must be an Array, not %U", "the argument", object);
    return fr_tensor_retain(array_tensor(object));
}

static PyObject *new_tensor(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    fr_tensor *tensor =
        count == 2 ? require_array(args[0])
                   : (fr_tensor *)PyErr_Format(PyExc_TypeError, "new_tensor takes 2 arguments");
    return tensor ? adopt(tensor, args[1] == Py_True) : NULL;
}

/* In elements, or negative if PyTorch allows no such layout. */
static int64_t span_of(const fr_integers *shape, const fr_integers *strides) {
    int64_t span = 1, reach;
    bool is_empty = false, is_valid = shape->count == strides->count;
    for (int axis = 0; is_valid && axis < shape->count; axis++) {
        const int64_t length = shape->values[axis], stride = strides->values[axis];
        is_empty |= length == 0;
        is_valid = length >= 0 && stride >= 0 &&
                   !__builtin_mul_overflow(length - (length > 0), stride, &reach) &&
                   !__builtin_add_overflow(span, reach, &span);
    }
    return !is_valid ? -1 : is_empty ? 0 : span;
}

static PyObject *empty_tensor(PyObject *Py_UNUSED(module), PyObject *args) {
    fr_integers shape;
    AXES(strides);
    fr_dtype dtype = FR_FLOAT32;
    fr_queue *queue = NULL;
    fr_tensor *memory;
    if (!PyArg_ParseTuple(args, "O&O&O&O&", to_integers, &shape, to_integers_or_none, &strides,
                          to_dtype, &dtype, to_queue, &queue))
        return NULL;
    const int64_t span = strides.given ? span_of(&shape, strides.given) : 0;
    if (span < 0)
        return PyErr_Format(PyExc_ValueError,
                            "a tensor cannot have the sizes %R and the strides %R",
                            PyTuple_GetItem(args, 0), PyTuple_GetItem(args, 1));
    if (check(fr_tensor_empty(queue, dtype, strides.given ? 1 : shape.count,
                              strides.given ? &span : shape.values, &memory)) < 0)
        return NULL;
    return make_tensor(memory, shape.count, shape.values,
                       strides.given ? strides.given->values : NULL);
}

static PyObject *tensor_array(PyObject *Py_UNUSED(module), PyObject *tensor) {
    fr_tensor *view = view_torch_device(tensor);
    return view ? array_object(view) : NULL;
}

static PyMethodDef functions[] = {
    {"tensor_array", tensor_array, METH_O,
     "tensor_array(tensor, /)\n--\n\nA view of the memory of a tensor on PyTorch's ferrule "
     "device."},
    {"new_tensor", (PyCFunction)(void (*)(void))new_tensor, METH_FASTCALL,
     "new_tensor(array, is_contiguous, /)\n--\n\nA tensor there that takes over a new array's "
     "memory, or a copy of a view's."},
    {"empty_tensor", empty_tensor, METH_VARARGS,
     "empty_tensor(sizes, strides, dtype, device, /)\n--\n\nA new tensor there."},
    {0},
};

int add_torch_device(PyObject *module) {
    pthread_atfork(take_lock, give_lock, give_lock);
    return PyModule_AddFunctions(module, functions);
}
