/* Reference counts. */
#ifndef FR_BASE_REFERENCES_H
#define FR_BASE_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>

typedef atomic_long fr_references;

static inline void fr_add_reference(fr_references *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

/* Returns whether that was the last one. A sole owner has no rival, so it needs no locked write. */
static inline bool fr_drop_reference(fr_references *count) {
    return atomic_load_explicit(count, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif
