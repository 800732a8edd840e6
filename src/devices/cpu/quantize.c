/* FR_PRIMITIVE_QUANTIZE and FR_PRIMITIVE_DEQUANTIZE */
#include <inttypes.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/weights.h"
#include "devices/cpu/state.h"

enum { BLOCK = 4096, TASK = 1 << 16 };

/* A task is some short rows, or a piece of a long one. */
typedef struct tasks {
    int64_t rows, depth;
    int64_t task_rows, pieces;
} tasks;

typedef struct part {
    int64_t first_row, end_row, start, end;
} part;

static tasks cut_up(const fr_view *view, bool may_cut_rows) {
    int64_t depth = view->shape[1];
    return (tasks){view->shape[0], depth, fr_divide_up(BLOCK, depth + 16),
                   may_cut_rows ? fr_max(fr_divide_up(depth, TASK), 1) : 1};
}

static int64_t count_tasks(tasks all) {
    return fr_divide_up(all.rows, all.task_rows) * all.pieces;
}

static part part_of(tasks all, int64_t task) {
    int64_t row = task / all.pieces * all.task_rows, start = task % all.pieces * TASK;
    return (part){row, fr_min(row + all.task_rows, all.rows), start,
                  all.pieces > 1 ? fr_min(start + TASK, all.depth) : all.depth};
}

static fr_span span_at(const fr_view *view, int64_t row, int64_t column) {
    return fr_span_of(view, view->offset + row * view->strides[0] + column * view->strides[1],
                      view->strides[1]);
}

static float *maximum_at(const fr_view *maxima, int64_t row) {
    return (float *)((char *)maxima->memory + maxima->offset) + row;
}

static const float *read_source(const fr_quantize_args *args, int64_t row, int64_t column,
                                int64_t count, float *spare) {
    return fr_read_scaled(span_at(args->source, row, column),
                          args->factors ? args->factors + column : NULL, count, spare);
}

typedef struct quantize_job {
    const fr_quantize_args *args;
    tasks tasks;
    bool surveys, rounds;
    int64_t block;
    float *spares;
    atomic_bool failed;
} quantize_job;

/* Pieces of one row may be surveyed at once. As integers, magnitudes keep their order. */
static void raise_maximum(float *maximum, float found) {
    _Atomic uint32_t *bits = (_Atomic uint32_t *)maximum;
    uint32_t known = atomic_load(bits);
    while (known < fr_float_bits(found) &&
           !atomic_compare_exchange_weak(bits, &known, fr_float_bits(found))) {
    }
}

static bool survey(const quantize_job *job, int64_t row, part piece, float *spare) {
    float largest = 0;
    for (int64_t k = piece.start; k < piece.end; k += job->block) {
        int64_t count = fr_min(job->block, piece.end - k);
        const float *x = read_source(job->args, row, k, count, spare);
        largest = fr_larger_magnitude(largest, fr_cpu.kernels->largest(x, count));
    }
    if (job->args->measure && job->tasks.pieces > 1)
        raise_maximum(maximum_at(job->args->maxima, row), largest);
    else if (job->args->measure)
        *maximum_at(job->args->maxima, row) = largest;
    return isfinite(largest);
}

static void round_piece(const quantize_job *job, int64_t row, part piece, float *spare) {
    const fr_quantize_args *args = job->args;
    float maximum = *maximum_at(args->maxima, row);
    int64_t block = args->group_scales ? args->group_size : job->block;
    for (int64_t k = piece.start, group = 0; k < piece.end; k += block, group++) {
        int64_t count = fr_min(block, piece.end - k);
        const float *x = read_source(args, row, k, count, spare);
        void *codes = span_at(args->codes, row, k).data;
        if (args->group_scales)
            *(uint16_t *)span_at(args->group_scales, row, group).data =
                fr_cpu.kernels->quantize_nibbles(x, count, maximum, codes);
        else
            fr_cpu.kernels->quantize_exactly(x, count, maximum, args->codes->dtype, codes);
    }
}

static void quantize_part(void *context, int64_t task, int32_t worker) {
    quantize_job *job = context;
    part piece = part_of(job->tasks, task);
    float *spare = job->spares + worker * job->block;
    for (int64_t row = piece.first_row; row < piece.end_row; row++) {
        if (job->surveys && !survey(job, row, piece, spare))
            atomic_store(&job->failed, true);
        else if (job->rounds)
            round_piece(job, row, piece, spare);
    }
}

static fr_status report_first_not_finite(const fr_quantize_args *args) {
    for (int64_t row = 0; row < args->source->shape[0]; row++) {
        for (int64_t k = 0; k < args->source->shape[1]; k++) {
            float spare;
            float value = *read_source(args, row, k, 1, &spare);
            if (!isfinite(value))
                return fr_cpu.host->set_error(
                    FR_ERROR_VALUE,
                    "%s[%" PRId64 ", %" PRId64 "] is %s as a float32, but "
                    "only finite values can be quantised",
                    args->name, row, k, isnan(value) ? "NaN" : "infinite");
        }
    }
    return fr_cpu.host->set_error(FR_ERROR_VALUE, "%s changed while it was being read", args->name);
}

static fr_status run_quantize(fr_target target, const void *untyped) {
    (void)target;
    const fr_quantize_args *args = untyped;
    quantize_job job = {
        .args = args, .tasks = cut_up(args->source, !args->group_scales), .surveys = true};
    job.block =
        args->group_scales ? fr_max(fr_min(args->group_size, job.tasks.depth), BLOCK) : BLOCK;
    int32_t workers = fr_cpu_workers((double)job.tasks.rows * (double)job.tasks.depth *
                                     (args->group_scales ? 10 : 0.3));
    void *scratch;
    FR_TRY(fr_cpu.host->borrow_scratch((size_t)(workers * job.block) * sizeof(float), &scratch));
    job.spares = scratch;
    if (job.tasks.pieces > 1) {
        if (args->measure)
            memset(maximum_at(args->maxima, 0), 0, (size_t)job.tasks.rows * sizeof(float));
        fr_cpu.host->parallel_for(count_tasks(job.tasks), workers, quantize_part, &job);
        job.surveys = false;
    }
    job.rounds = true;
    if (!atomic_load(&job.failed))
        fr_cpu.host->parallel_for(count_tasks(job.tasks), workers, quantize_part, &job);
    fr_cpu.host->return_scratch(scratch);
    return atomic_load(&job.failed) ? report_first_not_finite(args) : FR_OK;
}

const fr_primitive fr_cpu_quantize = {.size = sizeof(fr_primitive), .run = run_quantize};

static void dequantize_part(void *context, int64_t task, int32_t worker) {
    (void)worker;
    const fr_dequantize_args *args = context;
    part piece = part_of(cut_up(args->codes, true), task);
    for (int64_t row = piece.first_row; row < piece.end_row; row++) {
        double step =
            (double)*maximum_at(args->maxima, row) / (double)fr_code_range(args->codes->dtype);
        for (int64_t k = piece.start; k < piece.end; k += BLOCK) {
            int64_t count = fr_min(BLOCK, piece.end - k);
            float *values = (float *)span_at(args->result, row, k).data;
            fr_cpu.kernels->cast(fr_span_of_floats(values), span_at(args->codes, row, k), count);
            for (int64_t i = 0; i < count; i++)
                values[i] = (float)((double)values[i] * step);
        }
    }
}

static fr_status run_dequantize(fr_target target, const void *untyped) {
    (void)target;
    fr_dequantize_args args = *(const fr_dequantize_args *)untyped;
    tasks all = cut_up(args.codes, true);
    fr_cpu.host->parallel_for(count_tasks(all),
                              fr_cpu_workers((double)all.rows * (double)all.depth), dequantize_part,
                              &args);
    return FR_OK;
}

const fr_primitive fr_cpu_dequantize = {.size = sizeof(fr_primitive), .run = run_dequantize};
