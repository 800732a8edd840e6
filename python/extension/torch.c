/* PyTorch tensors, through DLPack. PyTorch 2.10 and later offer its C exchange table, which saves
 * several microseconds a call over __dlpack__. */
#include "extension.h"

#include "dlpack_types.h"

/* Set once PyTorch has been imported. */
static PyObject *torch_module, *cuda_module;
static PyTypeObject *tensor_type;
static const DLPackExchangeAPI *exchange;
static PyObject *requires_grad_name, *is_neg_name, *is_conj_name;

static const DLPackExchangeAPI *find_exchange(PyObject *type) {
    PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
    const DLPackExchangeAPI *table =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    return table && table->header.version.major == DLPACK_MAJOR_VERSION ? table : NULL;
}

static bool torch_is_imported(void) {
    if (tensor_type)
        return true;
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (!module)
        return false;
    PyObject *type = PyObject_GetAttrString(module, "Tensor");
    if (type && PyType_Check(type) && (cuda_module = PyObject_GetAttrString(module, "cuda")) &&
        (requires_grad_name = PyUnicode_InternFromString("requires_grad")) &&
        (is_neg_name = PyUnicode_InternFromString("is_neg")) &&
        (is_conj_name = PyUnicode_InternFromString("is_conj"))) {
        torch_module = Py_NewRef(module);
        exchange = find_exchange(type);
        tensor_type = (PyTypeObject *)Py_NewRef(type);
    }
    Py_XDECREF(type);
    PyErr_Clear();
    return tensor_type != NULL;
}

bool is_torch_tensor(PyObject *object) {
    return torch_is_imported() && PyObject_TypeCheck(object, tensor_type);
}

bool is_torch_instance(PyObject *object, const char *type_name) {
    PyObject *type = torch_is_imported() ? PyObject_GetAttrString(torch_module, type_name) : NULL;
    bool is_instance = (PyObject *)Py_TYPE(object) == type;
    Py_XDECREF(type);
    PyErr_Clear();
    return is_instance;
}

/* Consumes a result that should be a bool. */
static int truth_of(PyObject *answer) {
    int truth = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    return truth;
}

/* A result with no history would make a gradient silently wrong. */
static int check_gradient(const import_request *request) {
    if (request->purpose != IMPORT_INPUT && request->purpose != IMPORT_OUTPUT)
        return 0;
    int recording = truth_of(PyObject_CallMethod(torch_module, "is_grad_enabled", NULL));
    if (recording > 0)
        PyErr_Format(PyExc_ValueError,
                     "%s requires grad, but Ferrule records no gradient; call it under "
                     "torch.no_grad(), or pass .detach()",
                     request->name);
    return recording ? -1 : 0;
}

/* Replaces *object by the result of one of its methods. */
static int replace(PyObject **object, const char *method) {
    PyObject *result = PyObject_CallMethod(*object, method, NULL);
    if (!result)
        return -1;
    Py_DECREF(*object);
    *object = result;
    return 0;
}

/* DLPack would drop a lazy negation or conjugation, and so give the wrong values. */
static int resolve(PyObject **object, PyObject *test, const char *method,
                   const import_request *request) {
    int is_lazy = truth_of(PyObject_CallMethodObjArgs(*object, test, NULL));
    if (is_lazy <= 0)
        return is_lazy;
    if (!must_share(request))
        return replace(object, method);
    PyErr_Format(PyExc_ValueError, "%s cannot be used without a copy, since it needs .%s()",
                 request->name, method);
    return -1;
}

static int make_plain(PyObject **object, const import_request *request) {
    int requires_grad = truth_of(PyObject_GetAttr(*object, requires_grad_name));
    if (requires_grad < 0 ||
        (requires_grad && (check_gradient(request) < 0 || replace(object, "detach") < 0)))
        return -1;
    if (resolve(object, is_neg_name, "resolve_neg", request) < 0)
        return -1;
    return resolve(object, is_conj_name, "resolve_conj", request);
}

/* PyTorch's current stream on a CUDA device, in DLPack's terms. */
static int find_stream(int index, int64_t *stream) {
    enum { LEGACY_DEFAULT = 1 };
    void *handle = NULL;
    if (exchange->current_work_stream(kDLCUDA, index, &handle) != 0)
        return -1;
    *stream = handle ? (int64_t)(intptr_t)handle : LEGACY_DEFAULT;
    return 0;
}

/* The exchange table orders no streams. That is right if Ferrule's is PyTorch's current one. */
static bool is_in_order(const DLManagedTensorVersioned *managed, const char *name) {
    DLDevice device = managed->dl_tensor.device;
    if (device.device_type != kDLCUDA)
        return true;
    int64_t own, theirs;
    fr_queue *queue = find_dlpack_queue(kDLCUDA, device.device_id, name);
    return queue && fr_queue_dlpack_stream(queue, &own) &&
           find_stream(device.device_id, &theirs) == 0 && own == theirs;
}

/* __dlpack__ serves only the current CUDA device. */
static fr_tensor *import_in_order(PyObject *object, int index, const import_request *request) {
    PyObject *earlier = PyObject_CallMethod(cuda_module, "current_device", NULL);
    fr_tensor *tensor = NULL;
    if (earlier && truth_of(PyObject_CallMethod(cuda_module, "set_device", "i", index)) == 0) {
        tensor = import_dlpack(object, request);
        PyObject *type, *error, *traceback;
        PyErr_Fetch(&type, &error, &traceback);
        truth_of(PyObject_CallMethod(cuda_module, "set_device", "O", earlier));
        PyErr_Restore(type, error, traceback);
    }
    Py_XDECREF(earlier);
    return tensor;
}

fr_tensor *view_torch_device(PyObject *object) {
    DLTensor described;
    if (!is_torch_tensor(object) || !exchange) {
        fail_for_type(PyExc_TypeError, "%s must be a tensor, not %U", "an operand", object);
        return NULL;
    }
    if (exchange->dltensor_from_py_object_no_sync(object, &described) != 0) {
        add_context(PyExc_BufferError, "a tensor", "cannot be read from PyTorch");
        return NULL;
    }
    if (described.device.device_type == kDLExtDev)
        return import_torch_storage(&described, "a tensor");
    PyErr_SetString(PyExc_ValueError, "a tensor is not on the ferrule device");
    return NULL;
}

static fr_tensor *import_plain(PyObject *object, import_request *request) {
    DLManagedTensorVersioned *managed;
    bool is_exported =
        exchange && exchange->managed_tensor_from_py_object_no_sync(object, &managed) == 0;
    if (is_exported && managed->dl_tensor.device.device_type == kDLExtDev) {
        request->kind = KIND_TORCH_DEVICE;
        fr_tensor *view = import_torch_storage(&managed->dl_tensor, request->name);
        release_quietly((void (*)(void *))managed->deleter, managed);
        return view;
    }
    if (is_exported && !request->to_cpu && is_in_order(managed, request->name))
        return import_managed(managed, request->name);
    /* For a tensor that cannot be exported, the slower route also has the clearer message. */
    PyErr_Clear();
    int index = is_exported ? managed->dl_tensor.device.device_id : 0;
    if (is_exported)
        managed->deleter(managed);
    fr_tensor *tensor = is_exported && !request->to_cpu ? import_in_order(object, index, request)
                                                        : import_dlpack(object, request);
    if (!tensor)
        add_context(PyExc_BufferError, request->name, "cannot be read from PyTorch");
    return tensor;
}

fr_tensor *import_torch(PyObject *object, import_request *request) {
    Py_INCREF(object);
    fr_tensor *tensor = make_plain(&object, request) == 0 ? import_plain(object, request) : NULL;
    Py_DECREF(object);
    return tensor;
}

bool torch_has_device(const fr_tensor *tensor) {
    int type = fr_device_dlpack_type(fr_queue_device(fr_tensor_queue(tensor)));
    return type == kDLCPU || type == kDLCUDA;
}

PyObject *torch_tensor_of(DLManagedTensorVersioned *managed) {
    void *object;
    if (torch_is_imported() && exchange)
        return exchange->managed_tensor_to_py_object_no_sync(managed, &object) == 0 ? object : NULL;
    managed->deleter(managed);
    return PyErr_Format(PyExc_ImportError, "this needs PyTorch 2.10 or later to be imported");
}

PyObject *export_to_torch(fr_tensor *tensor) {
    if (!exchange)
        return PyObject_CallMethod(torch_module, "from_dlpack", "N", array_object(tensor));
    int64_t stream;
    bool has_streams = !is_on_cpu(tensor);
    if (has_streams &&
        find_stream(fr_device_index(fr_queue_device(fr_tensor_queue(tensor))), &stream) < 0) {
        drop_tensor(tensor);
        return NULL;
    }
    DLManagedTensorVersioned *managed = export_managed(tensor, has_streams ? &stream : NULL);
    return managed ? torch_tensor_of(managed) : NULL;
}

int note_torch_write(PyObject *object) {
    PyObject *graph = PyImport_ImportModule("torch.autograd.graph");
    PyObject *result = graph ? PyObject_CallMethod(graph, "increment_version", "O", object) : NULL;
    Py_XDECREF(graph);
    return truth_of(result) < 0 ? -1 : 0;
}
