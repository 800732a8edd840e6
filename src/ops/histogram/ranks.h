/* Order statistics of samples that stay on their device. Each is a few histograms, over a range
 * that narrows. */
#ifndef FR_OPS_HISTOGRAM_RANKS_H
#define FR_OPS_HISTOGRAM_RANKS_H

#include "core/tensor.h"

/* The samples from `low` to `high`. Doubles hold those exactly. */
typedef struct fr_sample_range {
    const char *operation;
    const fr_column *samples;
    double low, high;
} fr_sample_range;

fr_status fr_count_within(const fr_sample_range *range, int64_t *count);
/* The sample that would be at `rank` if they were sorted. */
fr_status fr_select_within(const fr_sample_range *range, int64_t rank, double *value);

#endif
