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
    /* The same object on the CPU, for fallback. It is all there is if the device has no such
     * primitive, and is otherwise made by `make_twin` when the device first declines a call. */
    _Atomic(struct fr_prepared *) twin;
    bool is_only_twin;
    fr_status (*make_twin)(struct fr_prepared *self);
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
    /* Its results are new, and the CPU's driver is safe with any of its tasks left undone. */
    bool may_stop;
    /* Optional, for a fallback: does part of the work on the device after all, and changes the
     * CPU's arguments to say so. It may decline. */
    fr_status (*assist)(void *context, void *host_args);
    void *assist_context;
    const char *assisted_operation; /* what such a fallback is called */
} fr_launch;

#define FR_OPERANDS(...)                     \
    .operands = (fr_operand[]){__VA_ARGS__}, \
    .operand_count = FR_COUNT_OF(((fr_operand[]){__VA_ARGS__}))

/* Checks that everything is on one device, orders the queues, and runs the device's kernel, or else
 * falls back. */
fr_status fr_dispatch(const fr_launch *launch);
/* Only the middle part, which gives FR_UNSUPPORTED with no message. */
fr_status fr_run_natively(const fr_launch *launch);
bool fr_has_primitive(const fr_queue *queue, fr_primitive_id id);

fr_status fr_prepare(const char *operation, fr_queue *queue, fr_primitive_id id, const void *form,
                     fr_prepared *prepared);
/* Gives `prepared` a twin, unless another thread has. */
fr_status fr_prepare_twin(fr_primitive_id id, const void *form, fr_prepared *prepared);
fr_status fr_export_prepared(fr_prepared *prepared, fr_queue *queue, const void *form);
void fr_destroy_prepared(fr_prepared *prepared);

#endif
