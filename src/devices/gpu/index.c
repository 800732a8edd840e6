/* FR_PRIMITIVE_GATHER, FR_PRIMITIVE_SCATTER, FR_PRIMITIVE_SEARCH and FR_PRIMITIVE_SORT */
#include "devices/gpu/plan.h"

static fr_status run_indexing(fr_target target, const fr_index_args *args, bool scatters) {
    const fr_view *table = args->table, rest = fr_view_without_first_axis(table);
    const int64_t size = fr_dtypes[fr_part_dtype(table->dtype)].size;
    if (args->accumulates)
        FR_TRY(fr_gpu_check_doubles(target, table));
    if (table->strides[0] % size != 0 ||
        (args->accumulates && size == 8 && !fr_gpu_limits_of(target.device)->has_wide_atomics))
        return FR_UNSUPPORTED;
    gpu_layout layouts[3];
    FR_TRY(fr_gpu_lay_out_together(3, (const fr_view *[]){args->values, &rest, args->indices},
                                   false, layouts));
    const gpu_index p = {layouts[0],
                         layouts[1],
                         layouts[2],
                         fr_gpu_count(args->values, args->values->ndim),
                         table->shape[0],
                         table->strides[0],
                         scatters,
                         args->accumulates,
                         .skew = (int32_t)fr_gpu_misalignment(table->memory)};
    return fr_gpu_run(target,
                      &(fr_gpu_launch){&fr_gpu_index_source, "move_indexed",
                                       .groups = fr_gpu_groups(target, p.count, 2),
                                       FR_GPU_ARGUMENTS(p, table->memory, args->indices->memory,
                                                        args->values->memory)});
}

static fr_status run_gather(fr_target target, const void *args) {
    return run_indexing(target, args, false);
}

static fr_status run_scatter(fr_target target, const void *args) {
    return run_indexing(target, args, true);
}

static fr_status run_search(fr_target target, const void *untyped) {
    const fr_search_args *args = untyped;
    const fr_view *sorted = args->sorted;
    gpu_search p = {.count = fr_gpu_count(args->values, args->values->ndim),
                    sorted->shape[0],
                    sorted->offset,
                    sorted->strides[0],
                    args->result->offset,
                    .from_right = args->from_right};
    FR_TRY(fr_gpu_lay_out(sorted, &p.values));
    FR_TRY(fr_gpu_lay_out(args->values, &p.values));
    return fr_gpu_run(target,
                      &(fr_gpu_launch){&fr_gpu_index_source, "search",
                                       .groups = fr_gpu_groups(target, p.count, 1),
                                       FR_GPU_ARGUMENTS(p, sorted->memory, args->values->memory,
                                                        args->result->memory)});
}

static fr_status run_sort(fr_target target, const void *untyped) {
    const fr_sort_args *args = untyped;
    const fr_view *source = args->source;
    gpu_sort p = {.rows = fr_gpu_count(source, source->ndim - 1),
                  source->shape[source->ndim - 1],
                  .descending = args->descending};
    FR_TRY(fr_gpu_lay_out(source, &p.source));
    FR_TRY(fr_gpu_lay_out(args->values, &p.values));
    FR_TRY(fr_gpu_lay_out(args->indices, &p.indices));
    const int64_t groups = fr_gpu_groups(target, p.rows * p.length, 1);
    const size_t bytes = fr_size_multiply((size_t)(p.rows * p.length), 2 * sizeof(int64_t));
    FR_GPU_SCRATCH(entries, target);
    FR_GPU_SCRATCH(spare, target);
    FR_TRY(fr_gpu_allocate(target, bytes, &entries.memory));
    FR_TRY(fr_gpu_allocate(target, bytes, &spare.memory));
    FR_TRY(
        fr_gpu_run(target, &(fr_gpu_launch){&fr_gpu_index_source, "start_sort", .groups = groups,
                                            FR_GPU_ARGUMENTS(p, source->memory, entries.memory)}));
    for (p.run = 1; p.run < p.length; p.run *= 2) {
        FR_TRY(fr_gpu_run(target,
                          &(fr_gpu_launch){&fr_gpu_index_source, "merge_runs", .groups = groups,
                                           FR_GPU_ARGUMENTS(p, entries.memory, spare.memory)}));
        void *merged = spare.memory;
        spare.memory = entries.memory;
        entries.memory = merged;
    }
    return fr_gpu_run(target,
                      &(fr_gpu_launch){&fr_gpu_index_source, "finish_sort", .groups = groups,
                                       FR_GPU_ARGUMENTS(p, source->memory, entries.memory,
                                                        fr_gpu_memory(args->values),
                                                        fr_gpu_memory(args->indices))});
}

const fr_primitive fr_gpu_gather = {.size = sizeof(fr_primitive), .run = run_gather};
const fr_primitive fr_gpu_scatter = {.size = sizeof(fr_primitive), .run = run_scatter};
const fr_primitive fr_gpu_search = {.size = sizeof(fr_primitive), .run = run_search};
const fr_primitive fr_gpu_sort = {.size = sizeof(fr_primitive), .run = run_sort};
