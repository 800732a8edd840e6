/* Making, filling, reading and loading histograms with state. */
#include "ops/histogram/state.h"

#include <math.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "core/layout.h"
#include "core/registry.h"
#include "ops/histogram/column.h"
#include "ops/histogram/edges.h"
#include "ops/histogram/sums.h"
#include "ops/transfer.h"

void fr_release_contents(fr_contents *contents) {
    fr_tensor_release(contents->values);
    fr_tensor_release(contents->squares);
    fr_tensor_release(contents->nan_count);
}

fr_status fr_copy_contents(const fr_contents *source, bool as_floats, bool with_squares,
                           fr_queue *queue, fr_contents *copy) {
    FR_TRY(fr_tensor_convert(source->values, as_floats ? FR_FLOAT64 : FR_DTYPE_DEFAULT, queue,
                             &copy->values));
    if (source->squares || with_squares)
        FR_TRY(fr_tensor_convert(source->squares ? source->squares : source->values, FR_FLOAT64,
                                 queue, &copy->squares));
    return fr_tensor_convert(source->nan_count, FR_INT64, queue, &copy->nan_count);
}

static void swap_contents(fr_contents *a, fr_contents *b) {
    fr_contents former = *a;
    *a = *b;
    *b = former;
}

fr_status fr_install_contents(fr_histogram_state *state, const fr_contents *contents) {
    FR_LOCAL_CONTENTS(placed);
    FR_TRY(fr_tensor_to_queue(contents->values, state->queue, &placed.values));
    if (contents->squares)
        FR_TRY(fr_tensor_to_queue(contents->squares, state->queue, &placed.squares));
    FR_TRY(fr_tensor_to_queue(contents->nan_count, state->queue, &placed.nan_count));
    swap_contents(&state->contents, &placed);
    state->reach = INFINITY;
    return FR_OK;
}

fr_status fr_check_state_axis(const char *operation, const fr_histogram_state *state, int *axis) {
    if (*axis < -state->dimensions || *axis >= state->dimensions)
        return fr_fail(FR_ERROR_VALUE, "%s: axis %d is out of bounds for a histogram with %d",
                       operation, *axis, state->dimensions);
    *axis += *axis < 0 ? state->dimensions : 0;
    return FR_OK;
}

static fr_status make_edges(int axis, const fr_bins *bins, fr_tensor **edges) {
    if (!bins->edges) {
        fr_even_bins even = {bins->count, bins->range[0], bins->range[1], FR_FLOAT64, 0.5, true};
        even.low.dtype = even.high.dtype = FR_FLOAT64;
        return fr_even_edges("Histogram", &even, edges);
    }
    FR_LOCAL(checked);
    FR_TRY(fr_copy_edges("Histogram", axis, bins->edges, &checked));
    return fr_tensor_to_array(checked, FR_FLOAT64, edges);
}

static fr_status start(fr_histogram_state *state, const fr_bins *bins) {
    bool are_several = state->dimensions > 1;
    for (int d = 0; d < state->dimensions; d++) {
        FR_TRY(fr_check_bins("Histogram", are_several ? d : -1, &bins[d], &state->shape[d]));
        if (!bins[d].edges && (bins[d].rule || !bins[d].range))
            return fr_fail(FR_ERROR_VALUE,
                           "Histogram: axis %d needs edges, or a number of bins and a range, since "
                           "there are no samples yet to find them from",
                           d);
        if (state->shape[d] == 0)
            return fr_fail(FR_ERROR_VALUE, "Histogram: axis %d needs at least two edges", d);
        state->shape[d] += 2;
    }
    FR_TRY(fr_check_cells("Histogram", state->dimensions, state->shape));
    for (int d = 0; d < state->dimensions; d++)
        FR_TRY(make_edges(are_several ? d : -1, &bins[d], &state->edges[d]));
    FR_TRY(fr_tensor_zeros(state->queue, FR_INT64, 0, NULL, &state->contents.nan_count));
    return fr_tensor_zeros(state->queue, FR_INT64, state->dimensions, state->shape,
                           &state->contents.values);
}

fr_status fr_histogram_create(int dimensions, const fr_bins *bins, fr_queue *queue,
                              fr_histogram_state **state) {
    FR_USE_IEEE_FLOATS();
    if (dimensions < 1 || dimensions > FR_MAX_DIMS)
        return fr_fail(FR_ERROR_VALUE, "Histogram: there must be from 1 to %d axes, not %d",
                       FR_MAX_DIMS, dimensions);
    FR_REQUIRE("Histogram", bins);
    FR_REQUIRE("Histogram", state);
    FR_TRY(fr_queue_or_cpu(&queue));
    fr_histogram_state *made = fr_allocate(sizeof *made, "a histogram");
    if (!made)
        return FR_ERROR_MEMORY;
    *made = (fr_histogram_state){.references = 1,
                                 .queue = fr_queue_retain(queue),
                                 .dimensions = dimensions,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    fr_status status = start(made, bins);
    if (status == FR_OK)
        *state = made;
    else
        fr_histogram_release(made);
    return status;
}

fr_histogram_state *fr_histogram_retain(fr_histogram_state *state) {
    if (state)
        fr_add_reference(&state->references);
    return state;
}

void fr_histogram_release(fr_histogram_state *state) {
    if (!state || !fr_drop_reference(&state->references))
        return;
    for (int d = 0; d < state->dimensions; d++) {
        fr_tensor_release(state->edges[d]);
        fr_free_thresholds(&state->thresholds[d]);
    }
    fr_release_contents(&state->contents);
    fr_queue_release(state->queue);
    pthread_mutex_destroy(&state->lock);
    fr_free(state);
}

int fr_histogram_dimensions(const fr_histogram_state *state) {
    return state->dimensions;
}

fr_queue *fr_histogram_queue(const fr_histogram_state *state) {
    return state->queue;
}

static fr_status add(fr_histogram_state *state, const fr_column *samples, fr_column weights) {
    FR_LOCK_STATE(state);
    for (int d = 0; d < state->dimensions; d++)
        FR_TRY(fr_make_thresholds(state->edges[d], samples[d].values->view.dtype,
                                  &state->thresholds[d]));
    /* The first weight, and the first float one, change what is stored. */
    const fr_contents *contents = &state->contents;
    bool as_floats = weights.values && fr_sum_dtype(weights.values->view.dtype) == FR_FLOAT64;
    FR_LOCAL_CONTENTS(wider);
    if ((weights.values && !contents->squares) ||
        (as_floats && contents->values->view.dtype != FR_FLOAT64)) {
        FR_TRY(fr_copy_contents(contents, as_floats, true, state->queue, &wider));
        contents = &wider;
    }
    fr_binning binning = {.operation = "Histogram.fill",
                          .dimensions = state->dimensions,
                          .samples = samples,
                          .thresholds = state->thresholds,
                          .weights = weights,
                          .sums = contents->values,
                          .squares = contents->squares,
                          .nan_count = contents->nan_count};
    FR_TRY(fr_add_samples(&binning, &state->reach));
    if (contents == &wider)
        swap_contents(&state->contents, &wider);
    return FR_OK;
}

/* A single value, from any device, for every sample. */
static fr_status spread(const fr_tensor *single, const fr_tensor *samples, fr_tensor **view) {
    FR_LOCAL(placed);
    FR_TRY(fr_tensor_to_queue(single, samples->queue, &placed));
    return fr_tensor_broadcast(placed, samples->view.ndim, samples->view.shape, view);
}

fr_status fr_histogram_fill(fr_histogram_state *state, const fr_column *samples,
                            const fr_column *weights) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("Histogram.fill", state);
    FR_TRY(fr_check_samples("Histogram.fill", state->dimensions, samples));
    fr_column known = weights && weights->values ? *weights : (fr_column){0};
    FR_TRY(fr_check_real("Histogram.fill: weights", known.values));
    FR_LOCAL(values);
    FR_LOCAL(missing);
    if (known.values && known.values->view.ndim == 0) {
        FR_TRY(fr_check_weights("Histogram.fill", &known, known.values));
        FR_TRY(spread(known.values, samples->values, &values));
        if (known.missing)
            FR_TRY(spread(known.missing, samples->values, &missing));
        known = (fr_column){values, missing, known.nan_is_missing};
    }
    FR_TRY(fr_check_weights("Histogram.fill", &known, samples->values));
    return add(state, samples, known);
}

static fr_status read_cells(const fr_tensor *cells, bool flow, fr_dtype dtype, fr_tensor **copy) {
    int64_t shape[FR_MAX_DIMS];
    fr_view layout = cells->view;
    for (int d = 0; d < layout.ndim; d++) {
        shape[d] = layout.shape[d] - (flow ? 0 : 2);
        layout.offset += flow ? 0 : layout.strides[d];
    }
    layout.shape = shape;
    FR_LOCAL(view);
    FR_TRY(fr_tensor_view(cells, &layout, &view));
    return fr_tensor_convert(view, dtype, NULL, copy);
}

static fr_status read_effective_counts(const fr_contents *contents, bool flow, fr_tensor **result) {
    FR_LOCAL(values);
    FR_LOCAL(squares);
    FR_TRY(read_cells(contents->values, flow, FR_FLOAT64, &values));
    FR_TRY(read_cells(contents->squares, flow, FR_FLOAT64, &squares));
    double *counts = fr_tensor_data(values);
    const double *variances = fr_tensor_data(squares);
    for (int64_t i = 0; i < values->count; i++)
        counts[i] = variances[i] == 0 ? 0 : counts[i] * counts[i] / variances[i];
    *result = fr_pass_on(&values);
    return FR_OK;
}

fr_status fr_histogram_read(fr_histogram_state *state, fr_histogram_part part, bool flow,
                            fr_tensor **result) {
    FR_REQUIRE("Histogram", state);
    FR_REQUIRE("Histogram", result);
    if ((unsigned)part > FR_HISTOGRAM_COUNTS)
        return fr_fail(FR_ERROR_VALUE, "Histogram: %d is not a part of one", (int)part);
    FR_LOCK_STATE(state);
    const fr_contents *contents = &state->contents;
    if (part == FR_HISTOGRAM_VALUES || !contents->squares)
        return read_cells(contents->values, flow, FR_DTYPE_DEFAULT, result);
    if (part == FR_HISTOGRAM_VARIANCES)
        return read_cells(contents->squares, flow, FR_DTYPE_DEFAULT, result);
    return read_effective_counts(contents, flow, result);
}

fr_status fr_histogram_edges(fr_histogram_state *state, int axis, fr_tensor **edges) {
    FR_REQUIRE("Histogram", state);
    FR_REQUIRE("Histogram", edges);
    FR_TRY(fr_check_state_axis("Histogram", state, &axis));
    FR_LOCK_STATE(state);
    return fr_tensor_convert(state->edges[axis], FR_DTYPE_DEFAULT, NULL, edges);
}

fr_status fr_histogram_nan_count(fr_histogram_state *state, int64_t *count) {
    FR_REQUIRE("Histogram", state);
    FR_REQUIRE("Histogram", count);
    FR_LOCK_STATE(state);
    return fr_tensor_read(state->contents.nan_count, FR_INT64, count);
}

static fr_status check_stored(const fr_histogram_state *state, const char *name,
                              const fr_tensor *cells) {
    const fr_view *view = &cells->view;
    if (view->dtype != FR_INT64 && view->dtype != FR_FLOAT64)
        return fr_fail(FR_ERROR_TYPE, "Histogram: stored %s must be int64 or float64, not %s", name,
                       fr_dtypes[view->dtype].name);
    if (!fr_tensor_has_shape(cells, state->dimensions, state->shape))
        return fr_fail(FR_ERROR_VALUE, "Histogram: stored %s have shape %s, but the edges need %s",
                       name, fr_shape_phrase(view->ndim, view->shape).text,
                       fr_shape_phrase(state->dimensions, state->shape).text);
    return FR_OK;
}

fr_status fr_histogram_load(fr_histogram_state *state, const fr_tensor *values,
                            const fr_tensor *variances, int64_t nan_count) {
    FR_REQUIRE("Histogram", state);
    FR_REQUIRE("Histogram", values);
    FR_REQUIRE("Histogram", variances);
    FR_TRY(check_stored(state, "values", values));
    FR_TRY(check_stored(state, "variances", variances));
    bool is_weighted = variances->view.dtype == FR_FLOAT64;
    if (nan_count < 0 || (!is_weighted && values->view.dtype != FR_INT64))
        return fr_fail(FR_ERROR_VALUE, "Histogram: the stored %s",
                       nan_count < 0 ? "count of NaN is negative"
                                     : "values are floats, but the variances are not");
    FR_LOCAL(nans);
    FR_TRY(fr_tensor_wrap(&(fr_host_array){.data = &nan_count, .dtype = FR_INT64}, &nans));
    fr_contents given = {(fr_tensor *)values, is_weighted ? (fr_tensor *)variances : NULL, nans};
    FR_LOCAL_CONTENTS(copy);
    FR_TRY(fr_copy_contents(&given, false, false, state->queue, &copy));
    FR_LOCK_STATE(state);
    return fr_install_contents(state, &copy);
}
