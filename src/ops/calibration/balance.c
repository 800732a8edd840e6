/* Rounding a weight costs in proportion to the input that it meets, and the other way about. With a
 * feature's input scaled by s and its column by 1 / s, both errors go as
 * sum(x^2 s^2) * sum(w^2 / s^2), which is least at s = sqrt(w / x). */
#include <math.h>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/size.h"
#include "ops/linear_form.h"
#include "ops/transfer.h"

enum { PIECE = 1 << 16 };

/* Scales are at most 1, so that no input overflows. */
static const double LEAST_SCALE = 0x1p-12;
/* A feature that was quiet in the samples may not always be. */
static const double LEAST_SHARE_OF_MEAN = 0.125;
/* A row's step is set by its largest weights, and a layer copes with large inputs by itself. So
 * large inputs may raise a column only this far over the usual one. */
static const double MOST_RISE = 1.4;
/* Scales that are all within this of the largest gain too little to repay their multiplication. */
static const double EVEN = 0.8;

static fr_status sum_squares(const fr_tensor *weight, double *sums) {
    int64_t rows = weight->view.shape[0], depth = weight->view.shape[1];
    int64_t step = fr_max(PIECE / fr_max(depth, 1), 16);
    for (int64_t first = 0; first < rows; first += step) {
        int64_t shape[] = {fr_min(step, rows - first), depth};
        fr_view layout = weight->view;
        layout.offset += first * layout.strides[0];
        layout.shape = shape;
        FR_LOCAL(piece);
        FR_LOCAL(floats);
        FR_TRY(fr_tensor_view(weight, &layout, &piece));
        FR_TRY(fr_tensor_to_array(piece, FR_FLOAT32, &floats));
        const float *row = fr_tensor_data(floats);
        for (int64_t n = 0; n < shape[0]; n++, row += depth)
            for (int64_t k = 0; k < depth; k++)
                sums[k] += (double)row[k] * (double)row[k];
    }
    return FR_OK;
}

/* From each column's sum of squares, in place. */
static void find_scales(double *values, const float *inputs, int64_t depth) {
    double least_input = 0, usual_square = 0, largest = 0, least = 1;
    for (int64_t k = 0; inputs && k < depth; k++)
        least_input += (double)inputs[k] * LEAST_SHARE_OF_MEAN / (double)depth;
    /* A scaled column's size is sqrt(w * x). */
    for (int64_t k = 0; inputs && k < depth; k++)
        usual_square += sqrt(values[k]) * fmax((double)inputs[k], least_input) / (double)depth;
    for (int64_t k = 0; k < depth; k++) {
        double size = sqrt(values[k]);
        values[k] = inputs && usual_square > 0
                        ? fmax(sqrt(size / fmax((double)inputs[k], least_input)),
                               size / (MOST_RISE * sqrt(usual_square)))
                        : sqrt(size);
        largest = fmax(largest, values[k]);
    }
    for (int64_t k = 0; k < depth; k++) {
        values[k] = largest > 0 ? fmax(values[k] / largest, LEAST_SCALE) : 1;
        least = fmin(least, values[k]);
    }
    for (int64_t k = 0; least > EVEN && k < depth; k++)
        values[k] = 1;
}

fr_status fr_balance(const fr_tensor *weight, const fr_tensor *input_rms, fr_tensor **scales) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("balance", weight);
    FR_REQUIRE("balance", scales);
    FR_TRY(fr_check_real("balance: weight", weight));
    FR_TRY(fr_check_weight_shape("balance", &weight->view, FR_ACTIVATION_NONE));
    int64_t depth = weight->view.shape[1];
    FR_LOCAL(inputs);
    FR_LOCAL(sums);
    if (input_rms)
        FR_TRY(
            fr_read_features("balance: input_rms", input_rms, FR_MAXIMA, &weight->view, &inputs));
    FR_TRY(fr_tensor_zeros(NULL, FR_FLOAT64, 1, &depth, &sums));
    double *values = fr_tensor_data(sums);
    FR_TRY(sum_squares(weight, values));
    for (int64_t k = 0; k < depth; k++)
        if (!isfinite(values[k]))
            return fr_fail(
                FR_ERROR_VALUE,
                "balance: column %lld of the weight holds %s as a float32, but must be finite",
                (long long)k, isnan(values[k]) ? "NaN" : "infinity");
    find_scales(values, inputs && inputs->count == depth ? fr_tensor_data(inputs) : NULL, depth);
    return fr_tensor_convert(sums, FR_FLOAT32, NULL, scales);
}
