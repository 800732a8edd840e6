/* The one way from an operation to a device's kernels and memory. */
#ifndef FR_CORE_DISPATCH_H
#define FR_CORE_DISPATCH_H

#include "base/size.h"
#include "core/tensor.h"

/* An object that a device has prepared, such as a packed layer. */
typedef struct fr_prepared {
    fr_primitive primitive;
    void *object;
    size_t bytes;
    const fr_device *device;
    fr_usage usage;
} fr_prepared;

typedef struct fr_operand {
    const char *name;        /* for messages */
    const fr_tensor *tensor; /* NULL where an optional one is absent */
} fr_operand;

typedef struct fr_launch {
    const char *operation; /* for messages */
    fr_primitive_id primitive;
    const void *args;
    fr_prepared *prepared;      /* or NULL */
    const fr_operand *operands; /* every tensor in `args`; the first picks the queue */
    int operand_count;
    bool is_empty; /* there is nothing to compute, so only the checks run */
} fr_launch;

#define FR_OPERANDS(...)                     \
    .operands = (fr_operand[]){__VA_ARGS__}, \
    .operand_count = FR_COUNT_OF(((fr_operand[]){__VA_ARGS__}))

/* Checks that everything is on one device, orders the queues, and runs the device's kernel. */
fr_status fr_dispatch(const fr_launch *launch);

fr_status fr_prepare(const char *operation, fr_queue *queue, fr_primitive_id id, const void *form,
                     fr_prepared *prepared);
fr_status fr_export_prepared(fr_prepared *prepared, fr_queue *queue, const void *form);
void fr_destroy_prepared(fr_prepared *prepared);

/* Copy the bytes that a tensor spans, `high - low` of them, from or to the host. */
fr_status fr_upload(fr_tensor *tensor, const void *host);
fr_status fr_download(const fr_tensor *tensor, void *host);

#endif
