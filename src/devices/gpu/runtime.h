/* What a GPU back end gives the launch plans, which with kernels/ are all that the back ends share.
 * Everything is ordered in the target's queue. */
#ifndef FR_GPU_RUNTIME_H
#define FR_GPU_RUNTIME_H

#include <ferrule/plugin.h>
#include <stdbool.h>

typedef struct fr_gpu_limits {
    int32_t units; /* that each run groups */
    int32_t side;  /* a group has its square of threads: a power of two, and 1 on a CPU */
    int32_t lanes; /* of a thread's vectors */
    int32_t local_bytes;
    bool has_doubles, has_wide_atomics;
} fr_gpu_limits;

enum { FR_GPU_OPTIONS = 5, FR_GPU_MOST_BUFFERS = 10 };

/* A file of kernels, and the macros that choose a variant of it. */
typedef struct fr_gpu_source {
    const char *name, *text;
    const char *options[FR_GPU_OPTIONS];
} fr_gpu_source;

typedef struct fr_gpu_launch {
    const fr_gpu_source *source;
    const char *kernel; /* lives for ever */
    int32_t options[FR_GPU_OPTIONS];
    int64_t groups;
    const void *parameters;
    size_t parameter_bytes;
    int buffer_count;
    void *buffers[FR_GPU_MOST_BUFFERS]; /* NULL where one is not used */
} fr_gpu_launch;

/* The kernel's arguments. */
#define FR_GPU_ARGUMENTS(parameters_, ...)                                \
    .parameters = &(parameters_), .parameter_bytes = sizeof(parameters_), \
    .buffer_count = sizeof((void *[]){__VA_ARGS__}) / sizeof(void *), .buffers = {__VA_ARGS__}

extern const fr_host *fr_gpu_host;

const fr_gpu_limits *fr_gpu_limits_of(int32_t device);
fr_status fr_gpu_run(fr_target target, const fr_gpu_launch *launch);

fr_status fr_gpu_allocate(fr_target target, size_t bytes, void **memory);
/* NULL does nothing. */
void fr_gpu_free(fr_target target, void *memory);
/* Allocates a copy of host memory, without waiting for the queue. */
fr_status fr_gpu_upload(fr_target target, const void *host, size_t bytes, void **memory);
fr_status fr_gpu_copy_out(fr_target target, void *memory, int64_t offset, void *host, size_t bytes);
fr_status fr_gpu_copy(fr_target target, void *to, int64_t to_offset, void *from,
                      int64_t from_offset, size_t bytes);
/* A multiple of four bytes. */
fr_status fr_gpu_clear(fr_target target, void *memory, int64_t offset, size_t bytes);

/* What the plans give a back end. */

const fr_primitive *fr_gpu_find_primitive(uint32_t id);
/* A variant's whole text, after the back end's prelude. The caller frees it. NULL if out of memory.
 */
char *fr_gpu_program_text(const char *prelude, const fr_gpu_limits *limits,
                          const fr_gpu_source *source, const int32_t *options);

#endif
