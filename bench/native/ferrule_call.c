#include <ferrule/ferrule.h>
#include <stdlib.h>

#include "native.h"

typedef struct ferrule_call {
    fr_linear *layer;
    fr_tensor *x, *result;
} ferrule_call;

static fr_tensor *wrap(void *data, fr_dtype dtype, int ndim, const int64_t *shape) {
    fr_tensor *tensor = NULL;
    fr_tensor_wrap(&(fr_host_array){.data = data, .dtype = dtype, .ndim = ndim, .shape = shape},
                   &tensor);
    return tensor;
}

void *ferrule_create(int64_t m, int64_t k, int64_t n, float *x, int8_t *codes, float *maxima,
                     float *bias, float *result) {
    ferrule_call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->x = wrap(x, FR_FLOAT32, 2, (int64_t[]){m, k});
    call->result = wrap(result, FR_FLOAT32, 2, (int64_t[]){m, n});
    fr_tensor *parts[] = {wrap(codes, FR_INT8, 2, (int64_t[]){n, k}),
                          wrap(maxima, FR_FLOAT32, 1, &n), wrap(bias, FR_FLOAT32, 1, &n)};
    fr_linear_options options = FR_LINEAR_OPTIONS_INIT;
    options.weight_max = parts[1];
    options.bias = parts[2];
    fr_status status = fr_linear_create(parts[0], &options, &call->layer);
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
        if (fr_linear_apply_into(own->layer, own->x, NULL, own->result) != FR_OK)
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
