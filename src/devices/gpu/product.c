/* Encodes some rows, multiplies them, and goes on to the next. The three products give an int8 row
 * the same bits, so the choice may depend on the batch. int4 sums floats, and keeps to one. */
#include "devices/gpu/product.h"

#include "base/weights.h"

enum {
    MOST_SCRATCH = 128 << 20,
    MOST_GROUPS = 1 << 22,
    /* 128 * 128 * this passes INT32_MAX. */
    WIDE_DEPTH = 1 << 17,
    FEW_ROWS = 4,
    THIN_ROWS = 16,
    /* Every group encodes these for itself, one after another, to save a launch. */
    FUSED_ROWS = 2,
    /* Local memory that the thin product takes besides, and the most that its codes may. */
    THIN_LOCAL_BYTES = 24 << 10,
    MOST_FUSED_BYTES = 48 << 10,
    /* Multiplications that repay a wait for the count of terms. */
    LEAST_LIBRARY_WORK = 1 << 27
};

typedef struct call {
    fr_target target;
    const fr_gpu_limits *limits;
    const fr_linear_args *args;
    const fr_gpu_layer *layer;
    gpu_linear *p;
    int32_t dtype, vectors;
    bool is_dynamic, is_wide, is_thin, uses_library;
    void *codes, *facts, *further_count, *largest;
} call;

/* The buffers that end a product's arguments. */
#define LAYER_AND_RESULT(c)                                             \
    (c)->layer->weights, (c)->layer->group_scales, (c)->layer->columns, \
        fr_gpu_memory((c)->args->addend), (c)->args->result->memory, (c)->largest
#define INPUTS(c)                                                                    \
    (c)->args->x->memory, fr_gpu_memory((c)->args->x_max), (c)->layer->input_scales, \
        (c)->layer->importance

/* Whether the two runs in 16 bytes of nibbles always have one scale. */
static bool shares_scales(const call *c) {
    return c->dtype == FR_INT4 && (c->layer->group_runs % 2 == 0 || c->layer->groups == 1);
}

static fr_status multiply_fused(const call *c, int64_t code_bytes) {
    int64_t groups = fr_min(2 * c->p->shape.panels, 4 * (int64_t)c->limits->units);
    return fr_gpu_run(
        c->target,
        &(fr_gpu_launch){&fr_gpu_fused_source,
                         "multiply_thin",
                         {c->dtype, c->vectors, FEW_ROWS, shares_scales(c), c->is_dynamic, true},
                         groups,
                         code_bytes,
                         FR_GPU_ARGUMENTS(*c->p, INPUTS(c), LAYER_AND_RESULT(c))});
}

static fr_status multiply_thin(const call *c) {
    int32_t rows = c->p->rows <= FEW_ROWS ? FEW_ROWS : THIN_ROWS;
    int64_t tasks = 2 * c->p->shape.panels * fr_divide_up(c->p->rows, rows);
    return fr_gpu_run(c->target, &(fr_gpu_launch){&fr_gpu_thin_source,
                                                  "multiply_thin",
                                                  {c->dtype, c->vectors, rows, shares_scales(c)},
                                                  tasks,
                                                  FR_GPU_ARGUMENTS(*c->p, c->codes, c->facts,
                                                                   LAYER_AND_RESULT(c))});
}

/* A thread's rows. Their sums must fit its registers, and a short batch should not be mostly
 * padding. */
static int32_t choose_rows(const call *c) {
    int32_t side = c->limits->side;
    if (c->p->rows <= side + (side == 1))
        return 1;
    return c->is_wide ? 2 : side == 1 && c->dtype == FR_FLOAT32 ? 6 : 4;
}

static fr_status multiply_tiled(const call *c) {
    int32_t rows = choose_rows(c);
    int64_t tiles = fr_divide_up(c->p->rows, (int64_t)rows * c->limits->side);
    return fr_gpu_run(c->target, &(fr_gpu_launch){&fr_gpu_tiled_source,
                                                  "multiply",
                                                  {c->dtype, c->vectors, rows, c->is_wide},
                                                  tiles * c->p->shape.panels,
                                                  FR_GPU_ARGUMENTS(*c->p, c->codes, c->facts,
                                                                   LAYER_AND_RESULT(c))});
}

static fr_status multiply_in_library(const call *c) {
    const gpu_linear *p = c->p;
    uint32_t further = 0;
    if (p->compacts)
        FR_TRY(fr_gpu_copy_out(c->target, c->further_count, 0, &further, sizeof further));
    fr_gpu_byte_product product = {c->layer->weights, c->codes, .rows = p->rows + further,
                                   p->shape.panels * p->shape.panel, 4 * p->shape.units};
    FR_GPU_SCRATCH(sums, c->target);
    FR_TRY(fr_gpu_allocate(c->target, (size_t)(product.rows * product.columns) * sizeof(int32_t),
                           &sums.memory));
    product.sums = sums.memory;
    FR_TRY(c->limits->multiply_bytes(c->target, &product));
    int64_t groups = fr_divide_up(p->shape.outputs, (int64_t)c->limits->side * c->limits->side) *
                     fr_divide_up(p->rows, GPU_FINISHED_ROWS);
    return fr_gpu_run(
        c->target,
        &(fr_gpu_launch){&fr_gpu_finishing_source,
                         "finish_sums",
                         {c->dtype, c->vectors},
                         groups,
                         FR_GPU_ARGUMENTS(*p, sums.memory, c->facts, c->layer->weights,
                                          c->layer->columns, fr_gpu_memory(c->args->addend),
                                          c->args->result->memory, c->largest)});
}

static fr_status take_step(call *c) {
    FR_GPU_SCRATCH(further_count, c->target);
    if (c->p->compacts)
        FR_TRY(fr_gpu_start_word(&further_count));
    c->further_count = further_count.memory;
    FR_TRY(
        fr_gpu_run(c->target, &(fr_gpu_launch){&fr_gpu_encoding_source,
                                               "encode",
                                               {c->dtype, c->is_dynamic},
                                               c->p->rows,
                                               FR_GPU_ARGUMENTS(*c->p, INPUTS(c), c->further_count,
                                                                c->codes, c->facts)}));
    if (c->is_thin)
        return multiply_thin(c);
    fr_status status = c->uses_library ? multiply_in_library(c) : FR_UNSUPPORTED;
    return status == FR_UNSUPPORTED ? multiply_tiled(c) : status;
}

fr_status fr_gpu_multiply(fr_target target, const fr_linear_args *args, const fr_gpu_layer *layer,
                          gpu_linear *p, void *largest) {
    const fr_gpu_limits *limits = fr_gpu_limits_of(target.device);
    const int64_t rows = fr_gpu_count(args->x, args->x->ndim - 1), depth = layer->shape.depth,
                  columns = layer->shape.panels * layer->shape.panel;
    call c = {target,
              limits,
              args,
              layer,
              p,
              (int32_t)layer->dtype,
              fr_gpu_vectors(limits),
              .largest = largest};
    c.is_dynamic = !fr_weights_are_floats(layer->dtype) && !args->x_max && !layer->has_input_max;
    c.is_wide = c.dtype == FR_INT16 || (c.dtype == FR_INT8 && depth >= WIDE_DEPTH);
    bool are_bytes = c.dtype == FR_INT8 && !c.is_wide;
    c.is_thin = limits->side > 1 && (c.dtype == FR_INT4 || (are_bytes && rows <= THIN_ROWS));
    c.uses_library = limits->multiply_bytes && are_bytes && !c.is_thin &&
                     depth * columns >= LEAST_LIBRARY_WORK / rows;
    p->compacts = c.uses_library && c.is_dynamic;
    int64_t row_bytes = fr_max(layer->shape.units, 4) *
                        (c.dtype == FR_INT4 || c.dtype == FR_BFLOAT16 ? 8 : 4) *
                        (c.is_dynamic ? GPU_MOST_TERMS : 1);
    p->rows = rows;
    if (c.is_thin && rows <= FUSED_ROWS &&
        rows * row_bytes <= fr_min(limits->local_bytes - THIN_LOCAL_BYTES, MOST_FUSED_BYTES))
        return multiply_fused(&c, rows * row_bytes);

    const int64_t each =
        fr_max(row_bytes + (int64_t)sizeof(gpu_row), c.uses_library ? 4 * columns : 1);
    int64_t most = fr_min(MOST_SCRATCH / each, MOST_GROUPS / layer->shape.panels * limits->side);
    int64_t step = fr_divide_up(rows, fr_divide_up(rows, fr_max(most, 1)));
    FR_GPU_SCRATCH(codes, target);
    FR_GPU_SCRATCH(facts, target);
    FR_TRY(fr_gpu_allocate(target, (size_t)(step * row_bytes), &codes.memory));
    FR_TRY(fr_gpu_allocate(target, (size_t)step * sizeof(gpu_row), &facts.memory));
    c.codes = codes.memory;
    c.facts = facts.memory;
    for (p->first = 0; p->first < rows; p->first += step) {
        p->rows = fr_min(step, rows - p->first);
        FR_TRY(take_step(&c));
    }
    return FR_OK;
}
