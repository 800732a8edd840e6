/* FR_PRIMITIVE_EXTENT */
#include "base/dtype.h"
#include "base/error.h"
#include "base/number.h"
#include "base/size.h"
#include "devices/cpu/reader.h"

enum { BLOCK_BYTES = 16384, BLOCKS_PER_TASK = 16 };

typedef struct worker_extent {
    _Alignas(FR_CACHE_LINE) fr_extremes found;
} worker_extent;

typedef struct extent_job {
    fr_reader values, missing;
    bool has_missing;
    fr_dtype dtype; /* as the kernel takes them */
    int64_t block;
    worker_extent *workers;
} extent_job;

#define KEEP_PRESENT(type)                                      \
    for (int64_t i = 0; i < count; i++) {                       \
        type value;                                             \
        memcpy(&value, from + i * sizeof value, sizeof value);  \
        memcpy(to + kept * sizeof value, &value, sizeof value); \
        kept += !missing[i];                                    \
    }                                                           \
    return (int64_t)kept

static int64_t keep_present(char *to, const char *from, const uint8_t *missing, int64_t count,
                            int32_t size) {
    size_t kept = 0;
    switch (size) {
    case 1:
        KEEP_PRESENT(uint8_t);
    case 2:
        KEEP_PRESENT(uint16_t);
    case 4:
        KEEP_PRESENT(uint32_t);
    default:
        KEEP_PRESENT(uint64_t);
    }
}

static void survey_blocks(void *context, int64_t task, int32_t worker) {
    const extent_job *job = context;
    _Alignas(FR_CACHE_LINE) char spare[BLOCK_BYTES];
    uint8_t spare_mask[BLOCK_BYTES];
    int64_t position = task * BLOCKS_PER_TASK * job->block;
    int64_t end = fr_min(position + BLOCKS_PER_TASK * job->block, job->values.walk.count);
    for (; position < end; position += job->block) {
        int64_t count = fr_min(job->block, end - position);
        const void *values = fr_read(&job->values, position, count, job->dtype, spare);
        if (job->has_missing) {
            const uint8_t *missing = fr_read(&job->missing, position, count, FR_BOOL, spare_mask);
            count = keep_present(spare, values, missing, count, fr_dtypes[job->dtype].size);
            values = spare;
        }
        if (count > 0)
            fr_cpu.kernels->histogram->extend(values, job->dtype, count,
                                              &job->workers[worker].found);
    }
}

static void store(const fr_extent_args *args, fr_extremes found) {
    void *result = (char *)args->result->memory + args->result->offset;
    if (found.has_nan && !args->skips_nan) {
        found.low = found.high = fr_number_of(NAN);
    } else if (fr_number_less(found.high, found.low)) {
        found.low = fr_number_of(1);
        found.high = fr_number_of(0);
    }
    fr_number_put(result, args->result->dtype, 0, found.low);
    fr_number_put(result, args->result->dtype, 1, found.high);
}

static fr_status run_extent(fr_target target, const void *untyped) {
    (void)target;
    const fr_extent_args *args = untyped;
    fr_region region;
    fr_region_of(args->values, &region);
    extent_job job;
    fr_reader_start(&job.values, args->values, &region);
    job.has_missing = args->missing != NULL;
    if (job.has_missing)
        fr_reader_start(&job.missing, args->missing, &region);
    job.dtype = args->values->dtype;
    if (job.dtype == FR_BOOL)
        job.dtype = FR_UINT8;
    else if (fr_dtypes[job.dtype].kind == FR_KIND_FLOAT)
        job.dtype = fr_compared_dtype(job.dtype);
    job.block = BLOCK_BYTES / fr_dtypes[job.dtype].size;

    int64_t count = job.values.walk.count;
    int32_t workers = fr_cpu_workers((double)count * fr_dtypes[job.dtype].size / 20);
    void *scratch;
    FR_TRY(fr_cpu.host->borrow_scratch((size_t)workers * sizeof *job.workers, &scratch));
    job.workers = scratch;
    for (int32_t worker = 0; worker < workers; worker++)
        job.workers[worker].found = FR_NO_EXTREMES;
    fr_cpu.host->parallel_for(fr_divide_up(count, BLOCKS_PER_TASK * job.block), workers,
                              survey_blocks, &job);
    for (int32_t worker = 1; worker < workers; worker++)
        fr_extremes_include(&job.workers[0].found, job.workers[worker].found);
    store(args, job.workers[0].found);
    fr_cpu.host->return_scratch(scratch);
    return FR_OK;
}

const fr_primitive fr_cpu_extent = {.size = sizeof(fr_primitive), .run = run_extent};
