#include "mock_backend.h"

#include <stdlib.h>
#include <string.h>

enum { MOST = 256 };

typedef struct queue {
    struct job {
        char *to; /* a copy */
        const char *from;
        size_t bytes;
        char *freed;         /* or memory to free */
        struct queue *other; /* or another queue's work to wait for */
        int other_count;
    } jobs[MOST];
    int count, done;
} queue;

static const fr_host *host;
static char *blocks[MOST];
static queue queues[16];
static int block_count, queue_count, live;

int mock_live_objects(void) {
    return live;
}

static void run_until(queue *work, int count) {
    while (work->done < count) {
        struct job *job = &work->jobs[work->done++];
        if (job->other)
            run_until(job->other, job->other_count);
        if (job->to)
            memcpy(job->to, job->from, job->bytes);
        free(job->freed);
    }
}

static void submit(fr_target target, struct job job) {
    queue *work = target.queue;
    work->jobs[work->count++] = job;
}

static fr_status queue_wait(fr_target target) {
    if (target.queue)
        run_until(target.queue, ((queue *)target.queue)->count);
    return FR_OK;
}

static char *address(void *memory, int64_t offset) {
    return blocks[(uintptr_t)memory - 1] + offset;
}

static fr_status count_devices(int32_t *count) {
    *count = 2;
    return FR_OK;
}

static fr_status allocate(fr_target target, size_t bytes, void **memory) {
    if (bytes > 1 << 20)
        return host->set_error(FR_ERROR_MEMORY, "device %d is full", (int)target.device);
    blocks[block_count++] = calloc(bytes, 1);
    *memory = (void *)(uintptr_t)block_count; /* NOLINT(performance-no-int-to-ptr) */
    live++;
    return FR_OK;
}

static void free_memory(fr_target target, void *memory) {
    live--;
    if (target.queue)
        submit(target, (struct job){.freed = address(memory, 0)});
    else
        free(address(memory, 0));
}

static fr_status copy_in(fr_target target, void *memory, int64_t offset, const void *from,
                         size_t bytes) {
    queue_wait(target);
    memcpy(address(memory, offset), from, bytes);
    return FR_OK;
}

static fr_status copy_out(fr_target target, void *memory, int64_t offset, void *to, size_t bytes) {
    queue_wait(target);
    memcpy(to, address(memory, offset), bytes);
    return FR_OK;
}

static fr_status queue_create(int32_t device, void **made) {
    (void)device;
    *made = &queues[queue_count++];
    live++;
    return FR_OK;
}

static void queue_destroy(fr_target target) {
    queue_wait(target);
    live--;
}

static fr_status event_record(fr_target target, void **event) {
    struct job *wait = malloc(sizeof *wait);
    *wait = (struct job){.other = target.queue, .other_count = ((queue *)target.queue)->count};
    *event = wait;
    live++;
    return FR_OK;
}

static fr_status event_await(fr_target target, void *event) {
    submit(target, *(struct job *)event);
    return FR_OK;
}

static void event_destroy(int32_t device, void *event) {
    (void)device;
    free(event);
    live--;
}

static fr_status run_copy(fr_target target, const void *untyped) {
    const fr_copy_args *args = untyped;
    const fr_view *from = args->source, *to = args->result;
    if (from->dtype != to->dtype || from->ndim == 0)
        return FR_UNSUPPORTED;
    submit(target, (struct job){.to = address(to->memory, to->offset),
                                .from = address(from->memory, from->offset),
                                .bytes = (size_t)(from->shape[0] * from->strides[0])});
    return FR_OK;
}

static const fr_primitive *find_primitive(int32_t device, uint32_t id) {
    (void)device;
    /* As an older plug-in would have it: the struct ends after `run`. */
    static const fr_primitive copy = {.size = offsetof(fr_primitive, create), .run = run_copy};
    return id == FR_PRIMITIVE_COPY ? &copy : NULL;
}

const fr_backend *lazy_backend(const fr_host *given) {
    static const fr_backend backend = {
        sizeof backend, FR_PLUGIN_MAJOR, "lazy",       count_devices,
        allocate,       free_memory,     copy_in,      copy_out,
        NULL,           find_primitive,  queue_create, queue_wait,
        queue_destroy,  event_record,    event_await,  .event_destroy = event_destroy};
    host = given;
    return &backend;
}

const fr_backend *bare_backend(const fr_host *given) {
    static fr_backend backend;
    backend = *lazy_backend(given);
    backend.size = offsetof(fr_backend, describe);
    backend.type = "bare";
    return &backend;
}
