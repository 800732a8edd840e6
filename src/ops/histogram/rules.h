/* NumPy's rules for choosing a number of bins. */
#ifndef FR_OPS_HISTOGRAM_RULES_H
#define FR_OPS_HISTOGRAM_RULES_H

#include "ops/histogram/edges.h"

fr_status fr_check_rule(const char *operation, const char *name);

/* Sets the count of `bins`, whose other members are set. */
fr_status fr_apply_rule(const char *operation, const char *name, const fr_column *samples,
                        fr_even_bins *bins);

#endif
