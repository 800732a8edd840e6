#include "devices/cpu/linear/plan.h"

#include "devices/cpu/linear/product.h"

/* In cycles. Costs only have to rank the choices. */
static const double FINISH_PER_RESULT = 0.5;
static const double LEAST_TASK = 4000;

enum { MOST_BLOCK_ROWS = 128 };

typedef struct costs {
    int64_t row_bytes; /* of a usual row in a block */
    double per_row;    /* to encode one */
    double per_multiplication;
    double per_weight_read;
} costs;

static costs costs_of(const fr_cpu_layer *layer) {
    double depth = (double)layer->depth,
           weight_bytes = 4.0 / (1 << fr_formats[layer->format].unit_shift);
    bool packs = layer->source && layer->format != FR_UNPACKED;
    return (costs){.row_bytes = fr_term_bytes(layer, layer->groups),
                   .per_row = fr_formats[layer->format].codes == FR_FLOAT32 ? 40 + 0.3 * depth
                                                                            : 250 + 1.2 * depth,
                   .per_multiplication = 1.0 / layer->product->macs_per_cycle,
                   .per_weight_read = (packs ? 0.1 : 0.04) * weight_bytes};
}

typedef struct call {
    const fr_cpu_layer *layer;
    costs costs;
    int64_t rows;
} call;

static double strip_cycles(const call *work, int64_t rows) {
    double columns = (double)fr_min(FR_STRIP_PANELS, work->layer->panels) * FR_PANEL;
    double per_weight = (double)rows * work->costs.per_multiplication + work->costs.per_weight_read;
    return columns * ((double)work->layer->depth * per_weight + (double)rows * FINISH_PER_RESULT);
}

/* The time that the busiest worker takes. More blocks share out the preparing of rows, and fewer
 * share out the reading of the weights. */
static double call_cycles(const call *work, int64_t blocks, int32_t workers) {
    int64_t block_rows = fr_divide_up(work->rows, blocks);
    double prepared = (double)(fr_divide_up(blocks, workers) * block_rows);
    double strips = (double)fr_divide_up(blocks * work->layer->strips, workers);
    return prepared * work->costs.per_row + strips * strip_cycles(work, block_rows);
}

static int64_t choose_blocks(const call *work, int64_t fewest, int32_t workers) {
    if (fewest >= workers)
        return fr_round_up(fewest, workers);
    int64_t best = workers;
    for (int64_t blocks = workers / 2; blocks >= fewest; blocks /= 2)
        if (call_cycles(work, blocks, workers) < call_cycles(work, best, workers))
            best = blocks;
    return best;
}

fr_plan fr_plan_linear(const fr_cpu_layer *layer, int64_t rows) {
    call work = {layer, costs_of(layer), rows};
    /* A block stays in L2 while the weights stream past it. */
    int64_t fitting = fr_cpu.l2_bytes / 2 / fr_max(work.costs.row_bytes, 1);
    int64_t most_rows =
        fr_round_up(fr_max(fr_min(fitting, MOST_BLOCK_ROWS), 1), layer->product->tile_terms);
    int64_t fewest = fr_divide_up(rows, most_rows);

    fr_plan plan = {.workers = fr_cpu_workers(call_cycles(&work, fewest, 1))};
    int64_t block_rows = fr_divide_up(rows, choose_blocks(&work, fewest, plan.workers));
    plan.block_rows = (int32_t)block_rows;
    plan.blocks = fr_divide_up(rows, block_rows);
    plan.task_strips = plan.workers == 1
                           ? layer->strips
                           : 1 + (int64_t)(LEAST_TASK / strip_cycles(&work, block_rows));
    plan.tasks_per_block = fr_divide_up(layer->strips, plan.task_strips);
    plan.workers = (int32_t)fr_min(plan.workers, plan.blocks * plan.tasks_per_block);
    return plan;
}
