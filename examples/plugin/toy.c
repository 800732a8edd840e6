/* A whole device, "toy". It has memory of its own, which the host can reach only through handles,
 * and one kernel. Everything else works on it by fallback. docs/plugins.md walks through it. */
#include <ferrule/plugin.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 1 << 30 };

/* A handle. A real one would hold the driver's pointer or buffer. */
typedef struct block {
    size_t bytes;
    unsigned char *cells;
} block;

static const fr_host *host;
static atomic_size_t used; /* callbacks may run on several threads at once */

static fr_status count_devices(int32_t *count) {
    *count = 1;
    return FR_OK;
}

static fr_status allocate(fr_target target, size_t bytes, void **memory) {
    block *made = malloc(sizeof *made);
    unsigned char *cells =
        atomic_fetch_add(&used, bytes) + bytes <= CAPACITY ? malloc(bytes) : NULL;
    if (made && cells) {
        *made = (block){bytes, cells};
        *memory = made;
        return FR_OK;
    }
    atomic_fetch_sub(&used, bytes);
    free(made);
    free(cells);
    return host->set_error(FR_ERROR_MEMORY, "toy:%d has no room for %zu bytes", (int)target.device,
                           bytes);
}

static void free_block(fr_target target, void *memory) {
    (void)target;
    block *own = memory;
    atomic_fetch_sub(&used, own->bytes);
    free(own->cells);
    free(own);
}

static void *address_of(void *memory, int64_t offset) {
    return ((block *)memory)->cells + offset;
}

static fr_status copy_in(fr_target target, void *memory, int64_t offset, const void *from,
                         size_t bytes) {
    (void)target;
    memcpy(address_of(memory, offset), from, bytes);
    return FR_OK;
}

static fr_status copy_out(fr_target target, void *memory, int64_t offset, void *to, size_t bytes) {
    (void)target;
    memcpy(to, address_of(memory, offset), bytes);
    return FR_OK;
}

/* That is all a device needs. The rest is optional. */

static void describe(int32_t device, fr_device_info *info) {
    snprintf(info->name, sizeof info->name, "Toy accelerator %d", (int)device);
}

static const int8_t *row_of(const fr_view *matrix, int64_t row) {
    return address_of(matrix->memory, matrix->offset + row * matrix->strides[0]);
}

/* With this, the product of every int8 layer runs here. */
static fr_status multiply(fr_target target, const void *untyped) {
    (void)target;
    const fr_matmul_args *args = untyped;
    if (args->a->dtype != FR_INT8 || args->a->ndim != 2)
        return FR_UNSUPPORTED; /* a later Ferrule may ask for more */
    int32_t *result = address_of(args->result->memory, args->result->offset);
    for (int64_t m = 0; m < args->a->shape[0]; m++) {
        for (int64_t n = 0; n < args->b->shape[0]; n++) {
            const int8_t *a = row_of(args->a, m), *b = row_of(args->b, n);
            int32_t sum = 0;
            for (int64_t k = 0; k < args->a->shape[1]; k++)
                sum += a[k] * b[k];
            *result++ = sum;
        }
    }
    return FR_OK;
}

static const fr_primitive *find_primitive(int32_t device, uint32_t id) {
    (void)device;
    static const fr_primitive matmul = {.size = sizeof matmul, .run = multiply};
    return id == FR_PRIMITIVE_MATMUL ? &matmul : NULL;
}

const fr_backend *ferrule_plugin(const fr_host *given) {
    static const fr_backend backend = {
        .size = sizeof backend,
        .major = FR_PLUGIN_MAJOR,
        .type = "toy",
        .count_devices = count_devices,
        .allocate = allocate,
        .free = free_block,
        .copy_in = copy_in,
        .copy_out = copy_out,
        .describe = describe,
        .find_primitive = find_primitive,
    };
    host = given;
    return &backend;
}
