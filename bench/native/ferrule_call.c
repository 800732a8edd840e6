#include <ferrule/ferrule.h>
#include <stdlib.h>

#include "native.h"

typedef struct ferrule_call {
    fr_linear *layer;
    fr_tensor *x, *result;
} ferrule_call;

static fr_tensor *wrap(void *data, const char *type, int ndim, const int64_t *shape) {
    fr_host_array array = {.data = data, .ndim = ndim, .shape = shape};
    fr_tensor *tensor = NULL;
    if (data && fr_dtype_parse(type, &array.dtype) == FR_OK)
        fr_tensor_wrap(&array, &tensor);
    return tensor;
}

void *ferrule_create(const operands *given) {
    ferrule_call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->x = wrap(given->x, given->x_type, 2, (int64_t[]){given->m, given->k});
    call->result = wrap(given->result, given->result_type, 2, (int64_t[]){given->m, given->n});
    fr_tensor *parts[] = {
        wrap(given->weight, given->weight_type, 2, (int64_t[]){given->n, given->k}),
        wrap(given->scales, "float32", 1, &given->n), wrap(given->bias, "float32", 1, &given->n)};
    fr_linear_options options = FR_OPTIONS(fr_linear_options);
    options.weight_max = parts[1];
    options.bias = parts[2];
    options.activation = given->has_gelu ? FR_ACTIVATION_GELU : FR_ACTIVATION_NONE;
    fr_status status = fr_weight_dtype_parse(given->weight_type, &options.weight_dtype);
    if (status == FR_OK)
        status = fr_linear_create(parts[0], &options, &call->layer);
    for (int i = 0; i < 3; i++)
        fr_tensor_release(parts[i]);
    if (status == FR_OK)
        return call;
    ferrule_destroy(call);
    return NULL;
}

int ferrule_repeat(void *call, int64_t times) {
    const ferrule_call *own = call;
    for (; times > 0; times--)
        if (fr_linear_apply(own->layer, own->x, NULL,
                            &(fr_result_options){sizeof(fr_result_options), .out = own->result},
                            NULL) != FR_OK)
            return 1;
    return 0;
}

void ferrule_destroy(void *call) {
    ferrule_call *own = call;
    fr_linear_release(own->layer);
    fr_tensor_release(own->x);
    fr_tensor_release(own->result);
    free(own);
}
