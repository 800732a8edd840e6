/* FR_PRIMITIVE_LINEAR: shares out the tasks, and feeds in rows of any layout. */
#include "base/error.h"
#include "base/walk.h"
#include "devices/cpu/linear/plan.h"
#include "devices/cpu/linear/product.h"
#include "devices/cpu/linear/results.h"

enum { X, RESULT, ADDEND };

typedef struct worker_state {
    int64_t block_index; /* -1 until the worker has laid out the rest */
    fr_block block;
    fr_strip strip;
    fr_results results;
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
    fr_results_lay_out(&state->results, job->args, job->plan.block_rows, arena);
    fr_block_lay_out(&state->block, job->layer, job->plan.block_rows, arena);
    fr_strip_lay_out(&state->strip, job->layer, arena);
}

static worker_state *state_of(const linear_job *job, int32_t worker) {
    return (worker_state *)(job->scratch + (size_t)worker * job->worker_bytes);
}

static char *row_address(const fr_view *view, const fr_run *run, int which, int64_t row) {
    return view ? (char *)view->memory + run->offsets[which] + row * run->strides[which] : NULL;
}

static const float *maximum_of(const linear_job *job, int64_t row) {
    const fr_view *maxima = job->args->x_max;
    if (!maxima)
        return job->layer->input_max;
    return (const float *)((char *)maxima->memory + maxima->offset) +
           (maxima->shape[0] > 1 ? row : 0);
}

static void load_block(const linear_job *job, worker_state *state, int64_t index) {
    const fr_linear_args *args = job->args;
    if (state->block_index < 0)
        lay_out(job, state, &(fr_arena){.base = (char *)state});
    state->block_index = index;
    state->block.row_count = state->block.tile_count = 0;

    int64_t position = index * job->plan.block_rows;
    int64_t end = fr_min(position + job->plan.block_rows, job->rows.count);
    while (position < end) {
        fr_run run = fr_walk_run(&job->rows, position, end);
        for (int64_t i = 0; i < run.length; i++, position++) {
            fr_results_add_row(&state->results, state->block.row_count,
                               row_address(args->result, &run, RESULT, i),
                               row_address(args->addend, &run, ADDEND, i));
            fr_span x = fr_span_of_row(args->x, row_address(args->x, &run, X, i), 0);
            if (args->products)
                state->block.row_count++;
            else
                fr_block_add(&state->block, &x, maximum_of(job, position));
        }
    }
}

/* In place of the product, where another device has done that. */
static void finish_products(const linear_job *job, worker_state *state, fr_patch_of_results patch) {
    const fr_cpu_layer *layer = job->layer;
    int64_t columns = layer->outputs << layer->is_gated;
    const float *products =
        job->args->products + state->block_index * job->plan.block_rows * columns;
    for (patch.rows = 1; patch.first_row < state->block.row_count;
         patch.first_row++, products += columns) {
        float *values =
            memcpy(state->results.values[0], state->strip.bias, FR_STRIP * sizeof *values);
        for (int64_t p = 0; p < state->strip.weights.panels; p++) {
            fr_panel_rows rows = fr_rows_of(layer, state->strip.index * FR_STRIP_PANELS + p);
            fr_cpu.kernels->add(values + p * FR_PANEL, products + rows.first, 1, rows.count);
        }
        fr_results_store(&state->results, &patch);
    }
}

static void compute_strip(const linear_job *job, worker_state *state, int64_t strip) {
    int64_t width = job->layer->is_gated ? FR_STRIP / 2 : FR_STRIP;
    fr_patch_of_results patch = {.first_column = strip * width};
    patch.columns = (int32_t)fr_min(width, job->layer->outputs - patch.first_column);
    fr_strip_load(job->layer, strip, &state->strip);
    if (job->args->products)
        finish_products(job, state, patch);
    for (int32_t tile = 0; tile < state->block.tile_count; tile++) {
        patch.first_row = state->block.tiles[tile].first;
        patch.rows = state->block.tiles[tile].count;
        fr_results_prefetch(&state->results, &patch);
        if (fr_values_are_results(&state->results, &patch)) {
            fr_block_multiply(&state->block, tile, &state->strip,
                              (float *const *)state->results.rows + patch.first_row,
                              patch.first_column);
        } else {
            fr_block_multiply(&state->block, tile, &state->strip, state->results.values, 0);
            fr_results_store(&state->results, &patch);
        }
    }
}

static void run_task(void *context, int64_t task, int32_t worker) {
    const linear_job *job = context;
    const fr_product_kernels *product = job->layer->product;
    worker_state *state = state_of(job, worker);
    int64_t block = task / job->plan.tasks_per_block;
    if (state->block_index != block)
        load_block(job, state, block);
    if (product->enter)
        product->enter();
    int64_t strip = task % job->plan.tasks_per_block * job->plan.task_strips;
    for (int64_t end = fr_min(strip + job->plan.task_strips, job->layer->strips); strip < end;
         strip++)
        compute_strip(job, state, strip);
    if (product->leave)
        product->leave();
}

static fr_status report(const linear_job *job) {
    float largest = 0;
    bool is_finite = true, has_nan = false;
    for (int32_t worker = 0; worker < job->plan.workers; worker++) {
        const worker_state *state = state_of(job, worker);
        if (state->block_index < 0)
            continue;
        largest = fr_larger_magnitude(largest, state->results.largest);
        is_finite &= state->strip.is_finite;
        has_nan |= state->results.has_nan;
    }
    if (!is_finite)
        return fr_cpu.host->set_error(FR_ERROR_VALUE,
                                      "w holds NaN or infinity, but weights must be finite");
    if (has_nan)
        return fr_cpu.host->set_error(
            FR_ERROR_VALUE,
            "a result is NaN, which int8 cannot hold; x, the bias or the addend is not finite");
    const fr_view *measured = job->args->largest;
    if (measured)
        *(float *)((char *)measured->memory + measured->offset) =
            (float)fr_round_to(job->args->result->dtype, (double)largest);
    return FR_OK;
}

static fr_status run_linear(fr_target target, const void *untyped) {
    (void)target;
    const fr_linear_args *args = untyped;
    linear_job job;
    job.args = args;
    const fr_view *views[] = {[X] = args->x, [RESULT] = args->result, [ADDEND] = args->addend};
    fr_walk_start(&job.rows, args->x->ndim - 1, args->addend ? 3 : 2, views);
    fr_cpu_layer passing;
    if (!args->layer)
        passing = fr_layer_over(args->weights, args->activation, job.rows.count);
    job.layer = args->layer ? args->layer : &passing;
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
    fr_status status =
        args->layer && args->result->dtype != FR_INT8 && !args->largest ? FR_OK : report(&job);
    fr_cpu.host->return_scratch(scratch);
    return status;
}

const fr_primitive fr_cpu_linear = {
    .size = sizeof(fr_primitive),
    .run = run_linear,
    .create = fr_cpu_layer_create,
    .export_form = fr_cpu_layer_export,
    .destroy = fr_cpu_layer_destroy,
};
