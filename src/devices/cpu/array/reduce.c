/* FR_PRIMITIVE_REDUCE. Where the reduced elements lie together, a result folds them. Otherwise a
 * block of results takes in one slice after another. Either way they are combined in halves, and
 * how the work is cut up depends on the shape alone. */
#include <stdlib.h>

#include "devices/cpu/array/array.h"

enum { SOURCE, RESULT };
enum {
    LEAF_SLICES = 16,
    SHORT_FOLD = 16,
    FEW_GROUPS = 32,
    MOST_PIECES = 64,
    LEAST_PIECE_BYTES = 1 << 16
};

typedef struct reduce_job {
    const fr_reduce_args *args;
    fr_reduction reduction; /* FR_MIN or FR_MAX, when finding a position */
    bool finds_position, takes_slices;
    int64_t size, block; /* an element's bytes, and how many one call of a kernel folds */
    fr_walk kept, reduced;
    int64_t width, groups_in_run, groups; /* a group is `width` results, which are found together */
    int64_t pieces, piece_length;
    char *partials; /* [group][piece] blocks of values, and then of positions */
    size_t partial_bytes;
} reduce_job;

/* Some results in the making. `first` is the first element of each. */
typedef struct group {
    const reduce_job *job;
    fr_span first, results;
    int64_t count;
} group;

static const void *read_reduced(const group *own, int64_t start, int64_t count, fr_dtype dtype,
                                fr_spare *spare) {
    const fr_walk *walk = &own->job->reduced;
    fr_span span = own->first;
    span.stride = walk->axes[0].strides[0];
    if (walk->ndim == 1)
        return fr_read_span(fr_span_from(span, start), count, dtype, spare);
    fr_view view = *own->job->args->source;
    view.memory = span.data;
    return fr_read_walk(walk, &view, start, count, dtype, spare);
}

static const void *read_slice(const group *own, int64_t index, fr_spare *spare) {
    const fr_walk *walk = &own->job->reduced;
    fr_span span = own->first;
    span.data += walk->ndim == 1 ? index * walk->axes[0].strides[0]
                                 : fr_walk_run(walk, index, index + 1).offsets[0];
    return fr_read_span(span, own->count, own->job->args->dtype, spare);
}

static bool counts_truths(const reduce_job *job) {
    return job->reduction == FR_SUM && job->args->source->dtype == FR_BOOL &&
           job->args->dtype == FR_INT64;
}

static __attribute__((noinline)) void fold_block(const group *own, int64_t start, int64_t count,
                                                 void *total) {
    const fr_dtype dtype = own->job->args->dtype;
    fr_spare spare;
    if (counts_truths(own->job))
        *(int64_t *)total = fr_cpu.kernels->arrays->count_true(
            read_reduced(own, start, count, FR_BOOL, &spare), count);
    else
        fr_kernels_for(dtype)->fold(own->job->reduction,
                                    read_reduced(own, start, count, dtype, &spare), count, total);
}

/* One truth settles `any`, and one falsehood `all`. */
static bool is_settled(const reduce_job *job, const void *total) {
    return job->args->dtype == FR_BOOL &&
           (*(const uint8_t *)total != 0) == (job->reduction == FR_MAX || job->reduction == FR_SUM);
}

static void fold(const group *own, int64_t start, int64_t count, void *total) {
    const reduce_job *job = own->job;
    const int64_t block = job->block;
    if (count <= block) {
        fold_block(own, start, count, total);
        return;
    }
    const int64_t half = (count / 2 + block - 1) & -block;
    fr_element later;
    fold(own, start, half, total);
    if (is_settled(job, total))
        return;
    fold(own, start + half, count - half, &later);
    fr_combine(job->reduction, job->args->dtype, total, total, &later, 1);
}

static void add_slices(const group *own, int64_t start, int64_t count, void *totals) {
    const reduce_job *job = own->job;
    fr_spare spare;
    if (count > LEAF_SLICES) {
        add_slices(own, start, count / 2, totals);
        add_slices(own, start + count / 2, count - count / 2, &spare);
        fr_combine(job->reduction, job->args->dtype, totals, totals, &spare, own->count);
        return;
    }
    const void *running = read_slice(own, start, totals);
    for (int64_t i = 1; i < count; i++, running = totals)
        fr_combine(job->reduction, job->args->dtype, totals, running,
                   read_slice(own, start + i, &spare), own->count);
    if (running != totals)
        memcpy(totals, running, (size_t)(own->count * job->size));
}

/* Finds the extreme, and the start of the block that holds it. */
static void locate_block(const group *own, int64_t start, int64_t end, void *best, int64_t *place) {
    const reduce_job *job = own->job;
    fold_block(own, *place = start, fr_min(job->block, end - start), best);
    for (int64_t at = start + job->block; at < end && !is_settled(job, best); at += job->block) {
        fr_element extreme;
        fold_block(own, at, fr_min(job->block, end - at), &extreme);
        fr_kernels_for(job->args->dtype)
            ->track(job->reduction == FR_MAX, &extreme, 1, at, best, place);
    }
}

static void locate_in_block(const group *own, int64_t end, const void *best, int64_t *place) {
    const fr_dtype dtype = own->job->args->dtype;
    const int64_t count = fr_min(own->job->block, end - *place);
    fr_spare spare;
    *place +=
        fr_kernels_for(dtype)->find(read_reduced(own, *place, count, dtype, &spare), count, best);
}

static group member_of(const group *own, int64_t index) {
    return (group){own->job, fr_span_from(own->first, index), .count = 1};
}

/* In two passes, so that no search waits for the fold just before it. */
static void locate_each(const group *own, int64_t start, int64_t end, char *best, int64_t *places) {
    for (int64_t i = 0; i < own->count; i++) {
        const group one = member_of(own, i);
        locate_block(&one, start, end, best + i * own->job->size, places + i);
    }
    for (int64_t i = 0; i < own->count; i++) {
        const group one = member_of(own, i);
        locate_in_block(&one, end, best + i * own->job->size, places + i);
    }
}

static void track_slices(const group *own, int64_t start, int64_t count, void *best,
                         int64_t *places) {
    const reduce_job *job = own->job;
    fr_spare spare;
    add_slices(own, start, 1, best);
    for (int64_t i = 0; i < own->count; i++)
        places[i] = start;
    for (int64_t at = start + 1; at < start + count; at++)
        fr_kernels_for(job->args->dtype)
            ->track(job->reduction == FR_MAX, read_slice(own, at, &spare), own->count, at, best,
                    places);
}

static group group_at(const reduce_job *job, int64_t index) {
    const int64_t length = job->kept.axes[0].length;
    const int64_t position = job->kept.ndim == 1 ? index * job->width
                                                 : index / job->groups_in_run * length +
                                                       index % job->groups_in_run * job->width;
    const fr_run run = fr_walk_run(&job->kept, position, job->kept.count);
    return (group){job, fr_span_of(job->args->source, run.offsets[SOURCE], run.strides[SOURCE]),
                   fr_span_of(job->args->result, run.offsets[RESULT], run.strides[RESULT]),
                   fr_min(run.length, job->width)};
}

static void reduce_piece(const group *own, int64_t piece, char *values, int64_t *places) {
    const reduce_job *job = own->job;
    const int64_t start = piece * job->piece_length,
                  count = fr_min(job->piece_length, job->reduced.count - start);
    if (job->takes_slices && job->finds_position)
        track_slices(own, start, count, values, places);
    else if (job->takes_slices)
        add_slices(own, start, count, values);
    else if (job->finds_position)
        locate_each(own, start, start + count, values, places);
    else
        for (int64_t i = 0; i < own->count; i++) {
            const group one = member_of(own, i);
            fold(&one, start, count, values + i * job->size);
        }
}

static void deliver(const group *own, const void *values, const int64_t *places) {
    const bool finds_position = own->job->finds_position;
    fr_write_span(own->results, finds_position ? places : values, own->count,
                  finds_position ? FR_INT64 : own->job->args->dtype);
}

static char *values_of(const reduce_job *job, int64_t task) {
    return job->partials + (size_t)task * job->partial_bytes;
}

static int64_t *places_of(const reduce_job *job, int64_t task) {
    return (int64_t *)(values_of(job, task) + fr_round_up(job->width * job->size, 16));
}

static void reduce_tasks(void *context, int64_t start, int64_t end, int32_t worker) {
    (void)worker;
    const reduce_job *job = context;
    fr_spare values, places;
    for (int64_t task = start; task < end; task++) {
        const group own = group_at(job, job->pieces > 1 ? task / job->pieces : task);
        if (job->pieces > 1) {
            reduce_piece(&own, task % job->pieces, values_of(job, task), places_of(job, task));
        } else {
            reduce_piece(&own, 0, values.bytes, (int64_t *)places.bytes);
            deliver(&own, &values, (int64_t *)places.bytes);
        }
    }
}

static void join_two(const reduce_job *job, int64_t into, int64_t from, int64_t count) {
    if (!job->finds_position)
        fr_combine(job->reduction, job->args->dtype, values_of(job, into), values_of(job, into),
                   values_of(job, from), count);
    for (int64_t i = 0; job->finds_position && i < count; i++)
        fr_kernels_for(job->args->dtype)
            ->track(job->reduction == FR_MAX, values_of(job, from) + i * job->size, 1,
                    places_of(job, from)[i], values_of(job, into) + i * job->size,
                    places_of(job, into) + i);
}

static void join_pieces(const reduce_job *job) {
    for (int64_t index = 0; index < job->groups; index++) {
        const group own = group_at(job, index);
        const int64_t first = index * job->pieces;
        for (int64_t gap = 1; gap < job->pieces; gap *= 2)
            for (int64_t piece = 0; piece + gap < job->pieces; piece += 2 * gap)
                join_two(job, first + piece, first + piece + gap, own.count);
        deliver(&own, values_of(job, first), places_of(job, first));
    }
}

static void split_axes(reduce_job *job) {
    fr_axes_apart apart;
    fr_split_axes(job->args->source, job->args->axes, &apart);
    fr_walk_broadcast(&job->kept, apart.kept.ndim, 2,
                      (const fr_view *[]){&apart.kept, job->args->result}, true);
    fr_walk_broadcast(&job->reduced, apart.taken.ndim, 1, (const fr_view *[]){&apart.taken},
                      !job->finds_position);
}

static void plan(reduce_job *job) {
    const int64_t length = job->kept.axes[0].length, count = job->reduced.count;
    const bool lie_together =
        llabs(job->reduced.axes[0].strides[0]) <= llabs(job->kept.axes[0].strides[SOURCE]);
    job->takes_slices =
        lie_together ? count < SHORT_FOLD && length > count : length >= SHORT_FOLD / 2;
    const int64_t most = FR_BLOCK_BYTES / fr_max(job->size, job->finds_position ? 8 : 1);
    /* A long fold is a task of its own. */
    job->width =
        job->takes_slices ? most : fr_max(fr_min(most, LEAST_PIECE_BYTES / job->size / count), 1);
    job->groups_in_run = fr_divide_up(length, job->width);
    job->width =
        job->groups_in_run == 1
            ? length
            : fr_min(job->width, fr_round_up(fr_divide_up(length, job->groups_in_run), 16));
    job->groups_in_run = fr_divide_up(length, job->width);
    job->groups = job->kept.count / length * job->groups_in_run;
    const int64_t least = job->takes_slices
                              ? fr_max(LEAST_PIECE_BYTES / (job->width * job->size), LEAF_SLICES)
                              : LEAST_PIECE_BYTES / job->size;
    job->piece_length = job->groups >= FEW_GROUPS || count < 2 * least
                            ? count
                            : fr_round_up(fr_divide_up(count, MOST_PIECES / job->groups), least);
    job->pieces = fr_divide_up(count, job->piece_length);
}

/* Many a search for one truth ends in its first piece, and so needs no threads. */
static bool settles_at_once(const reduce_job *job) {
    if (job->args->dtype != FR_BOOL || job->kept.count > 1 || job->pieces == 1)
        return false;
    const group own = group_at(job, 0);
    fr_element value = {0};
    int64_t place = 0;
    reduce_piece(&own, 0, (char *)&value, &place);
    if (is_settled(job, &value))
        deliver(&own, &value, &place);
    return is_settled(job, &value);
}

static fr_status run_reduce(fr_target target, const void *untyped) {
    (void)target;
    const fr_reduce_args *args = untyped;
    reduce_job job;
    job.args = args;
    job.finds_position = args->reduction >= FR_ARGMIN;
    job.reduction = (fr_reduction)(args->reduction - (job.finds_position ? FR_ARGMIN - FR_MIN : 0));
    job.size = fr_dtypes[args->dtype].size;
    job.block = counts_truths(&job) ? FR_BLOCK_BYTES : FR_BLOCK_BYTES / job.size;
    split_axes(&job);
    plan(&job);
    if (settles_at_once(&job))
        return FR_OK;
    void *scratch = NULL;
    job.partial_bytes = (size_t)fr_round_up(job.width * (job.size + 8) + 16, FR_CACHE_LINE);
    if (job.pieces > 1)
        FR_TRY(fr_cpu.host->borrow_scratch((size_t)(job.groups * job.pieces) * job.partial_bytes,
                                           &scratch));
    job.partials = scratch;
    const double cycles =
        (double)job.kept.count *
        ((double)job.reduced.count * 0.04 * (counts_truths(&job) ? 1 : (double)job.size) +
         (job.takes_slices ? 1 : 40));
    fr_share_out(job.groups * job.pieces, 1, fr_cpu_workers(cycles), reduce_tasks, &job);
    if (scratch) {
        join_pieces(&job);
        fr_cpu.host->return_scratch(scratch);
    }
    return FR_OK;
}

const fr_primitive fr_cpu_reduce = {.size = sizeof(fr_primitive), .run = run_reduce};
