#include "devices/cpu/reader.h"

#include <stdlib.h>

#include "base/dtype.h"

void fr_region_of(const fr_view *view, fr_region *region) {
    region->ndim = view->ndim;
    region->cut_axis = -1;
    for (int axis = 0; axis < view->ndim; axis++) {
        int place = axis;
        for (; place > 0 &&
               llabs(view->strides[region->axes[place - 1]]) < llabs(view->strides[axis]);
             place--)
            region->axes[place] = region->axes[place - 1];
        region->axes[place] = axis;
    }
    for (int place = 0; place < view->ndim; place++)
        region->shape[place] = view->shape[region->axes[place]];
}

void fr_region_cut(fr_region *region, int axis, int64_t start, int64_t length) {
    region->cut_axis = axis;
    region->cut_start = start;
    for (int place = 0; place < region->ndim; place++)
        if (region->axes[place] == axis)
            region->shape[place] = length;
}

void fr_reader_start(fr_reader *reader, const fr_view *view, const fr_region *region) {
    int64_t strides[FR_MAX_DIMS];
    for (int place = 0; place < region->ndim; place++)
        strides[place] = view->strides[region->axes[place]];
    fr_view part = {.offset = view->offset, .shape = region->shape, .strides = strides};
    if (region->cut_axis >= 0)
        part.offset += region->cut_start * view->strides[region->cut_axis];
    reader->view = view;
    fr_walk_start(&reader->walk, region->ndim, 1, &(const fr_view *){&part});
}

void fr_cast_runs(fr_span to, int64_t to_step, fr_span from, int64_t from_step, int64_t length,
                  int64_t repeats) {
    /* A call costs as much as a dozen elements, so short runs are cast across instead. */
    if (length < 16 && repeats > length) {
        int64_t to_stride = to.stride, from_stride = from.stride;
        to.stride = to_step;
        from.stride = from_step;
        fr_cast_runs(to, to_stride, from, from_stride, repeats, length);
        return;
    }
    for (int64_t run = 0; run < repeats; run++) {
        fr_span to_run = to, from_run = from;
        to_run.data += run * to_step;
        from_run.data += run * from_step;
        fr_cpu.kernels->cast(to_run, from_run, length);
    }
}

const void *fr_read_in_place(const fr_reader *reader, int64_t position, int64_t count,
                             fr_dtype dtype) {
    const fr_walk *walk = &reader->walk;
    fr_span span = fr_span_of(reader->view, walk->origins[0], walk->axes[0].strides[0]);
    if (span.dtype != dtype || span.stride != fr_dtypes[dtype].size)
        return NULL;
    if (walk->ndim == 1)
        return fr_span_is_array(span) ? span.data + position * span.stride : NULL;
    fr_run run = fr_walk_run(walk, position, position + count);
    span = fr_span_of(reader->view, run.offsets[0], span.stride);
    return run.length == count && fr_span_is_array(span) ? span.data : NULL;
}

const void *fr_read(const fr_reader *reader, int64_t position, int64_t count, fr_dtype dtype,
                    void *spare) {
    const void *in_place = fr_read_in_place(reader, position, count, dtype);
    if (in_place)
        return in_place;
    int64_t size = fr_dtypes[dtype].size;
    for (int64_t done = 0; done < count;) {
        fr_patch patch = fr_walk_patch(&reader->walk, position + done, position + count);
        fr_span from = fr_span_of(reader->view, patch.run.offsets[0], patch.run.strides[0]);
        fr_cast_runs((fr_span){(char *)spare + done * size, size, dtype, false},
                     patch.run.length * size, from, patch.steps[0], patch.run.length,
                     patch.repeats);
        done += patch.run.length * patch.repeats;
    }
    return spare;
}
