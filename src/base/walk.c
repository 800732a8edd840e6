#include "base/walk.h"

#include <stdlib.h>

#include "base/size.h"

static bool continues_last_axis(const fr_walk *walk, const int64_t *strides) {
    if (walk->ndim == 0)
        return false;
    for (int v = 0; v < walk->views; v++) {
        int64_t span;
        if (__builtin_mul_overflow(walk->axes[walk->ndim - 1].strides[v],
                                   walk->axes[walk->ndim - 1].length, &span) ||
            span != strides[v])
            return false;
    }
    return true;
}

static void add_axis(fr_walk *walk, int64_t length, const int64_t strides[FR_WALK_VIEWS]) {
    walk->axes[walk->ndim].length = length;
    memcpy(walk->axes[walk->ndim++].strides, strides, FR_WALK_VIEWS * sizeof *strides);
}

static inline void start(fr_walk *walk, int ndim, int count, const fr_view *const *views,
                         const int *order) {
    walk->views = count;
    walk->ndim = 0;
    walk->count = 1;
    for (int v = 0; v < FR_WALK_VIEWS; v++)
        walk->origins[v] = v < count ? views[v]->offset : 0;
    int64_t strides[FR_WALK_VIEWS] = {0};
    for (int place = ndim - 1; place >= 0; place--) {
        const int axis = order ? order[place] : place;
        const int64_t length = views[0]->shape[axis];
        walk->count *= length;
        if (length == 1)
            continue;
        for (int v = 0; v < count; v++)
            strides[v] = order ? fr_broadcast_stride(views[v], views[0]->ndim, axis)
                               : views[v]->strides[axis];
        if (continues_last_axis(walk, strides))
            walk->axes[walk->ndim - 1].length *= length;
        else
            add_axis(walk, length, strides);
    }
    if (walk->ndim == 0)
        add_axis(walk, 1, strides);
}

void fr_walk_start(fr_walk *walk, int ndim, int count, const fr_view *const *views) {
    start(walk, ndim, count, views, NULL);
}

void fr_walk_broadcast(fr_walk *walk, int ndim, int count, const fr_view *const *views,
                       bool follows_memory) {
    const int64_t *strides = views[0]->strides;
    int order[FR_MAX_DIMS];
    for (int axis = 0, at; axis < ndim; order[at] = axis++)
        for (at = axis;
             follows_memory && at > 0 && llabs(strides[order[at - 1]]) < llabs(strides[axis]); at--)
            order[at] = order[at - 1];
    start(walk, ndim, count, views, order);
}

fr_patch fr_walk_patch(const fr_walk *walk, int64_t position, int64_t end) {
    fr_patch patch = {fr_walk_run(walk, position, end), 1, walk->axes[walk->ndim > 1].strides};
    int64_t length = walk->axes[0].length;
    if (walk->ndim > 1 && patch.run.length == length && end - position >= 2 * length)
        patch.repeats = fr_min((end - position) / length,
                               walk->axes[1].length - position / length % walk->axes[1].length);
    return patch;
}

void fr_split_axes(const fr_view *view, uint64_t mask, fr_axes_apart *apart) {
    apart->kept =
        (fr_view){sizeof *view, view->memory, view->offset, apart->shapes[0], apart->strides[0], 0,
                  view->dtype,  view->flags};
    apart->taken =
        (fr_view){.shape = apart->shapes[1], .strides = apart->strides[1], .dtype = view->dtype};
    for (int axis = 0; axis < view->ndim; axis++) {
        const int side = (int)(mask >> axis & 1),
                  at = (side ? &apart->taken : &apart->kept)->ndim++;
        apart->shapes[side][at] = view->shape[axis];
        apart->strides[side][at] = view->strides[axis];
    }
}
