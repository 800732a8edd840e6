#include "devices/cpu/reader.h"

#include <stdlib.h>

#include "base/size.h"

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

/* Where the runs lie side by side in the source, each of its cache lines serves many of them. A
 * tile is copied out first, since lines a long stride apart evict each other. */
static void cast_transposed(fr_span to, int64_t to_step, fr_span from, int64_t from_step,
                            int64_t length, int64_t repeats) {
    _Alignas(FR_CACHE_LINE) char tile[128 * FR_CACHE_LINE];
    int64_t size = fr_dtypes[from.dtype].size, most_runs = FR_CACHE_LINE / size;
    int64_t most_length = (int64_t)sizeof tile / FR_CACHE_LINE;
    for (int64_t start = 0; start < length; start += most_length) {
        int64_t count = fr_min(most_length, length - start);
        for (int64_t first = 0; first < repeats; first += most_runs) {
            int64_t runs = fr_min(most_runs, repeats - first);
            const char *source = from.data + start * from.stride + first * from_step;
            for (int64_t i = 0; i < count && runs == most_runs; i++)
                memcpy(tile + i * FR_CACHE_LINE, source + i * from.stride, FR_CACHE_LINE);
            for (int64_t i = 0; i < count && runs < most_runs; i++)
                memcpy(tile + i * FR_CACHE_LINE, source + i * from.stride, (size_t)(runs * size));
            for (int64_t run = 0; run < runs; run++) {
                fr_span to_run = to;
                to_run.data += (first + run) * to_step + start * to.stride;
                fr_cpu.kernels->cast(
                    to_run, (fr_span){tile + run * size, FR_CACHE_LINE, from.dtype, from.swapped},
                    count);
            }
        }
    }
}

/* In strips a cache line or two wide, of which a short run is one. */
static void transpose(fr_span to, int64_t to_step, fr_span from, int64_t length, int64_t repeats) {
    const int64_t size = to.stride,
                  most = length <= 32 ? repeats : 2 * (int64_t)FR_CACHE_LINE / size;
    for (int64_t first = 0; first < repeats; first += most)
        fr_cpu.kernels->arrays->transpose(to.data + first * to_step, to_step,
                                          from.data + first * size, from.stride, length,
                                          fr_min(most, repeats - first), (int32_t)size);
}

void fr_cast_runs(fr_span to, int64_t to_step, fr_span from, int64_t from_step, int64_t length,
                  int64_t repeats) {
    const int32_t size = fr_dtypes[from.dtype].size;
    if (repeats == 1 || (to_step == length * to.stride && from_step == length * from.stride)) {
        fr_cpu.kernels->cast(to, from, length * repeats);
        return;
    }
    const bool only_moves = to.dtype == from.dtype && to.swapped == from.swapped;
    if (only_moves && to.stride == size && from.stride == size && length >= 4) {
        for (int64_t run = 0; run < repeats; run++)
            memcpy(to.data + run * to_step, from.data + run * from_step, (size_t)(length * size));
        return;
    }
    if (only_moves && (size == 4 || size == 8) && to.stride == size && from_step == size &&
        from.stride != 0 && fr_min(length, repeats) >= 8) {
        transpose(to, to_step, from, length, repeats);
        return;
    }
    /* A call costs as much as a dozen elements, so short runs are cast across instead. */
    if (length < 16 && repeats > length) {
        int64_t to_stride = to.stride, from_stride = from.stride;
        to.stride = to_step;
        from.stride = from_step;
        fr_cast_runs(to, to_stride, from, from_stride, repeats, length);
        return;
    }
    if (repeats >= 4 && from_step == fr_dtypes[from.dtype].size &&
        llabs(from.stride) > FR_CACHE_LINE) {
        cast_transposed(to, to_step, from, from_step, length, repeats);
        return;
    }
    for (int64_t run = 0; run < repeats; run++) {
        fr_span to_run = to, from_run = from;
        to_run.data += run * to_step;
        from_run.data += run * from_step;
        fr_cpu.kernels->cast(to_run, from_run, length);
    }
}

static const void *read_in_place(const fr_walk *walk, const fr_view *view, int64_t position,
                                 int64_t count, fr_dtype dtype) {
    fr_span span = fr_span_of(view, walk->origins[0], walk->axes[0].strides[0]);
    if (span.dtype != dtype || span.stride != fr_dtypes[dtype].size)
        return NULL;
    if (walk->ndim == 1)
        return fr_span_is_array(span) ? span.data + position * span.stride : NULL;
    fr_run run = fr_walk_run(walk, position, position + count);
    span = fr_span_of(view, run.offsets[0], span.stride);
    return run.length == count && fr_span_is_array(span) ? span.data : NULL;
}

const void *fr_read_walk(const fr_walk *walk, const fr_view *view, int64_t position, int64_t count,
                         fr_dtype dtype, void *spare) {
    const void *in_place = read_in_place(walk, view, position, count, dtype);
    if (in_place)
        return in_place;
    int64_t size = fr_dtypes[dtype].size;
    for (int64_t done = 0; done < count;) {
        fr_patch patch = fr_walk_patch(walk, position + done, position + count);
        fr_span from = fr_span_of(view, patch.run.offsets[0], patch.run.strides[0]);
        fr_cast_runs((fr_span){(char *)spare + done * size, size, dtype, false},
                     patch.run.length * size, from, patch.steps[0], patch.run.length,
                     patch.repeats);
        done += patch.run.length * patch.repeats;
    }
    return spare;
}

const void *fr_read_in_place(const fr_reader *reader, int64_t position, int64_t count,
                             fr_dtype dtype) {
    return read_in_place(&reader->walk, reader->view, position, count, dtype);
}
