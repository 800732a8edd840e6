#include <dnnl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "native.h"

enum { SOURCE, WEIGHTS, BIAS, SCALES, RESULT, ARGUMENTS, PLAIN_WEIGHTS = ARGUMENTS, MEMORIES };

typedef struct onednn_call {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_memory_desc_t layouts[MEMORIES];
    dnnl_exec_arg_t args[MEMORIES];
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t matmul_plan, pack_plan;
    dnnl_primitive_t matmul, pack;
} onednn_call;

#define TRY(call)                   \
    do {                            \
        if ((call) != dnnl_success) \
            return false;           \
    } while (0)

static bool plan(onednn_call *call, int64_t m, int64_t k, int64_t n) {
    const struct {
        dnnl_dims_t shape;
        dnnl_data_type_t type;
        dnnl_format_tag_t order;
    } operands[MEMORIES] = {
        [SOURCE] = {{m, k}, dnnl_u8, dnnl_ab},  [WEIGHTS] = {{k, n}, dnnl_s8, dnnl_format_tag_any},
        [BIAS] = {{1, n}, dnnl_f32, dnnl_ab},   [SCALES] = {{n}, dnnl_f32, dnnl_a},
        [RESULT] = {{m, n}, dnnl_f32, dnnl_ab}, [PLAIN_WEIGHTS] = {{k, n}, dnnl_s8, dnnl_ba},
    };
    dnnl_memory_desc_t *layouts = call->layouts;
    for (int i = 0; i < MEMORIES; i++)
        TRY(dnnl_memory_desc_create_with_tag(&layouts[i], i == SCALES ? 1 : 2, operands[i].shape,
                                             operands[i].type, operands[i].order));
    TRY(dnnl_engine_create(&call->engine, dnnl_cpu, 0));
    TRY(dnnl_stream_create(&call->stream, call->engine, dnnl_stream_default_flags));
    TRY(dnnl_primitive_attr_create(&call->attributes));
    TRY(dnnl_primitive_attr_set_scales_mask(call->attributes, DNNL_ARG_WEIGHTS, 1 << 1));
    TRY(dnnl_matmul_primitive_desc_create(&call->matmul_plan, call->engine, layouts[SOURCE],
                                          layouts[WEIGHTS], layouts[BIAS], layouts[RESULT],
                                          call->attributes));
    TRY(dnnl_primitive_create(&call->matmul, call->matmul_plan));
    return true;
}

/* The weights are packed once, into the layout that oneDNN chose. */
static bool bind(onednn_call *call, void *const *data) {
    static const int roles[MEMORIES] = {DNNL_ARG_SRC,  DNNL_ARG_WEIGHTS,
                                        DNNL_ARG_BIAS, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                                        DNNL_ARG_DST,  DNNL_ARG_FROM};
    const_dnnl_memory_desc_t packed =
        dnnl_primitive_desc_query_md(call->matmul_plan, dnnl_query_weights_md, 0);
    for (int i = 0; i < MEMORIES; i++) {
        call->args[i].arg = roles[i];
        TRY(dnnl_memory_create(&call->args[i].memory, i == WEIGHTS ? packed : call->layouts[i],
                               call->engine, data[i]));
    }
    TRY(dnnl_reorder_primitive_desc_create(&call->pack_plan, call->layouts[PLAIN_WEIGHTS],
                                           call->engine, packed, call->engine, NULL));
    TRY(dnnl_primitive_create(&call->pack, call->pack_plan));
    dnnl_exec_arg_t args[] = {call->args[PLAIN_WEIGHTS], {DNNL_ARG_TO, call->args[WEIGHTS].memory}};
    TRY(dnnl_primitive_execute(call->pack, call->stream, 2, args));
    return dnnl_stream_wait(call->stream) == dnnl_success;
}

void *onednn_create(int64_t m, int64_t k, int64_t n, uint8_t *x, int8_t *codes, float *scales,
                    float *bias, float *result) {
    onednn_call *call = calloc(1, sizeof *call);
    void *const data[MEMORIES] = {x, DNNL_MEMORY_ALLOCATE, bias, scales, result, codes};
    if (!call || (plan(call, m, k, n) && bind(call, data)))
        return call;
    onednn_destroy(call);
    return NULL;
}

int onednn_repeat(void *call, int64_t times) {
    const onednn_call *own = call;
    for (; times > 0; times--)
        if (dnnl_primitive_execute(own->matmul, own->stream, ARGUMENTS, own->args) != dnnl_success)
            return 1;
    return dnnl_stream_wait(own->stream) != dnnl_success;
}

void onednn_destroy(void *call) {
    onednn_call *own = call;
    dnnl_primitive_destroy(own->matmul);
    dnnl_primitive_destroy(own->pack);
    dnnl_primitive_desc_destroy(own->matmul_plan);
    dnnl_primitive_desc_destroy(own->pack_plan);
    dnnl_primitive_attr_destroy(own->attributes);
    for (int i = 0; i < MEMORIES; i++) {
        dnnl_memory_destroy(own->args[i].memory);
        dnnl_memory_desc_destroy(own->layouts[i]);
    }
    dnnl_stream_destroy(own->stream);
    dnnl_engine_destroy(own->engine);
    free(own);
}

const char *onednn_version(void) {
    static char text[48];
    const dnnl_version_t *version = dnnl_version();
    snprintf(text, sizeof text, "%d.%d.%d", version->major, version->minor, version->patch);
    return text;
}
