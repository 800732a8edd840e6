/* Chooses how an axis finds its samples' slots, and proves the choice on its thresholds. */
#ifndef FR_CPU_HISTOGRAM_LOCATOR_H
#define FR_CPU_HISTOGRAM_LOCATOR_H

#include "base/size.h"
#include "devices/cpu/state.h"

/* Takes the locator's tables from the arena. `samples` says how much preparing is worth while.
 * While the arena only measures, `locator` is not used. */
void fr_plan_locator(const fr_histogram_axis *axis, int64_t samples, fr_arena *arena,
                     fr_locator *locator);

#endif
