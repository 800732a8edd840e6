/* Turns edges into thresholds: for each, the least sample that lies past it. */
#ifndef FR_OPS_HISTOGRAM_THRESHOLDS_H
#define FR_OPS_HISTOGRAM_THRESHOLDS_H

#include "core/tensor.h"

/* As in fr_histogram_axis. Zeros are a valid value to free. */
typedef struct fr_thresholds {
    int64_t bins;
    void *values;
    int64_t count;
    fr_dtype dtype;
} fr_thresholds;

/* For samples of type `dtype`, from host edges. Does nothing if `thresholds` already serve. */
fr_status fr_make_thresholds(const fr_tensor *edges, fr_dtype dtype, fr_thresholds *thresholds);
void fr_free_thresholds(fr_thresholds *thresholds);

#endif
