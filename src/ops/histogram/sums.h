/* The one way from columns to the histogram primitive. */
#ifndef FR_OPS_HISTOGRAM_SUMS_H
#define FR_OPS_HISTOGRAM_SUMS_H

#include "ops/histogram/thresholds.h"

/* Checked samples and their bins. The rest is as in fr_histogram_args. */
typedef struct fr_binning {
    const char *operation;
    int dimensions;
    const fr_column *samples;
    const fr_thresholds *thresholds;
    fr_column weights;
    uint64_t kept_axes;
    fr_tensor *sums, *squares, *nan_count;
    bool may_stop; /* the sums are dropped after a failure */
} fr_binning;

/* The type in which weights of a type are summed. */
fr_dtype fr_sum_dtype(fr_dtype weights);

/* Adds the samples, or changes nothing if an integer sum would overflow. `reach` is a bound on the
 * magnitude of integer sums, which is kept up to date. INFINITY is always a valid one. */
fr_status fr_add_samples(const fr_binning *binning, double *reach);

#endif
