/* The strided iterator: visits the elements of several equally shaped views together, in row-major
 * order, as runs that each have one stride per view. */
#ifndef FR_BASE_WALK_H
#define FR_BASE_WALK_H

#include <ferrule/plugin.h>
#include <stdbool.h>

enum { FR_WALK_VIEWS = 4 };

typedef struct fr_walk {
    int views;
    int ndim; /* at least 1, after merging every pair of axes that all the views allow */
    int64_t count;
    int64_t origins[FR_WALK_VIEWS];
    struct {
        int64_t length;
        int64_t strides[FR_WALK_VIEWS];
    } axes[FR_MAX_DIMS]; /* innermost first */
} fr_walk;

typedef struct fr_run {
    int64_t length;
    int64_t offsets[FR_WALK_VIEWS]; /* bytes from each view's `memory` */
    const int64_t *strides;
} fr_run;

/* Equal runs that follow each other, `steps` bytes apart. */
typedef struct fr_patch {
    fr_run run;
    int64_t repeats;
    const int64_t *steps;
} fr_patch;

/* Walks the first `ndim` axes of the views, so that an "element" may be a whole row. */
void fr_walk_start(fr_walk *walk, int ndim, int count, const fr_view *const *views);

/* The same for views that broadcast to the first's shape. With `follows_memory`, the axes are taken
 * in the order in which the first lies in memory. */
void fr_walk_broadcast(fr_walk *walk, int ndim, int count, const fr_view *const *views,
                       bool follows_memory);

/* A view's stride along an axis of a shape with `ndim` of them, to which it broadcasts. */
static inline int64_t fr_broadcast_stride(const fr_view *view, int ndim, int axis) {
    axis -= ndim - view->ndim;
    return axis < 0 || view->shape[axis] == 1 ? 0 : view->strides[axis];
}

static inline fr_view fr_view_without_first_axis(const fr_view *view) {
    fr_view rest = *view;
    rest.shape++;
    rest.strides++;
    rest.ndim--;
    return rest;
}

/* Two views of one's axes: those that a mask leaves, which has the offset, and those that it takes.
 */
typedef struct fr_axes_apart {
    fr_view kept, taken;
    int64_t shapes[2][FR_MAX_DIMS], strides[2][FR_MAX_DIMS];
} fr_axes_apart;

void fr_split_axes(const fr_view *view, uint64_t mask, fr_axes_apart *apart);

/* The longest run that starts at element `position` and stops before element `end`. A walk does
 * not change, so threads may share one. */
static inline fr_run fr_walk_run(const fr_walk *walk, int64_t position, int64_t end) {
    fr_run run = {.length = end - position, .strides = walk->axes[0].strides};
    for (int v = 0; v < FR_WALK_VIEWS; v++)
        run.offsets[v] = walk->origins[v];
    for (int axis = 0; axis == 0 || (position > 0 && axis < walk->ndim); axis++) {
        const int64_t length = walk->axes[axis].length;
        const bool wraps = position >= length && axis < walk->ndim - 1;
        const int64_t index = wraps ? position % length : position;
        position = wraps ? position / length : 0;
        if (axis == 0 && length - index < run.length)
            run.length = length - index;
        for (int v = 0; v < FR_WALK_VIEWS; v++)
            run.offsets[v] += index * walk->axes[axis].strides[v];
    }
    return run;
}

/* The same run, with as many like it as follow before `end`. */
fr_patch fr_walk_patch(const fr_walk *walk, int64_t position, int64_t end);

#endif
