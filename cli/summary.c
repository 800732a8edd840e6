#include "summary.h"

#include <float.h>
#include <math.h>

enum { PIECE = 1 << 20, LONGEST_ROW = 1 << 22 };

typedef struct survey {
    summary *result;
    fr_histogram_state *histogram;
    int64_t row_length; /* 0 unless the tensor could be a weight */
    double energy, int8_noise, int4_noise;
} survey;

typedef fr_status (*visitor)(survey *work, const fr_tensor *piece);

static fr_status visit(const fr_file *file, const fr_file_entry *entry, visitor each,
                       survey *work) {
    int64_t step = work->row_length ? (PIECE / work->row_length + 1) * work->row_length : PIECE;
    fr_status status = FR_OK;
    for (int64_t first = 0; first < entry->count && status == FR_OK; first += step) {
        fr_tensor *piece = NULL;
        status =
            fr_file_read_range(file, entry->name, first,
                               step < entry->count - first ? step : entry->count - first, &piece);
        if (status == FR_OK)
            status = each(work, piece);
        fr_tensor_release(piece);
    }
    return status;
}

static fr_status include_values(summary *result, const fr_tensor *values, bool *are_finite) {
    fr_tensor *doubles;
    fr_status status = fr_tensor_convert(values, FR_FLOAT64, NULL, &doubles);
    if (status != FR_OK)
        return status;
    const double *first = fr_tensor_data(doubles), *end = first + fr_tensor_size(doubles);
    for (const double *value = first; value < end; value++) {
        *are_finite &= isfinite(*value);
        if (isfinite(*value)) {
            result->low = fmin(result->low, *value);
            result->high = fmax(result->high, *value);
        }
    }
    fr_tensor_release(doubles);
    return FR_OK;
}

/* Only a piece whose extremes are not finite has to be searched. */
static fr_status extend_range(survey *work, const fr_tensor *piece) {
    fr_tensor *extremes = NULL;
    bool are_finite = true;
    fr_status status = fr_column_extremes(&(fr_column){.values = piece}, &extremes);
    if (status == FR_OK)
        status = include_values(work->result, extremes, &are_finite);
    fr_tensor_release(extremes);
    return are_finite ? status : include_values(work->result, piece, &are_finite);
}

static fr_status count(survey *work, const fr_tensor *piece) {
    return fr_histogram_fill(work->histogram, &(fr_column){.values = piece}, NULL);
}

/* The edges are given, since a range may be too narrow to divide, or a single value. */
static fr_status start_histogram(survey *work) {
    double low = isnan(work->result->low) ? 0 : work->result->low,
           high = fmax(work->result->high, low);
    double edges[SUMMARY_BINS + 1] = {low};
    for (int i = 1; i <= SUMMARY_BINS; i++)
        edges[i] = fmin(
            fmax(low / SUMMARY_BINS * (SUMMARY_BINS - i) + high / SUMMARY_BINS * i, edges[i - 1]),
            high);
    edges[SUMMARY_BINS] = high;
    fr_tensor *wrapped = NULL;
    fr_status status = fr_tensor_wrap(
        &(fr_host_array){edges, FR_FLOAT64, 1, .shape = &(int64_t){SUMMARY_BINS + 1}}, &wrapped);
    if (status == FR_OK)
        status = fr_histogram_create(1, &(fr_bins){.edges = wrapped}, NULL, &work->histogram);
    fr_tensor_release(wrapped);
    return status;
}

static fr_status read_histogram(survey *work, bool are_floats) {
    fr_tensor *cells;
    fr_status status = fr_histogram_read(work->histogram, FR_HISTOGRAM_VALUES, true, &cells);
    if (status != FR_OK)
        return status;
    const int64_t *counts = fr_tensor_data(cells), below = counts[0],
                  above = counts[SUMMARY_BINS + 1];
    for (int i = 0; i < SUMMARY_BINS; i++)
        work->result->counts[i] = counts[i + 1];
    /* An integer can lie just past the double that is nearest to it. */
    work->result->counts[0] += are_floats ? 0 : below;
    work->result->counts[SUMMARY_BINS - 1] += are_floats ? 0 : above;
    work->result->infinities = are_floats ? below + above : 0;
    fr_tensor_release(cells);
    return fr_histogram_nan_count(work->histogram, &work->result->nans);
}

/* `other` may be NULL, for zeros. */
static double squared_distance(const fr_tensor *floats, const fr_tensor *other) {
    const float *a = fr_tensor_data(floats), *b = other ? fr_tensor_data(other) : NULL;
    double sum = 0;
    for (int64_t i = 0, size = fr_tensor_size(floats); i < size; i++) {
        double difference = (double)a[i] - (b ? (double)b[i] : 0);
        sum += difference * difference;
    }
    return sum;
}

static fr_status add_noise(const fr_tensor *weight, fr_dtype dtype, double *noise) {
    fr_linear_options options = FR_OPTIONS(fr_linear_options);
    options.weight_dtype = dtype;
    fr_linear *layer = NULL;
    fr_tensor *rounded = NULL;
    fr_status status = fr_linear_create(weight, &options, &layer);
    if (status == FR_OK)
        status = fr_linear_dequantize(layer, &rounded);
    if (status == FR_OK)
        *noise += squared_distance(weight, rounded);
    fr_tensor_release(rounded);
    fr_linear_release(layer);
    return status;
}

static fr_status measure_rounding(survey *work, const fr_tensor *piece) {
    int64_t shape[] = {fr_tensor_size(piece) / work->row_length, work->row_length};
    fr_tensor *floats = NULL, *weight = NULL;
    fr_status status = fr_tensor_convert(piece, FR_FLOAT32, NULL, &floats);
    if (status == FR_OK)
        status = fr_tensor_wrap(
            &(fr_host_array){fr_tensor_data(floats), FR_FLOAT32, 2, .shape = shape}, &weight);
    if (status == FR_OK)
        status = add_noise(weight, FR_INT8, &work->int8_noise);
    if (status == FR_OK)
        status = add_noise(weight, FR_INT4, &work->int4_noise);
    if (status == FR_OK)
        work->energy += squared_distance(weight, NULL);
    fr_tensor_release(weight);
    fr_tensor_release(floats);
    return status;
}

fr_status summarize(const fr_file *file, const fr_file_entry *entry, summary *result) {
    *result = (summary){.low = NAN, .high = NAN, .int8_error = NAN, .int4_error = NAN};
    if (entry->count == 0 || entry->dtype == FR_DTYPE_DEFAULT || entry->dtype == FR_COMPLEX64)
        return FR_OK;
    bool are_floats = entry->dtype >= FR_FLOAT16;
    survey work = {.result = result};
    fr_status status = visit(file, entry, extend_range, &work);
    if (status == FR_OK)
        status = start_histogram(&work);
    if (status == FR_OK)
        status = visit(file, entry, count, &work);
    if (status == FR_OK)
        status = read_histogram(&work, are_floats);
    fr_histogram_release(work.histogram);

    bool is_finite =
        !result->nans && !result->infinities && fmax(-result->low, result->high) <= FLT_MAX;
    if (status != FR_OK || !are_floats || !is_finite || entry->ndim < 2 ||
        entry->count / entry->shape[0] > LONGEST_ROW)
        return status;
    work.row_length = entry->count / entry->shape[0];
    status = visit(file, entry, measure_rounding, &work);
    result->int8_error = work.energy > 0 ? sqrt(work.int8_noise / work.energy) : 0;
    result->int4_error = work.energy > 0 ? sqrt(work.int4_noise / work.energy) : 0;
    return status;
}
