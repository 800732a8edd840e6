/* FR_PRIMITIVE_NORMALIZE */
#include "devices/cpu/array/array.h"

enum { SOURCE, RESULT };

typedef struct normalize_job {
    const fr_normalize_args *args;
    const float *weight, *bias;
    int64_t length, padded;
    float *scratch; /* a row for each worker */
    fr_walk rows;
} normalize_job;

static void normalize_rows(void *context, int64_t start, int64_t end, int32_t worker) {
    const normalize_job *job = context;
    const fr_normalize_args *args = job->args;
    float *spare = job->scratch + worker * job->padded;
    for (int64_t rows; start < end; start += rows) {
        const fr_run run = fr_walk_run(&job->rows, start, end);
        const fr_span from = fr_span_of_row(args->source,
                                            (char *)args->source->memory + run.offsets[SOURCE], 0),
                      to = fr_span_of_row(args->result,
                                          (char *)args->result->memory + run.offsets[RESULT], 0);
        const int64_t row_bytes = job->length * (int64_t)sizeof(float);
        rows = fr_span_is_floats(from) && fr_span_is_floats(to) &&
                       run.strides[SOURCE] == row_bytes && run.strides[RESULT] == row_bytes
                   ? run.length
                   : 1;
        float *out = fr_place_for(to, FR_FLOAT32, spare);
        fr_cpu.kernels->arrays->normalize((fr_normalization)args->kind,
                                          fr_read_floats(from, job->length, spare), rows,
                                          job->length, job->weight, job->bias, args->epsilon, out);
        fr_write_span(to, out, job->length, FR_FLOAT32);
    }
}

static const float *read_vector(const fr_view *vector, float *spare) {
    return vector ? fr_read_floats(fr_span_of(vector, vector->offset, vector->strides[0]),
                                   vector->shape[0], spare)
                  : NULL;
}

static fr_status run_normalize(fr_target target, const void *untyped) {
    (void)target;
    normalize_job job;
    const fr_normalize_args *args = job.args = untyped;
    job.length = args->source->shape[args->source->ndim - 1];
    job.padded = fr_round_up(job.length, FR_CACHE_LINE);
    fr_walk_start(&job.rows, args->source->ndim - 1, 2,
                  (const fr_view *[]){args->source, args->result});
    const int32_t workers = (int32_t)fr_min(
        fr_cpu_workers((double)job.rows.count * (40 + (double)job.length)), job.rows.count);
    void *scratch;
    FR_TRY(fr_cpu.host->borrow_scratch(
        fr_size_multiply((size_t)job.padded * sizeof(float), (size_t)workers + 2), &scratch));
    job.scratch = scratch;
    job.weight = read_vector(args->weight, job.scratch + workers * job.padded);
    job.bias = read_vector(args->bias, job.scratch + (workers + 1) * job.padded);
    fr_share_out(job.rows.count, 1, workers, normalize_rows, &job);
    fr_cpu.host->return_scratch(scratch);
    return FR_OK;
}

const fr_primitive fr_cpu_normalize = {.size = sizeof(fr_primitive), .run = run_normalize};
