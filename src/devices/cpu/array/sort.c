/* FR_PRIMITIVE_SORT. Values become signed integers in the same order, and only those are sorted.
 * For indices, each integer is the top of a key with the index under it, which makes the sort
 * stable. */
#include "devices/cpu/array/array.h"

enum { SOURCE, VALUES, INDICES, MOST_PARTS = 256 };

typedef struct sort_job {
    const fr_sort_args *args;
    fr_dtype dtype; /* in which values are read */
    bool is_wide;
    int64_t length;
    int32_t row_workers; /* that share each row */
    fr_walk rows;
    char *scratch;
    size_t worker_bytes;
} sort_job;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are no expressions. */
/* A float's magnitude is flipped if it is negative. Subtracting the count of NaNs of one sign then
 * wraps the negative ones round to the top. Each step can be undone. */
#define DEFINE_KEYS(name, S, U, FRACTION)                                                  \
    static bool make_##name(const sort_job *job, U *keys, const U *values, int64_t count,  \
                            bool ties) {                                                   \
        const U sign = (U)1 << (8 * sizeof(U) - 1), nans = ((U)1 << (FRACTION)) - 1,       \
                infinity = ~sign - nans;                                                   \
        const U flip = (job->args->descending ? ~(U)0 : 0) ^                               \
                       (fr_dtypes[job->dtype].kind == FR_KIND_UNSIGNED ? sign : 0);        \
        const bool are_floats = fr_dtypes[job->dtype].kind == FR_KIND_FLOAT;               \
        U negative_zeros = 0;                                                              \
        for (int64_t i = 0; i < count && !are_floats; i++)                                 \
            keys[i] = values[i] ^ flip;                                                    \
        for (int64_t i = 0; i < count && are_floats; i++) {                                \
            U bits = values[i];                                                            \
            negative_zeros |= bits == sign;                                                \
            if (ties)                                                                      \
                bits = bits == sign ? 0 : (S)(bits & ~sign) > (S)infinity ? ~sign : bits;  \
            keys[i] = ((bits ^ (U)((S)bits >> (8 * sizeof(U) - 1)) >> 1) - nans) ^ flip;   \
        }                                                                                  \
        return negative_zeros;                                                             \
    }                                                                                      \
    static void undo_##name(const sort_job *job, U *keys, int64_t count) {                 \
        const U sign = (U)1 << (8 * sizeof(U) - 1), nans = ((U)1 << (FRACTION)) - 1;       \
        const U flip = (job->args->descending ? ~(U)0 : 0) ^                               \
                       (fr_dtypes[job->dtype].kind == FR_KIND_UNSIGNED ? sign : 0);        \
        const bool are_floats = fr_dtypes[job->dtype].kind == FR_KIND_FLOAT;               \
        for (int64_t i = 0; i < count && (flip || are_floats); i++) {                      \
            const U bits = (keys[i] ^ flip) + (are_floats ? nans : 0);                     \
            keys[i] = are_floats ? bits ^ (U)((S)bits >> (8 * sizeof(U) - 1)) >> 1 : bits; \
        }                                                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
DEFINE_KEYS(narrow_keys, int32_t, uint32_t, 23)
DEFINE_KEYS(wide_keys, int64_t, uint64_t, 52)

typedef struct parts {
    const fr_sort_kernels *kernels;
    char *keys;
    int64_t size, count, starts[MOST_PARTS], lengths[MOST_PARTS];
} parts;

static void split_part(void *context, int64_t index, int32_t worker) {
    (void)worker;
    parts *own = context;
    int64_t length = own->lengths[index], below = length, above = length;
    if (length >= FR_LEAST_SPLIT)
        own->kernels->split(own->keys + own->starts[index] * own->size, length, &below, &above);
    own->lengths[index] = below;
    own->starts[own->count + index] = own->starts[index] + above;
    own->lengths[own->count + index] = length - above;
}

static void sort_part(void *context, int64_t index, int32_t worker) {
    (void)worker;
    const parts *own = context;
    own->kernels->sort(own->keys + own->starts[index] * own->size, own->lengths[index]);
}

static void sort_keys(void *keys, int64_t count, bool is_wide, int32_t workers) {
    parts own;
    own.kernels = &fr_cpu.kernels->sorts[is_wide];
    if (workers == 1 || count < 16 * (int64_t)FR_LEAST_SPLIT) {
        own.kernels->sort(keys, count);
        return;
    }
    own.keys = keys;
    own.size = 4 << is_wide;
    own.starts[0] = 0;
    own.lengths[0] = count;
    for (own.count = 1; own.count < fr_min(8 * (int64_t)workers, MOST_PARTS / 2); own.count *= 2)
        fr_cpu.host->parallel_for(own.count, workers, split_part, &own);
    fr_cpu.host->parallel_for(own.count, workers, sort_part, &own);
}

/* One row, through the passes that threads may share. */
typedef struct row {
    const sort_job *job;
    fr_span source;
    char *keys;
    bool ties; /* values that are equal get equal keys */
    _Atomic bool has_negative_zero;
} row;

static void make_keys(void *context, int64_t start, int64_t end, int32_t worker) {
    (void)worker;
    row *own = context;
    const sort_job *job = own->job;
    void *keys = own->keys + (start << (2 + job->is_wide));
    const void *values =
        fr_read_span(fr_span_from(own->source, start), end - start, job->dtype, keys);
    if (job->is_wide ? make_wide_keys(job, keys, values, end - start, own->ties)
                     : make_narrow_keys(job, keys, values, end - start, own->ties))
        own->has_negative_zero = true;
}

static void undo_keys(void *context, int64_t start, int64_t end, int32_t worker) {
    (void)worker;
    const row *own = context;
    if (own->job->is_wide)
        undo_wide_keys(own->job, (uint64_t *)own->keys + start, end - start);
    else
        undo_narrow_keys(own->job, (uint32_t *)own->keys + start, end - start);
}

static bool is_zero(const sort_job *job, const char *values, int64_t index) {
    return job->is_wide ? ((const uint64_t *)values)[index] << 1 == 0
                        : (uint32_t)(((const uint32_t *)values)[index] << 1) == 0;
}

/* The two zeros are equal, so they must keep the order that they came in. */
static void restore_zeros(const row *own) {
    const sort_job *job = own->job;
    const int64_t size = 4 << job->is_wide, block = FR_BLOCK_BYTES / size;
    int64_t next = 0;
    while (next < job->length && !is_zero(job, own->keys, next))
        next++;
    fr_spare spare;
    for (int64_t at = 0; at < job->length; at += block) {
        const int64_t count = fr_min(block, job->length - at);
        const char *values = fr_read_span(fr_span_from(own->source, at), count, job->dtype, &spare);
        for (int64_t i = 0; i < count && next < job->length; i++)
            if (is_zero(job, values, i))
                memcpy(own->keys + next++ * size, values + i * size, (size_t)size);
    }
}

static void sort_values(const sort_job *job, fr_span source, fr_span result, char *scratch) {
    row own = {job, source, fr_place_for(result, job->dtype, scratch), .ties = false};
    fr_share_out(job->length, FR_CACHE_LINE, job->row_workers, make_keys, &own);
    sort_keys(own.keys, job->length, job->is_wide, job->row_workers);
    fr_share_out(job->length, FR_CACHE_LINE, job->row_workers, undo_keys, &own);
    if (own.has_negative_zero)
        restore_zeros(&own);
    fr_write_span(result, own.keys, job->length, job->dtype);
}

static inline int64_t key_at(const row *own, int64_t index) {
    return own->job->is_wide ? ((const int64_t *)own->keys)[index]
                             : ((const int32_t *)own->keys)[index];
}

/* Sorts increasing indices by their keys. Where a key does not fit above an index, those whose tops
 * are equal are then sorted again, among themselves. */
static void order_indices(const row *own, int64_t *order, int64_t count, int32_t workers) {
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        least = fr_min(least, key_at(own, order[i]));
        most = fr_max(most, key_at(own, order[i]));
    }
    if (least == most)
        return;
    const int index_bits = 64 - __builtin_clzll((uint64_t)order[count - 1]),
              key_bits = 64 - __builtin_clzll((uint64_t)most - (uint64_t)least);
    const int dropped = (int)fr_max(index_bits + key_bits - 63, 0);
    const int64_t mask = (INT64_C(1) << index_bits) - 1;
    for (int64_t i = 0; i < count; i++)
        order[i] |=
            (int64_t)(((uint64_t)key_at(own, order[i]) - (uint64_t)least) >> dropped << index_bits);
    sort_keys(order, count, true, workers);
    for (int64_t i = 0; i < count && !dropped; i++)
        order[i] &= mask;
    for (int64_t start = 0, end; start < count && dropped; start = end) {
        const int64_t top = order[start] >> index_bits;
        for (end = start; end < count && order[end] >> index_bits == top; end++)
            order[end] &= mask;
        if (end - start > 1)
            order_indices(own, order + start, end - start, workers);
    }
}

/* Where the keys are few apart, as labels are, counting them gives each index its place. */
static bool order_by_counting(const row *own, int64_t *order) {
    enum { MOST_KEYS = 2048 };
    const int64_t count = own->job->length, most_keys = fr_min(count / 2, MOST_KEYS);
    int64_t least = INT64_MAX, most = INT64_MIN, starts[MOST_KEYS + 1];
    for (int64_t i = 0; i < count; i++) {
        least = fr_min(least, key_at(own, i));
        most = fr_max(most, key_at(own, i));
        if ((uint64_t)most - (uint64_t)least >= (uint64_t)most_keys)
            return false;
    }
    memset(starts, 0, (size_t)(most_keys + 1) * sizeof *starts);
    for (int64_t i = 0; i < count; i++)
        starts[key_at(own, i) - least + 1]++;
    for (int64_t key = 1; key < most_keys; key++)
        starts[key] += starts[key - 1];
    for (int64_t i = 0; i < count; i++)
        order[starts[key_at(own, i) - least]++] = i;
    return true;
}

static void sort_indices(const sort_job *job, fr_span source, fr_span result, char *scratch) {
    int64_t *order = fr_place_for(
        result, FR_INT64, scratch + fr_round_up(job->length << (2 + job->is_wide), FR_CACHE_LINE));
    row own = {job, source, scratch, .ties = true};
    fr_share_out(job->length, FR_CACHE_LINE, job->row_workers, make_keys, &own);
    if (!order_by_counting(&own, order)) {
        for (int64_t i = 0; i < job->length; i++)
            order[i] = i;
        order_indices(&own, order, job->length, job->row_workers);
    }
    fr_write_span(result, order, job->length, FR_INT64);
}

static void sort_rows(void *context, int64_t start, int64_t end, int32_t worker) {
    const sort_job *job = context;
    const fr_view *views[] = {job->args->source, job->args->values, job->args->indices};
    char *scratch = job->scratch + (size_t)worker * job->worker_bytes;
    for (; start < end; start++) {
        const fr_run run = fr_walk_run(&job->rows, start, end);
        fr_span spans[3];
        for (int v = 0; v < 3; v++)
            spans[v] = views[v]
                           ? fr_span_of_row(views[v], (char *)views[v]->memory + run.offsets[v], 0)
                           : (fr_span){0};
        if (views[VALUES])
            sort_values(job, spans[SOURCE], spans[VALUES], scratch);
        if (views[INDICES])
            sort_indices(job, spans[SOURCE], spans[INDICES], scratch);
    }
}

/* Results are new, and so aligned. */
static bool needs_copy(const fr_view *result, fr_dtype dtype) {
    return result &&
           (result->dtype != dtype || result->strides[result->ndim - 1] != fr_dtypes[dtype].size);
}

static fr_status run_sort(fr_target target, const void *untyped) {
    (void)target;
    const fr_sort_args *args = untyped;
    const fr_view *source = args->source;
    const fr_dtype_facts *type = &fr_dtypes[source->dtype];
    sort_job job;
    job.args = args;
    job.dtype = type->size >= 4               ? source->dtype
                : type->kind == FR_KIND_FLOAT ? FR_FLOAT32
                                              : FR_INT32;
    job.is_wide = type->size == 8;
    job.length = source->shape[source->ndim - 1];
    fr_walk_broadcast(&job.rows, source->ndim - 1, 3,
                      (const fr_view *[]){source, args->values ? args->values : source,
                                          args->indices ? args->indices : source},
                      true);
    int32_t workers = fr_cpu_workers(10 * (double)job.rows.count * (double)job.length);
    job.row_workers = job.rows.count < workers ? workers : 1;
    workers = job.row_workers > 1 ? 1 : workers;
    const int64_t bytes =
        (args->indices || needs_copy(args->values, job.dtype) ? 4 << job.is_wide : 0) +
        (needs_copy(args->indices, FR_INT64) ? 8 : 0);
    job.worker_bytes = (size_t)fr_round_up(job.length * bytes, FR_CACHE_LINE) + FR_CACHE_LINE;
    void *scratch;
    FR_TRY(
        fr_cpu.host->borrow_scratch(fr_size_multiply(job.worker_bytes, (size_t)workers), &scratch));
    job.scratch = scratch;
    fr_share_out(job.rows.count, 1, workers, sort_rows, &job);
    fr_cpu.host->return_scratch(scratch);
    return FR_OK;
}

const fr_primitive fr_cpu_sort = {.size = sizeof(fr_primitive), .run = run_sort};
