/* One worker's way from samples to a table: read a block, find its cells, and add. */
#ifndef FR_CPU_HISTOGRAM_COUNTER_H
#define FR_CPU_HISTOGRAM_COUNTER_H

#include "base/size.h"
#include "devices/cpu/histogram/table.h"
#include "devices/cpu/reader.h"

typedef struct fr_counter fr_counter;

/* Returns NULL while the arena only measures. `locators` has one for each axis. `rows` is a view
 * with no memory whose offsets are row numbers, or NULL if there is one row. */
fr_counter *fr_counter_lay_out(const fr_histogram_args *args, const fr_locator *locators,
                               const fr_view *rows, fr_arena *arena);

/* Returns how many samples the region holds. */
int64_t fr_counter_start(fr_counter *counter, const fr_region *region);

/* Adds the region's samples from `position` to `end`. Returns how many are NaN, if that is asked.
 */
int64_t fr_count(fr_counter *counter, const fr_table *table, int64_t position, int64_t end);

#endif
