/* What calling a layer and fc share: checking types and shapes, and the way to the primitive. */
#ifndef FR_OPS_LINEAR_APPLY_H
#define FR_OPS_LINEAR_APPLY_H

#include "core/dispatch.h"

typedef struct fr_linear_call {
    const char *operation;
    int64_t columns, depth; /* of the weight */
    fr_dtype weight_dtype;
    fr_activation activation;
    float activation_alpha;
    /* Either a packed layer, or a weight with the tensors that it is made of. */
    fr_prepared *layer;
    const fr_linear *split_layer; /* the layer's owner, if the device can do only its product */
    const fr_linear_weights *weights;
    const fr_tensor *weight, *maxima, *factors, *bias;

    const fr_tensor *x, *x_max;
    const char *x_max_name; /* of the argument that would give codes their scale */
    bool x_has_max;
    const fr_tensor *addend;
    const char *addend_name;
    bool is_gate; /* the addend is */
    float beta;
    fr_result_options result;
    fr_tensor *largest;
} fr_linear_call;

/* The result's type, if the call's three types go together. */
fr_status fr_choose_result_dtype(const fr_linear_call *call, fr_dtype given_weight,
                                 fr_dtype *dtype);

/* `result` may be NULL if there is an `out`. */
fr_status fr_run_linear(const fr_linear_call *call, fr_dtype dtype, fr_tensor **result);

#endif
