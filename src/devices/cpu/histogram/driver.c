/* FR_PRIMITIVE_HISTOGRAM: finds the memory, and runs the plan's tasks. */
#include <stdatomic.h>

#include "base/error.h"
#include "devices/cpu/histogram/counter.h"
#include "devices/cpu/histogram/locator.h"
#include "devices/cpu/histogram/plan.h"
#include "devices/cpu/histogram/small_integers.h"

enum { MOST_TASK_SAMPLES = 1 << 18, TASKS_PER_WORKER = 8, CELLS_PER_MERGE = 1 << 12 };

typedef struct worker_state {
    fr_counter *counter;
    void *memory;
    fr_table table; /* FR_BY_SAMPLES: its `args` are NULL until it is started */
} worker_state;

typedef struct histogram_job {
    const fr_histogram_args *args;
    fr_region region;
    fr_histogram_plan plan;
    fr_view rows;
    int64_t row_strides[FR_MAX_DIMS];
    worker_state *workers;
    /* FR_BY_SAMPLES: the present round. */
    int64_t start, end, task_samples;
    atomic_int_fast64_t nans;
} histogram_job;

static bool sums_floats(const fr_histogram_args *args) {
    return args->sums->dtype == FR_FLOAT64 || args->squares;
}

static void note_nans(histogram_job *job, int64_t nans) {
    if (nans > 0)
        atomic_fetch_add_explicit(&job->nans, nans, memory_order_relaxed);
}

static void count_samples(void *context, int64_t task, int32_t worker) {
    histogram_job *job = context;
    /* Float sums depend on their order, so each of those tasks has its own table. */
    worker_state *state = &job->workers[sums_floats(job->args) ? task : worker];
    if (!state->table.args) {
        fr_counter_start(state->counter, &job->region);
        state->table =
            fr_table_start(job->args, 0, job->plan.cells, job->plan.copies, state->memory);
    }
    int64_t position = job->start + task * job->task_samples;
    note_nans(job, fr_count(state->counter, &state->table, position,
                            fr_min(position + job->task_samples, job->end)));
}

static void merge_tables(void *context, int64_t task, int32_t worker) {
    (void)worker;
    const histogram_job *job = context;
    for (int32_t w = 0; w < job->plan.workers; w++)
        if (job->workers[w].table.args)
            fr_table_merge(&job->workers[w].table, task * CELLS_PER_MERGE,
                           fr_min((task + 1) * CELLS_PER_MERGE, job->plan.cells));
}

/* In rounds, so that no 32-bit counter overflows. */
static void run_by_samples(histogram_job *job) {
    const fr_histogram_plan *plan = &job->plan;
    for (job->start = 0; job->start < plan->samples; job->start = job->end) {
        int64_t samples = fr_min(plan->samples - job->start, INT32_MAX);
        job->end = job->start + samples;
        int64_t share = fr_divide_up(samples, plan->workers);
        if (!sums_floats(job->args) && plan->workers > 1)
            share = fr_min(fr_divide_up(share, TASKS_PER_WORKER), MOST_TASK_SAMPLES);
        job->task_samples = fr_round_up(share, FR_SAMPLE_BLOCK);
        for (int32_t w = 0; w < plan->workers; w++)
            job->workers[w].table.args = NULL;
        fr_cpu.host->parallel_for(fr_divide_up(samples, job->task_samples), plan->workers,
                                  count_samples, job);
        fr_cpu.host->parallel_for(fr_divide_up(plan->cells, CELLS_PER_MERGE),
                                  fr_cpu_workers((double)plan->cells * plan->workers), merge_tables,
                                  job);
    }
}

static void count_rows(void *context, int64_t task, int32_t worker) {
    histogram_job *job = context;
    const fr_histogram_plan *plan = &job->plan;
    const worker_state *state = &job->workers[worker];
    int64_t start = task * plan->task_length;
    int64_t length = fr_min(plan->task_length, plan->lead_length - start);
    int64_t cells_each = plan->cells / plan->lead_length;
    fr_region region = job->region;
    fr_region_cut(&region, plan->lead_axis, start, length);
    fr_table table = fr_table_start(job->args, start * cells_each, length * cells_each,
                                    plan->copies, state->memory);
    note_nans(job, fr_count(state->counter, &table, 0, fr_counter_start(state->counter, &region)));
    if (plan->copies)
        fr_table_merge(&table, 0, table.layout.span);
}

static void count_own_cells(void *context, int64_t task, int32_t worker) {
    histogram_job *job = context;
    fr_counter *counter = job->workers[worker].counter;
    int64_t first = task * job->plan.span;
    fr_table table =
        fr_table_start(job->args, first, fr_min(job->plan.span, job->plan.cells - first), 0, NULL);
    int64_t nans = fr_count(counter, &table, 0, fr_counter_start(counter, &job->region));
    note_nans(job, task == 0 ? nans : 0);
}

/* Returns NULL if there is only one row. */
static const fr_view *number_rows(histogram_job *job) {
    const fr_view *samples = job->args->axes[0]->samples;
    int64_t rows = 1;
    for (int axis = samples->ndim - 1; axis >= 0; axis--) {
        bool is_kept = job->args->kept_axes >> axis & 1;
        job->row_strides[axis] = is_kept ? rows : 0;
        rows *= is_kept ? samples->shape[axis] : 1;
    }
    job->rows = (fr_view){.strides = job->row_strides};
    return rows > 1 ? &job->rows : NULL;
}

static void lay_out(histogram_job *job, const fr_view *rows, fr_arena *arena) {
    const fr_histogram_args *args = job->args;
    const fr_histogram_plan *plan = &job->plan;
    fr_locator *locators = fr_arena_take(arena, args->axis_count, sizeof *locators);
    for (int32_t a = 0; a < args->axis_count; a++)
        fr_plan_locator(args->axes[a], plan->samples, arena, locators ? locators + a : NULL);
    job->workers = fr_arena_take(arena, plan->workers, sizeof *job->workers);
    for (int32_t w = 0; w < plan->workers; w++) {
        worker_state state = {.counter = fr_counter_lay_out(args, locators, rows, arena)};
        state.memory = fr_arena_take(arena, 1, fr_table_bytes(args, plan->span, plan->copies));
        if (job->workers)
            job->workers[w] = state;
    }
}

static fr_status run_histogram(fr_target target, const void *untyped) {
    const fr_histogram_args *args = untyped;
    (void)target;
    fr_status status = fr_count_small_integers(args);
    if (status != FR_UNSUPPORTED)
        return status;

    histogram_job job;
    job.args = args;
    atomic_init(&job.nans, 0);
    fr_region_of(args->axes[0]->samples, &job.region);
    job.plan = fr_plan_histogram(args, &job.region);
    const fr_view *rows = number_rows(&job);
    fr_arena measure = {0};
    lay_out(&job, rows, &measure);
    void *scratch;
    FR_TRY(fr_cpu.host->borrow_scratch(measure.used, &scratch));
    lay_out(&job, rows, &(fr_arena){.base = scratch});

    const fr_histogram_plan *plan = &job.plan;
    if (plan->division == FR_BY_SAMPLES)
        run_by_samples(&job);
    else if (plan->division == FR_BY_ROWS)
        fr_cpu.host->parallel_for(fr_divide_up(plan->lead_length, plan->task_length), plan->workers,
                                  count_rows, &job);
    else
        fr_cpu.host->parallel_for(fr_divide_up(plan->cells, plan->span), plan->workers,
                                  count_own_cells, &job);
    if (args->nan_count)
        *(int64_t *)((char *)args->nan_count->memory + args->nan_count->offset) +=
            atomic_load(&job.nans);
    fr_cpu.host->return_scratch(scratch);
    return FR_OK;
}

const fr_primitive fr_cpu_histogram = {.size = sizeof(fr_primitive), .run = run_histogram};
