/* What the files of the extension module share. It converts arguments and results, and leaves
 * every decision to the C library. As in CPython, NULL and -1 mean that an exception is set. */
#ifndef FERRULE_EXTENSION_H
#define FERRULE_EXTENSION_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <ferrule/array.h>
#include <stdlib.h>
#include <string.h>

/* ---- support.c ---- */

extern PyObject *device_error, *axis_error;

/* Raises the exception for a failed status. Returns 0 or -1. */
int check(fr_status status);
/* The same, for a call during which other threads may run. */
#define CHECK_WITHOUT_GIL(call)                       \
    __extension__({                                   \
        PyThreadState *thread_ = PyEval_SaveThread(); \
        fr_status status_ = (call);                   \
        PyEval_RestoreThread(thread_);                \
        check(status_);                               \
    })
/* Raises `type` with `format`, whose first %s is `name` and whose %U is the object's type. */
int fail_for_type(PyObject *type, const char *format, const char *name, PyObject *object);
/* Replaces the current exception by one of `type` that starts with `context`, and chains them.
 * Interrupts and lack of memory are left as they are. */
int add_context(PyObject *type, const char *name, const char *context);
/* A str as UTF-8, borrowed. One with a NUL in it, which C would cut short, is a ValueError. */
const char *text_of(PyObject *string, const char *name);
/* An integer. One too large to hold is clipped, to be refused along with the rest. */
int read_count(PyObject *object, const char *name, int64_t *count);
PyObject *shape_tuple(int ndim, const int64_t *shape);
/* Takes over `item`. If that is NULL, the tuple is released, and becomes NULL too. */
void put_item(PyObject **tuple, Py_ssize_t index, PyObject *item);
/* Calls a function of one of the package's Python modules. */
PyObject *call_python(const char *module, const char *function, PyObject *argument);
PyTypeObject *add_type(PyObject *module, PyType_Spec *spec);
void free_object(PyObject *self);
/* For methods that give an immutable object back: __copy__ and __deepcopy__. */
PyObject *return_self(PyObject *self, PyObject *unused);
/* For fr_host_array.release: drops a reference from any thread. */
void release_python_owner(void *owner);
/* Another library's deleter may run Python code, which must not find an exception pending. These
 * two set any aside while they release. */
void release_quietly(void (*release)(void *), void *owner);
void drop_tensor(fr_tensor *tensor);

#define WITH_KEYWORDS(function) \
    (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

/* The to_ functions are "O&" converters, so they return 1 or 0. None leaves the default alone. */
int to_copy_mode(PyObject *object, void *mode);

/* ---- dtype.c ---- */

int add_dtypes(PyObject *module);
PyObject *dtype_object(fr_dtype dtype);
int to_dtype(PyObject *object, void *dtype);

/* ---- device.c ---- */

int add_devices(PyObject *module);
PyObject *device_object(fr_queue *queue);
/* A Device, a Queue or a device string, as a queue that lives as long as the object. */
int to_queue(PyObject *object, void *queue);

/* The same for the name that a pickle holds. Where that device is absent it warns, and gives the
 * CPU. */
int to_stored_queue(PyObject *name, void *queue);
/* The device of a DLPack type and id, or NULL with a BufferError. */
fr_queue *find_dlpack_queue(int type, int index, const char *name);

/* ---- array.c ---- */

int add_array(PyObject *module);
/* Takes over the reference, even on failure. */
PyObject *array_object(fr_tensor *tensor);
/* Borrowed; or NULL, with no exception, if the object is not an Array. */
fr_tensor *array_tensor(PyObject *object);

/* ---- buffer.c and namespace/ ---- */

int array_buffer(PyObject *self, Py_buffer *view, int flags);
extern const PyType_Slot operator_slots[];
PyObject *array_complex(PyObject *self, PyObject *unused);
PyObject *array_format(PyObject *self, PyObject *specification);
int add_elementwise(PyObject *module);
int add_constructors(PyObject *module);
int add_manipulation(PyObject *module);
int add_analysis(PyObject *module);

/* ---- exchange.c ---- */

/* The last is a tensor on PyTorch's "ferrule" device. */
typedef enum array_kind { KIND_NUMPY, KIND_FERRULE, KIND_TORCH, KIND_TORCH_DEVICE } array_kind;

typedef enum import_purpose {
    IMPORT_VALUES, /* read it, through a copy if need be */
    IMPORT_INPUT,  /* the same, but a gradient would be expected to flow back */
    IMPORT_VIEW,   /* share its memory, or fail */
    IMPORT_OUTPUT  /* the same, in order to write it */
} import_purpose;

typedef struct import_request {
    const char *name; /* of the argument, for messages */
    import_purpose purpose;
    fr_dtype dtype;  /* a hint for reading Python's numbers */
    bool to_cpu;     /* a producer on another device may be asked for a host copy */
    array_kind kind; /* set to what a result should be */
} import_request;

static inline bool must_share(const import_request *request) {
    return request->purpose == IMPORT_VIEW || request->purpose == IMPORT_OUTPUT;
}

/* Any array-like object as a new reference to a tensor, which keeps its memory alive. */
fr_tensor *import_tensor(PyObject *object, import_request *request);
/* The same, for an object that must have __dlpack__ or be a capsule. */
fr_tensor *import_dlpack_object(PyObject *object, import_request *request);
/* Takes over the reference, even on failure. */
PyObject *export_tensor(fr_tensor *tensor, array_kind kind);
/* The same, or the object `out`, unless that is None, which the tensor has been written through. */
PyObject *export_result(fr_tensor *tensor, PyObject *out, array_kind kind);
/* fr_tensor_convert, without the GIL. */
fr_tensor *convert_tensor(const fr_tensor *source, fr_dtype dtype, fr_queue *queue);
bool is_on_cpu(const fr_tensor *tensor);

/* ---- numpy.c ---- */

int start_numpy(void);
bool is_numpy_array(PyObject *object);
bool is_numpy_scalar(PyObject *object);
/* Whatever numpy.asarray takes. */
fr_tensor *import_through_numpy(PyObject *object, const import_request *request);
/* Shares a CPU tensor's memory, except that bfloat16 is widened. Takes over the reference. */
PyObject *export_to_numpy(fr_tensor *tensor);
PyObject *numpy_float32(const float *value);
/* The dtype that a NumPy dtype, a scalar type, or Python's int, float, complex or bool names. */
int dtype_through_numpy(PyObject *object, fr_dtype *dtype);

/* ---- dlpack_import.c and dlpack_export.c ---- */

struct DLManagedTensorVersioned;

/* Takes over `managed`, even on failure. */
fr_tensor *import_managed(struct DLManagedTensorVersioned *managed, const char *name);
fr_tensor *import_dlpack(PyObject *object, const import_request *request);
/* Takes over the reference, even on failure. `stream` is the consumer's, or NULL. */
struct DLManagedTensorVersioned *export_managed(fr_tensor *tensor, const int64_t *stream);
PyObject *array_dlpack(PyObject *self, PyObject *args, PyObject *kwargs);
PyObject *array_dlpack_device(PyObject *self, PyObject *unused);

/* ---- torch.c: never imports PyTorch, only notices that it has been ---- */

bool is_torch_tensor(PyObject *object);
/* Whether the object is a torch.<type_name>, such as "dtype". */
bool is_torch_instance(PyObject *object, const char *type_name);
fr_tensor *import_torch(PyObject *object, import_request *request);
/* The memory of a tensor on the ferrule device, whatever its history and its lazy signs. */
fr_tensor *view_torch_device(PyObject *object);
/* Takes over `managed`, even on failure. */
PyObject *torch_tensor_of(struct DLManagedTensorVersioned *managed);
bool torch_has_device(const fr_tensor *tensor);
/* Takes over the reference, even on failure. */
PyObject *export_to_torch(fr_tensor *tensor);
/* Tells autograd that a tensor has been overwritten. */
int note_torch_write(PyObject *object);

/* ---- torch_device.c and torch_guard.c ---- */

int add_torch_guard(PyObject *module);
int add_torch_device(PyObject *module);
/* What PyTorch calls an address on its device `index`. */
fr_tensor *view_torch_storage(int index, uint64_t address, const fr_host_array *layout,
                              const char *name);
/* Takes over the reference, even on failure. */
PyObject *export_to_torch_device(fr_tensor *tensor);

/* ---- One file for each type or family of functions ---- */

int add_creation(PyObject *module);
/* `tensor` with the type and on the queue asked for, if any. Takes over the reference. */
PyObject *place_array(fr_tensor *tensor, fr_dtype dtype, fr_queue *queue, fr_copying copy);
int add_linear(PyObject *module);
int add_parts(PyObject *module);
int add_calibration(PyObject *module);
int add_fallback(PyObject *module);
int add_pickling(PyObject *module);
/* Array.__reduce__ */
PyObject *reduce_array(PyObject *self, PyObject *unused);
int add_fc(PyObject *module);
int add_histograms(PyObject *module);
int add_histogram_state(PyObject *module);

#endif
