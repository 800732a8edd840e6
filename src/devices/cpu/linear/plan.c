#include "devices/cpu/linear/plan.h"

#include "devices/cpu/linear/product.h"

/* Rough costs in cycles. They only have to rank the choices. */
static const double ENCODE_PER_FEATURE = 1.2;
static const double FETCH_PER_WEIGHT = 0.04;
static const double FINISH_PER_RESULT = 1;
static const double LEAST_TASK = 4000;

enum { MOST_BLOCK_ROWS = 128 };

static double strip_cycles(const fr_cpu_layer *layer, int64_t rows) {
    double columns = (double)fr_min(FR_STRIP_PANELS, layer->panels) * FR_PANEL;
    double per_weight = (double)rows / fr_cpu.kernels->product->macs_per_cycle + FETCH_PER_WEIGHT;
    return columns * ((double)layer->depth * per_weight + (double)rows * FINISH_PER_RESULT);
}

/* The time that the busiest worker takes. More blocks share out the encoding, and fewer share out
 * the reading of the weights. */
static double call_cycles(const fr_cpu_layer *layer, int64_t rows, int64_t blocks,
                          int32_t workers) {
    int64_t block_rows = fr_divide_up(rows, blocks);
    double encoded = (double)(fr_divide_up(blocks, workers) * block_rows);
    double strips = (double)fr_divide_up(blocks * layer->strips, workers);
    return encoded * (double)layer->depth * ENCODE_PER_FEATURE +
           strips * strip_cycles(layer, block_rows);
}

static int64_t choose_blocks(const fr_cpu_layer *layer, int64_t rows, int64_t fewest,
                             int32_t workers) {
    if (fewest >= workers)
        return fr_round_up(fewest, workers);
    int64_t best = workers;
    for (int64_t blocks = workers / 2; blocks >= fewest; blocks /= 2)
        if (call_cycles(layer, rows, blocks, workers) < call_cycles(layer, rows, best, workers))
            best = blocks;
    return best;
}

fr_plan fr_plan_linear(const fr_cpu_layer *layer, int64_t rows) {
    /* An encoded block stays in L2 while the weights stream past it. */
    int64_t tile = fr_cpu.kernels->product->tile_terms;
    int64_t fitting = fr_cpu.l2_bytes / 2 / fr_max(fr_block_row_bytes(layer), 1);
    int64_t most_rows = fr_round_up(fr_max(fr_min(fitting, MOST_BLOCK_ROWS), 1), tile);
    int64_t fewest = fr_divide_up(rows, most_rows);

    fr_plan plan = {.workers = fr_cpu_workers(call_cycles(layer, rows, fewest, 1))};
    int64_t block_rows = fr_divide_up(rows, choose_blocks(layer, rows, fewest, plan.workers));
    plan.block_rows = (int32_t)block_rows;
    plan.blocks = fr_divide_up(rows, block_rows);
    plan.task_strips = plan.workers == 1
                           ? layer->strips
                           : 1 + (int64_t)(LEAST_TASK / strip_cycles(layer, block_rows));
    plan.tasks_per_block = fr_divide_up(layer->strips, plan.task_strips);
    plan.workers = (int32_t)fr_min(plan.workers, plan.blocks * plan.tasks_per_block);
    return plan;
}
