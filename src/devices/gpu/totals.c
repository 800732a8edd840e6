/* FR_PRIMITIVE_REDUCE, FR_PRIMITIVE_SCAN and FR_PRIMITIVE_POSITIONS */
#include <ferrule/operations.h>
#include <stdlib.h>

#include "devices/gpu/plan.h"

static gpu_layout even_layout(int64_t length, int64_t stride, fr_dtype dtype) {
    return (gpu_layout){
        .lengths = {length}, .strides = {stride}, .ndim = 1, .dtype = (int32_t)dtype};
}

/* Takes each piece to one value. With several, they go to `partials` as [piece][row]. */
static fr_status reduce_once(fr_target target, gpu_reduce *p, fr_dtype type, void *source,
                             void *places, const fr_view *result, fr_gpu_scratch *partials,
                             fr_gpu_scratch *partial_places) {
    const int64_t side = fr_gpu_limits_of(target.device)->side,
                  team = p->is_teamed ? side * side : 1;
    p->pieces = fr_divide_up(p->length, team * GPU_PIECE);
    p->has_places = places != NULL;
    const bool is_last = result && p->pieces == 1;
    const fr_dtype stored = is_last ? result->dtype : type;
    p->result_dtype = is_last && p->finds_place ? 0 : (int32_t)stored;
    p->result_size = fr_dtypes[stored].size;
    p->result_offset = p->places_offset = is_last ? result->offset : 0;
    const size_t tasks = (size_t)(p->rows * p->pieces);
    if (!is_last)
        FR_TRY(fr_gpu_allocate(target, tasks * (size_t)p->result_size, &partials->memory));
    if (!is_last && p->finds_place)
        FR_TRY(fr_gpu_allocate(target, tasks * sizeof(int64_t), &partial_places->memory));
    const int64_t groups =
        fr_gpu_groups(target, (int64_t)tasks * team * (side == 1 ? GPU_PIECE : 1), 1);
    return fr_gpu_run(
        target,
        &(fr_gpu_launch){&fr_gpu_totals_source,
                         "reduce",
                         {(int32_t)type},
                         groups,
                         FR_GPU_ARGUMENTS(*p, source, places,
                                          is_last ? result->memory : partials->memory,
                                          is_last ? result->memory : partial_places->memory)});
}

static fr_status reduce(fr_target target, gpu_reduce p, fr_dtype type, void *source, void *places,
                        const fr_view *result) {
    FR_GPU_SCRATCH(partials, target);
    FR_GPU_SCRATCH(partial_places, target);
    p.is_teamed = p.length > 2 * (int64_t)GPU_PIECE &&
                  (p.rows < 16 || llabs(p.reduced.strides[0]) < llabs(p.kept.strides[0]));
    FR_TRY(reduce_once(target, &p, type, source, places, result, &partials, &partial_places));
    if (p.pieces == 1)
        return FR_OK;
    p.length = p.pieces;
    p.kept = even_layout(p.rows, p.result_size, type);
    p.reduced = even_layout(p.length, p.rows * p.result_size, type);
    return reduce(target, p, type, partials.memory, partial_places.memory, result);
}

static fr_status run_reduce(fr_target target, const void *untyped) {
    const fr_reduce_args *args = untyped;
    const fr_dtype type = fr_gpu_wide_dtype(args->dtype);
    FR_TRY(fr_gpu_check_type(target, type));
    fr_axes_apart apart;
    fr_split_axes(args->source, args->axes, &apart);
    gpu_reduce p = {.rows = fr_gpu_count(&apart.kept, apart.kept.ndim),
                    .length = fr_gpu_count(&apart.taken, apart.taken.ndim),
                    .finds_place = args->reduction >= FR_ARGMIN};
    p.reduction = args->reduction - (p.finds_place ? FR_ARGMIN - FR_MIN : 0);
    FR_TRY(fr_gpu_lay_out(&apart.kept, &p.kept));
    FR_TRY(fr_gpu_lay_out(&apart.taken, &p.reduced));
    return reduce(target, p, type, args->source->memory, NULL, args->result);
}

/* The pieces' totals are found, and scanned in their turn, and each piece then goes on from there.
 */
static fr_status scan(fr_target target, gpu_scan p, fr_dtype type, void *source, void *result) {
    FR_GPU_SCRATCH(carries, target);
    p.pieces = fr_divide_up(p.length, GPU_PIECE);
    p.carry_size = fr_dtypes[type].size;
    if (p.pieces > 1) {
        gpu_reduce totals = {p.source, even_layout(p.length, p.source_stride, type), p.rows,
                             p.length, .reduction = p.reduction};
        FR_TRY(
            reduce_once(target, &totals, type, source, NULL, NULL, &carries, &(fr_gpu_scratch){0}));
        const gpu_layout rows = even_layout(p.rows, p.carry_size, type);
        FR_TRY(scan(target,
                    (gpu_scan){rows, rows, p.rows * p.carry_size, p.rows * p.carry_size, p.rows,
                               p.pieces, .reduction = p.reduction},
                    type, carries.memory, carries.memory));
    }
    const int64_t items =
        p.rows * p.pieces * (fr_gpu_limits_of(target.device)->side == 1 ? GPU_PIECE : 1);
    return fr_gpu_run(target,
                      &(fr_gpu_launch){&fr_gpu_totals_source,
                                       "scan",
                                       {(int32_t)type},
                                       fr_gpu_groups(target, items, 1),
                                       FR_GPU_ARGUMENTS(p, source, carries.memory, result)});
}

static fr_status run_scan(fr_target target, const void *untyped) {
    const fr_scan_args *args = untyped;
    const int last = args->source->ndim - 1;
    fr_dtype type = fr_gpu_wide_dtype(args->result->dtype);
    FR_TRY(fr_gpu_check_type(target, type));
    if (type >= FR_FLOAT32 && fr_gpu_limits_of(target.device)->has_doubles)
        type = fr_constant_dtype(type);
    gpu_scan p = {.source_stride = args->source->strides[last],
                  args->result->strides[last],
                  fr_gpu_count(args->source, last),
                  args->source->shape[last],
                  .reduction = args->reduction};
    FR_TRY(fr_gpu_lay_out_rows(args->source, last, &p.source));
    FR_TRY(fr_gpu_lay_out_rows(args->result, last, &p.result));
    return scan(target, p, type, args->source->memory, args->result->memory);
}

static fr_status run_positions(fr_target target, const void *untyped) {
    const fr_positions_args *args = untyped;
    const fr_view *mask = args->mask;
    const gpu_positions p = {fr_gpu_count(mask, mask->ndim), args->result->shape[0],
                             args->result->offset};
    gpu_copy widening = {
        .to = even_layout(p.count, 8, FR_INT64), .count = p.count, .from_size = 1, .to_size = 8};
    FR_TRY(fr_gpu_lay_out(mask, &widening.from));
    FR_GPU_SCRATCH(counts, target);
    FR_TRY(fr_gpu_allocate(target, (size_t)p.count * sizeof(int64_t), &counts.memory));
    const int64_t groups = fr_gpu_groups(target, p.count, 2);
    FR_TRY(fr_gpu_run(target,
                      &(fr_gpu_launch){&fr_gpu_copy_source, "copy", .groups = groups,
                                       FR_GPU_ARGUMENTS(widening, mask->memory, counts.memory)}));
    const gpu_layout row = even_layout(1, 0, FR_INT64);
    FR_TRY(scan(target, (gpu_scan){row, row, 8, 8, 1, p.count, .reduction = FR_SUM}, FR_INT64,
                counts.memory, counts.memory));
    return fr_gpu_run(target,
                      &(fr_gpu_launch){&fr_gpu_index_source, "list_positions", .groups = groups,
                                       FR_GPU_ARGUMENTS(p, counts.memory, args->result->memory)});
}

const fr_primitive fr_gpu_reduce = {.size = sizeof(fr_primitive), .run = run_reduce};
const fr_primitive fr_gpu_scan = {.size = sizeof(fr_primitive), .run = run_scan};
const fr_primitive fr_gpu_positions = {.size = sizeof(fr_primitive), .run = run_positions};
