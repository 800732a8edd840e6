/* ferrule.Device and ferrule.Queue. Both hold a queue: they differ in what makes two equal. */
#include "extension.h"

typedef struct {
    PyObject_HEAD
    fr_queue *queue;
    PyObject *key; /* a Queue's, in live_queues */
} Holder;

static PyTypeObject *device_type, *queue_type;

/* From a queue's address to its Queue's, so that each queue has one object at a time. */
static PyObject *live_queues;

static fr_queue *queue_of(PyObject *self) {
    return ((Holder *)self)->queue;
}

static fr_device *device_of(PyObject *self) {
    return fr_queue_device(queue_of(self));
}

static PyObject *hold(PyTypeObject *type, fr_queue *queue) {
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self)
        ((Holder *)self)->queue = fr_queue_retain(queue);
    return self;
}

static void holder_dealloc(PyObject *self) {
    fr_queue_release(queue_of(self));
    free_object(self);
}

PyObject *device_object(fr_queue *queue) {
    return hold(device_type, queue);
}

static PyObject *queue_object(fr_queue *queue) {
    PyObject *key = PyLong_FromVoidPtr(queue);
    if (!key)
        return NULL;
    PyObject *address = PyDict_GetItem(live_queues, key);
    PyObject *self = address ? Py_NewRef(PyLong_AsVoidPtr(address)) : hold(queue_type, queue);
    if (self && !address) {
        ((Holder *)self)->key = Py_NewRef(key);
        address = PyLong_FromVoidPtr(self);
        if (!address || PyDict_SetItem(live_queues, key, address) < 0)
            Py_CLEAR(self);
        Py_XDECREF(address);
    }
    Py_DECREF(key);
    return self;
}

static void queue_dealloc(PyObject *self) {
    PyObject *key = ((Holder *)self)->key;
    if (PyDict_GetItem(live_queues, key))
        PyDict_DelItem(live_queues, key);
    Py_DECREF(key);
    holder_dealloc(self);
}

/* Installed packages' plug-ins, which only Python can find. Reading their list is slow, so it waits
 * until they might matter. */
static int discover(void) {
    PyObject *module = PyImport_ImportModule("ferrule._plugins");
    PyObject *result = module ? PyObject_CallMethod(module, "discover", NULL) : NULL;
    Py_XDECREF(module);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static int find_device(PyObject *string, PyObject *index, fr_queue **queue) {
    const char *text = string ? text_of(string, "device string") : NULL;
    if (!text)
        return -1;
    fr_device *device;
    if (fr_device_parse(text, &device) == FR_ERROR_VALUE && discover() < 0)
        return -1;
    if (index == Py_None) {
        if (check(fr_device_parse(text, &device)) < 0)
            return -1;
    } else {
        if (PyBool_Check(index) || !PyIndex_Check(index))
            return fail_for_type(PyExc_TypeError, "%s must be an integer, not %U",
                                 "a device's index", index);
        long long number = PyLong_AsLongLong(index);
        if (number == -1 && PyErr_Occurred())
            return add_context(PyExc_ValueError, "the device index", "is out of range");
        if (check(fr_device_find(text, number, &device)) < 0)
            return -1;
    }
    *queue = fr_device_queue(device);
    return 0;
}

static int require_queue(PyObject *object, fr_queue **queue) {
    if (Py_IS_TYPE(object, device_type) || Py_IS_TYPE(object, queue_type)) {
        *queue = queue_of(object);
        return 0;
    }
    if (!PyUnicode_Check(object) && !is_torch_instance(object, "device"))
        return fail_for_type(PyExc_TypeError, "%s must be a Device, a Queue or a string, not %U",
                             "device", object);
    PyObject *string = PyUnicode_Check(object) ? Py_NewRef(object) : PyObject_Str(object);
    int result = find_device(string, Py_None, queue);
    Py_XDECREF(string);
    return result;
}

int to_queue(PyObject *object, void *queue) {
    return object == Py_None || require_queue(object, queue) == 0;
}

int to_stored_queue(PyObject *name, void *queue) {
    if (require_queue(name, queue) == 0)
        return 1;
    if (!PyErr_ExceptionMatches(device_error) && !PyErr_ExceptionMatches(PyExc_ValueError))
        return 0;
    PyErr_Clear();
    fr_device *cpu;
    if (PyErr_WarnFormat(PyExc_UserWarning, 1, "loading on the CPU, since: %s", fr_last_error()) <
            0 ||
        check(fr_device_parse("cpu", &cpu)) < 0)
        return 0;
    *(fr_queue **)queue = fr_device_queue(cpu);
    return 1;
}

/* ---- Device ---- */

static PyObject *device_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"device", "index", NULL};
    PyObject *device, *index = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O:Device", keywords, &device, &index))
        return NULL;
    fr_queue *queue = NULL;
    int result = PyUnicode_Check(device) ? find_device(device, index, &queue)
                 : index == Py_None      ? require_queue(device, &queue)
                                         : fail_for_type(PyExc_TypeError,
                                                         "beside an index, %s must be a string, not %U",
                                                         "device", device);
    return result < 0 ? NULL : device_object(queue);
}

static PyObject *device_str(PyObject *self) {
    return PyUnicode_FromString(fr_device_string(device_of(self)));
}

static PyObject *device_repr(PyObject *self) {
    return PyUnicode_FromFormat("Device('%S')", self);
}

static Py_hash_t device_hash(PyObject *self) {
    return (Py_hash_t)((uintptr_t)device_of(self) >> 4);
}

static PyObject *device_compare(PyObject *self, PyObject *other, int operation) {
    if (!Py_IS_TYPE(other, device_type) || (operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    return PyBool_FromLong((device_of(self) == device_of(other)) == (operation == Py_EQ));
}

static PyObject *get_type(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(fr_device_type(device_of(self)));
}

static PyObject *get_index(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(fr_device_index(device_of(self)));
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromFormat("%s", fr_device_name(device_of(self)));
}

static PyObject *get_queue(PyObject *self, void *Py_UNUSED(closure)) {
    return queue_object(queue_of(self));
}

static PyObject *synchronize(PyObject *self, PyObject *Py_UNUSED(unused)) {
    bool whole_device = Py_IS_TYPE(self, device_type);
    PyThreadState *thread = PyEval_SaveThread();
    fr_status status = whole_device ? fr_device_synchronize(device_of(self))
                                    : fr_queue_synchronize(queue_of(self));
    PyEval_RestoreThread(thread);
    return check(status) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *device_reduce(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("O(s)", device_type, fr_device_string(device_of(self)));
}

static PyGetSetDef device_properties[] = {
    {"type", get_type, NULL, "Such as 'cpu'.", NULL},
    {"index", get_index, NULL, "Its number among the devices of its type.", NULL},
    {"name", get_name, NULL, "The model of the processor or card.", NULL},
    {"queue", get_queue, NULL, "The queue that it was made from, or else the default one.", NULL},
    {0},
};

static PyMethodDef device_methods[] = {
    {"synchronize", synchronize, METH_NOARGS,
     "synchronize($self, /)\n--\n\nWaits for all of the device's queues."},
    {"__reduce__", device_reduce, METH_NOARGS, NULL},
    {"__copy__", return_self, METH_NOARGS, NULL},
    {"__deepcopy__", return_self, METH_O, NULL},
    {0},
};

static PyType_Slot device_slots[] = {
    {Py_tp_doc, "Device(device, index=None)\n--\n\n"
                "A device, from a string such as 'cpu' or 'cuda:1', a type and an index, or a\n"
                "Queue, which it then carries. Devices are equal if their types and indices are."},
    {Py_tp_new, device_new},
    {Py_tp_dealloc, holder_dealloc},
    {Py_tp_str, device_str},
    {Py_tp_repr, device_repr},
    {Py_tp_hash, device_hash},
    {Py_tp_richcompare, device_compare},
    {Py_tp_getset, device_properties},
    {Py_tp_methods, device_methods},
    {0},
};

/* ---- Queue ---- */

static PyObject *queue_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"device", NULL};
    PyObject *device;
    fr_queue *given = NULL, *made;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O:Queue", keywords, &device) ||
        require_queue(device, &given) < 0 ||
        check(fr_queue_create(fr_queue_device(given), &made)) < 0)
        return NULL;
    PyObject *self = queue_object(made);
    fr_queue_release(made);
    return self;
}

static PyObject *queue_repr(PyObject *self) {
    const char *device = fr_device_string(device_of(self));
    if (queue_of(self) == fr_device_queue(device_of(self)))
        return PyUnicode_FromFormat("<ferrule.Queue: the default on %s>", device);
    return PyUnicode_FromFormat("<ferrule.Queue on %s at %p>", device, queue_of(self));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
    return device_object(queue_of(self));
}

static PyGetSetDef queue_properties[] = {
    {"device", get_device, NULL, "Its device, carrying this queue.", NULL},
    {0},
};

static PyMethodDef queue_methods[] = {
    {"synchronize", synchronize, METH_NOARGS,
     "synchronize($self, /)\n--\n\nWaits for the work in this queue."},
    {"__copy__", return_self, METH_NOARGS, NULL},
    {"__deepcopy__", return_self, METH_O, NULL},
    {0},
};

static PyType_Slot queue_slots[] = {
    {Py_tp_doc, "Queue(device)\n--\n\nA new queue, which orders work on one device."},
    {Py_tp_new, queue_new},
    {Py_tp_dealloc, queue_dealloc},
    {Py_tp_repr, queue_repr},
    {Py_tp_getset, queue_properties},
    {Py_tp_methods, queue_methods},
    {0},
};

/* ---- The module ---- */

static PyObject *list_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    size_t count, later_count;
    if (discover() < 0 || check(fr_devices(NULL, 0, &count)) < 0)
        return NULL;
    fr_device **devices = PyMem_Calloc(count, sizeof(fr_device *));
    if (!devices)
        return PyErr_NoMemory();
    PyObject *list = check(fr_devices(devices, count, &later_count)) < 0 ? NULL : PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *device = device_object(fr_device_queue(devices[i]));
        if (!device || PyList_Append(list, device) < 0)
            Py_CLEAR(list);
        Py_XDECREF(device);
    }
    PyMem_Free(devices);
    return list;
}

fr_queue *find_dlpack_queue(int type, int index, const char *name) {
    PyObject *all = list_devices(NULL, NULL);
    fr_queue *found = NULL;
    for (Py_ssize_t i = 0; all && !found && i < PyList_Size(all); i++) {
        fr_device *device = device_of(PyList_GetItem(all, i));
        if (fr_device_dlpack_type(device) == type && type != 0 && fr_device_index(device) == index)
            found = fr_device_queue(device);
    }
    if (all && !found)
        PyErr_Format(
            PyExc_BufferError,
            "%s is on DLPack device type %d, id %d, which Ferrule cannot use; move it to the CPU",
            name, type, index);
    Py_XDECREF(all);
    return found;
}

static PyObject *stored_device(PyObject *Py_UNUSED(module), PyObject *name) {
    fr_queue *queue = NULL;
    return to_stored_queue(name, &queue) ? device_object(queue) : NULL;
}

static PyObject *load_plugin(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"path", NULL};
    PyObject *path;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O&:load_plugin", keywords,
                                     PyUnicode_FSConverter, &path))
        return NULL;
    int status = check(fr_load_plugin(PyBytes_AsString(path)));
    Py_DECREF(path);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *plugin_failures(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    fr_device *device;
    fr_device_parse("_", &device); /* looking for any type but the CPU's loads the plug-ins */
    PyObject *reasons = PyList_New(0);
    fr_absence absence;
    for (size_t i = 0; reasons && fr_absence_at(i, &absence); i++) {
        PyObject *reason = PyUnicode_FromFormat("%s", absence.reason);
        if (!reason || (absence.is_plugin && PyList_Append(reasons, reason) < 0))
            Py_CLEAR(reasons);
        Py_XDECREF(reason);
    }
    return reasons;
}

static PyMethodDef functions[] = {
    {"load_plugin", WITH_KEYWORDS(load_plugin),
     "load_plugin(path)\n--\n\nAdds the device type that a shared library offers."},
    {"plugin_failures", plugin_failures, METH_NOARGS, "plugin_failures()\n--\n\n"},
    {"stored_device", stored_device, METH_O, "stored_device(name, /)\n--\n\n"},
    {"devices", list_devices, METH_NOARGS, "devices()\n--\n\nEvery usable device, the CPU first."},
    {0},
};

int add_devices(PyObject *module) {
    const unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE;
    live_queues = PyDict_New();
    if (!live_queues)
        return -1;
    device_type =
        add_type(module, &(PyType_Spec){"ferrule.Device", sizeof(Holder), 0, flags, device_slots});
    if (!device_type)
        return -1;
    queue_type =
        add_type(module, &(PyType_Spec){"ferrule.Queue", sizeof(Holder), 0, flags, queue_slots});
    return queue_type ? PyModule_AddFunctions(module, functions) : -1;
}
