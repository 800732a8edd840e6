#include <dnnl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "native.h"

enum { SOURCE, WEIGHTS, BIAS, RESULT, SCALES, ARGUMENTS, PLAIN_WEIGHTS = ARGUMENTS, MEMORIES };

typedef struct onednn_call {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_memory_desc_t layouts[MEMORIES];
    dnnl_exec_arg_t args[MEMORIES];
    int argument_count;
    dnnl_primitive_attr_t attributes;
    dnnl_post_ops_t after;
    dnnl_primitive_desc_t matmul_plan, pack_plan;
    dnnl_primitive_t matmul, pack;
} onednn_call;

#define TRY(call)                   \
    do {                            \
        if ((call) != dnnl_success) \
            return false;           \
    } while (0)

static dnnl_data_type_t type_of(const char *name) {
    return strcmp(name, "uint8") == 0      ? dnnl_u8
           : strcmp(name, "int8") == 0     ? dnnl_s8
           : strcmp(name, "bfloat16") == 0 ? dnnl_bf16
                                           : dnnl_f32;
}

static bool plan(onednn_call *call, const operands *given) {
    int64_t m = given->m, k = given->k, n = given->n;
    const struct {
        dnnl_dims_t shape;
        dnnl_data_type_t type;
        dnnl_format_tag_t order;
    } parts[MEMORIES] = {
        [SOURCE] = {{m, k}, type_of(given->x_type), dnnl_ab},
        [WEIGHTS] = {{k, n}, type_of(given->weight_type), dnnl_format_tag_any},
        [BIAS] = {{1, n}, dnnl_f32, dnnl_ab},
        [SCALES] = {{n}, dnnl_f32, dnnl_a},
        [RESULT] = {{m, n}, type_of(given->result_type), dnnl_ab},
        [PLAIN_WEIGHTS] = {{k, n}, type_of(given->weight_type), dnnl_ba},
    };
    dnnl_memory_desc_t *layouts = call->layouts;
    for (int i = 0; i < MEMORIES; i++)
        TRY(dnnl_memory_desc_create_with_tag(&layouts[i], i == SCALES ? 1 : 2, parts[i].shape,
                                             parts[i].type, parts[i].order));
    TRY(dnnl_engine_create(&call->engine, dnnl_cpu, 0));
    TRY(dnnl_stream_create(&call->stream, call->engine, dnnl_stream_default_flags));
    TRY(dnnl_primitive_attr_create(&call->attributes));
    TRY(dnnl_post_ops_create(&call->after));
    if (given->has_gelu)
        TRY(dnnl_post_ops_append_eltwise(call->after, dnnl_eltwise_gelu_erf, 0, 0));
    TRY(dnnl_primitive_attr_set_post_ops(call->attributes, call->after));
    call->argument_count = given->scales ? ARGUMENTS : SCALES;
    if (given->scales)
        TRY(dnnl_primitive_attr_set_scales_mask(call->attributes, DNNL_ARG_WEIGHTS, 1 << 1));
    TRY(dnnl_matmul_primitive_desc_create(&call->matmul_plan, call->engine, layouts[SOURCE],
                                          layouts[WEIGHTS], layouts[BIAS], layouts[RESULT],
                                          call->attributes));
    TRY(dnnl_primitive_create(&call->matmul, call->matmul_plan));
    return true;
}

/* The weights are packed once, into the layout that oneDNN chose. */
static bool bind(onednn_call *call, void *const *data) {
    static const int roles[MEMORIES] = {DNNL_ARG_SRC,
                                        DNNL_ARG_WEIGHTS,
                                        DNNL_ARG_BIAS,
                                        DNNL_ARG_DST,
                                        DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                                        DNNL_ARG_FROM};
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

void *onednn_create(const operands *given) {
    onednn_call *call = calloc(1, sizeof *call);
    void *const data[MEMORIES] = {given->x,      DNNL_MEMORY_ALLOCATE, given->bias,
                                  given->result, given->scales,        given->weight};
    if (!call || (plan(call, given) && bind(call, data)))
        return call;
    onednn_destroy(call);
    return NULL;
}

int onednn_repeat(void *call, int64_t times) {
    const onednn_call *own = call;
    for (; times > 0; times--)
        if (dnnl_primitive_execute(own->matmul, own->stream, own->argument_count, own->args) !=
            dnnl_success)
            return 1;
    return dnnl_stream_wait(own->stream) != dnnl_success;
}

void onednn_destroy(void *call) {
    onednn_call *own = call;
    dnnl_primitive_destroy(own->matmul);
    dnnl_primitive_destroy(own->pack);
    dnnl_primitive_desc_destroy(own->matmul_plan);
    dnnl_primitive_desc_destroy(own->pack_plan);
    dnnl_post_ops_destroy(own->after);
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
