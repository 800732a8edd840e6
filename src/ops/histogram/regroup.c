/* Merging, projecting and doubling: each adds a histogram's cells into those of another. They cost
 * only as much as there are bins, and run on the host. */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/size.h"
#include "ops/histogram/state.h"
#include "ops/transfer.h"

/* Where an axis's cells go. */
typedef struct axis_map {
    int64_t length;
    int64_t stride; /* in the target's cells; 0 sums over the axis */
    bool pairs;     /* merge pairs of bins, and put `padding` empty ones before them */
    int64_t padding;
} axis_map;

static int64_t target_offset(const axis_map *map, int64_t index) {
    if (map->pairs && index > 0 && index < map->length - 1)
        index = 1 + map->padding + (index - 1) / 2;
    return index * map->stride;
}

/* Consumes `from`. Returns whether an integer overflowed. */
static bool add_cells(void *to, const void **from, bool are_floats, const axis_map *maps,
                      int ndim) {
    bool overflows = false;
    for (int64_t i = 0; i < maps->length; i++) {
        void *target = (int64_t *)to + target_offset(maps, i);
        if (ndim > 1) {
            overflows |= add_cells(target, from, are_floats, maps + 1, ndim - 1);
            continue;
        }
        if (are_floats)
            *(double *)target += *(const double *)*from;
        else
            overflows |= __builtin_add_overflow(*(int64_t *)target, *(const int64_t *)*from,
                                                (int64_t *)target);
        *from = (const int64_t *)*from + 1;
    }
    return overflows;
}

static bool add_tensor(fr_tensor *to, const fr_tensor *from, const axis_map *maps, int ndim) {
    const void *cells = fr_tensor_data(from);
    return add_cells(fr_tensor_data(to), &cells, to->view.dtype == FR_FLOAT64, maps, ndim);
}

/* Both are on the host, and of the same types. */
static fr_status add_contents(const char *operation, const fr_contents *to, const fr_contents *from,
                              const axis_map *maps, int ndim) {
    if (to->squares)
        add_tensor(to->squares, from->squares, maps, ndim);
    if (add_tensor(to->values, from->values, maps, ndim) ||
        add_tensor(to->nan_count, from->nan_count, &(axis_map){.length = 1}, 1))
        return fr_fail(FR_ERROR_VALUE, "%s: a bin's sum overflows int64", operation);
    return FR_OK;
}

/* Gives a locked `target` the cells of `source`, which is on the host. */
static fr_status regroup(const char *operation, fr_histogram_state *target,
                         const fr_contents *source, const axis_map *maps) {
    FR_LOCAL_CONTENTS(sums);
    int ndim = target->dimensions;
    FR_TRY(fr_tensor_zeros(NULL, source->values->view.dtype, ndim, target->shape, &sums.values));
    if (source->squares)
        FR_TRY(fr_tensor_zeros(NULL, FR_FLOAT64, ndim, target->shape, &sums.squares));
    FR_TRY(fr_tensor_zeros(NULL, FR_INT64, 0, NULL, &sums.nan_count));
    FR_TRY(add_contents(operation, &sums, source, maps, source->values->view.ndim));
    return fr_install_contents(target, &sums);
}

/* A state at one moment, on the host. */
typedef struct snapshot {
    fr_contents contents;
    fr_tensor *edges[FR_MAX_DIMS];
} snapshot;

static void release_snapshot(snapshot *taken) {
    fr_release_contents(&taken->contents);
    for (int d = 0; d < FR_MAX_DIMS; d++)
        fr_tensor_release(taken->edges[d]);
}

#define LOCAL_SNAPSHOT(name) snapshot name __attribute__((cleanup(release_snapshot))) = {0}

static fr_status take_snapshot(fr_histogram_state *state, snapshot *taken) {
    FR_LOCK_STATE(state);
    for (int d = 0; d < state->dimensions; d++)
        taken->edges[d] = fr_tensor_retain(state->edges[d]);
    return fr_copy_contents(&state->contents, false, false, NULL, &taken->contents);
}

static fr_status check_same_edges(const fr_histogram_state *state, fr_tensor *const *edges) {
    for (int d = 0; d < state->dimensions; d++) {
        const double *ours = fr_tensor_data(state->edges[d]), *theirs = fr_tensor_data(edges[d]);
        bool same = edges[d]->count == state->edges[d]->count;
        for (int64_t i = 0; same && i < edges[d]->count; i++)
            same = ours[i] == theirs[i];
        if (!same)
            return fr_fail(FR_ERROR_VALUE,
                           "Histogram: only histograms with equal edges add up, and these differ "
                           "on axis %d",
                           d);
    }
    return FR_OK;
}

static bool has_floats(const fr_contents *contents) {
    return contents->values->view.dtype == FR_FLOAT64;
}

fr_status fr_histogram_merge(fr_histogram_state *state, fr_histogram_state *other) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("Histogram", state);
    FR_REQUIRE("Histogram", other);
    if (state->dimensions != other->dimensions)
        return fr_fail(FR_ERROR_VALUE,
                       "Histogram: only histograms with equal edges add up, and these have %d and "
                       "%d axes",
                       state->dimensions, other->dimensions);
    if (state->queue->device != other->queue->device)
        return fr_fail(FR_ERROR_VALUE, "Histogram: one is on %s, but the other is on %s",
                       state->queue->device->string, other->queue->device->string);
    /* Never two locks at once, so that a + b and b + a cannot wait for each other. */
    LOCAL_SNAPSHOT(theirs);
    FR_TRY(take_snapshot(other, &theirs));
    FR_LOCK_STATE(state);
    FR_TRY(check_same_edges(state, theirs.edges));

    FR_LOCAL_CONTENTS(sums);
    FR_LOCAL_CONTENTS(widened);
    const fr_contents *added = &theirs.contents;
    FR_TRY(fr_copy_contents(&state->contents, has_floats(added), added->squares, NULL, &sums));
    if (has_floats(&sums) != has_floats(added) || !sums.squares != !added->squares) {
        FR_TRY(fr_copy_contents(added, has_floats(&sums), true, NULL, &widened));
        added = &widened;
    }
    FR_TRY(add_contents("Histogram", &sums, added,
                        &(axis_map){.length = sums.values->count, .stride = 1}, 1));
    return fr_install_contents(state, &sums);
}

/* `order` receives the source's axis for each of the result's. */
static fr_status map_projection(const fr_histogram_state *state, int count, const int *axes,
                                int *order, axis_map *maps) {
    if (count < 1 || count > state->dimensions)
        return fr_fail(FR_ERROR_VALUE, "project: name from 1 to %d axes, not %d", state->dimensions,
                       count);
    for (int d = 0; d < state->dimensions; d++)
        maps[d] = (axis_map){.length = state->shape[d]};
    int64_t stride = 1;
    for (int i = count - 1; i >= 0; i--) {
        order[i] = axes ? axes[i] : i;
        FR_TRY(fr_check_state_axis("project", state, &order[i]));
        if (maps[order[i]].stride)
            return fr_fail(FR_ERROR_VALUE, "project: axis %d is repeated", order[i]);
        maps[order[i]].stride = stride;
        stride *= state->shape[order[i]];
    }
    return FR_OK;
}

fr_status fr_histogram_project(fr_histogram_state *state, int count, const int *axes,
                               fr_histogram_state **projected) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("project", state);
    FR_REQUIRE("project", projected);
    count = axes ? count : state->dimensions;
    int order[FR_MAX_DIMS];
    axis_map maps[FR_MAX_DIMS];
    FR_TRY(map_projection(state, count, axes, order, maps));
    LOCAL_SNAPSHOT(source);
    FR_TRY(take_snapshot(state, &source));
    fr_bins bins[FR_MAX_DIMS];
    for (int i = 0; i < count; i++)
        bins[i] = (fr_bins){.edges = source.edges[order[i]]};
    fr_histogram_state *made;
    FR_TRY(fr_histogram_create(count, bins, state->queue, &made));
    fr_status status = axes ? regroup("project", made, &source.contents, maps)
                            : fr_install_contents(made, &source.contents);
    if (status == FR_OK)
        *projected = made;
    else
        fr_histogram_release(made);
    return status;
}

static fr_status double_edges(const fr_tensor *former, int64_t padding, fr_tensor **edges) {
    int64_t bins = former->count - 1, end = padding + bins / 2;
    FR_TRY(fr_tensor_empty(NULL, FR_FLOAT64, 1, &former->count, edges));
    const double *old = fr_tensor_data(former);
    double *wider = fr_tensor_data(*edges);
    double step = (old[bins] / 2 - old[0] / 2) / (double)bins * 4;
    for (int64_t i = 0; i <= bins; i++)
        wider[i] = i < padding ? old[0] - (double)(padding - i) * step
                   : i > end   ? old[bins] + (double)(i - end) * step
                               : old[2 * (i - padding)];
    /* The last bin held its right edge, and the samples there cannot be told from the others. */
    if (end < bins)
        wider[end] = nextafter(wider[end], INFINITY);
    if (!(step > 0) || !isfinite(wider[0]) || !isfinite(wider[bins]) ||
        (end < bins && wider[end] > wider[end + 1]))
        return fr_fail(FR_ERROR_VALUE, "double_range: the range [%g, %g] cannot be doubled", old[0],
                       old[bins]);
    return FR_OK;
}

/* Squares, where there are any, also show weights that cancel. */
static bool slot_is_empty(const fr_contents *contents, const axis_map *map, int64_t slot) {
    const fr_tensor *cells = contents->squares ? contents->squares : contents->values;
    const uint64_t *bits = fr_tensor_data(cells);
    for (int64_t start = slot * map->stride; start < cells->count;
         start += map->length * map->stride)
        for (int64_t i = start; i < start + map->stride; i++)
            if (bits[i] != 0)
                return false;
    return true;
}

fr_status fr_histogram_double_range(fr_histogram_state *state, int axis, fr_growth growth) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("double_range", state);
    FR_TRY(fr_check_state_axis("double_range", state, &axis));
    if (growth < FR_GROW_DOWN || growth > FR_GROW_BOTH_WAYS)
        return fr_fail(FR_ERROR_VALUE, "double_range: %d is not an fr_growth", (int)growth);
    int64_t bins = state->shape[axis] - 2, unit = growth == FR_GROW_BOTH_WAYS ? 4 : 2;
    if (bins % unit != 0)
        return fr_fail(FR_ERROR_VALUE,
                       "double_range: the axis needs a multiple of %" PRId64 " bins, not %" PRId64,
                       unit, bins);
    int order[FR_MAX_DIMS];
    axis_map maps[FR_MAX_DIMS];
    FR_TRY(map_projection(state, state->dimensions, NULL, order, maps));
    maps[axis].pairs = true;
    maps[axis].padding = growth & FR_GROW_DOWN ? bins / unit : 0;

    FR_LOCK_STATE(state);
    FR_LOCAL_CONTENTS(source);
    FR_LOCAL(edges);
    FR_TRY(fr_copy_contents(&state->contents, false, false, NULL, &source));
    if ((growth & FR_GROW_DOWN && !slot_is_empty(&source, &maps[axis], 0)) ||
        (growth & FR_GROW_UP && !slot_is_empty(&source, &maps[axis], bins + 1)))
        return fr_fail(FR_ERROR_VALUE, "double_range: samples already lie beyond the range on a "
                                       "side that would grow, and their places are lost");
    FR_TRY(double_edges(state->edges[axis], maps[axis].padding, &edges));
    FR_TRY(regroup("double_range", state, &source, maps));
    fr_tensor_release(state->edges[axis]);
    state->edges[axis] = fr_pass_on(&edges);
    fr_free_thresholds(&state->thresholds[axis]);
    return FR_OK;
}
