#include "ops/histogram/thresholds.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/size.h"
#include "ops/transfer.h"

/* Each of these finds the least value of its type that is at least `edge`, or if `strictly`, more
 * than it. They return false if there is none. */

static bool least_double(fr_number edge, bool strictly, double *least) {
    bool falls_short = edge.excess > 0 || (strictly && edge.excess == 0);
    *least = falls_short ? nextafter(edge.value, INFINITY) : edge.value;
    return !falls_short || edge.value < INFINITY;
}

static float round_up_to_float(double value) {
    float near = (float)value;
    uint32_t step = (double)near < value ? (value > 0 ? 1 : UINT32_MAX) : 0;
    return fr_bits_float(fr_float_bits(near) + step);
}

static bool least_integer(fr_number edge, bool strictly, fr_dtype dtype, uint64_t *bits) {
    bool is_signed = dtype == FR_INT64;
    fr_number lowest = fr_number_of(is_signed ? -0x1p63 : 0);
    fr_number highest = {is_signed ? 0x1p63 : 0x1p64, -1, 0};
    if (fr_number_less(edge, lowest)) {
        *bits = fr_number_bits(lowest);
        return true;
    }
    if (strictly ? !fr_number_less(edge, highest) : fr_number_less(highest, edge))
        return false;
    /* Converting drops any fraction, which leaves a positive edge's floor. */
    *bits = fr_number_bits(edge);
    double whole = fabs(edge.value) < 0x1p53 ? (double)(int64_t)edge.value : edge.value;
    *bits += whole < edge.value || (strictly && whole == edge.value);
    return true;
}

/* For magnitudes below 2^51, in a form that compilers vectorise. */
static int64_t round_up_to_integer(double value) {
    const double rounder = 0x1.8p52; /* doubles near it are the integers, and their bits count up */
    double shifted = value + rounder, short_by = shifted - rounder - value;
    uint64_t bits, sign;
    memcpy(&bits, &shifted, sizeof bits);
    memcpy(&sign, &short_by, sizeof sign);
    return (int64_t)(bits - UINT64_C(0x4338000000000000) + (sign >> 63));
}

/* Does the usual cases' inner edges quickly. Returns how many it did. */
static int64_t put_inner_thresholds(fr_thresholds *made, const void *edges, fr_dtype dtype) {
    const double *doubles = edges;
    int64_t count = made->bins;
    if (dtype == made->dtype) {
        memcpy(made->values, edges, (size_t)(count * fr_dtypes[dtype].size));
    } else if (dtype == FR_FLOAT64 && made->dtype == FR_FLOAT32) {
        for (int64_t i = 0; i < count; i++)
            ((float *)made->values)[i] = round_up_to_float(doubles[i]);
    } else if (dtype == FR_FLOAT64 && made->dtype == FR_INT64 && count > 0 &&
               doubles[0] > -0x1p51 && doubles[count] < 0x1p51) {
        int64_t *thresholds = made->values;
        for (int64_t i = 0; i < count; i++)
            thresholds[i] = round_up_to_integer(doubles[i]);
    } else {
        return 0;
    }
    return count;
}

static bool put_threshold(fr_thresholds *made, int64_t index, fr_number edge) {
    /* The last bin holds its right edge. */
    bool strictly = index == made->bins;
    if (fr_dtypes[made->dtype].kind != FR_KIND_FLOAT)
        return least_integer(edge, strictly, made->dtype, (uint64_t *)made->values + index);
    double least;
    bool exists = least_double(edge, strictly, &least);
    if (made->dtype == FR_FLOAT32)
        ((float *)made->values)[index] = round_up_to_float(least);
    else
        ((double *)made->values)[index] = least;
    return exists;
}

fr_status fr_make_thresholds(const fr_tensor *edges, fr_dtype dtype, fr_thresholds *thresholds) {
    fr_thresholds made = {.bins = fr_max(edges->count - 1, 0), .dtype = fr_compared_dtype(dtype)};
    if (thresholds->dtype == made.dtype)
        return FR_OK;
    FR_LOCAL(wide);
    fr_dtype edge_dtype = fr_compared_dtype(edges->view.dtype);
    FR_TRY(fr_tensor_to_array(edges, edge_dtype, &wide));
    const void *values = fr_tensor_data(wide);
    size_t size = (size_t)fr_dtypes[made.dtype].size;
    made.values = fr_allocate((size_t)edges->count * size, "the bins' thresholds");
    if (!made.values)
        return FR_ERROR_MEMORY;

    made.count = put_inner_thresholds(&made, values, edge_dtype);
    while (made.count < edges->count &&
           put_threshold(&made, made.count, fr_number_at(values, edge_dtype, made.count)))
        made.count++;
    fr_free_thresholds(thresholds);
    *thresholds = made;
    return FR_OK;
}

void fr_free_thresholds(fr_thresholds *thresholds) {
    fr_free(thresholds->values);
    *thresholds = (fr_thresholds){0};
}
