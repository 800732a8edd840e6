/* x[key], with NumPy's rules. Integers, slices and new axes make a view, and tensors then pick from
 * some of its axes. */
#include <stdlib.h>

#include "base/walk.h"
#include "ops/array/common.h"

enum { MOST_ENTRIES = 2 * FR_MAX_DIMS };

typedef struct reading {
    const char *operation;
    const fr_tensor *x;
    fr_layout kept; /* the axes that no tensor picks from */
    int place;      /* among those, of the axes that the tensors give */
    int count;
    struct pick {
        fr_tensor *indices;
        int64_t length, stride;
    } picks[MOST_ENTRIES + FR_MAX_DIMS];
} reading;

static void end_reading(reading *own) {
    for (int i = 0; i < own->count; i++)
        fr_tensor_release(own->picks[i].indices);
}

#define READING(name)                                   \
    reading name __attribute__((cleanup(end_reading))); \
    (name).count = 0

static bool is_mask(const fr_index *entry) {
    return entry->kind == FR_INDEX_TENSOR && entry->tensor->view.dtype == FR_BOOL;
}

static int axes_used(const fr_index *entry) {
    return is_mask(entry) ? entry->tensor->view.ndim
                          : entry->kind != FR_INDEX_NEW_AXIS && entry->kind != FR_INDEX_ELLIPSIS;
}

static int64_t clip_end(int64_t end, int64_t length, bool is_backwards) {
    return end < 0 ? fr_max(end + length, -is_backwards) : fr_min(end, length - is_backwards);
}

static fr_status add_slice(reading *own, const fr_index *entry, int axis) {
    const int64_t length = own->x->view.shape[axis], stride = own->x->view.strides[axis],
                  step = fr_max(entry->step, -INT64_MAX);
    if (step == 0)
        return fr_fail(FR_ERROR_VALUE, "%s: a slice's step must not be zero", own->operation);
    const int64_t start = clip_end(entry->start, length, step < 0),
                  stop = clip_end(entry->stop, length, step < 0);
    const int64_t span = step < 0 ? start - stop : stop - start,
                  count = span > 0 ? (span - 1) / llabs(step) + 1 : 0;
    const bool has_elements = count > 0 && own->x->count > 0;
    own->kept.offset += has_elements ? start * stride : 0;
    fr_layout_add(&own->kept, count, has_elements && count > 1 ? stride * step : stride);
    return FR_OK;
}

static fr_status add_integer(reading *own, int64_t index, int axis) {
    const int64_t length = own->x->view.shape[axis];
    if (index < -length || index >= length)
        return fr_fail(FR_ERROR_INDEX,
                       "%s: index %" PRId64 " is out of range for axis %d, of length %" PRId64,
                       own->operation, index, axis, length);
    own->kept.offset +=
        own->x->count > 0 ? (index < 0 ? index + length : index) * own->x->view.strides[axis] : 0;
    return FR_OK;
}

static fr_status add_mask(reading *own, const fr_tensor *mask, int axis) {
    const int ndim = mask->view.ndim;
    const fr_view covered = {.shape = own->x->view.shape + axis,
                             .strides = own->x->view.strides + axis};
    bool fits = true;
    for (int i = 0; i < ndim; i++)
        fits &= mask->view.shape[i] == covered.shape[i] || mask->view.shape[i] == 0;
    if (!fits)
        return fr_fail(FR_ERROR_INDEX,
                       "%s: a mask has shape %s, but the axes that it covers have %s",
                       own->operation, fr_shape_phrase(ndim, mask->view.shape).text,
                       fr_shape_phrase(ndim, covered.shape).text);
    FR_MAKE(positions, fr_positions, mask);
    fr_walk runs;
    fr_walk_start(&runs, ndim, 1, &(const fr_view *){&covered});
    int64_t lengths[FR_MAX_DIMS];
    fr_tensor *coordinates[FR_MAX_DIMS];
    for (int i = 0; i < runs.ndim; i++)
        lengths[i] = runs.axes[runs.ndim - 1 - i].length;
    FR_TRY(fr_unravel(positions, runs.ndim, lengths, coordinates));
    for (int i = 0; i < runs.ndim; i++)
        own->picks[own->count++] =
            (struct pick){coordinates[i], lengths[i], runs.axes[runs.ndim - 1 - i].strides[0]};
    return FR_OK;
}

/* Indices from the host, such as a list's, are sent to the array. */
static fr_status add_tensor(reading *own, const fr_tensor *given, int axis) {
    if (!fr_tensor_device(given)->is_cpu)
        FR_TRY(fr_check_together(own->operation, own->x, given));
    if (given->view.dtype == FR_BOOL) {
        FR_MAKE(mask, fr_tensor_to_queue, given, own->x->queue);
        return add_mask(own, mask, axis);
    }
    struct pick pick = {NULL, own->x->view.shape[axis], own->x->view.strides[axis]};
    FR_MAKE(checked, fr_check_indices, own->operation, given, axis, pick.length);
    FR_TRY(fr_tensor_to_queue(checked, own->x->queue, &pick.indices));
    own->picks[own->count++] = pick;
    return FR_OK;
}

/* How many axes are left for the ellipsis, or for the end. */
static fr_status count_spare(const reading *own, int count, const fr_index *key, int *spare) {
    int ellipses = 0;
    *spare = own->x->view.ndim;
    if (count < 0 || count > MOST_ENTRIES || (count > 0 && !key))
        return fr_fail(FR_ERROR_INDEX, "%s: a key must have from 0 to %d entries", own->operation,
                       MOST_ENTRIES);
    for (const fr_index *entry = key; count-- > 0; entry++) {
        if ((unsigned)entry->kind > FR_INDEX_TENSOR ||
            (entry->kind == FR_INDEX_TENSOR && !entry->tensor))
            return fr_fail(FR_ERROR_VALUE, "%s: an entry of the key has no kind, or no tensor",
                           own->operation);
        ellipses += entry->kind == FR_INDEX_ELLIPSIS;
        *spare -= axes_used(entry);
    }
    if (ellipses > 1)
        return fr_fail(FR_ERROR_INDEX, "%s: a key may have only one ellipsis", own->operation);
    if (*spare < 0)
        return fr_fail(FR_ERROR_INDEX, "%s: the key indexes %d axes, but the array has %d",
                       own->operation, own->x->view.ndim - *spare, own->x->view.ndim);
    return FR_OK;
}

static fr_status read_key(const char *operation, const fr_tensor *x, int count, const fr_index *key,
                          reading *own) {
    FR_REQUIRE(operation, x);
    own->operation = operation;
    own->x = x;
    int spare, axis = 0, last_pick = -1;
    FR_TRY(count_spare(own, count, key, &spare));
    fr_layout_start(&own->kept, x, 0);
    for (int i = 0; i < count; axis += axes_used(&key[i++])) {
        if (key[i].kind == FR_INDEX_SLICE) {
            FR_TRY(add_slice(own, &key[i], axis));
        } else if (key[i].kind == FR_INDEX_NEW_AXIS) {
            fr_layout_add(&own->kept, 1, 0);
        } else if (key[i].kind == FR_INDEX_ELLIPSIS) {
            fr_layout_add_axes(&own->kept, x, axis, axis + spare);
            axis += spare;
        } else {
            /* Tensors' axes stay in place if nothing but integers lies between, and else go first.
             */
            own->place = last_pick < 0 ? own->kept.ndim : last_pick == i - 1 ? own->place : 0;
            last_pick = i;
            FR_TRY(key[i].kind == FR_INDEX_AT ? add_integer(own, key[i].start, axis)
                                              : add_tensor(own, key[i].tensor, axis));
        }
    }
    fr_layout_add_axes(&own->kept, x, axis, x->view.ndim);
    return FR_OK;
}

static fr_status add_steps(const struct pick *pick, int64_t unit, fr_tensor **total,
                           int64_t start) {
    FR_MAP(is_negative, LESS, fr_value_of(pick->indices), fr_value_of_int(0));
    FR_MAKE(length, fr_tensor_of, fr_value_of_int(pick->length), FR_INT64, pick->indices->queue);
    FR_MAP(wrapped, MULTIPLY_ADD, fr_value_of(is_negative), fr_value_of(length),
           fr_value_of(pick->indices));
    FR_MAP(sum, MULTIPLY_ADD, fr_value_of(wrapped), fr_value_of_int(pick->stride / unit),
           *total ? fr_value_of(*total) : fr_value_of_int(start));
    fr_tensor_release(*total);
    return fr_give(&sum, total);
}

/* Several picks become one, along all the memory that their axes span. */
static fr_status merge_picks(reading *own, struct pick *merged) {
    int64_t unit = fr_dtypes[own->x->view.dtype].size, low = 0, high = 0;
    for (const struct pick *pick = own->picks; own->x->count > 0 && pick < own->picks + own->count;
         pick++) {
        while (pick->length > 1 && pick->stride % unit != 0)
            unit /= 2;
        *(pick->stride < 0 ? &low : &high) += (pick->length - 1) * pick->stride;
    }
    FR_LOCAL(total);
    for (int i = 0; i < own->count; i++)
        FR_TRY(add_steps(&own->picks[i], unit, &total, -low / unit));
    own->kept.offset += low;
    *merged =
        (struct pick){fr_pass_on(&total), own->x->count > 0 ? (high - low) / unit + 1 : 0, unit};
    return FR_OK;
}

static fr_status make_selection(reading *own, fr_selection *selection) {
    fr_integers picked;
    picked.count = 0;
    for (int i = 0; i < own->count; i++) {
        const fr_view *indices = &own->picks[i].indices->view;
        if (fr_join_shape(own->operation, &picked, indices->ndim, indices->shape) != FR_OK)
            return FR_ERROR_INDEX;
    }
    const fr_layout *kept = &own->kept;
    if (kept->ndim + picked.count >= FR_MAX_DIMS)
        return fr_fail(FR_ERROR_INDEX,
                       "%s: with arrays in the key, the result may have %d axes at most",
                       own->operation, FR_MAX_DIMS - 1);
    if (own->count > 1) {
        struct pick merged;
        FR_TRY(merge_picks(own, &merged));
        end_reading(own);
        own->picks[0] = merged;
        own->count = 1;
    }
    fr_layout table, indices;
    table.ndim = 0;
    table.offset = kept->offset;
    fr_layout_add(&table, own->picks->length, own->picks->stride);
    fr_layout_start(&indices, own->picks->indices, picked.count);
    for (int axis = 0; axis <= kept->ndim; axis++) {
        for (int i = 0; axis == own->place && i < picked.count; i++) {
            if (axis > 0)
                fr_layout_add(&table, 1, 0);
            selection->shape.values[selection->shape.count++] = picked.values[i];
        }
        if (axis == kept->ndim)
            break;
        fr_layout_add(&table, kept->shape[axis], kept->strides[axis]);
        selection->shape.values[selection->shape.count++] = kept->shape[axis];
        if (axis >= own->place)
            fr_layout_add(&indices, 1, 0);
    }
    FR_TRY(fr_view_as(own->x, &table, &selection->table));
    return fr_view_as(own->picks->indices, &indices, &selection->indices);
}

static fr_status get(const char *operation, const fr_tensor *x, int count, const fr_index *key,
                     fr_tensor **result) {
    READING(own);
    FR_TRY(read_key(operation, x, count, key, &own));
    if (own.count == 0)
        return fr_view_as(x, &own.kept, result);
    FR_SELECTION(selection);
    FR_TRY(make_selection(&own, &selection));
    return fr_gather_selection(operation, &selection, result);
}

fr_status fr_get(const fr_tensor *x, int count, const fr_index *key, fr_tensor **result) {
    return get("indexing", x, count, key, result);
}

fr_status fr_take(const fr_tensor *x, const fr_tensor *indices, const int64_t *axis,
                  fr_tensor **result) {
    FR_REQUIRE("take", x);
    FR_REQUIRE("take", indices);
    if (indices->view.dtype == FR_BOOL)
        return fr_fail(FR_ERROR_TYPE, "take: indices must be integers, not bool");
    int along;
    FR_MAKE(source, fr_along, "take", x, axis, &along);
    fr_index key[FR_MAX_DIMS];
    for (int i = 0; i < along; i++)
        key[i] = (fr_index){FR_INDEX_SLICE, 0, INT64_MAX, 1, NULL};
    key[along] = (fr_index){FR_INDEX_TENSOR, .tensor = indices};
    return get("take", source, along + 1, key, result);
}

static fr_status assign(fr_tensor *view, fr_value value, bool accumulates) {
    if (accumulates)
        return fr_map(FR_OPERATION(ADD, fr_value_of(view), value), view, NULL);
    if (!value.tensor)
        return fr_fill("assigning", view, value);
    FR_TRY(fr_check_broadcast("assigning", "the value", value.tensor, view->view.ndim,
                              view->view.shape));
    fr_integers shape;
    fr_shape_of(view, &shape);
    FR_MAKE(spread, fr_broadcast_to, value.tensor, &shape);
    return fr_tensor_copy(spread, view);
}

/* As in NumPy, a value may have extra axes of length 1 in front. */
static fr_status trim_value(fr_value *value, int ndim, fr_tensor **held) {
    const fr_tensor *given = value->tensor;
    int first = 0;
    while (given && given->view.ndim - first > ndim && given->view.shape[first] == 1)
        first++;
    if (first == 0)
        return FR_OK;
    fr_layout layout;
    fr_layout_start(&layout, given, 0);
    fr_layout_add_axes(&layout, given, first, given->view.ndim);
    FR_TRY(fr_view_as(given, &layout, held));
    value->tensor = *held;
    return FR_OK;
}

fr_status fr_set(fr_tensor *x, int count, const fr_index *key, fr_value value, bool accumulates) {
    FR_REQUIRE("assigning", x);
    FR_TRY(fr_check_together("assigning", x, value.tensor));
    /* One value under a whole mask needs no count of it, and so no wait. */
    if (count == 1 && key && key->tensor && is_mask(key) && !accumulates &&
        (!value.tensor || value.tensor->view.ndim == 0) &&
        fr_tensor_device(key->tensor) == fr_tensor_device(x) &&
        fr_tensor_has_shape(key->tensor, x->view.ndim, x->view.shape)) {
        FR_MAKE(filler, fr_tensor_of, value, x->view.dtype, x->queue);
        return fr_map(
            FR_OPERATION(WHERE, fr_value_of(key->tensor), fr_value_of(filler), fr_value_of(x)), x,
            NULL);
    }
    READING(own);
    FR_TRY(read_key("assigning", x, count, key, &own));
    FR_LOCAL(trimmed);
    if (own.count == 0) {
        FR_MAKE(view, fr_view_as, x, &own.kept);
        FR_TRY(fr_check_writable("assigning: the array", view));
        FR_TRY(trim_value(&value, view->view.ndim, &trimmed));
        return assign(view, value, accumulates);
    }
    FR_TRY(fr_check_writable("assigning: the array", x));
    FR_SELECTION(selection);
    FR_TRY(make_selection(&own, &selection));
    FR_TRY(trim_value(&value, selection.shape.count, &trimmed));
    return fr_scatter_selection("assigning", &selection, value, accumulates);
}
