/* Quantiles of a histogram, taking each bin's weight to be spread evenly over it. */
#include <math.h>

#include "base/error.h"
#include "base/float_mode.h"
#include "ops/histogram/state.h"
#include "ops/transfer.h"

/* `totals[s]` is the weight in the slots up to s, of which the first and last are the flow bins. */
static double find_quantile(const double *totals, const double *edges, int64_t bins, double q) {
    double target = q * totals[bins + 1];
    /* The first slot that reaches the target, and is not empty. */
    int64_t slot = 0;
    for (int64_t left = bins + 2; left > 0; left /= 2)
        if (totals[slot + left / 2] < target || totals[slot + left / 2] == 0)
            slot += left - left / 2;
    if (slot == 0 || slot > bins)
        return slot == 0 ? -INFINITY : INFINITY;
    double share = (target - totals[slot - 1]) / (totals[slot] - totals[slot - 1]);
    double left = edges[slot - 1], right = edges[slot];
    if (share == 0 || share == 1 || left == right)
        return share == 0 ? left : right;
    return isfinite(right - left) ? fmin(left + share * (right - left), right)
                                  : left * (1 - share) + right * share;
}

static fr_status accumulate(double *values, int64_t bins, bool flow) {
    if (!flow)
        values[0] = values[bins + 1] = 0;
    for (int64_t slot = 0; slot < bins + 2; slot++) {
        if (!(values[slot] >= 0))
            return fr_fail(FR_ERROR_VALUE,
                           "quantile: a bin's weight is %g, but none may be negative",
                           values[slot]);
        values[slot] += slot > 0 ? values[slot - 1] : 0;
    }
    if (values[bins + 1] == 0 || isinf(values[bins + 1]))
        return fr_fail(FR_ERROR_VALUE, "quantile: the histogram is %s",
                       values[bins + 1] == 0 ? "empty" : "of infinite weight");
    return FR_OK;
}

fr_status fr_histogram_quantiles(fr_histogram_state *state, const fr_tensor *q, bool flow,
                                 fr_tensor **result) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("quantile", state);
    FR_REQUIRE("quantile", q);
    FR_REQUIRE("quantile", result);
    FR_TRY(fr_check_real("quantile: q", q));
    if (state->dimensions != 1)
        return fr_fail(FR_ERROR_VALUE, "quantile: the histogram has %d axes; project it onto one",
                       state->dimensions);
    FR_LOCAL(totals);
    FR_LOCAL(quantiles);
    int64_t bins = state->shape[0] - 2;
    FR_TRY(fr_tensor_convert(q, FR_FLOAT64, NULL, &quantiles));
    FR_LOCK_STATE(state);
    FR_TRY(fr_tensor_convert(state->contents.values, FR_FLOAT64, NULL, &totals));
    FR_TRY(accumulate(fr_tensor_data(totals), bins, flow));
    double *values = fr_tensor_data(quantiles);
    for (int64_t i = 0; i < quantiles->count; i++) {
        if (!(values[i] >= 0 && values[i] <= 1))
            return fr_fail(FR_ERROR_VALUE, "quantile: q must be from 0 to 1, not %g", values[i]);
        values[i] =
            find_quantile(fr_tensor_data(totals), fr_tensor_data(state->edges[0]), bins, values[i]);
    }
    *result = fr_pass_on(&quantiles);
    return FR_OK;
}
