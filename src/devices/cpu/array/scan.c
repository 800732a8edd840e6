/* FR_PRIMITIVE_SCAN. Totals run in double, or in 64 bits, and are rounded as they are stored. */
#include <stdlib.h>

#include "devices/cpu/array/array.h"

enum { SOURCE, RESULT, SHORT_ROW = 8 };

typedef struct scan_job {
    const fr_scan_args *args;
    fr_dtype dtype;
    int64_t length, block, strides[2];
    fr_walk rows;
} scan_job;

static void scan_row(const scan_job *job, fr_span from, fr_span to) {
    fr_spare spare;
    fr_element total;
    fr_cpu.kernels->cast(fr_span_of_array(&total, job->dtype), from, 1);
    fr_write_span(to, &total, 1, job->dtype);
    for (int64_t at = 1; at < job->length; at += job->block) {
        const int64_t count = fr_min(job->block, job->length - at);
        void *totals = fr_place_for(fr_span_from(to, at), job->dtype, &spare);
        fr_kernels_for(job->dtype)
            ->scan((fr_reduction)job->args->reduction,
                   fr_read_span(fr_span_from(from, at), count, job->dtype, &spare), count, &total,
                   totals);
        fr_write_span(fr_span_from(to, at), totals, count, job->dtype);
    }
}

/* Rows that lie side by side go forward together. */
static void scan_abreast(const scan_job *job, fr_span from, fr_span to, int64_t count) {
    fr_spare totals, spare;
    fr_cpu.kernels->cast(fr_span_of_array(&totals, job->dtype), from, count);
    fr_write_span(to, &totals, count, job->dtype);
    for (int64_t at = 1; at < job->length; at++) {
        from.data += job->strides[SOURCE];
        to.data += job->strides[RESULT];
        fr_combine((fr_reduction)job->args->reduction, job->dtype, &totals, &totals,
                   fr_read_span(from, count, job->dtype, &spare), count);
        fr_write_span(to, &totals, count, job->dtype);
    }
}

static void scan_rows(void *context, int64_t start, int64_t end, int32_t worker) {
    (void)worker;
    const scan_job *job = context;
    while (start < end) {
        const fr_run run = fr_walk_run(&job->rows, start, fr_min(end, start + job->block));
        const fr_span from =
                          fr_span_of(job->args->source, run.offsets[SOURCE], run.strides[SOURCE]),
                      to = fr_span_of(job->args->result, run.offsets[RESULT], run.strides[RESULT]);
        if (run.length >= SHORT_ROW &&
            (job->length < SHORT_ROW || llabs(from.stride) < llabs(job->strides[SOURCE])))
            scan_abreast(job, from, to, run.length);
        else
            for (int64_t i = 0; i < run.length; i++)
                scan_row(job, fr_span_of_row(job->args->source, fr_span_from(from, i).data, 0),
                         fr_span_of_row(job->args->result, fr_span_from(to, i).data, 0));
        start += run.length;
    }
}

static fr_status run_scan(fr_target target, const void *untyped) {
    (void)target;
    const fr_scan_args *args = untyped;
    const int last = args->source->ndim - 1;
    scan_job job = {args, fr_constant_dtype(args->result->dtype), args->source->shape[last],
                    .strides = {args->source->strides[last], args->result->strides[last]}};
    job.dtype = args->result->dtype == FR_BOOL ? FR_BOOL : job.dtype;
    job.block = FR_BLOCK_BYTES / fr_dtypes[job.dtype].size;
    fr_walk_broadcast(&job.rows, last, 2, (const fr_view *[]){args->source, args->result}, true);
    const bool are_abreast = llabs(job.rows.axes[0].strides[SOURCE]) < llabs(job.strides[SOURCE]);
    fr_share_out(job.rows.count, are_abreast ? job.block / 2 : 1,
                 fr_cpu_workers(2 * (double)job.rows.count * (double)job.length), scan_rows, &job);
    return FR_OK;
}

const fr_primitive fr_cpu_scan = {.size = sizeof(fr_primitive), .run = run_scan};
