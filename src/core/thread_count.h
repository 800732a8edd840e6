/* How many CPU threads to use. */
#ifndef FR_CORE_THREAD_COUNT_H
#define FR_CORE_THREAD_COUNT_H

#include <stdint.h>

/* fr_get_num_threads within this thread's limit, for callers that come after the check of the
 * environment. */
int32_t fr_thread_count(void);

/* A forked child often narrows its affinity, so it works the default out again. */
void fr_forget_default_thread_count(void);

#endif
