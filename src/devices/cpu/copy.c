/* FR_PRIMITIVE_COPY */
#include "base/size.h"
#include "devices/cpu/reader.h"

enum { ELEMENTS_PER_TASK = 1 << 15 };

typedef struct copy_job {
    const fr_copy_args *args;
    fr_walk walk;
    int64_t task_length;
} copy_job;

static void copy_elements(void *context, int64_t task, int32_t worker) {
    (void)worker;
    const copy_job *job = context;
    int64_t position = task * job->task_length;
    int64_t end = fr_min(position + job->task_length, job->walk.count);
    while (position < end) {
        fr_patch patch = fr_walk_patch(&job->walk, position, end);
        fr_run run = patch.run;
        fr_cast_runs(fr_span_of(job->args->result, run.offsets[0], run.strides[0]), patch.steps[0],
                     fr_span_of(job->args->source, run.offsets[1], run.strides[1]), patch.steps[1],
                     run.length, patch.repeats);
        position += run.length * patch.repeats;
    }
}

static fr_status run_copy(fr_target target, const void *args) {
    (void)target;
    copy_job job;
    job.args = args;
    const fr_view *views[] = {job.args->result, job.args->source};
    fr_walk_broadcast(&job.walk, views[0]->ndim, 2, views, true);
    /* Equal shares, and coarser than fr_share_out's: a task that changes hands between calls takes
     * its cache lines with it. */
    const int32_t workers = fr_cpu_workers((double)job.walk.count / 4);
    const int64_t tasks = fr_round_up(job.walk.count / ELEMENTS_PER_TASK + 1, workers);
    job.task_length = fr_round_up(job.walk.count / tasks + 1, FR_CACHE_LINE);
    /* In a transposition, a task takes all the rows that share the source's cache lines. */
    if (job.walk.ndim > 1 && job.walk.axes[1].strides[1] == fr_dtypes[views[1]->dtype].size)
        job.task_length =
            fr_round_up(ELEMENTS_PER_TASK, fr_max(job.walk.axes[0].length, 1) *
                                               fr_min(job.walk.axes[1].length, FR_CACHE_LINE));
    fr_cpu.host->parallel_for(fr_divide_up(job.walk.count, job.task_length), workers, copy_elements,
                              &job);
    return FR_OK;
}

const fr_primitive fr_cpu_copy = {.size = sizeof(fr_primitive), .run = run_copy};
