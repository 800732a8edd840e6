/* From sums to what the caller asked for: a density, another type, or `out`. */
#ifndef FR_OPS_HISTOGRAM_FINISH_H
#define FR_OPS_HISTOGRAM_FINISH_H

#include "core/tensor.h"

/* As fr_histogram_finish, with arguments that are known to be sound. May return `sums` itself. */
fr_status fr_finish_sums(const char *operation, const fr_tensor *sums, int dimensions,
                         const fr_tensor *const *edges, const fr_histogram_options *options,
                         fr_tensor **counts);

#endif
