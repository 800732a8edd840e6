/* How a histogram is cut into tasks. */
#ifndef FR_CPU_HISTOGRAM_PLAN_H
#define FR_CPU_HISTOGRAM_PLAN_H

#include "devices/cpu/reader.h"

/* All private tables together. */
enum { FR_TABLE_BUDGET = 12 << 20 };

typedef enum fr_division {
    FR_BY_SAMPLES, /* each worker fills a whole table, and they are merged at the end */
    FR_BY_ROWS,    /* each task has some rows, with their samples and their cells */
    FR_BY_CELLS /* each worker reads every sample, and adds those of its own part of the result */
} fr_division;

typedef struct fr_histogram_plan {
    fr_division division;
    int32_t workers;
    int32_t copies; /* in a private table, or 0 to add straight to the result */
    int64_t samples, cells;
    int64_t span; /* the most cells in a table */
    /* FR_BY_ROWS cuts the first kept axis that is longer than 1. */
    int lead_axis;
    int64_t lead_length, task_length;
} fr_histogram_plan;

fr_histogram_plan fr_plan_histogram(const fr_histogram_args *args, const fr_region *region);

#endif
