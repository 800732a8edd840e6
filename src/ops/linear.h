/* A layer, from the inside. */
#ifndef FR_OPS_LINEAR_H
#define FR_OPS_LINEAR_H

#include "core/dispatch.h"
#include "ops/linear_split.h"

struct fr_linear {
    fr_references references;
    fr_queue *queue;
    fr_linear_form form; /* without its arrays, which only the device holds */
    fr_prepared *packed; /* a pointer, since even a const layer notes who last used it */
    fr_prepared packed_storage;
    fr_split_weight split;
    fr_linear *owner; /* of `packed`, if that is another layer's */
};

/* `form` is sound, and stays the caller's. */
fr_status fr_linear_pack(const fr_linear_form *form, fr_queue *queue, fr_linear **layer);

#endif
