/* FR_PRIMITIVE_GATHER, FR_PRIMITIVE_SCATTER and FR_PRIMITIVE_POSITIONS */
#include "devices/cpu/array/array.h"

enum { VALUES, TABLE, INDICES };
enum { MOST_PIECES = 256, LEAST_PIECE = 1 << 14 };

typedef struct index_job {
    const fr_index_args *args;
    bool scatters;
    fr_walk walk;
} index_job;

/* Elements, or whole runs of them, that each have an index. */
typedef struct series {
    char *values, *table;
    const char *indices;
    const int64_t *strides;
    int64_t count, length, stride;
} series;

/* Another thread may have changed an index since it was checked, so this never leaves the table. */
static inline char *entry_of(const series *own, int64_t i) {
    int64_t index;
    memcpy(&index, own->indices + i * own->strides[INDICES], sizeof index);
    if (__builtin_expect((uint64_t)index >= (uint64_t)own->length, 0))
        index = index < 0 && index >= -own->length ? index + own->length : 0;
    return own->table + i * own->strides[TABLE] + index * own->stride;
}

static inline __attribute__((always_inline)) void move_sized(series own, bool scatters,
                                                             size_t bytes) {
    const int64_t strides[] = {own.strides[VALUES], own.strides[TABLE], own.strides[INDICES]};
    own.strides = strides;
    for (int64_t i = 0; i < own.count && scatters; i++)
        memcpy(entry_of(&own, i), own.values + i * strides[VALUES], bytes);
    if (!scatters && strides[VALUES] == (int64_t)bytes && strides[TABLE] == 0 &&
        strides[INDICES] == 8 && own.stride == (int64_t)bytes) {
        own.strides = (const int64_t[]){(int64_t)bytes, 0, 8};
        own.stride = (int64_t)bytes;
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < own.count; i++)
            memcpy(own.values + i * bytes, entry_of(&own, i), bytes);
        return;
    }
    for (int64_t i = 0; i < own.count && !scatters; i++)
        memcpy(own.values + i * strides[VALUES], entry_of(&own, i), bytes);
}

static void move(series own, bool scatters, int64_t bytes) {
    if (bytes == 1)
        move_sized(own, scatters, 1);
    else if (bytes == 2)
        move_sized(own, scatters, 2);
    else if (bytes == 4)
        move_sized(own, scatters, 4);
    else if (bytes == 8)
        move_sized(own, scatters, 8);
    else
        move_sized(own, scatters, (size_t)bytes);
}

#define ADD_EACH(type)                                                    \
    for (int64_t i = 0; i < own.count; i++) {                             \
        char *entry = entry_of(&own, i);                                  \
        type sum, term;                                                   \
        memcpy(&sum, entry, sizeof sum);                                  \
        memcpy(&term, own.values + i * own.strides[VALUES], sizeof term); \
        sum += term;                                                      \
        memcpy(entry, &sum, sizeof sum);                                  \
    }                                                                     \
    return true

/* Single elements of the usual types. Returns false for the others. */
static bool add_each(series own, fr_dtype dtype) {
    switch (dtype) {
    case FR_INT32:
        ADD_EACH(uint32_t);
    case FR_INT64:
        ADD_EACH(uint64_t);
    case FR_FLOAT32:
        ADD_EACH(float);
    case FR_FLOAT64:
        ADD_EACH(double);
    default:
        return false;
    }
}

/* The slow way, which also adds, and swaps bytes. Each index has a run of `width` elements. */
static void convert(const index_job *job, series own, int64_t width) {
    const fr_dtype stored = job->args->table->dtype,
                   dtype = fr_kernels_for(stored) ? stored : FR_FLOAT32;
    const int64_t size = fr_dtypes[stored].size, block = FR_BLOCK_BYTES / fr_dtypes[dtype].size;
    const bool is_swapped = (job->args->table->flags | job->args->values->flags) & FR_BYTE_SWAPPED;
    if (width == 1 && !is_swapped && add_each(own, stored))
        return;
    fr_spare spare, other;
    for (int64_t i = 0; i < own.count; i++) {
        for (int64_t at = 0; at < width; at += block) {
            const int64_t count = fr_min(block, width - at);
            const fr_span entry = {entry_of(&own, i) + at * size, size, stored,
                                   job->args->table->flags & FR_BYTE_SWAPPED},
                          value = {own.values + i * own.strides[VALUES] + at * size, size, stored,
                                   job->args->values->flags & FR_BYTE_SWAPPED};
            if (!job->args->accumulates) {
                fr_cpu.kernels->cast(job->scatters ? entry : value, job->scatters ? value : entry,
                                     count);
                continue;
            }
            void *sums = fr_place_for(entry, dtype, &spare);
            fr_combine(FR_SUM, dtype, sums, fr_read_span(entry, count, dtype, &spare),
                       fr_read_span(value, count, dtype, &other), count);
            fr_write_span(entry, sums, count, dtype);
        }
    }
}

static void index_range(void *context, int64_t position, int64_t end, int32_t worker) {
    (void)worker;
    const index_job *job = context;
    const fr_index_args *args = job->args;
    const int64_t size = fr_dtypes[args->table->dtype].size;
    while (position < end) {
        const fr_patch patch = fr_walk_patch(&job->walk, position, end);
        const fr_run *run = &patch.run;
        series own = {(char *)args->values->memory + run->offsets[VALUES],
                      (char *)args->table->memory + run->offsets[TABLE],
                      (const char *)args->indices->memory + run->offsets[INDICES],
                      run->strides,
                      run->length,
                      args->table->shape[0],
                      args->table->strides[0]};
        const bool has_whole_runs = run->strides[INDICES] == 0 && run->strides[VALUES] == size &&
                                    run->strides[TABLE] == size;
        const int64_t width = has_whole_runs ? run->length : 1;
        if (has_whole_runs) {
            own.strides = patch.steps;
            own.count = patch.repeats;
        }
        if (args->accumulates || (args->table->flags ^ args->values->flags) & FR_BYTE_SWAPPED)
            convert(job, own, width);
        else
            move(own, job->scatters, width * size);
        position += own.count * width;
    }
}

/* One thread scatters, in order, so that the last value for an element is the one that stays. */
static fr_status run_indexing(const fr_index_args *args, bool scatters) {
    index_job job;
    job.args = args;
    job.scatters = scatters;
    const fr_view rest = fr_view_without_first_axis(args->table);
    fr_walk_broadcast(&job.walk, args->values->ndim, 3,
                      (const fr_view *[]){args->values, &rest, args->indices}, false);
    const double cycles =
        job.walk.axes[0].strides[INDICES] ? 2 : 0.1 * fr_dtypes[args->table->dtype].size;
    fr_share_out(job.walk.count, 1, scatters ? 1 : fr_cpu_workers(cycles * (double)job.walk.count),
                 index_range, &job);
    return FR_OK;
}

static fr_status run_gather(fr_target target, const void *args) {
    (void)target;
    return run_indexing(args, false);
}

static fr_status run_scatter(fr_target target, const void *args) {
    (void)target;
    return run_indexing(args, true);
}

typedef struct positions_job {
    const fr_positions_args *args;
    fr_walk walk;
    int64_t piece_length, starts[MOST_PIECES + 1];
    bool only_counts;
} positions_job;

static void scan_piece(void *context, int64_t piece, int32_t worker) {
    (void)worker;
    positions_job *job = context;
    const fr_array_kernels *kernels = fr_cpu.kernels->arrays;
    enum { BLOCK = FR_BLOCK_BYTES / 2 };
    int64_t *positions = (int64_t *)((char *)job->args->result->memory + job->args->result->offset),
            listed[BLOCK + FR_SPARE_POSITIONS];
    int64_t next = job->only_counts ? 0 : job->starts[piece];
    fr_spare spare;
    for (int64_t at = piece * job->piece_length,
                 end = fr_min(at + job->piece_length, job->walk.count);
         at < end; at += BLOCK) {
        const int64_t count = fr_min(BLOCK, end - at);
        const uint8_t *mask = fr_read_walk(&job->walk, job->args->mask, at, count, FR_BOOL, &spare);
        if (job->only_counts) {
            next += kernels->count_true(mask, count);
        } else if (next + count + FR_SPARE_POSITIONS <= job->starts[piece + 1]) {
            next += kernels->list_true(mask, count, at, positions + next);
        } else {
            const int64_t found =
                fr_min(kernels->list_true(mask, count, at, listed), job->starts[piece + 1] - next);
            memcpy(positions + next, listed, (size_t)found * sizeof *listed);
            next += found;
        }
    }
    if (job->only_counts)
        job->starts[piece + 1] = next;
}

static fr_status run_positions(fr_target target, const void *untyped) {
    (void)target;
    positions_job job;
    job.args = untyped;
    fr_walk_start(&job.walk, job.args->mask->ndim, 1, &job.args->mask);
    const int32_t workers = fr_cpu_workers(0.5 * (double)job.walk.count);
    const int64_t total = job.args->result->shape[0];
    job.piece_length = workers == 1
                           ? job.walk.count
                           : fr_round_up(fr_divide_up(job.walk.count, MOST_PIECES), LEAST_PIECE);
    const int64_t pieces = fr_divide_up(job.walk.count, job.piece_length);
    job.starts[0] = 0;
    job.starts[pieces] = total;
    job.only_counts = true;
    fr_cpu.host->parallel_for(pieces - 1, workers, scan_piece, &job);
    for (int64_t piece = 1; piece < pieces; piece++)
        job.starts[piece] = fr_min(job.starts[piece] + job.starts[piece - 1], total);
    job.only_counts = false;
    fr_cpu.host->parallel_for(pieces, workers, scan_piece, &job);
    return FR_OK;
}

const fr_primitive fr_cpu_gather = {.size = sizeof(fr_primitive), .run = run_gather};
const fr_primitive fr_cpu_scatter = {.size = sizeof(fr_primitive), .run = run_scatter};
const fr_primitive fr_cpu_positions = {.size = sizeof(fr_primitive), .run = run_positions};
