/* FR_PRIMITIVE_MAP */
#include "base/floats.h"
#include "base/operation_facts.h"
#include "devices/gpu/plan.h"

static void set_constant(fr_constant given, fr_dtype type, uint64_t bits[2]) {
    for (int part = 0; part < 2; part++) {
        memcpy(&bits[part], &given.parts[part], sizeof *bits);
        if (fr_part_dtype(type) == FR_FLOAT32)
            bits[part] = fr_float_bits((float)given.parts[part]);
    }
}

static bool only_clears(const gpu_map *p, int64_t size) {
    return p->operation == FR_OP_POSITIVE && !p->inputs[0].dtype && !p->constants[0][0] &&
           !p->constants[0][1] && p->result.ndim == 1 &&
           (p->result.strides[0] == size || p->count == 1) &&
           (p->result.offset | p->count * size) % 4 == 0;
}

static fr_status run_map(fr_target target, const void *untyped) {
    const fr_map_args *args = untyped;
    const fr_operation_facts *facts = &fr_operations[args->operation];
    const fr_dtype type = fr_gpu_wide_dtype(args->dtype);
    const fr_view *views[FR_WALK_VIEWS] = {args->result};
    for (int i = 0; i < FR_MOST_OPERANDS; i++)
        views[1 + i] = i < args->operand_count ? args->inputs[i] : NULL;
    gpu_layout layouts[FR_WALK_VIEWS];
    FR_TRY(fr_gpu_lay_out_together(FR_WALK_VIEWS, views, true, layouts));
    gpu_map p = {layouts[0],
                 {layouts[1], layouts[2], layouts[3]},
                 .count = fr_gpu_count(args->result, args->result->ndim),
                 args->operation,
                 facts->result == FR_GIVES_TRUTH  ? GPU_TRUTH
                 : facts->result == FR_GIVES_PART ? GPU_PART
                                                  : GPU_SAME};
    for (int i = 0; i < args->operand_count; i++)
        set_constant(args->constants[i], type, p.constants[i]);
    const int64_t size = fr_dtypes[args->result->dtype].size;
    if (only_clears(&p, size))
        return fr_gpu_clear(target, args->result->memory, p.result.offset,
                            (size_t)(p.count * size));
    FR_TRY(fr_gpu_check_type(target, type));
    FR_TRY(fr_gpu_check_doubles(target, args->result));
    return fr_gpu_run(
        target,
        &(fr_gpu_launch){&fr_gpu_map_source,
                         "map",
                         {(int32_t)type, facts->is_costly && fr_dtypes[type].kind == FR_KIND_FLOAT},
                         fr_gpu_groups(target, p.count, 2),
                         FR_GPU_ARGUMENTS(p, fr_gpu_memory(views[1]), fr_gpu_memory(views[2]),
                                          fr_gpu_memory(views[3]), args->result->memory)});
}

const fr_primitive fr_gpu_map = {.size = sizeof(fr_primitive), .run = run_map};
