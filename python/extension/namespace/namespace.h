/* The Array API's namespace: what its files share. */
#ifndef FERRULE_NAMESPACE_H
#define FERRULE_NAMESPACE_H

#include "../extension.h"

/* ---- arguments.c: "O&" converters, into variables that these macros declare ---- */

typedef struct operand {
    fr_value value;
    fr_tensor *held;
    bool is_given;
} operand;

typedef struct optional_integers {
    const fr_integers *given; /* NULL for None */
    fr_integers list;
} optional_integers;

typedef struct optional_integer {
    const int64_t *given;
    int64_t value;
} optional_integer;

typedef struct tensor_list {
    size_t count;
    const fr_tensor **items;
} tensor_list;

static inline void end_tensor(fr_tensor **tensor) {
    drop_tensor(*tensor);
}

static inline void end_operand(operand *own) {
    drop_tensor(own->held);
}

void end_tensors(tensor_list *list);

/* NOLINTBEGIN(bugprone-macro-parentheses): they are declarations. */
#define TENSOR(name) fr_tensor *name __attribute__((cleanup(end_tensor))) = NULL
#define OPERAND(name) operand name __attribute__((cleanup(end_operand))) = {0}
#define TENSORS(name) tensor_list name __attribute__((cleanup(end_tensors))) = {0}
#define AXES(name)          \
    optional_integers name; \
    (name).given = NULL
/* NOLINTEND(bugprone-macro-parentheses) */

int to_tensor(PyObject *object, void *tensor);
int to_tensor_or_none(PyObject *object, void *tensor);
int to_tensors(PyObject *object, void *untyped);
/* A number, or an array of any library. */
int to_operand(PyObject *object, void *untyped);
int to_operand_or_none(PyObject *object, void *own);
/* The same, but an array with no axes is read as its number. */
int to_number(PyObject *object, void *untyped);
int to_integer(PyObject *object, void *integer);
int to_integer_or_none(PyObject *object, void *optional);
/* One integer, or a sequence of them. */
int to_integers(PyObject *object, void *untyped);
int to_integers_or_none(PyObject *object, void *optional);

/* 1 if the object is one of Python's or NumPy's numbers, and has been read; 0 if not; or -1. */
int read_number(PyObject *object, fr_value *value);
PyObject *number_object(fr_value value);

/* Declares a function, and reads its arguments. The names are "" for those that have no keyword. */
#define FUNCTION(name) \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs)
#define NAMES(...) ((char *[]){__VA_ARGS__, NULL})
#define PARSE(format, names, ...)                                                   \
    do {                                                                            \
        if (!PyArg_ParseTupleAndKeywords(args, kwargs, format, names, __VA_ARGS__)) \
            return NULL;                                                            \
    } while (0)
/* An entry of a method table. */
#define ENTRY(name, function, signature, about) \
    { #name, WITH_KEYWORDS(function), #name signature "\n--\n\n" about }

/* Letting other threads in costs as much as an operation on a small array does. */
static inline bool is_light(const fr_tensor *tensor) {
    return !tensor || (fr_tensor_size(tensor) <= 2048 && is_on_cpu(tensor));
}

#define CHECK_UNLESS_LIGHT(light, call) ((light) ? check(call) : CHECK_WITHOUT_GIL(call))

/* The Array that a C function gives through its last argument. */
#define ARRAY_FROM(light, function, ...)                                                           \
    __extension__({                                                                                \
        fr_tensor *made_;                                                                          \
        CHECK_UNLESS_LIGHT(light, function(__VA_ARGS__, &made_)) < 0 ? NULL : array_object(made_); \
    })
/* For work that only makes a view, and for work that may be long whatever its operands. */
#define VIEW_FROM(...) ARRAY_FROM(true, __VA_ARGS__)
#define COMPUTED_BY(...) ARRAY_FROM(false, __VA_ARGS__)

/* Takes over the references, even on failure. NULL gives None. */
PyObject *array_tuple(int count, fr_tensor **tensors);

/* ---- operators.c ---- */

/* x[object] = given, or += */
int write_items(fr_tensor *x, PyObject *object, PyObject *given, bool accumulates);

/* ---- elementwise.c ---- */

/* Takes as many objects as the operation has operands. With `out`, that is what it returns. */
PyObject *apply_operation(fr_operation operation, PyObject *const *objects, PyObject *out);

#endif
