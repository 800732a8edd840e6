#include "devices/cpu/histogram/plan.h"

#include "base/size.h"
#include "devices/cpu/histogram/table.h"

enum {
    MOST_COPIES = 8,
    TASK_SAMPLES = 1 << 13,
    MOST_SCANNERS = 8 /* more gain little, since each reads all the samples */
};

static int64_t count_elements(const fr_view *view) {
    int64_t count = 1;
    for (int axis = 0; axis < view->ndim; axis++)
        count *= view->shape[axis];
    return count;
}

/* Clearing and merging a copy costs about a cycle a cell, which its samples must repay. */
static int32_t choose_copies(const fr_histogram_args *args, int64_t span, int64_t samples,
                             int64_t room) {
    if (samples < 2 * span || (int64_t)fr_table_bytes(args, span, 1) > room)
        return 0;
    int32_t copies = 1;
    while (copies < MOST_COPIES && samples >= 8 * span * copies &&
           (int64_t)fr_table_bytes(args, span, 2 * copies) <= fr_min(room, FR_L1_TABLE_BYTES))
        copies *= 2;
    if (copies == 1 && samples >= 64 * span && (int64_t)fr_table_bytes(args, span, 4) <= room)
        return 4;
    return copies;
}

static bool plan_by_rows(const fr_histogram_args *args, const fr_region *region,
                         fr_histogram_plan *plan) {
    const fr_view *samples = args->axes[0]->samples;
    int lead = 0;
    while (lead < samples->ndim && !(args->kept_axes >> lead & 1 && samples->shape[lead] > 1))
        lead++;
    if (lead == samples->ndim || samples->shape[lead] < plan->workers)
        return false;
    int64_t length = samples->shape[lead];
    int64_t samples_each = plan->samples / length, cells_each = plan->cells / length;

    /* How many samples lie together in memory between one index of the axis and the next. */
    int64_t together = 1;
    for (int place = region->ndim - 1; region->axes[place] != lead; place--)
        together *= region->shape[place];
    int64_t task_length = fr_divide_up(TASK_SAMPLES, samples_each);
    if (together >= FR_SAMPLE_BLOCK && samples_each >= 8 * cells_each)
        task_length = 1;
    bool fits = (int64_t)fr_table_bytes(args, plan->cells, 1) <= fr_cpu.l2_bytes / 2;
    if (together < 256) {
        if (fits && plan->samples >= 8 * plan->cells * plan->workers)
            return false;
        task_length = fr_max(task_length, 128 / together);
    } else if (fits && length < 4 * (int64_t)plan->workers && length % plan->workers != 0) {
        return false;
    }

    plan->division = FR_BY_ROWS;
    plan->lead_axis = lead;
    plan->lead_length = length;
    plan->task_length = fr_min(task_length, fr_divide_up(length, plan->workers));
    plan->span = plan->task_length * cells_each;
    int64_t task_samples = plan->task_length * samples_each;
    plan->copies = task_samples > UINT32_MAX ? 0
                                             : choose_copies(args, plan->span, task_samples,
                                                             FR_TABLE_BUDGET / plan->workers);
    return true;
}

fr_histogram_plan fr_plan_histogram(const fr_histogram_args *args, const fr_region *region) {
    fr_histogram_plan plan = {.samples = count_elements(args->axes[0]->samples),
                              .cells = count_elements(args->sums)};
    plan.span = plan.cells;
    plan.workers = fr_cpu_workers((double)plan.samples * (0.5 + 0.5 * args->axis_count));
    if (args->kept_axes && plan_by_rows(args, region, &plan))
        return plan;

    /* To share out the samples, a table is worth more than it would be to one worker. */
    int64_t bytes = (int64_t)fr_table_bytes(args, plan.cells, 1);
    int64_t tables =
        fr_min(fr_min(plan.workers, FR_TABLE_BUDGET / bytes), plan.samples / plan.cells);
    if (tables > 1 ||
        (plan.workers == 1 && choose_copies(args, plan.cells, plan.samples, FR_TABLE_BUDGET))) {
        plan.division = FR_BY_SAMPLES;
        plan.workers = (int32_t)tables;
        plan.copies = (int32_t)fr_max(
            choose_copies(args, plan.cells, plan.samples / tables, FR_TABLE_BUDGET / tables), 1);
        return plan;
    }
    plan.division = FR_BY_CELLS;
    plan.workers = bytes > fr_cpu.l2_bytes / 2 ? (int32_t)fr_min(plan.workers, MOST_SCANNERS) : 1;
    plan.span = fr_divide_up(plan.cells, plan.workers);
    return plan;
}
