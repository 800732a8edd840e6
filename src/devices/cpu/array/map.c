/* FR_PRIMITIVE_MAP. It goes through the result in the order of its memory, in tiles of a few rows.
 * An operand that is not a plain array of the kernel's type passes through a block in L1. */
#include <stdlib.h>

#include "base/operation_facts.h"
#include "devices/cpu/array/array.h"
#include "devices/cpu/array/vector_math.h"

enum { RESULT = 0, TILE_BYTES = 4 * FR_BLOCK_BYTES, SHORT_ROW_BYTES = 256 };

typedef struct map_job {
    const fr_map_args *args;
    const fr_view *views[FR_WALK_VIEWS]; /* the result, and then the inputs */
    fr_dtype dtypes[FR_WALK_VIEWS];      /* as the kernel has them */
    bool in_place[FR_WALK_VIEWS];
    fr_view constants[FR_MOST_OPERANDS];
    void *vector_function;
    fr_walk walk;
    int64_t columns, rows, across, down; /* a tile's size, and how many make up a plane */
    bool is_flat;                        /* a whole tile is one call of the kernel */
} map_job;

static void call_kernel(const map_job *job, char *const *arrays, int64_t count, int64_t position) {
    const fr_map_args *args = job->args;
    if (job->vector_function)
        fr_cpu.kernels->arrays->call_vector(job->vector_function, arrays[1], arrays[2], count,
                                            fr_dtypes[args->dtype].size, arrays[RESULT]);
    else
        fr_kernels_for(args->dtype)
            ->map((fr_operation)args->operation, arrays[RESULT], (const void *const *)arrays + 1,
                  count, position);
}

/* What a block holds, so that an operand which repeats is not cast again. */
typedef struct held {
    const char *from;
    int64_t columns, rows;
} held;

static void map_tiles(void *context, int64_t start, int64_t end, int32_t worker) {
    (void)worker;
    const map_job *job = context;
    const fr_walk *walk = &job->walk;
    const int64_t length = walk->axes[0].length, height = walk->ndim > 1 ? walk->axes[1].length : 1;
    _Alignas(FR_CACHE_LINE) char blocks[FR_WALK_VIEWS][TILE_BYTES];
    held holds[FR_WALK_VIEWS] = {0};
    int64_t across = 0, down = 0, plane = 0;
    if (start > 0) {
        across = start % job->across;
        down = start / job->across % job->down;
        plane = start / job->across / job->down;
    }
    for (int64_t tile = start; tile < end; tile++) {
        const int64_t column = across * job->columns, row = down * job->rows,
                      position = (plane * height + row) * length + column;
        const int64_t columns = fr_min(job->columns, length - column),
                      rows = fr_min(job->rows, height - row);
        const fr_run run = fr_walk_run(walk, position, walk->count);
        char *arrays[FR_WALK_VIEWS] = {0};
        int64_t steps[FR_WALK_VIEWS] = {0};
        for (int v = 0; v < walk->views; v++) {
            const fr_span span = fr_span_of(job->views[v], run.offsets[v], run.strides[v]);
            const int64_t step = rows > 1 ? walk->axes[1].strides[v] : 0;
            arrays[v] = job->in_place[v] ? span.data : blocks[v];
            steps[v] = job->in_place[v] ? step : columns * fr_dtypes[job->dtypes[v]].size;
            if (v == RESULT || job->in_place[v] ||
                (holds[v].from == span.data && holds[v].columns == columns &&
                 holds[v].rows >= rows))
                continue;
            holds[v] = (held){span.data, columns, rows};
            fr_cast_runs(fr_span_of_array(blocks[v], job->dtypes[v]), steps[v], span, step, columns,
                         rows);
        }
        for (int64_t i = 0; i < (job->is_flat ? 1 : rows); i++) {
            for (int v = 0; i > 0 && v < walk->views; v++)
                arrays[v] += steps[v];
            call_kernel(job, arrays, job->is_flat ? rows * columns : columns,
                        position + i * length);
        }
        if (!job->in_place[RESULT])
            fr_cast_runs(fr_span_of(job->views[RESULT], run.offsets[RESULT], run.strides[RESULT]),
                         rows > 1 ? walk->axes[1].strides[RESULT] : 0,
                         fr_span_of_array(blocks[RESULT], job->dtypes[RESULT]), steps[RESULT],
                         columns, rows);
        if (++across == job->across) {
            across = 0;
            plane += ++down == job->down;
            down = down == job->down ? 0 : down;
        }
    }
}

static bool has_array_rows(const map_job *job, int v) {
    const fr_walk *walk = &job->walk;
    const int64_t size = fr_dtypes[job->dtypes[v]].size;
    int64_t places = (int64_t)(uintptr_t)job->views[v]->memory + walk->origins[v];
    for (int axis = 1; axis < walk->ndim; axis++)
        places |= walk->axes[axis].strides[v];
    return job->views[v]->dtype == job->dtypes[v] && !(job->views[v]->flags & FR_BYTE_SWAPPED) &&
           (walk->axes[0].strides[v] == size || walk->count == 1) && (places & (size - 1)) == 0;
}

static void plan_tiles(map_job *job) {
    const fr_walk *walk = &job->walk;
    const int64_t size = fr_dtypes[job->args->dtype].size, length = walk->axes[0].length,
                  height = walk->ndim > 1 ? walk->axes[1].length : 1;
    bool is_transposed = false, all_in_place = true;
    job->is_flat = length * size < SHORT_ROW_BYTES;
    for (int v = 0; v < walk->views; v++) {
        const int64_t stride = walk->axes[0].strides[v],
                      step = height > 1 ? walk->axes[1].strides[v] : stride * length;
        job->in_place[v] = has_array_rows(job, v) && (!job->is_flat || step == stride * length);
        is_transposed |=
            llabs(stride) > FR_CACHE_LINE && step == fr_dtypes[job->views[v]->dtype].size;
        all_in_place &= job->in_place[v];
    }
    const int64_t most = (all_in_place || is_transposed ? TILE_BYTES : TILE_BYTES / 2) >>
                         __builtin_ctzll((uint64_t)size);
    job->columns =
        fr_min(length, is_transposed && !job->is_flat ? TILE_BYTES / 2 / FR_CACHE_LINE : most);
    job->rows = height == 1 ? 1 : fr_min(height, most / job->columns);
    job->across = length == job->columns ? 1 : fr_divide_up(length, job->columns);
    job->down = height == job->rows ? 1 : fr_divide_up(height, job->rows);
}

static fr_status run_map(fr_target target, const void *untyped) {
    (void)target;
    const fr_map_args *args = untyped;
    map_job job;
    job.args = args;
    job.views[RESULT] = args->result;
    job.dtypes[RESULT] = fr_result_dtype((fr_operation)args->operation, args->dtype);
    for (int i = 0; i < args->operand_count; i++) {
        job.constants[i] = (fr_view){.memory = (void *)&args->constants[i],
                                     .dtype = fr_constant_dtype(args->dtype)};
        job.views[1 + i] = args->inputs[i] ? args->inputs[i] : &job.constants[i];
        job.dtypes[1 + i] = args->dtype;
    }
    job.vector_function = fr_vector_function((fr_operation)args->operation, args->dtype);
    fr_walk_broadcast(&job.walk, args->result->ndim, 1 + args->operand_count, job.views, true);
    plan_tiles(&job);
    const int64_t size = fr_dtypes[args->dtype].size,
                  planes = job.walk.ndim > 2
                               ? job.walk.count / job.walk.axes[0].length / job.walk.axes[1].length
                               : 1;
    const double cycles = (double)size * (fr_operations[args->operation].is_costly ? 0.6 : 0.07);
    fr_share_out(job.across * job.down * planes, 1, fr_cpu_workers((double)job.walk.count * cycles),
                 map_tiles, &job);
    return FR_OK;
}

const fr_primitive fr_cpu_map = {.size = sizeof(fr_primitive), .run = run_map};
