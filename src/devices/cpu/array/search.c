/* FR_PRIMITIVE_SEARCH */
#include "devices/cpu/array/array.h"

typedef struct search_job {
    const fr_search_args *args;
    const void *sorted;
    fr_walk walk;
} search_job;

static void search_range(void *context, int64_t start, int64_t end, int32_t worker) {
    (void)worker;
    const search_job *job = context;
    const fr_search_args *args = job->args;
    const fr_dtype dtype = args->sorted->dtype;
    int64_t *places = (int64_t *)((char *)args->result->memory + args->result->offset);
    fr_spare spare;
    for (int64_t count; start < end; start += count) {
        count = fr_min(FR_BLOCK_BYTES / 8, end - start);
        fr_kernels_for(dtype)->search(
            job->sorted, args->sorted->shape[0],
            fr_read_walk(&job->walk, args->values, start, count, dtype, &spare), count,
            args->from_right, places + start);
    }
}

static fr_status run_search(fr_target target, const void *untyped) {
    (void)target;
    search_job job;
    const fr_search_args *args = job.args = untyped;
    const fr_span sorted = fr_span_of(args->sorted, args->sorted->offset, args->sorted->strides[0]);
    const int64_t length = args->sorted->shape[0];
    void *scratch;
    FR_TRY(fr_cpu.host->borrow_scratch(
        fr_span_is_array(sorted) ? 0 : (size_t)(length * fr_dtypes[sorted.dtype].size), &scratch));
    job.sorted = fr_read_span(sorted, length, sorted.dtype, scratch);
    fr_walk_start(&job.walk, args->values->ndim, 1, &args->values);
    fr_share_out(job.walk.count, 8, fr_cpu_workers(20 * (double)job.walk.count), search_range,
                 &job);
    fr_cpu.host->return_scratch(scratch);
    return FR_OK;
}

const fr_primitive fr_cpu_search = {.size = sizeof(fr_primitive), .run = run_search};
