/* Feeds kernels from a view of any layout and type, a block at a time. */
#ifndef FR_CPU_READER_H
#define FR_CPU_READER_H

#include "base/walk.h"
#include "devices/cpu/state.h"

/* Part of a shape, with its axes in the order in which they are to be visited. */
typedef struct fr_region {
    int ndim;
    int cut_axis; /* the view's axis that starts at `cut_start`, or -1 */
    int64_t cut_start;
    int axes[FR_MAX_DIMS];
    int64_t shape[FR_MAX_DIMS]; /* in the order of `axes` */
} fr_region;

/* All of a view, in the order of its memory. For work in which order does not matter. */
void fr_region_of(const fr_view *view, fr_region *region);
void fr_region_cut(fr_region *region, int axis, int64_t start, int64_t length);

typedef struct fr_reader {
    const fr_view *view;
    fr_walk walk;
} fr_reader;

void fr_reader_start(fr_reader *reader, const fr_view *view, const fr_region *region);

/* The elements from `position` on, if they already are an array of `dtype`; or NULL. */
const void *fr_read_in_place(const fr_reader *reader, int64_t position, int64_t count,
                             fr_dtype dtype);
/* The same, but cast into `spare` if need be. */
const void *fr_read_walk(const fr_walk *walk, const fr_view *view, int64_t position, int64_t count,
                         fr_dtype dtype, void *spare);

static inline const void *fr_read(const fr_reader *reader, int64_t position, int64_t count,
                                  fr_dtype dtype, void *spare) {
    return fr_read_walk(&reader->walk, reader->view, position, count, dtype, spare);
}

/* Casts `repeats` runs of `length` elements. The runs start `to_step` and `from_step` apart. */
void fr_cast_runs(fr_span to, int64_t to_step, fr_span from, int64_t from_step, int64_t length,
                  int64_t repeats);

#endif
