#include "ops/histogram/edges.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/number.h"
#include "base/size.h"
#include "ops/transfer.h"

/* "bins" or "bins[2]" */
static fr_phrase bins_phrase(int axis) {
    fr_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, axis < 0 ? "`bins`" : "`bins[%d]`", axis);
    return phrase;
}

/* NumPy compares a plain number with a float in the float's type. */
static bool ends_are_equal(fr_number low, fr_number high) {
    fr_number rounded_low = low, rounded_high = high;
    if (!low.dtype)
        rounded_low.value = fr_round_to(high.dtype, low.value);
    if (!high.dtype)
        rounded_high.value = fr_round_to(low.dtype, high.value);
    return !fr_number_less(rounded_low, rounded_high) && !fr_number_less(rounded_high, rounded_low);
}

static fr_status check_range(const char *operation, const fr_number *range) {
    for (int end = 0; end < 2; end++) {
        if (range[end].dtype != FR_DTYPE_DEFAULT)
            FR_TRY(fr_check_dtype("range", range[end].dtype));
        if (!isfinite(range[end].value))
            return fr_fail(FR_ERROR_VALUE, "%s: supplied range of [%g, %g] is not finite",
                           operation, range[0].value, range[1].value);
    }
    if (fr_number_less(range[1], range[0]) && !ends_are_equal(range[0], range[1]))
        return fr_fail(FR_ERROR_VALUE,
                       "%s: max must be larger than min in range, which is [%.17g, %.17g]",
                       operation, range[0].value, range[1].value);
    return FR_OK;
}

fr_status fr_check_bins(const char *operation, int axis, const fr_bins *bins, int64_t *count) {
    if (bins->edges) {
        const fr_view *view = &bins->edges->view;
        if (view->ndim != 1)
            return fr_fail(FR_ERROR_VALUE, "%s: %s must be 1d, when an array, but has shape %s",
                           operation, bins_phrase(axis).text,
                           fr_shape_phrase(view->ndim, view->shape).text);
        if (fr_dtypes[view->dtype].kind == FR_KIND_COMPLEX)
            return fr_fail(FR_ERROR_TYPE, "%s: %s must be real, not %s", operation,
                           bins_phrase(axis).text, fr_dtypes[view->dtype].name);
        *count = fr_max(view->shape[0] - 1, 0);
    } else {
        *count = bins->rule ? 1 : bins->count;
        if (*count < 1)
            return fr_fail(FR_ERROR_VALUE,
                           "%s: %s must be positive, when an integer, but is %" PRId64, operation,
                           bins_phrase(axis).text, *count);
        if (bins->range)
            FR_TRY(check_range(operation, bins->range));
    }
    if (*count > FR_MOST_AXIS_BINS)
        return fr_fail(FR_ERROR_VALUE,
                       "%s: %s asks for %" PRId64 " bins; an axis has under 2^31 - 2", operation,
                       bins_phrase(axis).text, *count);
    return FR_OK;
}

fr_status fr_check_cells(const char *operation, int ndim, const int64_t *shape) {
    if (ndim > FR_MAX_DIMS)
        return fr_fail(FR_ERROR_VALUE, "%s: the result would have more than %d axes", operation,
                       FR_MAX_DIMS);
    size_t cells = 1;
    for (int axis = 0; axis < ndim; axis++)
        cells = fr_size_multiply(cells, (size_t)fr_max(shape[axis], 1));
    if (cells > FR_MOST_CELLS)
        return fr_fail(FR_ERROR_VALUE, "%s: a result of shape %s has more than 2^31 bins in all",
                       operation, fr_shape_phrase(ndim, shape).text);
    return FR_OK;
}

fr_status fr_copy_edges(const char *operation, int axis, const fr_tensor *given,
                        fr_tensor **edges) {
    FR_LOCAL(copy);
    FR_LOCAL(wide);
    fr_dtype dtype = fr_compared_dtype(given->view.dtype);
    FR_TRY(fr_tensor_convert(given, FR_DTYPE_DEFAULT, NULL, &copy));
    FR_TRY(fr_tensor_to_array(copy, dtype, &wide));
    const void *values = fr_tensor_data(wide);
    fr_number previous = fr_number_of(-INFINITY);
    for (int64_t i = 0; i < wide->count; i++) {
        fr_number edge = fr_number_at(values, dtype, i);
        if (isnan(edge.value) || fr_number_less(edge, previous))
            return fr_fail(FR_ERROR_VALUE,
                           "%s: %s must increase monotonically (be monotonically increasing), when "
                           "an array, but edge %" PRId64 " is %s",
                           operation, bins_phrase(axis).text, i,
                           isnan(edge.value) ? "NaN" : "less than the one before");
        previous = edge;
    }
    *edges = fr_pass_on(&copy);
    return FR_OK;
}

/* The bytes in the narrowest of NumPy's floats that holds a type. */
static int32_t float_bytes(fr_dtype dtype) {
    int32_t size = fr_dtypes[dtype].size;
    return fr_dtypes[dtype].kind == FR_KIND_FLOAT && dtype != FR_BFLOAT16 ? size : 2 * size;
}

static fr_dtype common_float(fr_dtype a, fr_dtype b, fr_dtype c) {
    int64_t bytes = fr_max(float_bytes(a), fr_max(float_bytes(b), float_bytes(c)));
    bool has_float = fr_dtypes[a].kind == FR_KIND_FLOAT || fr_dtypes[b].kind == FR_KIND_FLOAT ||
                     fr_dtypes[c].kind == FR_KIND_FLOAT;
    return !has_float || bytes > 4 ? FR_FLOAT64 : bytes == 4 ? FR_FLOAT32 : FR_FLOAT16;
}

fr_dtype fr_common_float(fr_dtype a, fr_dtype b) {
    return common_float(a, b, FR_DTYPE_DEFAULT);
}

typedef struct spacing {
    fr_dtype arithmetic, dtype; /* of the sums, and of the edges */
    double low, high;
} spacing;

/* Every step rounds where numpy.linspace's does. Defines a function that says whether the edges
 * increase. `scale` is a power of two that keeps the range's width finite. */
#define DEFINE_SPACE(name, type)                                                               \
    FR_ELEMENT bool name(__typeof__(type) *edges, int32_t count, spacing even,                 \
                         fr_dtype arithmetic, fr_dtype dtype, double scale) {                  \
        double low = fr_round_to(arithmetic, even.low) / scale;                                \
        double high = fr_round_to(arithmetic, even.high) / scale;                              \
        double step = fr_round_to(arithmetic, fr_round_to(arithmetic, high - low) /            \
                                                  fr_round_to(arithmetic, count));             \
        for (int32_t i = 0; i < count; i++) {                                                  \
            double along = fr_round_to(arithmetic, fr_round_to(arithmetic, i) * step);         \
            edges[i] = (type)fr_round_to(dtype, fr_round_to(arithmetic, along + low) * scale); \
        }                                                                                      \
        edges[count] = (type)fr_round_to(dtype, fr_round_to(arithmetic, even.high));           \
        int32_t rising = 0;                                                                    \
        for (int32_t i = 0; i < count; i++)                                                    \
            rising += edges[i] < edges[i + 1];                                                 \
        return rising == count && isfinite(edges[0]) && isfinite(edges[count]);                \
    }
DEFINE_SPACE(space_floats, float)
DEFINE_SPACE(space_doubles, double)

/* The usual types get loops of their own, which the compiler vectorises. */
static bool space(void *edges, int32_t count, spacing even) {
    if (even.dtype == FR_FLOAT64 && even.arithmetic == FR_FLOAT64)
        return space_doubles(edges, count, even, FR_FLOAT64, FR_FLOAT64,
                             isinf(even.high - even.low) ? 2 : 1);
    if (even.dtype == FR_FLOAT64)
        return space_doubles(edges, count, even, even.arithmetic, FR_FLOAT64, 1);
    if (even.dtype == FR_FLOAT32 && even.arithmetic == FR_FLOAT64)
        return space_floats(edges, count, even, FR_FLOAT64, FR_FLOAT32, 1);
    if (even.dtype == FR_FLOAT32 && even.arithmetic == FR_FLOAT32)
        return space_floats(edges, count, even, FR_FLOAT32, FR_FLOAT32, 1);
    return space_floats(edges, count, even, even.arithmetic, even.dtype, 1);
}

/* Only integers beyond 2^53 round, so only float64 edges need this. The inner edges stay. */
static void hold_ends(const fr_even_bins *bins, double *edges) {
    if (fr_number_less(bins->low, fr_number_of(edges[0])))
        edges[0] = nextafter(edges[0], -INFINITY);
    if (fr_number_less(fr_number_of(edges[bins->count]), bins->high))
        edges[bins->count] = nextafter(edges[bins->count], INFINITY);
}

/* Leaves `edges` alone if they would not increase. */
static fr_status try_spacing(const fr_even_bins *bins, spacing even, fr_tensor **edges) {
    FR_LOCAL(made);
    FR_TRY(fr_tensor_empty(NULL, fr_compared_dtype(even.dtype), 1, &(int64_t){bins->count + 1},
                           &made));
    bool increases = space(fr_tensor_data(made), (int32_t)bins->count, even);
    if (bins->holds_ends && even.dtype == FR_FLOAT64) {
        double *values = fr_tensor_data(made);
        hold_ends(bins, values);
        increases |= bins->count == 1 && values[0] < values[1];
    }
    return increases ? fr_tensor_to_array(made, even.dtype, edges) : FR_OK;
}

static spacing numpys_spacing(const fr_even_bins *bins, double margin) {
    fr_dtype low = bins->low.dtype, high = bins->high.dtype;
    spacing even = {.low = bins->low.value, .high = bins->high.value};
    if (margin > 0) {
        low = low ? fr_common_float(low, low) : low;
        high = high ? fr_common_float(high, high) : high;
        even.low = fr_round_to(low, even.low - margin);
        even.high = fr_round_to(high, even.high + margin);
    }
    even.arithmetic = fr_common_float(low, high);
    even.dtype = bins->dtype ? common_float(low, high, bins->dtype) : even.arithmetic;
    return even;
}

fr_status fr_even_edges(const char *operation, const fr_even_bins *bins, fr_tensor **edges) {
    double low = bins->low.value, high = bins->high.value;
    double margin = ends_are_equal(bins->low, bins->high) ? bins->margin : 0;
    fr_tensor *found = NULL;
    spacing even = numpys_spacing(bins, margin);
    FR_TRY(try_spacing(bins, even, &found));
    if (!found && (even.arithmetic != FR_FLOAT64 || even.dtype != FR_FLOAT64))
        FR_TRY(try_spacing(bins, (spacing){FR_FLOAT64, FR_FLOAT64, low - margin, high + margin},
                           &found));
    if (!found && margin > 0) {
        /* Several units in the last place for each bin, even if one side is cut off. */
        margin = fmax(margin, ldexp(4 * DBL_EPSILON, ilogb(low)) * (double)bins->count);
        even = (spacing){FR_FLOAT64, FR_FLOAT64, fmax(low - margin, -DBL_MAX),
                         fmin(high + margin, DBL_MAX)};
        FR_TRY(try_spacing(bins, even, &found));
    }
    if (!found)
        return fr_fail(FR_ERROR_VALUE,
                       "%s: Too many bins for data range. Cannot create %" PRId64
                       " finite-sized bins from %.17g to %.17g",
                       operation, bins->count, low, high);
    *edges = found;
    return FR_OK;
}
