#include "devices/cpu/histogram/small_integers.h"

#include "base/error.h"
#include "base/size.h"
#include "devices/cpu/histogram/plan.h"

enum {
    BLOCK = 2048,
    TASK_SAMPLES = 1 << 15,
    BYTES = 1 << 8,
    SHORTS = 1 << 16,
    COPIES = 8,
    SHORT_RUN = 128
};

/* Neighbours take different copies, so that equal ones do not wait for each other. */
typedef struct byte_table {
    uint32_t copies[COPIES][BYTES + 16];
} byte_table;

/* A value's count is the sum of these. The narrow ones stay in L1, mostly. */
typedef struct short_table {
    uint32_t wide[SHORTS];
    uint8_t narrow[SHORTS];
} short_table;

/* A block that equals itself shifted by one holds a single value. */
static bool is_flat(const void *x, int64_t count, size_t size) {
    return memcmp(x, (const char *)x + size, (size_t)(count - 1) * size) == 0;
}

typedef struct value_job {
    fr_reader reader;
    fr_dtype dtype;
    int64_t start, end;
    size_t table_bytes;
    char *tables;
    bool *started; /* by worker */
} value_job;

static void count_bytes(const uint8_t *restrict x, int64_t count, byte_table *restrict table) {
    if (is_flat(x, count, sizeof *x)) {
        table->copies[0][*x] += (uint32_t)count;
        return;
    }
    int64_t i = 0;
    for (; i + COPIES <= count; i += COPIES) {
#pragma GCC unroll 8
        for (int64_t copy = 0; copy < COPIES; copy++)
            table->copies[copy][x[i + copy]]++;
    }
    for (; i < count; i++)
        table->copies[0][x[i]]++;
}

static void count_repeating_shorts(const uint16_t *restrict x, int64_t count,
                                   uint32_t *restrict wide) {
    for (int64_t start = 0; start < count; start += SHORT_RUN) {
        int64_t length = fr_min(SHORT_RUN, count - start);
        if (x[start] == x[start + length - 1] && is_flat(x + start, length, sizeof *x)) {
            wide[x[start]] += (uint32_t)length;
            continue;
        }
#pragma GCC unroll 8
        for (int64_t i = start; i < start + length; i++)
            wide[x[i]]++;
    }
}

static void count_shorts(const uint16_t *restrict x, int64_t count, short_table *restrict table) {
    if (is_flat(x, count, sizeof *x)) {
        table->wide[*x] += (uint32_t)count;
        return;
    }
    /* Adding to one byte again and again is slow, where adding to a word is not. */
    bool repeats = false;
    for (int64_t i = 1; i < count; i += BLOCK / 4)
        repeats |= x[i] == x[i - 1];
    if (repeats) {
        count_repeating_shorts(x, count, table->wide);
        return;
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) {
        size_t value = x[i];
        if (__builtin_expect(++table->narrow[value] == 0, 0))
            table->wide[value] += BYTES;
    }
}

static void *table_of(const value_job *job, int32_t worker) {
    return job->tables + (size_t)worker * job->table_bytes;
}

static void count_values(void *context, int64_t task, int32_t worker) {
    const value_job *job = context;
    void *table = table_of(job, worker);
    if (!job->started[worker]) {
        memset(table, 0, job->table_bytes);
        job->started[worker] = true;
    }
    uint16_t spare[BLOCK];
    int64_t position = job->start + task * TASK_SAMPLES;
    for (int64_t end = fr_min(position + TASK_SAMPLES, job->end); position < end;
         position += BLOCK) {
        int64_t count = fr_min(BLOCK, end - position);
        const void *x = fr_read(&job->reader, position, count, job->dtype, spare);
        if (job->table_bytes == sizeof(byte_table))
            count_bytes(x, count, table);
        else
            count_shorts(x, count, table);
    }
}

/* The sum of all tables, for `count` values from the bit pattern `first` on. */
static void gather(const value_job *job, int32_t workers, int64_t first, int64_t count,
                   uint32_t *restrict totals) {
    memset(totals, 0, (size_t)count * sizeof *totals);
    for (int32_t worker = 0; worker < workers; worker++) {
        const byte_table *bytes = table_of(job, worker);
        const short_table *shorts = table_of(job, worker);
        if (job->started[worker] && job->table_bytes == sizeof *shorts)
            for (int64_t i = 0; i < count; i++)
                totals[i] += shorts->wide[first + i] + shorts->narrow[first + i];
        else if (job->started[worker])
            for (int copy = 0; copy < COPIES; copy++)
                for (int64_t i = 0; i < count; i++)
                    totals[i] += bytes->copies[copy][first + i];
    }
}

static int64_t threshold_at(const fr_histogram_axis *axis, int64_t index) {
    int64_t count = axis->thresholds ? axis->threshold_count : axis->bins + 1;
    return index >= count     ? INT64_MAX
           : axis->thresholds ? ((const int64_t *)axis->thresholds)[index]
                              : index;
}

static int64_t slot_of(const fr_histogram_axis *axis, int64_t value) {
    int64_t slot = 0;
    for (int64_t left = axis->bins + 1; left > 0; left /= 2)
        if (threshold_at(axis, slot + left / 2) <= value)
            slot += left - left / 2;
    return slot;
}

/* Whether each of some values has the next bin to itself, as in an image's full histogram. */
static bool have_own_bins(const fr_histogram_axis *axis, int64_t slot, int64_t value,
                          int64_t count) {
    if (slot == 0 || slot + count > (axis->thresholds ? axis->threshold_count : axis->bins + 1))
        return false;
    int64_t differences = 0;
    const int64_t *next = axis->thresholds;
    for (int64_t i = 1; next && i < count; i++)
        differences |= next[slot + i - 1] ^ (value + i);
    return differences == 0 && threshold_at(axis, slot + count - 1) >= value + count;
}

static void bin_totals(const value_job *job, const fr_histogram_args *args, int32_t workers) {
    const fr_histogram_axis *axis = args->axes[0];
    int64_t *sums = (int64_t *)((char *)args->sums->memory + args->sums->offset);
    int64_t first_slot = args->nan_count ? 0 : 1, last_slot = axis->bins + 1 - first_slot;
    int64_t values = fr_dtypes[job->dtype].size == 1 ? BYTES : SHORTS;
    int64_t lowest = fr_dtypes[job->dtype].kind == FR_KIND_SIGNED ? -values / 2 : 0;
    int64_t count = fr_min(values / 2, BLOCK);
    for (int64_t value = lowest; value < lowest + values; value += count) {
        uint32_t totals[BLOCK];
        gather(job, workers, value & (values - 1), count, totals);
        int64_t slot = slot_of(axis, value);
        if (have_own_bins(axis, slot, value, count)) {
            for (int64_t i = 0; i < count; i++)
                sums[slot - first_slot + i] += totals[i];
            continue;
        }
        for (int64_t i = 0; i < count; slot++) {
            int64_t total = 0;
            int64_t end = fr_min(threshold_at(axis, slot), value + count) - value;
            for (; i < end; i++)
                total += totals[i];
            if (slot >= first_slot && slot <= last_slot)
                sums[slot - first_slot] += total;
        }
    }
}

fr_status fr_count_small_integers(const fr_histogram_args *args) {
    const fr_view *samples = args->axes[0]->samples;
    fr_dtype_facts type = fr_dtypes[samples->dtype];
    if (type.size > 2 || type.kind == FR_KIND_FLOAT || args->axis_count > 1 || args->weights ||
        args->kept_axes || args->axes[0]->missing)
        return FR_UNSUPPORTED;
    fr_region region;
    fr_region_of(samples, &region);
    value_job job;
    fr_reader_start(&job.reader, samples, &region);
    int64_t count = job.reader.walk.count;
    job.dtype = samples->dtype == FR_BOOL ? FR_UINT8 : samples->dtype;
    job.table_bytes = type.size == 1 ? sizeof(byte_table) : sizeof(short_table);
    /* A table must have enough samples to repay its clearing. */
    int64_t tables = fr_min(4 * count, FR_TABLE_BUDGET) / (int64_t)job.table_bytes;
    if (tables == 0)
        return FR_UNSUPPORTED;
    int32_t workers = (int32_t)fr_min(fr_cpu_workers((double)count), tables);

    void *scratch;
    FR_TRY(
        fr_cpu.host->borrow_scratch((size_t)workers * (job.table_bytes + sizeof(bool)), &scratch));
    job.tables = scratch;
    job.started = table_of(&job, workers);
    /* In rounds, so that no counter overflows. */
    for (job.start = 0; job.start < count; job.start = job.end) {
        job.end = job.start + fr_min(count - job.start, INT32_MAX);
        memset(job.started, 0, (size_t)workers * sizeof *job.started);
        fr_cpu.host->parallel_for(fr_divide_up(job.end - job.start, TASK_SAMPLES), workers,
                                  count_values, &job);
        bin_totals(&job, args, workers);
    }
    fr_cpu.host->return_scratch(scratch);
    return FR_OK;
}
