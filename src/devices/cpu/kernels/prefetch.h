/* How far ahead a product kernel asks for weights. Hardware prefetchers alone leave a quarter of
 * the memory's speed unused when there are few terms. */
#ifndef FR_CPU_PREFETCH_H
#define FR_CPU_PREFETCH_H

#include "devices/cpu/kernels/variant.h"

/* In bytes, when panels are read one after another. */
enum { FR_PREFETCH_ALONG_PANELS = 8192 };

/* In bytes, when some panels are read side by side, with `groups_left` still to go. Past the end of
 * its panel, each stream goes on in the next such block. */
FR_INLINE int64_t fr_prefetch_across(int panels, int64_t panel_stride, int64_t groups_left) {
    const int64_t distance = 4096 / panels;
    return groups_left * FR_GROUP_BYTES > distance ? distance
                                                   : distance + (panels - 1) * panel_stride;
}

#endif
