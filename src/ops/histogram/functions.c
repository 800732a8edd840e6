/* histogram, histogramdd, histc and bincount. They differ only in how they find their bins. */
#include <inttypes.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/number.h"
#include "ops/histogram/column.h"
#include "ops/histogram/finish.h"
#include "ops/histogram/rules.h"
#include "ops/histogram/sums.h"
#include "ops/options.h"
#include "ops/transfer.h"

typedef struct call {
    const char *operation;
    int dimensions;
    const fr_column *samples;
    fr_histogram_options options;
    uint64_t kept_axes;
    int kept_count;
    int64_t shape[2 * FR_MAX_DIMS]; /* of the result */
    /* The call owns those of each dimension. */
    fr_tensor *edges[FR_MAX_DIMS];
    fr_thresholds thresholds[FR_MAX_DIMS];
} call;

static void end_call(call *work) {
    for (int d = 0; d < work->dimensions; d++) {
        fr_tensor_release(work->edges[d]);
        fr_free_thresholds(&work->thresholds[d]);
    }
}

#define BEGIN_CALL(work, ...)                     \
    FR_USE_IEEE_FLOATS();                         \
    call work __attribute__((cleanup(end_call))); \
    FR_TRY(begin_call(&(work), __VA_ARGS__))

static fr_status find_kept_axes(call *work) {
    const fr_view *view = &work->samples->values->view;
    uint64_t counted = work->options.axes ? 0 : UINT64_MAX;
    for (int i = 0; work->options.axes && i < work->options.axis_count; i++) {
        int axis = work->options.axes[i];
        if (axis < -view->ndim || axis >= view->ndim)
            return fr_fail(FR_ERROR_VALUE, "%s: axis %d is out of bounds for the shape %s",
                           work->operation, axis, fr_shape_phrase(view->ndim, view->shape).text);
        uint64_t bit = UINT64_C(1) << (axis < 0 ? axis + view->ndim : axis);
        if (counted & bit)
            return fr_fail(FR_ERROR_VALUE, "%s: axis %d is repeated", work->operation, axis);
        counted |= bit;
    }
    work->kept_axes = 0;
    work->kept_count = 0;
    for (int axis = 0; axis < view->ndim; axis++) {
        if (!(counted >> axis & 1)) {
            work->kept_axes |= UINT64_C(1) << axis;
            work->shape[work->kept_count++] = view->shape[axis];
        }
    }
    return FR_OK;
}

static fr_status begin_call(call *work, const char *operation, int dimensions,
                            const fr_column *samples, const fr_histogram_options *options) {
    work->dimensions = 0;
    FR_TRY(fr_check_samples(operation, dimensions, samples));
    FR_TRY(FR_READ_OPTIONS(operation, options, &work->options));
    work->operation = operation;
    work->samples = samples;
    memset(work->edges, 0, (size_t)dimensions * sizeof(fr_tensor *));
    memset(work->thresholds, 0, (size_t)dimensions * sizeof *work->thresholds);
    work->dimensions = dimensions;
    FR_TRY(fr_check_weights(operation, &work->options.weights, samples->values));
    return find_kept_axes(work);
}

static fr_status check_cells(const call *work) {
    return fr_check_cells(work->operation, work->kept_count + work->dimensions, work->shape);
}

static fr_status check_bins(call *work, const fr_bins *bins, bool are_several) {
    FR_REQUIRE(work->operation, bins);
    for (int d = 0; d < work->dimensions; d++) {
        if (!bins[d].edges && bins[d].rule) {
            FR_TRY(fr_check_rule(work->operation, bins[d].rule));
            if (work->options.weights.values)
                return fr_fail(FR_ERROR_TYPE,
                               "%s: automated estimation of the number of bins is not supported "
                               "for weighted data",
                               work->operation);
        }
        FR_TRY(fr_check_bins(work->operation, are_several ? d : -1, &bins[d],
                             &work->shape[work->kept_count + d]));
    }
    return check_cells(work);
}

static fr_status find_range(const call *work, int d, const char *remedy, fr_even_bins *even) {
    fr_extent extent;
    FR_TRY(fr_find_extent(work->operation, &work->samples[d], &extent));
    even->low = extent.is_empty ? fr_number_of(0) : extent.low;
    even->high = extent.is_empty ? fr_number_of(1) : extent.high;
    even->holds_ends = true;
    if (!isfinite(even->low.value) || !isfinite(even->high.value))
        return fr_fail(FR_ERROR_VALUE,
                       "%s: autodetected range of [%g, %g] is not finite; pass %s to leave out NaN "
                       "and infinity",
                       work->operation, even->low.value, even->high.value, remedy);
    return FR_OK;
}

/* NumPy's histogramdd stacks its columns, so a range found from one has their common type. */
static fr_dtype stacked_dtype(const call *work) {
    fr_dtype floats = FR_DTYPE_DEFAULT;
    for (int d = 0; d < work->dimensions; d++)
        if (fr_dtypes[work->samples[d].values->view.dtype].kind == FR_KIND_FLOAT)
            floats = work->samples[d].values->view.dtype;
    for (int d = 0; d < work->dimensions && floats; d++)
        floats = fr_common_float(floats, work->samples[d].values->view.dtype);
    return floats ? floats : FR_FLOAT64;
}

static fr_status find_edges(call *work, int d, const fr_bins *bins, bool are_several) {
    if (bins->edges)
        return fr_copy_edges(work->operation, are_several ? d : -1, bins->edges, &work->edges[d]);
    fr_even_bins even = {.count = bins->count, .margin = 0.5};
    if (!are_several)
        even.dtype = work->samples->values->view.dtype;
    if (bins->range) {
        even.low = bins->range[0];
        even.high = bins->range[1];
    } else {
        FR_TRY(find_range(work, d, "`range`", &even));
        if (are_several && even.low.dtype)
            even.low.dtype = even.high.dtype = stacked_dtype(work);
    }
    if (bins->rule) {
        FR_TRY(fr_apply_rule(work->operation, bins->rule, &work->samples[d], &even));
        work->shape[work->kept_count + d] = even.count;
        FR_TRY(check_cells(work));
    }
    return fr_even_edges(work->operation, &even, &work->edges[d]);
}

static fr_status count(call *work, fr_tensor **counts) {
    for (int d = 0; d < work->dimensions; d++)
        if (work->edges[d])
            FR_TRY(fr_make_thresholds(work->edges[d], work->samples[d].values->view.dtype,
                                      &work->thresholds[d]));
    const fr_tensor *weights = work->options.weights.values;
    FR_LOCAL(sums);
    FR_TRY(fr_tensor_zeros(work->samples->values->queue,
                           weights ? fr_sum_dtype(weights->view.dtype) : FR_INT64,
                           work->kept_count + work->dimensions, work->shape, &sums));
    fr_binning binning = {.operation = work->operation,
                          .dimensions = work->dimensions,
                          .samples = work->samples,
                          .thresholds = work->thresholds,
                          .weights = weights ? work->options.weights : (fr_column){0},
                          .kept_axes = work->kept_axes,
                          .sums = sums};
    binning.may_stop = true;
    FR_TRY(fr_add_samples(&binning, &(double){0}));
    return fr_finish_sums(work->operation, sums, work->dimensions,
                          (const fr_tensor *const *)work->edges, &work->options, counts);
}

static fr_status run_numpys(call *work, const fr_bins *bins, bool are_several, fr_tensor **counts,
                            fr_tensor **edges) {
    FR_REQUIRE(work->operation, edges);
    FR_TRY(check_bins(work, bins, are_several));
    for (int d = 0; d < work->dimensions; d++)
        FR_TRY(find_edges(work, d, &bins[d], are_several));

    /* The edges are placed first, since nothing may fail once `out` is written. */
    fr_tensor *placed[FR_MAX_DIMS];
    fr_status status = FR_OK;
    int done = 0;
    while (done < work->dimensions && status == FR_OK) {
        status = fr_tensor_to_queue(work->edges[done], work->samples->values->queue, &placed[done]);
        done += status == FR_OK;
    }
    if (status == FR_OK && counts)
        status = count(work, counts);
    for (int d = 0; d < done; d++)
        fr_tensor_deliver(status, placed[d], &edges[d]);
    return status;
}

fr_status fr_histogram(const fr_column *samples, const fr_bins *bins,
                       const fr_histogram_options *options, fr_tensor **counts, fr_tensor **edges) {
    BEGIN_CALL(work, "histogram", 1, samples, options);
    work.options.keeps_integers = true;
    return run_numpys(&work, bins, false, counts, edges);
}

fr_status fr_histogramdd(int dimensions, const fr_column *samples, const fr_bins *bins,
                         const fr_histogram_options *options, fr_tensor **counts,
                         fr_tensor **edges) {
    BEGIN_CALL(work, "histogramdd", dimensions, samples, options);
    return run_numpys(&work, bins, true, counts, edges);
}

/* So that samples which were written as the limits are equal to them. */
static void round_limits(fr_dtype dtype, const fr_number *range, fr_even_bins *even) {
    double low = fr_round_to(dtype, range[0].value), high = fr_round_to(dtype, range[1].value);
    even->low = range[0];
    even->high = range[1];
    if (fr_dtypes[dtype].kind != FR_KIND_FLOAT)
        return;
    if (isfinite(low))
        even->low = fr_number_of(low < high ? low : fmin(low, range[0].value));
    if (isfinite(high))
        even->high = fr_number_of(low < high ? high : fmax(high, range[1].value));
}

fr_status fr_histc(const fr_column *samples, int64_t bins, const fr_number *range,
                   const fr_histogram_options *options, fr_tensor **counts) {
    BEGIN_CALL(work, "histc", 1, samples, options);
    FR_REQUIRE("histc", counts);
    work.options.keeps_integers = true;
    FR_TRY(fr_check_bins("histc", -1, &(fr_bins){.count = bins, .range = range},
                         &work.shape[work.kept_count]));
    FR_TRY(check_cells(&work));
    fr_even_bins even = {.count = bins, .margin = 1, .holds_ends = true};
    if (range && fr_number_less(range[0], range[1]))
        round_limits(samples->values->view.dtype, range, &even);
    else
        FR_TRY(find_range(&work, 0, "`min` and `max` as the range", &even));
    even.low.dtype = even.high.dtype = FR_FLOAT64;
    FR_TRY(fr_even_edges("histc", &even, &work.edges[0]));
    return count(&work, counts);
}

static fr_status check_countable(const call *work, int64_t least_length) {
    const fr_tensor *x = work->samples->values;
    if (x->view.ndim != 1 && !work->options.axes)
        return fr_fail(FR_ERROR_VALUE, "bincount: x must be a vector, but has shape %s: too %s",
                       fr_shape_phrase(x->view.ndim, x->view.shape).text,
                       x->view.ndim ? "deep" : "small a depth");
    if (fr_dtypes[x->view.dtype].kind == FR_KIND_FLOAT && x->count > 0)
        return fr_fail(FR_ERROR_TYPE, "bincount: Cannot cast x from %s; it must hold integers",
                       fr_dtypes[x->view.dtype].name);
    if (least_length < 0)
        return fr_fail(FR_ERROR_VALUE, "bincount: minlength must not be negative, but is %" PRId64,
                       least_length);
    if (work->options.density)
        return fr_fail(FR_ERROR_VALUE, "bincount: there is no density; use histogram");
    return FR_OK;
}

fr_status fr_bincount(const fr_column *samples, int64_t least_length,
                      const fr_histogram_options *options, fr_tensor **counts) {
    BEGIN_CALL(work, "bincount", 1, samples, options);
    FR_REQUIRE("bincount", counts);
    FR_TRY(check_countable(&work, least_length));
    work.options.keeps_integers |= !work.options.weights.values;
    fr_extent extent;
    FR_TRY(fr_find_extent("bincount", samples, &extent));
    if (!extent.is_empty && extent.low.value < 0)
        return fr_fail(FR_ERROR_VALUE, "bincount: x must have no negative elements, but holds %.0f",
                       extent.low.value);
    double length = fmax(extent.is_empty ? 0 : extent.high.value + 1, (double)least_length);
    if (length > FR_MOST_AXIS_BINS)
        return fr_fail(FR_ERROR_VALUE,
                       "bincount: x and minlength ask for %.0f bins; an axis has under 2^31 - 2",
                       length);
    work.thresholds[0].bins = work.shape[work.kept_count] = (int64_t)length;
    FR_TRY(check_cells(&work));
    return count(&work, counts);
}
