#include "ops/histogram/sums.h"

#include <math.h>

#include "base/dtype.h"
#include "base/error.h"
#include "core/dispatch.h"
#include "ops/histogram/column.h"
#include "ops/transfer.h"

fr_dtype fr_sum_dtype(fr_dtype weights) {
    fr_kind kind = fr_dtypes[weights].kind;
    return kind == FR_KIND_COMPLEX ? FR_COMPLEX128
           : kind == FR_KIND_FLOAT ? FR_FLOAT64
                                   : fr_compared_dtype(weights);
}

static fr_status launch(const fr_binning *binning) {
    fr_histogram_axis axes[FR_MAX_DIMS];
    const fr_histogram_axis *axis_list[FR_MAX_DIMS];
    fr_operand operands[2 * FR_MAX_DIMS + 5];
    int count = 0;
    for (int a = 0; a < binning->dimensions; a++) {
        const fr_column *column = &binning->samples[a];
        const fr_thresholds *thresholds = &binning->thresholds[a];
        axes[a] = (fr_histogram_axis){
            sizeof *axes,     &column->values->view, fr_view_of(column->missing),
            thresholds->bins, thresholds->values,    thresholds->count};
        axis_list[a] = &axes[a];
        operands[count++] = (fr_operand){a ? "another column" : "the data", column->values};
        operands[count++] = (fr_operand){"its mask", column->missing};
    }
    operands[count++] = (fr_operand){"weights", binning->weights.values};
    operands[count++] = (fr_operand){"the weights' mask", binning->weights.missing};
    operands[count++] = (fr_operand){"the histogram", binning->sums};
    operands[count++] = (fr_operand){"the histogram", binning->squares};
    operands[count++] = (fr_operand){"the histogram", binning->nan_count};
    fr_histogram_args args = {.size = sizeof args,
                              .axes = axis_list,
                              .axis_count = binning->dimensions,
                              .skips_nan_weights = binning->weights.nan_is_missing,
                              .kept_axes = binning->kept_axes,
                              .weights = fr_view_of(binning->weights.values),
                              .missing_weights = fr_view_of(binning->weights.missing),
                              .sums = &binning->sums->view,
                              .squares = fr_view_of(binning->squares),
                              .nan_count = fr_view_of(binning->nan_count)};
    return fr_dispatch(&(fr_launch){
        .operation = binning->operation,
        .primitive = FR_PRIMITIVE_HISTOGRAM,
        .args = &args,
        .operands = operands,
        .operand_count = count,
        .is_empty = binning->sums->count == 0 || binning->samples->values->count == 0,
        .may_stop = binning->may_stop,
    });
}

/* The real or the imaginary parts of a complex tensor. */
static fr_status view_part(const fr_tensor *tensor, int64_t part, fr_tensor **view) {
    fr_view layout = tensor->view;
    layout.dtype = layout.dtype == FR_COMPLEX64 ? FR_FLOAT32 : FR_FLOAT64;
    layout.offset += tensor->count > 0 ? part * fr_dtypes[layout.dtype].size : 0;
    return fr_tensor_view(tensor, &layout, view);
}

static fr_status add_part(fr_binning binning, int64_t part) {
    FR_LOCAL(weights);
    FR_LOCAL(home);
    FR_LOCAL(sums);
    FR_TRY(view_part(binning.weights.values, part, &weights));
    FR_TRY(view_part(binning.sums, part, &home));
    FR_TRY(fr_tensor_convert(home, FR_FLOAT64, home->queue, &sums));
    binning.weights = (fr_column){weights, binning.weights.missing, false};
    binning.sums = sums;
    FR_TRY(launch(&binning));
    return fr_tensor_copy(sums, home);
}

static fr_status find_largest(const char *operation, const fr_column *column, double *largest) {
    fr_extent extent;
    FR_TRY(fr_find_extent(operation, column, &extent));
    *largest = extent.is_empty ? 0 : fmax(-extent.low.value, extent.high.value);
    return FR_OK;
}

/* The sums that there would be, in `dtype` and then as doubles on the host. */
static fr_status rehearse(fr_binning binning, fr_dtype dtype, fr_tensor **result) {
    FR_LOCAL(sums);
    FR_LOCAL(nan_count);
    FR_TRY(fr_tensor_convert(binning.sums, dtype, binning.sums->queue, &sums));
    if (binning.nan_count)
        FR_TRY(fr_tensor_zeros(sums->queue, FR_INT64, 0, NULL, &nan_count));
    binning.sums = sums;
    binning.squares = NULL;
    binning.nan_count = nan_count;
    FR_TRY(dtype == FR_FLOAT64 ? fr_add_samples(&binning, &(double){0}) : launch(&binning));
    return fr_tensor_to_array(sums, FR_FLOAT64, result);
}

/* Integer sums wrap, which gives the right total whenever that fits. One that does not is then off
 * by 2^64, far more than the same sum in floats can be. */
static fr_status check_by_rehearsal(const fr_binning *binning) {
    FR_LOCAL(wrapped);
    FR_LOCAL(rough);
    fr_dtype dtype = binning->sums->view.dtype;
    FR_TRY(rehearse(*binning, dtype, &wrapped));
    FR_TRY(rehearse(*binning, FR_FLOAT64, &rough));
    const double *a = fr_tensor_data(wrapped), *b = fr_tensor_data(rough);
    for (int64_t i = 0; i < rough->count; i++)
        if (fabs(a[i] - b[i]) > 0x1p63)
            return fr_fail(FR_ERROR_VALUE,
                           "%s: a bin's weights add up to %.3g, which overflows %s; pass them as "
                           "floats",
                           binning->operation, b[i], fr_dtypes[dtype].name);
    return FR_OK;
}

/* Tries ever more costly bounds, and nearly always stops at the first. */
static fr_status check_overflow(const fr_binning *binning, double *reach) {
    const double safe = 0x1p62;
    const fr_tensor *weights = binning->weights.values;
    double samples = (double)binning->samples->values->count;
    double largest = weights ? ldexp(1, 8 * fr_dtypes[weights->view.dtype].size) : 1;
    if (weights && *reach + samples * largest > safe)
        FR_TRY(find_largest(binning->operation, &binning->weights, &largest));
    if (*reach > 0 && *reach + samples * largest > safe)
        FR_TRY(find_largest(binning->operation, &(fr_column){.values = binning->sums}, reach));
    if (*reach + samples * largest > safe)
        FR_TRY(check_by_rehearsal(binning));
    *reach += samples * largest;
    return FR_OK;
}

/* The primitive counts only into integers, and has no squares then. */
static fr_status launch_with_ones(fr_binning binning) {
    const fr_tensor *samples = binning.samples->values;
    int64_t number = 1;
    FR_LOCAL(on_host);
    FR_LOCAL(one);
    FR_LOCAL(ones);
    FR_TRY(fr_tensor_wrap(&(fr_host_array){.data = &number, .dtype = FR_INT64}, &on_host));
    FR_TRY(fr_tensor_convert(on_host, binning.sums->view.dtype, samples->queue, &one));
    FR_TRY(fr_tensor_broadcast(one, samples->view.ndim, samples->view.shape, &ones));
    binning.weights = (fr_column){.values = ones};
    return launch(&binning);
}

fr_status fr_add_samples(const fr_binning *binning, double *reach) {
    fr_dtype dtype = binning->sums->view.dtype;
    if (dtype == FR_COMPLEX128) {
        FR_TRY(add_part(*binning, 0));
        return add_part(*binning, 1);
    }
    if (dtype != FR_FLOAT64)
        FR_TRY(check_overflow(binning, reach));
    if (!binning->weights.values && (dtype == FR_FLOAT64 || binning->squares))
        return launch_with_ones(*binning);
    return launch(binning);
}
