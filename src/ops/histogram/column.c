#include "ops/histogram/column.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/number.h"
#include "core/dispatch.h"
#include "core/layout.h"
#include "ops/transfer.h"

static fr_status check_shape(const char *operation, const char *name, const fr_tensor *tensor,
                             const char *model_name, const fr_tensor *model) {
    if (fr_tensor_has_shape(tensor, model->view.ndim, model->view.shape))
        return FR_OK;
    return fr_fail(FR_ERROR_VALUE, "%s: %s must have the same shape as %s, %s, not %s", operation,
                   name, model_name, fr_shape_phrase(model->view.ndim, model->view.shape).text,
                   fr_shape_phrase(tensor->view.ndim, tensor->view.shape).text);
}

static fr_status check_mask(const char *operation, const fr_column *column) {
    if (!column->missing)
        return FR_OK;
    if (column->missing->view.dtype != FR_BOOL)
        return fr_fail(FR_ERROR_TYPE, "%s: a mask must be bool, not %s", operation,
                       fr_dtypes[column->missing->view.dtype].name);
    return check_shape(operation, "a mask", column->missing, "its values", column->values);
}

fr_status fr_check_samples(const char *operation, int dimensions, const fr_column *samples) {
    if (dimensions < 1 || dimensions > FR_MAX_DIMS)
        return fr_fail(FR_ERROR_VALUE, "%s: the samples must have from 1 to %d dimensions, not %d",
                       operation, FR_MAX_DIMS, dimensions);
    FR_REQUIRE(operation, samples);
    for (const fr_column *column = samples; column < samples + dimensions; column++) {
        FR_REQUIRE(operation, column->values);
        if (fr_check_real("the samples", column->values) != FR_OK)
            return fr_fail(FR_ERROR_TYPE, "%s: %s", operation, fr_last_error());
        FR_TRY(check_mask(operation, column));
        if (!fr_tensor_has_shape(column->values, samples->values->view.ndim,
                                 samples->values->view.shape))
            return fr_fail(
                FR_ERROR_VALUE,
                "%s: %s must have the same length and shape, but one has %s and another %s",
                operation, dimensions == 2 ? "x and y" : "the columns",
                fr_shape_phrase(samples->values->view.ndim, samples->values->view.shape).text,
                fr_shape_phrase(column->values->view.ndim, column->values->view.shape).text);
    }
    return FR_OK;
}

fr_status fr_check_weights(const char *operation, const fr_column *weights,
                           const fr_tensor *samples) {
    if (!weights->values)
        return FR_OK;
    FR_TRY(check_shape(operation, "weights", weights->values, "the samples", samples));
    return check_mask(operation, weights);
}

/* Two values of the compared type, on the host, as fr_extent_args describes. */
static fr_status find_extremes(const char *operation, const fr_column *column,
                               fr_tensor **extremes) {
    const fr_tensor *values = column->values;
    fr_dtype dtype = fr_compared_dtype(values->view.dtype);
    FR_LOCAL(result);
    FR_TRY(fr_tensor_empty(values->queue, dtype, 1, &(int64_t){2}, &result));
    fr_extent_args args = {sizeof args, &values->view, fr_view_of(column->missing), &result->view,
                           column->nan_is_missing};
    FR_TRY(fr_dispatch(&(fr_launch){
        .operation = operation,
        .primitive = FR_PRIMITIVE_EXTENT,
        .args = &args,
        FR_OPERANDS({"the data", values}, {"its mask", column->missing}, {"the result", result}),
    }));
    return fr_tensor_to_array(result, dtype, extremes);
}

fr_status fr_find_extent(const char *operation, const fr_column *column, fr_extent *extent) {
    *extent = (fr_extent){.is_empty = true};
    if (column->values->count == 0)
        return FR_OK;
    FR_LOCAL(extremes);
    FR_TRY(find_extremes(operation, column, &extremes));
    extent->low = fr_number_at(fr_tensor_data(extremes), extremes->view.dtype, 0);
    extent->high = fr_number_at(fr_tensor_data(extremes), extremes->view.dtype, 1);
    extent->low.dtype = extent->high.dtype = column->values->view.dtype;
    extent->is_empty = fr_number_less(extent->high, extent->low);
    return FR_OK;
}

fr_status fr_column_extremes(const fr_column *column, fr_tensor **extremes) {
    FR_USE_IEEE_FLOATS();
    FR_TRY(fr_check_samples("extremes", 1, column));
    FR_REQUIRE("extremes", extremes);
    fr_extent extent;
    FR_TRY(fr_find_extent("extremes", column, &extent));
    fr_dtype dtype = column->values->view.dtype, compared = fr_compared_dtype(dtype);
    FR_LOCAL(pair);
    FR_TRY(fr_tensor_empty(NULL, compared, 1, &(int64_t){extent.is_empty ? 0 : 2}, &pair));
    for (int64_t end = 0; end < pair->count; end++)
        fr_number_put(fr_tensor_data(pair), compared, end, end ? extent.high : extent.low);
    return fr_tensor_convert(pair, dtype, column->values->queue, extremes);
}
