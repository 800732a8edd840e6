/* A function for each row of the table of operations. */
#include "namespace.h"

PyObject *apply_operation(fr_operation operation, PyObject *const *objects, PyObject *out) {
    OPERAND(a);
    OPERAND(b);
    OPERAND(c);
    const int count = fr_operation_operands(operation);
    if (!to_operand(objects[0], &a) || (count > 1 && !to_operand(objects[1], &b)) ||
        (count > 2 && !to_operand(objects[2], &c)))
        return NULL;
    const fr_value values[] = {a.value, b.value, c.value};
    const bool light =
        is_light(a.value.tensor) && is_light(b.value.tensor) && is_light(c.value.tensor);
    if (!out)
        return ARRAY_FROM(light, fr_map, operation, values, NULL);
    fr_tensor *written = array_tensor(out);
    return CHECK_UNLESS_LIGHT(light && is_light(written),
                              fr_map(operation, values, written, NULL)) < 0
               ? NULL
               : Py_NewRef(out);
}

static PyObject *call(fr_operation operation, PyObject *const *args, Py_ssize_t count) {
    if (count == fr_operation_operands(operation))
        return apply_operation(operation, args, NULL);
    return PyErr_Format(PyExc_TypeError, "%s takes %d positional arguments, not %zd",
                        fr_operation_name(operation), fr_operation_operands(operation), count);
}

#define DEFINE(id, ...)                                                            \
    static PyObject *call_##id(PyObject *Py_UNUSED(module), PyObject *const *args, \
                               Py_ssize_t count) {                                 \
        return call(FR_OP_##id, args, count);                                      \
    }
FR_OPERATIONS(DEFINE)

#define SIGNATURE_1 "(x, /)"
#define SIGNATURE_2 "(x1, x2, /)"
#define SIGNATURE_3 "(x1, x2, x3, /)"
#define METHOD(id, name, operands, ...)                            \
    {#name, (PyCFunction)(void (*)(void))call_##id, METH_FASTCALL, \
     #name SIGNATURE_##operands "\n--\n\n" #name " of each element."},

static PyMethodDef from_table[] = {FR_OPERATIONS(METHOD){0}};

FUNCTION(clip) {
    TENSOR(x);
    OPERAND(least);
    OPERAND(most);
    PARSE("O&|O&O&:clip", NAMES("", "min", "max"), to_tensor, &x, to_operand_or_none, &least,
          to_operand_or_none, &most);
    return ARRAY_FROM(is_light(x), fr_clip, x, least.is_given ? &least.value : NULL,
                      most.is_given ? &most.value : NULL);
}

static PyObject *multiply_add_into(PyObject *Py_UNUSED(module), PyObject *const *args,
                                   Py_ssize_t count) {
    if (count != 4 || !array_tensor(args[0]))
        return PyErr_Format(PyExc_TypeError, "multiply_add_into takes an Array and three operands");
    return apply_operation(FR_OP_MULTIPLY_ADD, args + 1, args[0]);
}

static PyMethodDef others[] = {
    {"multiply_add_into", (PyCFunction)(void (*)(void))multiply_add_into, METH_FASTCALL,
     "multiply_add_into(out, x1, x2, x3, /)\n--\n\nout[...] = x1 * x2 + x3"},
    ENTRY(clip, clip, "(x, /, min=None, max=None)", "x within bounds, in its own type."),
    {0},
};

int add_elementwise(PyObject *module) {
    /* The rows' own clip is replaced, and these two serve only arange and pow. */
    return PyModule_AddFunctions(module, from_table) < 0 ||
                   PyObject_DelAttrString(module, "ramp") < 0 ||
                   PyObject_DelAttrString(module, "half_power") < 0
               ? -1
               : PyModule_AddFunctions(module, others);
}
