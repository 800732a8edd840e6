/* Checking columns, and finding their extent. */
#ifndef FR_OPS_HISTOGRAM_COLUMN_H
#define FR_OPS_HISTOGRAM_COLUMN_H

#include "core/tensor.h"

/* That there are from 1 to FR_MAX_DIMS real columns, of one shape. */
fr_status fr_check_samples(const char *operation, int dimensions, const fr_column *samples);
/* That `weights` has no values, or the shape of `samples`. */
fr_status fr_check_weights(const char *operation, const fr_column *weights,
                           const fr_tensor *samples);

typedef struct fr_extent {
    fr_number low, high; /* of the column's type; NaN if a value is */
    bool is_empty;
} fr_extent;

fr_status fr_find_extent(const char *operation, const fr_column *column, fr_extent *extent);

#endif
