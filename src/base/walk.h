/* The strided iterator: visits the elements of several equally shaped views together, in row-major
 * order, as runs that each have one stride per view. */
#ifndef FR_BASE_WALK_H
#define FR_BASE_WALK_H

#include <ferrule/plugin.h>

enum { FR_WALK_VIEWS = 3 };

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

/* The longest run that starts at element `position` and stops before element `end`. A walk does
 * not change, so threads may share one. */
fr_run fr_walk_run(const fr_walk *walk, int64_t position, int64_t end);
/* The same run, with as many like it as follow before `end`. */
fr_patch fr_walk_patch(const fr_walk *walk, int64_t position, int64_t end);

#endif
