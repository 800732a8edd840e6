/* Contexts, streams and events. */
#include <pthread.h>

#include "simulator.h"

enum { DEVICES = 2, MOST_STREAMS = 4096, MOST_NESTING = 8 };

typedef struct work {
    struct work *next;
    void (*run)(void *);
    long long arguments[];
} work;

struct CUstream_st {
    work *first, **end;
    long submitted, done;
    int device;
    bool is_alive;
};

/* How much of each stream's work it covers. */
struct CUevent_st {
    int count;
    struct mark {
        CUstream stream;
        long position;
    } marks[];
};

static struct CUctx_st { int device; } contexts[DEVICES] = {{0}, {1}};
static _Thread_local CUcontext nesting[MOST_NESTING];
static _Thread_local int depth;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
/* The first are the devices' legacy streams. */
static struct CUstream_st streams[MOST_STREAMS] = {{.is_alive = true},
                                                   {.device = 1, .is_alive = true}};
static int stream_count = DEVICES;

int current_device(void) {
    RULE(depth > 0);
    return nesting[depth - 1]->device;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    *pctx = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    RULE(ctx && depth < MOST_NESTING);
    nesting[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    RULE(depth > 0);
    *pctx = nesting[--depth];
    return CUDA_SUCCESS;
}

static CUstream resolve(CUstream stream) {
    stream = stream == CU_STREAM_LEGACY ? &streams[current_device()] : stream;
    RULE(stream && stream->is_alive && stream->device == current_device());
    return stream;
}

void enqueue(CUstream stream, void (*run)(void *), const void *arguments, size_t bytes) {
    work *own = calloc(1, sizeof *own + bytes);
    RULE(own);
    own->run = run;
    memcpy(own->arguments, arguments, bytes);
    pthread_mutex_lock(&lock);
    stream = resolve(stream);
    *(stream->first ? stream->end : &stream->first) = own;
    stream->end = &own->next;
    stream->submitted++;
    pthread_mutex_unlock(&lock);
}

static void reach(void *untyped) {
    const struct mark *mark = untyped;
    for (CUstream stream = mark->stream; stream->done < mark->position; stream->done++) {
        work *own = stream->first;
        stream->first = own->next;
        own->run(own->arguments);
        free(own);
    }
}

CUresult cuStreamSynchronize(CUstream hStream) {
    pthread_mutex_lock(&lock);
    reach(&(struct mark){resolve(hStream), resolve(hStream)->submitted});
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    pthread_mutex_lock(&lock);
    RULE(Flags == CU_STREAM_NON_BLOCKING && stream_count < MOST_STREAMS);
    *phStream = &streams[stream_count++];
    **phStream = (struct CUstream_st){.device = current_device(), .is_alive = true};
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
    RULE(hStream != CU_STREAM_LEGACY);
    resolve(hStream)->is_alive = false;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    RULE(Flags == CU_EVENT_DISABLE_TIMING && current_device() >= 0);
    *phEvent = malloc(sizeof **phEvent + MOST_STREAMS * sizeof(struct mark));
    RULE(*phEvent);
    (*phEvent)->count = 0;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    free(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    pthread_mutex_lock(&lock);
    hEvent->marks[0] = (struct mark){resolve(hStream), resolve(hStream)->submitted};
    hEvent->count = 1;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent) {
    pthread_mutex_lock(&lock);
    hEvent->count = 0;
    for (CUstream stream = streams; stream < streams + stream_count; stream++)
        if (stream->device == hCtx->device)
            hEvent->marks[hEvent->count++] = (struct mark){stream, stream->submitted};
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    RULE(Flags == CU_EVENT_WAIT_DEFAULT);
    for (int i = 0; i < hEvent->count; i++)
        enqueue(hStream, reach, &hEvent->marks[i], sizeof(struct mark));
    return CUDA_SUCCESS;
}

CUresult cuCtxWaitEvent(CUcontext hCtx, CUevent hEvent) {
    pthread_mutex_lock(&lock);
    for (CUstream stream = streams; stream < streams + stream_count; stream++)
        if (stream->is_alive && stream->device == hCtx->device)
            cuStreamWaitEvent(stream, hEvent, CU_EVENT_WAIT_DEFAULT);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}
