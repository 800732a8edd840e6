/* FR_PRIMITIVE_LINEAR: shares out the tasks, feeds in rows of any layout, and stores results. */
#include "base/error.h"
#include "base/walk.h"
#include "devices/cpu/linear/plan.h"
#include "devices/cpu/linear/product.h"

enum { X, RESULT, ADDEND };

typedef struct worker_state {
    fr_block *block;
    int64_t block_index;
    bool results_are_floats;
    float *spare_row;
    float *values;
    char **results; /* where each of the block's rows starts */
    char **addends;
} worker_state;

typedef struct linear_job {
    const fr_linear_args *args;
    const fr_cpu_layer *layer;
    fr_plan plan;
    fr_walk rows;
    char *scratch;
    size_t worker_bytes;
} linear_job;

static void lay_out(const linear_job *job, worker_state *state, fr_arena *arena) {
    fr_arena_take(arena, 1, sizeof *state);
    state->values = fr_arena_take(arena, FR_MOST_TILE_TERMS, FR_STRIP * sizeof(float));
    state->results = fr_arena_take(arena, job->plan.block_rows, sizeof(char *));
    state->addends = fr_arena_take(arena, job->plan.block_rows, sizeof(char *));
    state->spare_row = fr_arena_take(arena, job->layer->depth, sizeof(float));
    state->block = job->layer->product->lay_out(job->layer, job->plan.block_rows, arena);
}

static worker_state *state_of(const linear_job *job, int32_t worker) {
    return (worker_state *)(job->scratch + (size_t)worker * job->worker_bytes);
}

/* A row of a view, from `column` on. */
static fr_span row_span(const fr_view *view, char *row, int64_t column) {
    int64_t stride = view->strides[view->ndim - 1];
    fr_span span = fr_span_of(view, 0, stride);
    span.data = row + column * stride;
    return span;
}

static char *row_address(const fr_view *view, const fr_run *run, int which, int64_t row) {
    return (char *)view->memory + run->offsets[which] + row * run->strides[which];
}

static void load_block(const linear_job *job, worker_state *state, int64_t index) {
    const fr_linear_args *args = job->args;
    if (state->block_index < 0)
        lay_out(job, state, &(fr_arena){.base = (char *)state});
    state->block_index = index;
    state->results_are_floats = true;
    state->block->row_count = state->block->tile_count = 0;

    int64_t position = index * job->plan.block_rows;
    int64_t end = fr_min(position + job->plan.block_rows, job->rows.count);
    while (position < end) {
        fr_run run = fr_walk_run(&job->rows, position, end);
        for (int64_t i = 0; i < run.length; i++, position++) {
            int32_t row = state->block->row_count;
            state->results[row] = row_address(args->result, &run, RESULT, i);
            state->results_are_floats &=
                fr_span_is_floats(row_span(args->result, state->results[row], 0));
            if (args->addend)
                state->addends[row] = row_address(args->addend, &run, ADDEND, i);
            fr_span x = row_span(args->x, row_address(args->x, &run, X, i), 0);
            job->layer->product->add_row(state->block,
                                         fr_read_floats(x, job->layer->depth, state->spare_row));
        }
    }
}

static void add_addend(const fr_view *addend, char *const *rows, int32_t count, int64_t start,
                       int32_t columns, float *values) {
    float spare[FR_STRIP];
    for (int32_t row = 0; row < count; row++, values += FR_STRIP)
        fr_cpu.kernels->add(
            values, fr_read_floats(row_span(addend, rows[row], start), columns, spare), columns);
}

static void store_results(const linear_job *job, const worker_state *state, fr_tile_rows rows,
                          int64_t start, int32_t columns) {
    fr_activate activate = fr_cpu.kernels->activate[job->layer->activation];
    char *const *results = state->results + rows.first;
    if (state->results_are_floats) {
        activate(state->values, rows.count, columns, job->layer->alpha, (float *const *)results,
                 start);
        return;
    }
    for (int64_t row = 0; row < rows.count; row++) {
        float spare[FR_STRIP];
        activate(state->values + row * FR_STRIP, 1, columns, job->layer->alpha, &(float *){spare},
                 0);
        fr_cpu.kernels->cast(row_span(job->args->result, results[row], start),
                             fr_span_of_floats(spare), columns);
    }
}

/* A strip's results are short runs in many rows, which the hardware does not foresee. */
static void prefetch_results(char *const *rows, int32_t count, int64_t start, int32_t columns) {
    for (int32_t row = 0; row < count; row++)
        for (int64_t at = start; at < start + columns; at += FR_CACHE_LINE / sizeof(float))
            __builtin_prefetch((float *)rows[row] + at, 1, 2);
}

static void compute_strip(const linear_job *job, const worker_state *state, int64_t strip) {
    int64_t width = FR_IS_GATED(job->layer->activation) ? FR_STRIP / 2 : FR_STRIP;
    int64_t start = strip * width;
    int32_t columns = (int32_t)fr_min(width, job->layer->outputs - start);
    for (int32_t tile = 0; tile < state->block->tile_count; tile++) {
        fr_tile_rows rows = state->block->tiles[tile];
        if (state->results_are_floats)
            prefetch_results(state->results + rows.first, rows.count, start, columns);
        job->layer->product->multiply(state->block, tile, strip, state->values);
        if (job->args->addend)
            add_addend(job->args->addend, state->addends + rows.first, rows.count, start, columns,
                       state->values);
        store_results(job, state, rows, start, columns);
    }
}

static void run_task(void *context, int64_t task, int32_t worker) {
    const linear_job *job = context;
    worker_state *state = state_of(job, worker);
    int64_t block = task / job->plan.tasks_per_block;
    if (state->block_index != block)
        load_block(job, state, block);
    int64_t strip = task % job->plan.tasks_per_block * job->plan.task_strips;
    for (int64_t end = fr_min(strip + job->plan.task_strips, job->layer->strips); strip < end;
         strip++)
        compute_strip(job, state, strip);
}

static fr_status run_linear(fr_target target, const void *untyped) {
    (void)target;
    const fr_linear_args *args = untyped;
    linear_job job;
    job.args = args;
    job.layer = args->layer;
    const fr_view *views[] = {[X] = args->x, [RESULT] = args->result, [ADDEND] = args->addend};
    fr_walk_start(&job.rows, args->x->ndim - 1, args->addend ? 3 : 2, views);
    job.plan = fr_plan_linear(job.layer, job.rows.count);

    /* All memory is found first, so a call that starts to write its result also finishes. */
    worker_state measured;
    fr_arena measure = {0};
    lay_out(&job, &measured, &measure);
    job.worker_bytes = measure.used;
    void *scratch;
    FR_TRY(fr_cpu.host->borrow_scratch(fr_size_multiply(job.worker_bytes, (size_t)job.plan.workers),
                                       &scratch));
    job.scratch = scratch;
    for (int32_t worker = 0; worker < job.plan.workers; worker++)
        state_of(&job, worker)->block_index = -1;

    fr_cpu.host->parallel_for(job.plan.blocks * job.plan.tasks_per_block, job.plan.workers,
                              run_task, &job);
    fr_cpu.host->return_scratch(scratch);
    return FR_OK;
}

const fr_primitive fr_cpu_linear = {
    .size = sizeof(fr_primitive),
    .run = run_linear,
    .create = fr_cpu_layer_create,
    .export_form = fr_cpu_layer_export,
    .destroy = fr_cpu_layer_destroy,
};
