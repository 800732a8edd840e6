/* CPU threads. */
#ifndef FR_CORE_PARALLEL_H
#define FR_CORE_PARALLEL_H

#include <ferrule/plugin.h>

/* As fr_host describes it. */
void fr_parallel_for(int64_t count, int32_t workers, fr_task task, void *context);

/* The processors that this process's affinity allows. */
int fr_affinity_cores(void);

#endif
