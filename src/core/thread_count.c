#include "core/thread_count.h"

#include <ferrule/ferrule.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/size.h"
#include "core/cgroup.h"
#include "core/parallel.h"

static atomic_int chosen_count, default_count; /* 0 until known */
static _Thread_local int own_count;            /* 0 for the process's */

static fr_status find_default(int *count) {
    char *end;
    const char *own = getenv("FERRULE_NUM_THREADS");
    if (own && *own) {
        long number = strtol(own, &end, 10);
        if (*end || number < 1 || number > FR_MAX_THREADS)
            return fr_fail(FR_ERROR_VALUE,
                           "FERRULE_NUM_THREADS must be a whole number from 1 to %d, not %s",
                           FR_MAX_THREADS, fr_quote(own).text);
        *count = (int)number;
        return FR_OK;
    }
    /* This one is a list whose first entry is ours. OpenMP itself reports a bad value. */
    const char *shared = getenv("OMP_NUM_THREADS");
    long number = shared ? strtol(shared, &end, 10) : 0;
    if (number < 1)
        number = (long)fr_min(fr_affinity_cores(), fr_cgroup_cores(""));
    *count = (int)fr_min(number, FR_MAX_THREADS);
    return FR_OK;
}

fr_status fr_get_num_threads(int *count) {
    FR_REQUIRE("get_num_threads", count);
    int known = atomic_load(&chosen_count);
    if (!known)
        known = atomic_load(&default_count);
    if (!known) {
        FR_TRY(find_default(&known));
        atomic_store(&default_count, known);
    }
    *count = known;
    return FR_OK;
}

fr_status fr_set_num_threads(int count) {
    if (count < 1 || count > FR_MAX_THREADS)
        return fr_fail(FR_ERROR_VALUE, "set_num_threads: the count must be from 1 to %d, not %d",
                       FR_MAX_THREADS, count);
    atomic_store(&chosen_count, count);
    return FR_OK;
}

int fr_use_threads(int count) {
    int earlier = own_count;
    own_count = (int)fr_max(0, fr_min(count, FR_MAX_THREADS));
    return earlier;
}

int32_t fr_thread_count(void) {
    int count = own_count;
    return count || fr_get_num_threads(&count) == FR_OK ? count : 1;
}

void fr_forget_default_thread_count(void) {
    atomic_store(&default_count, 0);
}
