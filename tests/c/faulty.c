/* A plug-in with queues, events, DLPack and a few kernels, in which FAULT plants one mistake for
 * the conformance suite to find. Work is put off until something waits for it. */
#include <ferrule/plugin.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A copy, or memory to free, or another queue's work to wait for. */
typedef struct job {
    char *to, *freed;
    const char *from;
    size_t bytes;
    struct queue *other;
    int64_t other_count;
    struct job *next;
} job;

typedef struct queue {
    job *first, *last;
    int64_t count, done;
} queue;

typedef struct block {
    char *cells;
    bool is_borrowed;
} block;

enum { DLPACK_EXTENSION = 12, MOST_QUEUES = 1024, STREAM = 77 };

static const fr_host *host;
static queue queues[MOST_QUEUES];
static int queue_count;

static bool has(const char *fault) {
    const char *planted = getenv("FAULT");
    return planted && strcmp(planted, fault) == 0;
}

static void run_until(queue *work, int64_t count) {
    while (work->done < count) {
        job *own = work->first;
        work->first = own->next;
        work->done++;
        if (own->other)
            run_until(own->other, own->other_count);
        if (own->to)
            memcpy(own->to, own->from, own->bytes);
        if (!has("events"))
            free(own->freed);
        free(own);
    }
}

static void submit(fr_target target, job given) {
    queue *work = target.queue;
    job *own = memcpy(malloc(sizeof *own), &given, sizeof given);
    *(work->first ? &work->last->next : &work->first) = own;
    work->last = own;
    work->count++;
}

static fr_status queue_wait(fr_target target) {
    run_until(target.queue, ((queue *)target.queue)->count);
    return has("late") ? host->set_error(FR_ERROR_DEVICE, "the fan has stopped") : FR_OK;
}

static fr_status queue_create(int32_t device, void **made) {
    (void)device;
    *made = &queues[queue_count++];
    return FR_OK;
}

static void queue_destroy(fr_target target) {
    queue_wait(target);
}

static fr_status event_record(fr_target target, void **event) {
    job wait = {.other = target.queue, .other_count = ((queue *)target.queue)->count};
    *event = memcpy(malloc(sizeof wait), &wait, sizeof wait);
    return FR_OK;
}

static fr_status event_await(fr_target target, void *event) {
    if (!has("events"))
        submit(target, *(job *)event);
    return FR_OK;
}

static void event_destroy(int32_t device, void *event) {
    (void)device;
    free(event);
}

static fr_status count_devices(int32_t *count) {
    *count = 1;
    return FR_OK;
}

static fr_status hold(block own, void **memory) {
    *memory = memcpy(malloc(sizeof own), &own, sizeof own);
    return FR_OK;
}

static fr_status allocate(fr_target target, size_t bytes, void **memory) {
    (void)target;
    static char arena[1 << 20];
    if (bytes > 1 << 28)
        return has("greed") ? hold((block){arena, true}, memory)
                            : host->set_error(FR_ERROR_MEMORY, "it is full");
    return hold(has("overlap") && bytes < 64 ? (block){arena, true}
                                             : (block){calloc(bytes, 1), false},
                memory);
}

static void free_block(fr_target target, void *memory) {
    block *own = memory;
    submit(target, (job){.freed = own->is_borrowed ? NULL : own->cells});
    free(own);
}

static char *address(void *memory, int64_t offset) {
    return ((block *)memory)->cells + offset;
}

static fr_status copy_in(fr_target target, void *memory, int64_t offset, const void *from,
                         size_t bytes) {
    run_until(target.queue, ((queue *)target.queue)->count);
    memcpy(address(memory, offset), from, bytes);
    return FR_OK;
}

static fr_status copy_out(fr_target target, void *memory, int64_t offset, void *to, size_t bytes) {
    fr_status status = has("haste") ? FR_OK : queue_wait(target);
    memcpy(to, address(memory, has("offset") ? 0 : offset), bytes);
    return status;
}

static void *data_of(const fr_view *view) {
    return address(view->memory, view->offset);
}

static bool is_vector(const fr_view *view, fr_dtype dtype) {
    return view->ndim == 1 && view->dtype == dtype && view->strides[0] == 4;
}

static fr_status run_copy(fr_target target, const void *untyped) {
    const fr_copy_args *args = untyped;
    bool casts = has("cast") && is_vector(args->source, FR_FLOAT32);
    if (!(casts || is_vector(args->source, FR_INT32)) || !is_vector(args->result, FR_INT32))
        return FR_UNSUPPORTED;
    submit(target, (job){data_of(args->result), NULL, data_of(args->source),
                         .bytes = 4 * (size_t)args->result->shape[0]});
    return FR_OK;
}

static fr_status run_extent(fr_target target, const void *untyped) {
    const fr_extent_args *args = untyped;
    if (!is_vector(args->values, FR_FLOAT32) || args->missing || args->skips_nan)
        return FR_UNSUPPORTED;
    queue_wait(target);
    const float *x = data_of(args->values);
    float *ends = data_of(args->result);
    ends[0] = ends[1] = x[0];
    for (int64_t i = 1; i < args->values->shape[0] - has("tail"); i++) {
        ends[0] = x[i] < ends[0] || isnan(x[i]) ? x[i] : ends[0];
        ends[1] = x[i] > ends[1] || isnan(x[i]) ? x[i] : ends[1];
    }
    return FR_OK;
}

static fr_status run_histogram(fr_target target, const void *untyped) {
    const fr_histogram_args *args = untyped;
    const fr_histogram_axis *axis = args->axes[0];
    if (args->axis_count > 1 || args->weights || args->nan_count || args->kept_axes ||
        axis->missing || !is_vector(axis->samples, FR_FLOAT32))
        return FR_UNSUPPORTED;
    queue_wait(target);
    const float *x = data_of(axis->samples), *thresholds = axis->thresholds;
    const bool is_strict = has("edge");
    for (int64_t i = 0; i < axis->samples->shape[0]; i++) {
        int64_t slot = 0;
        for (int64_t left = axis->threshold_count; left > 0; left /= 2)
            if (is_strict ? thresholds[slot + left / 2] < x[i]
                          : thresholds[slot + left / 2] <= x[i])
                slot += left - left / 2;
        if (slot >= 1 && slot <= axis->bins)
            ((int64_t *)data_of(args->sums))[slot - 1]++;
    }
    return FR_OK;
}

static fr_status run_matmul(fr_target target, const void *untyped) {
    const fr_matmul_args *args = untyped;
    if (args->a->dtype != FR_INT8)
        return FR_UNSUPPORTED;
    queue_wait(target);
    int32_t *result = data_of(args->result), least = has("negate") ? -127 : -128;
    for (int64_t i = 0, columns = args->b->shape[0]; i < args->a->shape[0] * columns; i++) {
        const int8_t *a = (int8_t *)data_of(args->a) + i / columns * args->a->strides[0];
        const int8_t *b = (int8_t *)data_of(args->b) + i % columns * args->b->strides[0];
        result[i] = 0;
        for (int64_t k = 0; k < args->a->shape[1]; k++)
            result[i] += a[k] * (b[k] < least ? least : b[k]);
    }
    return FR_OK;
}

static const fr_primitive *find_primitive(int32_t device, uint32_t id) {
    (void)device;
    static const fr_primitive primitives[] = {
        [FR_PRIMITIVE_COPY] = {sizeof(fr_primitive), .run = run_copy},
        [FR_PRIMITIVE_EXTENT] = {sizeof(fr_primitive), .run = run_extent},
        [FR_PRIMITIVE_HISTOGRAM] = {sizeof(fr_primitive), .run = run_histogram},
        [FR_PRIMITIVE_MATMUL] = {sizeof(fr_primitive), .run = run_matmul}};
    return id <= FR_PRIMITIVE_MATMUL ? &primitives[id] : NULL;
}

/* It insists on its own stream, to show that consumers pass it. */
static fr_status export_memory(fr_target target, void *memory, const int64_t *stream,
                               void **native) {
    *native = address(memory, 0);
    return stream && *stream == STREAM ? queue_wait(target)
                                       : host->set_error(FR_ERROR_VALUE, "that is not my stream");
}

static fr_status import_memory(fr_target target, void *native, void **memory) {
    (void)target;
    return hold((block){native, true}, memory);
}

static int64_t export_queue(fr_target target) {
    (void)target;
    return STREAM;
}

const fr_backend *ferrule_plugin(const fr_host *given) {
    static fr_backend backend;
    backend = (fr_backend){sizeof backend,
                           FR_PLUGIN_MAJOR + has("version"),
                           has("name") ? "cpu" : "faulty",
                           count_devices,
                           allocate,
                           free_block,
                           copy_in,
                           copy_out,
                           NULL,
                           find_primitive,
                           queue_create,
                           queue_wait,
                           queue_destroy,
                           event_record,
                           event_await,
                           event_destroy,
                           DLPACK_EXTENSION,
                           export_memory,
                           import_memory,
                           export_queue,
                           0};
    host = given;
    return &backend;
}
