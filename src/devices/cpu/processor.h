/* What this processor is, and which kernels it can run. */
#ifndef FR_CPU_PROCESSOR_H
#define FR_CPU_PROCESSOR_H

#include "devices/cpu/kernels/kernels.h"

/* The `index`th set of kernels that can run here, from the best to the portable one; then NULL. */
const fr_kernels *fr_runnable_kernels(int index);

/* The best kernels that can run here using only the features of the instruction set `limit`.
 * NULL and "" set no limit. */
fr_status fr_pick_kernels(const char *limit, const fr_kernels **kernels);

/* Leaves `name` alone if the processor does not say. */
void fr_name_processor(char *name, size_t capacity);
int64_t fr_l2_cache_bytes(void);

#endif
