/* Arrays made of copies of others. */
#include "base/number.h"
#include "ops/array/common.h"

typedef enum joint { ALONG_AXIS, FLATTENED, STACKED } joint;

static fr_status measure(const char *operation, size_t count, const fr_tensor *const *arrays,
                         joint how, int axis, fr_dtype *dtype, int64_t *length) {
    const fr_view *first = &arrays[0]->view;
    for (size_t i = 0; i < count; i++) {
        FR_REQUIRE(operation, arrays[i]);
        FR_TRY(fr_check_together(operation, arrays[0], arrays[i]));
        const fr_view *own = &arrays[i]->view;
        bool fits = own->ndim == first->ndim;
        for (int other = 0; fits && other < own->ndim; other++)
            fits = own->shape[other] == first->shape[other] || (how == ALONG_AXIS && other == axis);
        if (!fits && how != FLATTENED)
            return fr_fail(FR_ERROR_VALUE,
                           "%s: array %zu has shape %s, which does not fit the first's, %s",
                           operation, i, fr_shape_phrase(own->ndim, own->shape).text,
                           fr_shape_phrase(first->ndim, first->shape).text);
        if (__builtin_add_overflow(*length,
                                   how == STACKED     ? 1
                                   : how == FLATTENED ? arrays[i]->count
                                                      : own->shape[axis],
                                   length))
            return fr_fail(FR_ERROR_VALUE, "%s: the result is too large to address", operation);
        *dtype = fr_promote(*dtype, own->dtype);
    }
    return FR_OK;
}

static fr_status copy_piece(const fr_tensor *piece, joint how, int axis, fr_tensor *whole,
                            int64_t *start) {
    const int64_t length = how == STACKED     ? 1
                           : how == FLATTENED ? piece->count
                                              : piece->view.shape[axis];
    FR_LOCAL(place);
    FR_TRY(how == STACKED ? fr_tensor_select(whole, axis, *start, &place)
                          : fr_narrow(whole, axis, *start, length, &place));
    *start += length;
    if (how != FLATTENED)
        return fr_tensor_copy(piece, place);
    FR_MAKE(shaped, fr_tensor_reshape, place, piece->view.ndim, piece->view.shape);
    return fr_tensor_copy(piece, shaped);
}

static fr_status join(const char *operation, size_t count, const fr_tensor *const *arrays,
                      joint how, int64_t given_axis, fr_tensor **result) {
    if (count == 0 || !arrays || !arrays[0])
        return fr_fail(FR_ERROR_VALUE, "%s: there must be at least one array", operation);
    FR_REQUIRE(operation, result);
    const fr_tensor *first = arrays[0];
    int axis = 0;
    if (how != FLATTENED)
        FR_TRY(fr_find_axis(operation, given_axis, first->view.ndim + (how == STACKED), &axis));
    fr_dtype dtype = FR_DTYPE_DEFAULT;
    int64_t length = 0, start = 0;
    FR_TRY(measure(operation, count, arrays, how, axis, &dtype, &length));
    fr_layout layout;
    fr_layout_start(&layout, first, axis);
    fr_layout_add(&layout, length, 0);
    if (how != FLATTENED)
        fr_layout_add_axes(&layout, first, axis + (how == ALONG_AXIS), first->view.ndim);
    FR_LOCAL(whole);
    if (how == ALONG_AXIS) {
        fr_integers shape;
        fr_shape_of(first, &shape);
        shape.values[axis] = length;
        FR_TRY(fr_empty_after(first, first->queue, dtype, &shape, &whole));
    } else {
        FR_TRY(fr_tensor_empty(first->queue, dtype, layout.ndim, layout.shape, &whole));
    }
    for (size_t i = 0; i < count; i++)
        FR_TRY(copy_piece(arrays[i], how, axis, whole, &start));
    return fr_give(&whole, result);
}

fr_status fr_concat(size_t count, const fr_tensor *const *arrays, const int64_t *axis,
                    fr_tensor **result) {
    return join("concat", count, arrays, axis ? ALONG_AXIS : FLATTENED, axis ? *axis : 0, result);
}

fr_status fr_stack(size_t count, const fr_tensor *const *arrays, int64_t axis, fr_tensor **result) {
    return join("stack", count, arrays, STACKED, axis, result);
}

static fr_status roll_axis(const fr_tensor *x, int axis, int64_t shift, fr_tensor **result) {
    const int64_t length = x->view.shape[axis], rest = length ? shift % length : 0,
                  moved = rest < 0 ? rest + length : rest;
    FR_MAKE(tail, fr_narrow, x, axis, length - moved, moved);
    FR_MAKE(head, fr_narrow, x, axis, 0, length - moved);
    return fr_concat(2, (const fr_tensor *[]){tail, head}, &(int64_t){axis}, result);
}

fr_status fr_roll(const fr_tensor *x, const fr_integers *shifts, const fr_integers *axes,
                  fr_tensor **result) {
    FR_REQUIRE("roll", x);
    FR_REQUIRE("roll", result);
    FR_TRY(fr_check_count("roll", "shift", shifts));
    if (axes)
        FR_TRY(fr_check_count("roll", "axis", axes));
    const int count = axes ? axes->count : 1;
    if (shifts->count != count && shifts->count != 1)
        return fr_fail(FR_ERROR_VALUE, "roll: there are %d shifts for %d axes", shifts->count,
                       count);
    if (count == 0)
        return fr_astype(x, FR_DTYPE_DEFAULT, result);
    FR_LOCAL(rolled);
    for (int i = 0, axis; i < count; i++) {
        FR_MAKE(before, fr_along, "roll", rolled ? rolled : x, axes ? &axes->values[i] : NULL,
                &axis);
        fr_tensor_release(fr_pass_on(&rolled));
        FR_TRY(roll_axis(before, axis, shifts->values[shifts->count > 1 ? i : 0], &rolled));
    }
    return axes ? fr_give(&rolled, result)
                : fr_tensor_reshape(rolled, x->view.ndim, x->view.shape, result);
}

/* A copy of a view whose axes of stride zero do the repeating, with those merged away. */
static fr_status spell_out(const fr_tensor *x, const fr_layout *spread, const fr_integers *shape,
                           fr_tensor **result) {
    FR_MAKE(view, fr_view_as, x, spread);
    return fr_reshape(view, shape, FR_COPY_ALWAYS, result);
}

static fr_status multiply_length(const char *operation, int64_t times, int64_t *length) {
    if (times < 0)
        return fr_fail(FR_ERROR_VALUE, "%s: cannot repeat anything %" PRId64 " times", operation,
                       times);
    if (__builtin_mul_overflow(*length, times, length))
        return fr_fail(FR_ERROR_VALUE, "%s: the result is too large to address", operation);
    return FR_OK;
}

fr_status fr_tile(const fr_tensor *x, const fr_integers *repetitions, fr_tensor **result) {
    FR_REQUIRE("tile", x);
    FR_TRY(fr_check_count("tile", "repetitions", repetitions));
    fr_integers shape = {(int)fr_max(x->view.ndim, repetitions->count), {0}};
    fr_layout spread;
    fr_layout_start(&spread, x, 0);
    for (int axis = 0; axis < shape.count; axis++) {
        const int own = axis + x->view.ndim - shape.count,
                  given = axis + repetitions->count - shape.count;
        const int64_t times = given < 0 ? 1 : repetitions->values[given];
        shape.values[axis] = own < 0 ? 1 : x->view.shape[own];
        if (times != 1)
            fr_layout_add(&spread, times, 0);
        if (shape.values[axis] != 1)
            fr_layout_add_axes(&spread, x, own, own + 1);
        FR_TRY(multiply_length("tile", times, &shape.values[axis]));
    }
    return spell_out(x, &spread, &shape, result);
}

static fr_status repeat_evenly(const fr_tensor *x, int axis, int64_t times, fr_tensor **result) {
    fr_integers shape;
    fr_shape_of(x, &shape);
    FR_TRY(multiply_length("repeat", times, &shape.values[axis]));
    fr_layout spread;
    fr_layout_start(&spread, x, axis + 1);
    fr_layout_add(&spread, times, 0);
    fr_layout_add_axes(&spread, x, axis + 1, x->view.ndim);
    return spell_out(x, &spread, &shape, result);
}

static fr_status reduce_to_number(fr_reduction reduction, const fr_tensor *x, fr_dtype dtype,
                                  fr_number *number) {
    FR_MAKE(reduced, fr_reduce, reduction, x, NULL, false, dtype);
    return fr_tensor_item(reduced, number);
}

/* Each position takes the element whose run it lies in: as many runs as have ended by then. */
static fr_status repeat_unevenly(const fr_tensor *x, int axis, const fr_tensor *repeats,
                                 fr_tensor **result) {
    fr_number least, most, total;
    FR_TRY(reduce_to_number(FR_MIN, repeats, FR_DTYPE_DEFAULT, &least));
    FR_TRY(reduce_to_number(FR_MAX, repeats, FR_DTYPE_DEFAULT, &most));
    FR_TRY(multiply_length("repeat", (int64_t)fmin(least.value, 0), &(int64_t){0}));
    FR_TRY(multiply_length("repeat", (int64_t)fmin(most.value, 0x1p62),
                           &(int64_t){2 * repeats->count}));
    FR_MAKE(ends, fr_cumulative, FR_SUM, repeats, NULL, FR_INT64, false);
    FR_TRY(reduce_to_number(FR_MAX, ends, FR_DTYPE_DEFAULT, &total));
    const int64_t length = (int64_t)fr_number_bits(total);
    FR_MAKE(endings, fr_full, FR_LIST(length + 1), fr_value_of_int(0), FR_INT64, x->queue);
    FR_TRY(fr_put_along_axis(endings, ends, 0, fr_value_of_int(1), true));
    FR_MAKE(within, fr_narrow, endings, 0, 0, length);
    FR_MAKE(indices, fr_cumulative, FR_SUM, within, NULL, FR_INT64, false);
    return fr_take(x, indices, &(int64_t){axis}, result);
}

fr_status fr_repeat(const fr_tensor *x, fr_value repeats, const int64_t *axis, fr_tensor **result) {
    FR_REQUIRE("repeat", x);
    FR_TRY(fr_check_together("repeat", x, repeats.tensor));
    int along;
    FR_MAKE(source, fr_along, "repeat", x, axis, &along);
    const fr_tensor *counts = repeats.tensor;
    if (!fr_is_integer(fr_promote_values(1, &repeats)))
        return fr_fail(FR_ERROR_TYPE, "repeat: repeats must be integers, not %s",
                       fr_dtypes[fr_promote_values(1, &repeats)].name);
    if (counts)
        FR_TRY(fr_check_broadcast("repeat", "repeats", counts, 1, &source->view.shape[along]));
    if (counts && counts->count > 1)
        return repeat_unevenly(source, along, counts, result);
    if (counts && counts->count == 1)
        FR_TRY(fr_item(counts, &repeats));
    return repeat_evenly(source, along, (int64_t)fmax(fmin(repeats.number.value, 0x1p62), -0x1p62),
                         result);
}
