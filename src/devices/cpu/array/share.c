#include "devices/cpu/array/array.h"

enum { RANGES_FOR_WORKER = 8 };

typedef struct sharing {
    int64_t count, length;
    fr_range_task task;
    void *job;
} sharing;

static void run_range(void *context, int64_t index, int32_t worker) {
    const sharing *own = context;
    own->task(own->job, index * own->length, fr_min((index + 1) * own->length, own->count), worker);
}

void fr_share_out(int64_t count, int64_t unit, int32_t workers, fr_range_task task, void *job) {
    if (workers <= 1 || count <= unit) {
        task(job, 0, count, 0);
        return;
    }
    sharing own = {count,
                   fr_round_up(fr_divide_up(count, (int64_t)workers * RANGES_FOR_WORKER), unit),
                   task, job};
    fr_cpu.host->parallel_for(fr_divide_up(count, own.length), workers, run_range, &own);
}
