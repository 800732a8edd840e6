#include "base/walk.h"

#include <stdbool.h>

#include "base/size.h"

static bool continues_last_axis(const fr_walk *walk, const fr_view *const *views, int axis) {
    if (walk->ndim == 0)
        return false;
    for (int v = 0; v < walk->views; v++) {
        int64_t span;
        if (__builtin_mul_overflow(walk->axes[walk->ndim - 1].strides[v],
                                   walk->axes[walk->ndim - 1].length, &span) ||
            span != views[v]->strides[axis])
            return false;
    }
    return true;
}

static void add_axis(fr_walk *walk, int64_t length, const fr_view *const *views, int axis) {
    walk->axes[walk->ndim].length = length;
    for (int v = 0; v < walk->views; v++)
        walk->axes[walk->ndim].strides[v] = axis < 0 ? 0 : views[v]->strides[axis];
    walk->ndim++;
}

void fr_walk_start(fr_walk *walk, int ndim, int count, const fr_view *const *views) {
    walk->views = count;
    walk->ndim = 0;
    walk->count = 1;
    for (int v = 0; v < count; v++)
        walk->origins[v] = views[v]->offset;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        int64_t length = views[0]->shape[axis];
        walk->count *= length;
        if (length == 1)
            continue;
        if (continues_last_axis(walk, views, axis))
            walk->axes[walk->ndim - 1].length *= length;
        else
            add_axis(walk, length, views, axis);
    }
    if (walk->ndim == 0)
        add_axis(walk, 1, views, -1);
}

fr_run fr_walk_run(const fr_walk *walk, int64_t position, int64_t end) {
    fr_run run = {.length = end - position, .strides = walk->axes[0].strides};
    for (int v = 0; v < walk->views; v++)
        run.offsets[v] = walk->origins[v];
    for (int axis = 0; axis < walk->ndim; axis++) {
        int64_t length = walk->axes[axis].length;
        int64_t index = position;
        if (axis < walk->ndim - 1) {
            index = position % length;
            position /= length;
        }
        if (axis == 0)
            run.length = fr_min(run.length, length - index);
        for (int v = 0; v < walk->views; v++)
            run.offsets[v] += index * walk->axes[axis].strides[v];
    }
    return run;
}

fr_patch fr_walk_patch(const fr_walk *walk, int64_t position, int64_t end) {
    fr_patch patch = {fr_walk_run(walk, position, end), 1, walk->axes[walk->ndim > 1].strides};
    int64_t length = walk->axes[0].length;
    if (walk->ndim > 1 && patch.run.length == length && end - position >= 2 * length)
        patch.repeats = fr_min((end - position) / length,
                               walk->axes[1].length - position / length % walk->axes[1].length);
    return patch;
}
