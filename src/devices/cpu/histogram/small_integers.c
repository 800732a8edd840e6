#include "devices/cpu/histogram/small_integers.h"

#include "base/error.h"
#include "base/size.h"
#include "devices/cpu/histogram/plan.h"

enum { BLOCK = 2048, TASK_SAMPLES = 1 << 15, BYTE_COPIES = 8, BYTE_STRIDE = 256 + 16 };

typedef struct value_job {
    fr_reader reader;
    fr_dtype dtype;
    int64_t start, end;
    int64_t table_length;
    uint32_t *tables;
} value_job;

static void count_bytes(const uint8_t *restrict x, int64_t count, uint32_t *restrict table) {
    int64_t i = 0;
    for (; i + BYTE_COPIES <= count; i += BYTE_COPIES) {
#pragma GCC unroll 8
        for (int64_t copy = 0; copy < BYTE_COPIES; copy++)
            table[copy * BYTE_STRIDE + x[i + copy]]++;
    }
    for (; i < count; i++)
        table[x[i]]++;
}

static void count_shorts(const uint16_t *restrict x, int64_t count, uint32_t *restrict table) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++)
        table[x[i]]++;
}

static void count_values(void *context, int64_t task, int32_t worker) {
    const value_job *job = context;
    uint32_t *table = job->tables + worker * job->table_length;
    size_t size = (size_t)fr_dtypes[job->dtype].size;
    uint16_t spare[BLOCK];
    int64_t position = job->start + task * TASK_SAMPLES;
    for (int64_t end = fr_min(position + TASK_SAMPLES, job->end); position < end;
         position += BLOCK) {
        int64_t count = fr_min(BLOCK, end - position);
        const uint8_t *x = fr_read(&job->reader, position, count, job->dtype, spare);
        /* A block that equals itself shifted by one holds a single value. */
        if (memcmp(x, x + size, (size_t)(count - 1) * size) == 0)
            table[size == 1 ? *x : *(const uint16_t *)x] += (uint32_t)count;
        else if (size == 1)
            count_bytes(x, count, table);
        else
            count_shorts((const uint16_t *)x, count, table);
    }
}

static void add_up_values(value_job *job, int32_t workers, int64_t values, int64_t *totals) {
    int64_t stride = values == 256 ? BYTE_STRIDE : values;
    memset(totals, 0, (size_t)values * sizeof *totals);
    /* In rounds, so that no counter overflows. */
    for (job->start = 0; job->start < job->reader.walk.count; job->start = job->end) {
        job->end = job->start + fr_min(job->reader.walk.count - job->start, INT32_MAX);
        memset(job->tables, 0, (size_t)(workers * job->table_length) * sizeof *job->tables);
        fr_cpu.host->parallel_for(fr_divide_up(job->end - job->start, TASK_SAMPLES), workers,
                                  count_values, job);
        for (int64_t copy = 0; copy < workers * job->table_length; copy += stride)
            for (int64_t value = 0; value < values; value++)
                totals[value] += job->tables[copy + value];
    }
}

/* The same histogram, of each value that occurs, weighted by how often. */
static fr_status bin_totals(fr_target target, const fr_histogram_args *args, int64_t values,
                            int64_t *totals, int32_t *present) {
    int32_t sign = fr_dtypes[args->axes[0]->samples->dtype].kind == FR_KIND_SIGNED
                       ? (int32_t)values / 2
                       : 0;
    int64_t count = 0;
    for (int32_t value = 0; value < values; value++) {
        int64_t total = totals[value];
        present[count] = (value ^ sign) - sign;
        totals[count] = total;
        count += total != 0;
    }
    fr_view samples = {sizeof samples, present, 0, &count, &(int64_t){sizeof *present}, 1, FR_INT32, 0};
    fr_view weights = {sizeof weights, totals, 0, &count, &(int64_t){sizeof *totals}, 1, FR_INT64, 0};
    fr_histogram_axis axis = *args->axes[0];
    axis.samples = &samples;
    fr_histogram_args binning = *args;
    binning.axes = &(const fr_histogram_axis *){&axis};
    binning.weights = &weights;
    return fr_cpu_histogram.run(target, &binning);
}

typedef struct value_memory {
    int64_t *totals;
    int32_t *present;
} value_memory;

static value_memory lay_out(value_job *job, int32_t workers, int64_t values, fr_arena *arena) {
    job->tables = fr_arena_take(arena, workers * job->table_length, sizeof *job->tables);
    int64_t *totals = fr_arena_take(arena, values, sizeof *totals);
    return (value_memory){totals, fr_arena_take(arena, values, sizeof(int32_t))};
}

fr_status fr_count_small_integers(fr_target target, const fr_histogram_args *args) {
    const fr_view *samples = args->axes[0]->samples;
    fr_dtype_facts type = fr_dtypes[samples->dtype];
    if (type.size > 2 || type.kind == FR_KIND_FLOAT || args->axis_count > 1 || args->weights ||
        args->kept_axes || args->axes[0]->missing)
        return FR_UNSUPPORTED;
    fr_region region;
    fr_region_of(samples, &region);
    value_job job;
    fr_reader_start(&job.reader, samples, &region);
    int64_t count = job.reader.walk.count, values = INT64_C(1) << (8 * type.size);
    if (count < fr_max(4 * values, 4096))
        return FR_UNSUPPORTED;
    job.dtype = samples->dtype == FR_BOOL ? FR_UINT8 : samples->dtype;
    job.table_length = type.size == 1 ? (int64_t)BYTE_COPIES * BYTE_STRIDE : values;
    int32_t workers = (int32_t)fr_min(
        fr_min(fr_cpu_workers((double)count), fr_divide_up(count, TASK_SAMPLES)),
        fr_min(FR_TABLE_BUDGET / sizeof *job.tables, count / 2) / job.table_length);
    workers = (int32_t)fr_max(workers, 1);

    fr_arena arena = {0};
    lay_out(&job, workers, values, &arena);
    void *scratch;
    FR_TRY(fr_cpu.host->borrow_scratch(arena.used, &scratch));
    value_memory memory = lay_out(&job, workers, values, &(fr_arena){.base = scratch});
    add_up_values(&job, workers, values, memory.totals);
    fr_status status = bin_totals(target, args, values, memory.totals, memory.present);
    fr_cpu.host->return_scratch(scratch);
    return status;
}
