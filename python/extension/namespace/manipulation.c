/* The functions that rearrange, join and pick elements. */
#include "namespace.h"

#define DEFINE_WITH_INTEGERS(name, keyword, light)                                   \
    FUNCTION(name) {                                                                 \
        TENSOR(x);                                                                   \
        fr_integers list;                                                            \
        PARSE("O&O&:" #name, NAMES("", keyword), to_tensor, &x, to_integers, &list); \
        return ARRAY_FROM(light, fr_##name, x, &list);                               \
    }
DEFINE_WITH_INTEGERS(broadcast_to, "shape", true)
DEFINE_WITH_INTEGERS(expand_dims, "axis", true)
DEFINE_WITH_INTEGERS(permute_dims, "axes", true)
DEFINE_WITH_INTEGERS(squeeze, "axis", true)
DEFINE_WITH_INTEGERS(tile, "", false)

FUNCTION(flip) {
    TENSOR(x);
    AXES(axes);
    PARSE("O&|$O&:flip", NAMES("", "axis"), to_tensor, &x, to_integers_or_none, &axes);
    return VIEW_FROM(fr_flip, x, axes.given);
}

FUNCTION(moveaxis) {
    TENSOR(x);
    fr_integers from, to;
    PARSE("O&O&O&:moveaxis", NAMES("", "", ""), to_tensor, &x, to_integers, &from, to_integers,
          &to);
    return VIEW_FROM(fr_moveaxis, x, &from, &to);
}

FUNCTION(matrix_transpose) {
    TENSOR(x);
    PARSE("O&:matrix_transpose", NAMES(""), to_tensor, &x);
    return VIEW_FROM(fr_matrix_transpose, x);
}

FUNCTION(reshape) {
    TENSOR(x);
    fr_integers shape;
    fr_copying copy = FR_COPY_IF_NEEDED;
    PARSE("O&O&|$O&:reshape", NAMES("", "shape", "copy"), to_tensor, &x, to_integers, &shape,
          to_copy_mode, &copy);
    return ARRAY_FROM(is_light(x), fr_reshape, x, &shape, copy);
}

static PyObject *broadcast_shapes(PyObject *Py_UNUSED(module), PyObject *shapes) {
    fr_integers joint = {0}, shape;
    for (Py_ssize_t i = 0; i < PyTuple_Size(shapes); i++)
        if (!to_integers(PyTuple_GetItem(shapes, i), &shape) ||
            check(fr_broadcast_shapes(&joint, shape.count, shape.values)) < 0)
            return NULL;
    return shape_tuple(joint.count, joint.values);
}

static PyObject *broadcast_arrays(PyObject *Py_UNUSED(module), PyObject *args) {
    TENSORS(arrays);
    fr_integers joint = {0};
    if (!to_tensors(args, &arrays))
        return NULL;
    for (size_t i = 0; i < arrays.count; i++)
        if (check(fr_broadcast_shapes(&joint, fr_tensor_ndim(arrays.items[i]),
                                      fr_tensor_shape(arrays.items[i]))) < 0)
            return NULL;
    PyObject *views = PyTuple_New((Py_ssize_t)arrays.count);
    for (size_t i = 0; views && i < arrays.count; i++)
        put_item(&views, (Py_ssize_t)i, VIEW_FROM(fr_broadcast_to, arrays.items[i], &joint));
    return views;
}

FUNCTION(concat) {
    TENSORS(arrays);
    optional_integer axis = {&axis.value, 0};
    PARSE("O&|$O&:concat", NAMES("", "axis"), to_tensors, &arrays, to_integer_or_none, &axis);
    return COMPUTED_BY(fr_concat, arrays.count, arrays.items, axis.given);
}

FUNCTION(stack) {
    TENSORS(arrays);
    int64_t axis = 0;
    PARSE("O&|$O&:stack", NAMES("", "axis"), to_tensors, &arrays, to_integer, &axis);
    return COMPUTED_BY(fr_stack, arrays.count, arrays.items, axis);
}

FUNCTION(unstack) {
    TENSOR(x);
    fr_integers axis = {1, {0}};
    PARSE("O&|$O&:unstack", NAMES("", "axis"), to_tensor, &x, to_integer, axis.values);
    PyObject *moved = VIEW_FROM(fr_moveaxis, x, &axis, &(fr_integers){1, {0}});
    PyObject *views = moved ? PySequence_Tuple(moved) : NULL;
    Py_XDECREF(moved);
    return views;
}

FUNCTION(roll) {
    TENSOR(x);
    fr_integers shifts;
    AXES(axes);
    PARSE("O&O&|$O&:roll", NAMES("", "shift", "axis"), to_tensor, &x, to_integers, &shifts,
          to_integers_or_none, &axes);
    return ARRAY_FROM(is_light(x), fr_roll, x, &shifts, axes.given);
}

FUNCTION(repeat) {
    TENSOR(x);
    OPERAND(repeats);
    optional_integer axis = {0};
    PARSE("O&O&|$O&:repeat", NAMES("", "", "axis"), to_tensor, &x, to_operand, &repeats,
          to_integer_or_none, &axis);
    return COMPUTED_BY(fr_repeat, x, repeats.value, axis.given);
}

FUNCTION(take) {
    TENSOR(x);
    TENSOR(indices);
    optional_integer axis = {0};
    PARSE("O&O&|$O&:take", NAMES("", "", "axis"), to_tensor, &x, to_tensor, &indices,
          to_integer_or_none, &axis);
    return ARRAY_FROM(is_light(x) && is_light(indices), fr_take, x, indices, axis.given);
}

FUNCTION(take_along_axis) {
    TENSOR(x);
    TENSOR(indices);
    int64_t axis = -1;
    PARSE("O&O&|$O&:take_along_axis", NAMES("", "", "axis"), to_tensor, &x, to_tensor, &indices,
          to_integer, &axis);
    return ARRAY_FROM(is_light(x) && is_light(indices), fr_take_along_axis, x, indices, axis);
}

FUNCTION(put_along_axis) {
    TENSOR(x);
    TENSOR(indices);
    OPERAND(value);
    int64_t axis;
    int accumulates;
    PARSE("O&O&O&O&p:put_along_axis", NAMES("", "", "", "", ""), to_tensor, &x, to_tensor, &indices,
          to_integer, &axis, to_operand, &value, &accumulates);
    return CHECK_WITHOUT_GIL(fr_put_along_axis(x, indices, axis, value.value, accumulates)) < 0
               ? NULL
               : Py_NewRef(Py_None);
}

FUNCTION(add_at) {
    TENSOR(x);
    PyObject *key, *value;
    PARSE("O&OO:add_at", NAMES("", "", ""), to_tensor, &x, &key, &value);
    return write_items(x, key, value, true) < 0 ? NULL : Py_NewRef(Py_None);
}

FUNCTION(nonzero) {
    TENSOR(x);
    fr_tensor *coordinates[FR_MAX_DIMS];
    PARSE("O&:nonzero", NAMES(""), to_tensor, &x);
    return CHECK_UNLESS_LIGHT(is_light(x), fr_nonzero(x, coordinates)) < 0
               ? NULL
               : array_tuple(fr_tensor_ndim(x), coordinates);
}

static PyMethodDef functions[] = {
    ENTRY(add_at, add_at, "(x, key, value, /)",
          "x[key] += value, as often as the key names an element."),
    ENTRY(put_along_axis, put_along_axis, "(x, indices, axis, value, accumulates, /)",
          "The reverse of take_along_axis."),
    ENTRY(broadcast_to, broadcast_to, "(x, /, shape)", "A view of x that repeats it to a shape."),
    ENTRY(concat, concat, "(arrays, /, *, axis=0)", "The arrays, joined along an axis."),
    ENTRY(expand_dims, expand_dims, "(x, /, axis)", "A view with new axes of length 1."),
    ENTRY(flip, flip, "(x, /, *, axis=None)", "A view with axes reversed."),
    ENTRY(matrix_transpose, matrix_transpose, "(x, /)", "A view with the last two axes swapped."),
    ENTRY(moveaxis, moveaxis, "(x, source, destination, /)", "A view with axes in other places."),
    ENTRY(nonzero, nonzero, "(x, /)", "The coordinates of the elements that are not zero."),
    ENTRY(permute_dims, permute_dims, "(x, /, axes)", "A view with the axes in another order."),
    ENTRY(repeat, repeat, "(x, repeats, /, *, axis=None)", "Each element, so many times."),
    ENTRY(reshape, reshape, "(x, /, shape, *, copy=None)",
          "x in another shape: a view, if it can be."),
    ENTRY(roll, roll, "(x, /, shift, *, axis=None)",
          "x shifted, with what leaves one end entering at the other."),
    ENTRY(squeeze, squeeze, "(x, /, axis)", "A view without some axes of length 1."),
    ENTRY(stack, stack, "(arrays, /, *, axis=0)", "The arrays, joined along a new axis."),
    ENTRY(take, take, "(x, indices, /, *, axis=None)", "The slices at some indices of an axis."),
    ENTRY(take_along_axis, take_along_axis, "(x, indices, /, *, axis=-1)",
          "From each row along an axis, the elements at its own indices."),
    ENTRY(tile, tile, "(x, repetitions, /)", "x, so many times along each axis."),
    ENTRY(unstack, unstack, "(x, /, *, axis=0)", "Views of x at each index of an axis."),
    {"broadcast_arrays", broadcast_arrays, METH_VARARGS,
     "broadcast_arrays(*arrays)\n--\n\nViews of the arrays, in the shape that they broadcast to."},
    {"broadcast_shapes", broadcast_shapes, METH_VARARGS,
     "broadcast_shapes(*shapes)\n--\n\nThe shape that these broadcast to."},
    {0},
};

int add_manipulation(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
