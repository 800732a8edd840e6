#include "ops/histogram/ranks.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/floats.h"
#include "element/keys.h"
#include "ops/histogram/sums.h"
#include "ops/transfer.h"

enum { BINS = 2048 };

static const uint64_t SIGN = UINT64_C(1) << 63;

static uint64_t key_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return fr_key_of_float(bits, SIGN);
}

static double value_of(uint64_t key) {
    double value;
    memcpy(&value, &(uint64_t){fr_float_of_key(key, SIGN)}, sizeof value);
    return value;
}

static fr_status count_between(const fr_sample_range *range, double *edges, int64_t bins,
                               int64_t *counts) {
    const fr_tensor *values = range->samples->values;
    FR_LOCAL(wrapped);
    FR_LOCAL(sums);
    fr_thresholds thresholds __attribute__((cleanup(fr_free_thresholds))) = {0};
    FR_TRY(fr_tensor_wrap(&(fr_host_array){edges, FR_FLOAT64, 1, .shape = &(int64_t){bins + 1}},
                          &wrapped));
    FR_TRY(fr_make_thresholds(wrapped, values->view.dtype, &thresholds));
    FR_TRY(fr_tensor_zeros(values->queue, FR_INT64, 1, &bins, &sums));
    FR_TRY(fr_add_samples(
        &(fr_binning){range->operation, 1, range->samples, &thresholds, .sums = sums},
        &(double){0}));
    return fr_tensor_read(sums, FR_INT64, counts);
}

fr_status fr_count_within(const fr_sample_range *range, int64_t *count) {
    return count_between(range, (double[]){range->low, range->high}, 1, count);
}

/* The least value of a type that is at least this. */
static double round_up(fr_dtype dtype, double value) {
    if (fr_compared_dtype(dtype) != FR_FLOAT32)
        return dtype == FR_FLOAT64 ? value : ceil(value);
    float near = (float)value;
    return (double)((double)near < value ? nextafterf(near, INFINITY) : near);
}

fr_status fr_select_within(const fr_sample_range *range, int64_t rank, double *value) {
    fr_dtype dtype = range->samples->values->view.dtype;
    double edges[BINS + 1];
    int64_t counts[BINS];
    for (uint64_t first = key_of(range->low), last = key_of(range->high);;) {
        *value = round_up(dtype, value_of(first));
        if (round_up(dtype, nextafter(*value, INFINITY)) > value_of(last))
            return FR_OK;
        uint64_t step = (last - first) / BINS + 1;
        int64_t bins = (int64_t)((last - first) / step) + 1, bin = 0;
        for (int64_t i = 0; i <= bins; i++)
            edges[i] = value_of(i < bins ? first + (uint64_t)i * step : last);
        FR_TRY(count_between(range, edges, bins, counts));
        for (; bin + 1 < bins && rank >= counts[bin]; bin++)
            rank -= counts[bin];
        first += (uint64_t)bin * step;
        last = bin + 1 < bins ? first + step - 1 : last;
    }
}
