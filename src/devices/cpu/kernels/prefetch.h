/* How far ahead a product kernel asks for weights. Hardware prefetchers alone leave a quarter of
 * the memory's speed unused when there are few terms. */
#ifndef FR_CPU_PREFETCH_H
#define FR_CPU_PREFETCH_H

#include "devices/cpu/kernels/variant.h"

/* In bytes, when panels are read one after another. */
enum { FR_PREFETCH_ALONG_PANELS = 8192 };

/* In bytes, when a strip's panels are read side by side, with `groups_left` still to go. Past the
 * end of its panel, each stream goes on in the next strip. */
FR_INLINE int64_t fr_prefetch_across_panels(const fr_weights *weights, int64_t groups_left) {
    const int64_t distance = 1024;
    return groups_left * FR_GROUP_BYTES > distance
               ? distance
               : distance + (FR_STRIP_PANELS - 1) * weights->panel_stride;
}

#endif
