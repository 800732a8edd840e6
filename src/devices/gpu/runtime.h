/* What a GPU back end gives the launch plans, which with kernels/ are all that the back ends share.
 * Everything is ordered in the target's queue. */
#ifndef FR_GPU_RUNTIME_H
#define FR_GPU_RUNTIME_H

#include <ferrule/plugin.h>
#include <stdbool.h>

/* sums[row][column] is the exact product of codes[row] and weights[column], which are each `depth`
 * signed bytes. All are dense, and `columns` and `depth` are multiples of 64. */
typedef struct fr_gpu_byte_product {
    void *weights, *codes, *sums;
    int64_t rows, columns, depth;
} fr_gpu_byte_product;

typedef struct fr_gpu_limits {
    int32_t units; /* that each run groups */
    int32_t side;  /* a group has its square of threads: a power of two, and 1 on a CPU */
    int32_t lanes; /* of a thread's vectors */
    int32_t local_bytes;
    bool has_doubles, has_wide_atomics;
    /* A vendor's library, or NULL. It may decline. */
    fr_status (*multiply_bytes)(fr_target target, const fr_gpu_byte_product *product);
} fr_gpu_limits;

enum { FR_GPU_TEXTS = 7, FR_GPU_OPTIONS = 6, FR_GPU_MOST_BUFFERS = 12 };

/* Files of kernels, and the macros that choose a variant of them. */
typedef struct fr_gpu_source {
    const char *name, *texts[FR_GPU_TEXTS];
    const char *options[FR_GPU_OPTIONS];
} fr_gpu_source;

typedef struct fr_gpu_launch {
    const fr_gpu_source *source;
    const char *kernel; /* lives for ever */
    int32_t options[FR_GPU_OPTIONS];
    int64_t groups;
    int64_t room_bytes; /* of local memory, for a kernel that has AND_ROOM */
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
/* The low bits of the address, which another library's memory may have. */
int64_t fr_gpu_misalignment(const void *memory);
/* Allocates a copy of host memory, without waiting for the queue. */
fr_status fr_gpu_upload(fr_target target, const void *host, size_t bytes, void **memory);
fr_status fr_gpu_copy_out(fr_target target, void *memory, int64_t offset, void *host, size_t bytes);
fr_status fr_gpu_copy(fr_target target, void *to, int64_t to_offset, void *from,
                      int64_t from_offset, size_t bytes);
/* A multiple of four bytes. */
fr_status fr_gpu_clear(fr_target target, void *memory, int64_t offset, size_t bytes);

/* What the plans give a back end. */

const fr_primitive *fr_gpu_find_primitive(uint32_t id);

/* One built variant. */
typedef struct fr_gpu_program {
    const fr_gpu_source *source;
    int32_t options[FR_GPU_OPTIONS];
    void *module;
    struct {
        const char *name;
        void *handle;
    } kernels[8];
    struct fr_gpu_program *next;
} fr_gpu_program;

typedef struct fr_gpu_builder {
    const char *prelude;
    fr_status (*build)(int32_t device, const char *name, const char *text, void **module);
    fr_status (*load_kernel)(int32_t device, void *module, const char *name, void **kernel);
} fr_gpu_builder;

/* Builds a launch's variant on first use, and adds it to the device's `programs`. */
fr_status fr_gpu_find_kernel(const fr_gpu_builder *builder, int32_t device,
                             fr_gpu_program **programs, const fr_gpu_launch *launch, void **kernel);
/* A variant's whole text, after the back end's prelude. The caller frees it. NULL if out of memory.
 */
char *fr_gpu_program_text(const char *prelude, const fr_gpu_limits *limits,
                          const fr_gpu_source *source, const int32_t *options);

#endif
