/* How a call is cut into tasks. A task is a block of rows by a run of strips. A worker prepares a
 * block for itself when it first meets it, so workers never wait for each other. */
#ifndef FR_CPU_LINEAR_PLAN_H
#define FR_CPU_LINEAR_PLAN_H

#include "devices/cpu/linear/layer.h"

typedef struct fr_plan {
    int32_t workers;
    int32_t block_rows;
    int64_t blocks;
    int64_t task_strips;
    int64_t tasks_per_block;
} fr_plan;

fr_plan fr_plan_linear(const fr_cpu_layer *layer, int64_t rows);

#endif
