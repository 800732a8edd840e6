/* What the named rules need to know about samples, which are finite host doubles. */
#ifndef FR_OPS_HISTOGRAM_STATISTICS_H
#define FR_OPS_HISTOGRAM_STATISTICS_H

#include <stdint.h>

typedef struct fr_moments {
    double deviation, skewness;
} fr_moments;

/* Of the samples times `unit`, a power of two that keeps their cubes in range. */
fr_moments fr_find_moments(const double *x, int64_t count, double unit);

/* The values that would be at `rank` and just after it, if sorted. Reorders them, in linear time.
 */
void fr_find_ranked(double *x, int64_t count, int64_t rank, double found[2]);

void fr_sort_doubles(double *x, int64_t count);

#endif
