/* The only file with OpenMP in it. Using OpenMP means sharing PyTorch's threads, not competing
 * with them. */
#include "core/parallel.h"

#include <ferrule/ferrule.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/float_mode.h"
#include "base/size.h"
#include "core/interrupt.h"
#include "core/thread_count.h"

/* Workers beyond this many share a range, which keeps the ranges small enough for the stack. */
enum { MOST_RANGES = 64 };

typedef struct range {
    _Alignas(FR_CACHE_LINE) atomic_int_fast64_t next;
    int64_t end;
} range;

/* OpenMP keeps a pool per calling thread. These are the team that this thread last asked for, and
 * how much of it the system would grant. */
static _Thread_local int team_asked, team_granted;

int fr_affinity_cores(void) {
    /* Unlike sched_getaffinity, this is right after OMP_PROC_BIND has pinned the calling thread. */
    return omp_get_num_procs();
}

static void *wait_at(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* OpenMP ends the process when it cannot start a thread, as under a memory or process limit. So
 * start them ourselves first, and settle for what is possible. */
static int startable_threads(int wanted) {
    pthread_t threads[FR_MAX_THREADS];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    int started = 0;
    pthread_mutex_lock(&gate);
    while (started < wanted && pthread_create(&threads[started], NULL, wait_at, &gate) == 0)
        started++;
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    pthread_mutex_destroy(&gate);
    return started;
}

/* Always the whole team, even for a small job: libgomp ends the threads that a smaller team leaves
 * out, and would have to start them again. */
static int team_size(void) {
    int wanted = fr_thread_count();
    if (wanted != team_asked) {
        /* Joined threads can still count against a limit for a moment, so ask for some spare and
         * use only half of a short supply. */
        int spare = (int)fr_min(2 * (int64_t)(wanted - 1), FR_MAX_THREADS);
        int started = startable_threads(spare);
        team_granted = started == spare ? wanted : (int)fr_min(wanted, 1 + started / 2);
        team_asked = wanted;
    }
    return team_granted;
}

static void abandon(range *ranges, int range_count) {
    for (int i = 0; i < range_count; i++)
        atomic_store_explicit(&ranges[i].next, ranges[i].end, memory_order_relaxed);
}

/* Worker 0 is the calling thread. */
static void drain(range *ranges, int range_count, int32_t worker, fr_task task, void *context) {
    for (int visited = 0; visited < range_count; visited++) {
        range *work = &ranges[(worker + visited) % range_count];
        while (atomic_load_explicit(&work->next, memory_order_relaxed) < work->end) {
            int64_t index = atomic_fetch_add_explicit(&work->next, 1, memory_order_relaxed);
            if (index < work->end)
                task(context, index, worker);
            if (worker == 0 && fr_is_interrupted())
                abandon(ranges, range_count);
        }
    }
}

void fr_parallel_for(int64_t count, int32_t workers, fr_task task, void *context) {
    workers = (int32_t)fr_min(workers, count);
    int team = workers > 1 ? team_size() : 1;
    if (team == 1) {
        for (int64_t index = 0; index < count && !fr_is_interrupted(); index++)
            task(context, index, 0);
        return;
    }

    range ranges[MOST_RANGES];
    int range_count = (int)fr_min(fr_min(workers, team), MOST_RANGES);
    for (int64_t i = 0, start = 0; i < range_count; i++) {
        atomic_init(&ranges[i].next, start);
        start += count / range_count + (i < count % range_count);
        ranges[i].end = start;
    }
    /* Results must not depend on which thread takes a task. */
    fr_float_mode mode = fr_get_float_mode();
#pragma omp parallel num_threads(team)
    {
        FR_USE_FLOAT_MODE(mode);
        int32_t worker = omp_get_thread_num();
        if (worker < workers)
            drain(ranges, range_count, worker, task, context);
    }
}

/* libgomp in a forked child waits for threads that are not there. Dissolving the forking thread's
 * pool first lets both processes start a new one. LLVM's runtime looks after itself. */
static void before_fork(void) {
#ifndef KMP_VERSION_MAJOR
    omp_pause_resource_all(omp_pause_hard);
#endif
    team_asked = 0;
}

/* At load, not at first use: the pool may have been started by another library. */
__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(before_fork, NULL, fr_forget_default_thread_count);
}
