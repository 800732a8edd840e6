/* The buffer protocol, for arrays on the CPU. */
#include "extension.h"

static const char *const formats[] = {
    [FR_BOOL] = "?",       [FR_INT8] = "b",       [FR_INT16] = "h",   [FR_INT32] = "i",
    [FR_INT64] = "l",      [FR_UINT8] = "B",      [FR_UINT16] = "H",  [FR_UINT32] = "I",
    [FR_UINT64] = "L",     [FR_FLOAT16] = "e",    [FR_FLOAT32] = "f", [FR_FLOAT64] = "d",
    [FR_COMPLEX64] = "Zf", [FR_COMPLEX128] = "Zd"};

_Static_assert(sizeof(long) == sizeof(int64_t), "the formats name int64 as NumPy does here");

static bool asks(int flags, int request) {
    return (flags & request) == request;
}

static const char *why_not(const Py_buffer *view, int flags) {
    if (!view->buf)
        return "is not on the CPU";
    if (!view->format)
        return "is bfloat16, for which there is no format";
    if (view->readonly && asks(flags, PyBUF_WRITABLE))
        return "is read-only";
    int order = !asks(flags, PyBUF_STRIDES) || asks(flags, PyBUF_C_CONTIGUOUS) ? 'C'
                : asks(flags, PyBUF_F_CONTIGUOUS)                              ? 'F'
                                                                               : 'A';
    return (order != 'A' || asks(flags, PyBUF_ANY_CONTIGUOUS)) &&
                   !PyBuffer_IsContiguous(view, (char)order)
               ? "is not contiguous in the order asked for"
               : NULL;
}

int array_buffer(PyObject *self, Py_buffer *view, int flags) {
    const fr_tensor *tensor = array_tensor(self);
    const Py_ssize_t size = (Py_ssize_t)fr_dtype_size(fr_tensor_dtype(tensor));
    *view = (Py_buffer){.buf = fr_tensor_data(tensor),
                        .len = fr_tensor_size(tensor) * size,
                        .itemsize = size,
                        .readonly = (fr_tensor_flags(tensor) & FR_READ_ONLY) != 0,
                        .ndim = fr_tensor_ndim(tensor),
                        .format = (char *)formats[fr_tensor_dtype(tensor)],
                        .shape = (Py_ssize_t *)fr_tensor_shape(tensor),
                        .strides = (Py_ssize_t *)fr_tensor_strides(tensor)};
    const char *reason = why_not(view, flags);
    if (reason) {
        PyErr_Format(PyExc_BufferError, "the array has no such buffer, since it %s", reason);
        return -1;
    }
    view->obj = Py_NewRef(self);
    view->format = asks(flags, PyBUF_FORMAT) ? view->format : NULL;
    view->strides = asks(flags, PyBUF_STRIDES) && view->ndim > 0 ? view->strides : NULL;
    view->shape = asks(flags, PyBUF_ND) && view->ndim > 0 ? view->shape : NULL;
    view->ndim = asks(flags, PyBUF_ND) ? view->ndim : 1;
    return 0;
}
