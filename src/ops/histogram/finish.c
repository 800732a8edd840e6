#include "ops/histogram/finish.h"

#include <complex.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/number.h"
#include "base/size.h"
#include "core/layout.h"
#include "ops/histogram/column.h"
#include "ops/options.h"
#include "ops/transfer.h"

/* `values` is [any, bins, inner]. */
static fr_status divide_by_widths(double *values, int64_t count, const fr_tensor *edges,
                                  int64_t inner) {
    FR_LOCAL(wide);
    fr_dtype dtype = fr_compared_dtype(edges->view.dtype);
    FR_TRY(fr_tensor_to_array(edges, dtype, &wide));
    const void *places = fr_tensor_data(wide);
    for (double *end = values + count; values < end;) {
        for (int64_t bin = 0; bin < edges->count - 1; bin++) {
            fr_number left = fr_number_at(places, dtype, bin);
            fr_number right = fr_number_at(places, dtype, bin + 1);
            double width = (right.value - left.value) + (right.excess - left.excess);
            for (int64_t i = 0; i < inner; i++)
                *values++ /= width;
        }
    }
    return FR_OK;
}

/* In halves, so that the error does not grow with the count. */
static double add_up(const double *values, int64_t count, int64_t stride) {
    if (count > 64)
        return add_up(values, count / 2, stride) +
               add_up(values + count / 2 * stride, count - count / 2, stride);
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += values[i * stride];
    return total;
}

/* One histogram, whose cells have one or two `parts`. It divides in NumPy's order. */
static fr_status normalize(double *values, int64_t cells, int64_t parts, int dimensions,
                           const fr_tensor *const *edges) {
    double real = add_up(values, cells, parts);
    double imaginary = parts == 2 ? add_up(values + 1, cells, parts) : 0;
    int64_t inner = cells * parts;
    for (int axis = 0; axis < dimensions; axis++) {
        inner /= edges[axis]->count - 1;
        FR_TRY(divide_by_widths(values, cells * parts, edges[axis], inner));
    }
    for (int64_t i = 0; i < cells; i++) {
        if (parts == 2)
            ((double complex *)values)[i] /= real + imaginary * (double complex)I;
        else
            values[i] /= real;
    }
    return FR_OK;
}

static fr_status find_density(const fr_tensor *sums, int dimensions, const fr_tensor *const *edges,
                              fr_tensor **density) {
    int64_t parts = fr_dtypes[sums->view.dtype].kind == FR_KIND_COMPLEX ? 2 : 1;
    FR_LOCAL(on_host);
    FR_TRY(fr_tensor_convert(sums, parts == 2 ? FR_COMPLEX128 : FR_FLOAT64, NULL, &on_host));
    int64_t cells = 1;
    for (int axis = 0; axis < dimensions; axis++)
        cells *= edges[axis]->count - 1;
    for (int64_t start = 0; start < sums->count; start += cells)
        FR_TRY(normalize((double *)fr_tensor_data(on_host) + start * parts, cells, parts,
                         dimensions, edges));
    return fr_tensor_to_queue(on_host, sums->queue, density);
}

static fr_status check_fits(const char *operation, const fr_tensor *sums, fr_dtype dtype) {
    bool is_signed = fr_dtypes[dtype].kind == FR_KIND_SIGNED;
    int bits = 8 * fr_dtypes[dtype].size - is_signed;
    fr_extent extent;
    FR_TRY(fr_find_extent(operation, &(fr_column){.values = sums}, &extent));
    bool is_high = !fr_number_less(extent.high, fr_number_of(ldexp(1, bits)));
    if (!extent.is_empty && (is_high || extent.low.value < (is_signed ? -ldexp(1, bits) : 0)))
        return fr_fail(FR_ERROR_VALUE, "%s: out is %s, which cannot hold a bin's %.0f", operation,
                       fr_dtypes[dtype].name, is_high ? extent.high.value : extent.low.value);
    return FR_OK;
}

static fr_status check_out(const char *operation, const fr_tensor *result, const fr_tensor *out) {
    const fr_view *from = &result->view, *to = &out->view;
    if (!fr_tensor_has_shape(out, from->ndim, from->shape))
        return fr_fail(FR_ERROR_VALUE, "%s: out has shape %s, but the result has shape %s",
                       operation, fr_shape_phrase(to->ndim, to->shape).text,
                       fr_shape_phrase(from->ndim, from->shape).text);
    if (fr_tensor_device(out) != fr_tensor_device(result))
        return fr_fail(FR_ERROR_VALUE, "%s: the data is on %s, but out is on %s", operation,
                       fr_tensor_device(result)->string, fr_tensor_device(out)->string);
    if (fr_check_writable("out", out) != FR_OK)
        return fr_fail(FR_ERROR_VALUE, "%s: %s", operation, fr_last_error());
    fr_kind kind = fr_dtypes[from->dtype].kind, out_kind = fr_dtypes[to->dtype].kind;
    if (out_kind == FR_KIND_BOOL || (kind >= FR_KIND_FLOAT && out_kind < kind))
        return fr_fail(FR_ERROR_TYPE, "%s: out is %s, but the result is %s", operation,
                       fr_dtypes[to->dtype].name, fr_dtypes[from->dtype].name);
    return out_kind < FR_KIND_FLOAT && to->dtype != from->dtype
               ? check_fits(operation, result, to->dtype)
               : FR_OK;
}

fr_status fr_finish_sums(const char *operation, const fr_tensor *sums, int dimensions,
                         const fr_tensor *const *edges, const fr_histogram_options *options,
                         fr_tensor **counts) {
    FR_LOCAL(result);
    bool are_integers = fr_dtypes[sums->view.dtype].kind < FR_KIND_FLOAT;
    if (options->density)
        FR_TRY(find_density(sums, dimensions, edges, &result));
    else if (are_integers && !options->keeps_integers && !options->out)
        FR_TRY(fr_tensor_convert(sums, FR_FLOAT64, sums->queue, &result));
    else
        result = fr_tensor_retain((fr_tensor *)sums);
    if (options->out) {
        FR_TRY(check_out(operation, result, options->out));
        FR_TRY(fr_tensor_copy(result, options->out));
    }
    *counts = options->out ? fr_tensor_retain(options->out) : fr_pass_on(&result);
    return FR_OK;
}

fr_status fr_histogram_finish(const fr_tensor *sums, int dimensions, const fr_tensor *const *edges,
                              const fr_histogram_options *options, fr_tensor **counts) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("histogram", sums);
    FR_REQUIRE("histogram", counts);
    fr_histogram_options known;
    FR_TRY(FR_READ_OPTIONS("histogram", options, &known));
    int leading = sums->view.ndim - dimensions;
    if (known.density && (dimensions < 1 || leading < 0 || !edges))
        return fr_fail(FR_ERROR_VALUE,
                       "histogram: a density needs edges for the last axes of sums");
    for (int axis = 0; known.density && axis < dimensions; axis++) {
        FR_REQUIRE("histogram", edges[axis]);
        FR_TRY(fr_check_real("histogram: edges", edges[axis]));
        if (fr_max(edges[axis]->count - 1, 0) != sums->view.shape[leading + axis])
            return fr_fail(FR_ERROR_VALUE, "histogram: edges[%d] do not match sums of shape %s",
                           axis, fr_shape_phrase(sums->view.ndim, sums->view.shape).text);
    }
    return fr_finish_sums("histogram", sums, dimensions, edges, &known, counts);
}
