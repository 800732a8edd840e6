/* Many 8- or 16-bit integers are counted by value, and only the totals are put into bins. */
#ifndef FR_CPU_HISTOGRAM_SMALL_INTEGERS_H
#define FR_CPU_HISTOGRAM_SMALL_INTEGERS_H

#include "devices/cpu/state.h"

/* Returns FR_UNSUPPORTED, having done nothing, for any other histogram. */
fr_status fr_count_small_integers(const fr_histogram_args *args);

#endif
