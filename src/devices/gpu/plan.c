#include "devices/gpu/plan.h"

fr_status fr_gpu_lay_out_rows(const fr_view *view, int ndim, gpu_layout *layout) {
    *layout = (gpu_layout){0};
    if (!view)
        return FR_OK;
    fr_walk walk;
    fr_walk_start(&walk, ndim, 1, &view);
    int64_t places = view->offset + fr_gpu_misalignment(view->memory);
    for (int axis = 0; axis < view->ndim; axis++)
        places |= view->shape[axis] > 1 ? view->strides[axis] : 0;
    const fr_dtype_facts *type = &fr_dtypes[view->dtype];
    if (walk.ndim > GPU_MOST_AXES || places % (type->size >> (type->kind == FR_KIND_COMPLEX)) != 0)
        return FR_UNSUPPORTED;
    *layout =
        (gpu_layout){.offset = view->offset, .ndim = walk.ndim, .dtype = (int32_t)view->dtype};
    for (int axis = 0; axis < walk.ndim; axis++) {
        layout->lengths[axis] = walk.axes[axis].length;
        layout->strides[axis] = walk.axes[axis].strides[0];
    }
    return FR_OK;
}

fr_status fr_gpu_lay_out_together(int count, const fr_view *const *views, bool follows_memory,
                                  gpu_layout *layouts) {
    const fr_view *present[FR_WALK_VIEWS] = {views[0]};
    for (int v = 1; v < count; v++)
        present[v] = views[v] ? views[v] : views[0];
    fr_walk walk;
    fr_walk_broadcast(&walk, views[0]->ndim, count, present, follows_memory);
    for (int v = 0; v < count; v++) {
        int64_t shape[FR_MAX_DIMS], strides[FR_MAX_DIMS];
        for (int axis = 0; axis < walk.ndim; axis++) {
            shape[walk.ndim - 1 - axis] = walk.axes[axis].length;
            strides[walk.ndim - 1 - axis] = walk.axes[axis].strides[v];
        }
        fr_view walked = *present[v];
        walked.shape = shape;
        walked.strides = strides;
        walked.ndim = walk.ndim;
        FR_TRY(fr_gpu_lay_out(views[v] ? &walked : NULL, &layouts[v]));
    }
    return FR_OK;
}

fr_status fr_gpu_check_type(fr_target target, fr_dtype dtype) {
    return fr_part_dtype(dtype) == FR_FLOAT64 && !fr_gpu_limits_of(target.device)->has_doubles
               ? FR_UNSUPPORTED
               : FR_OK;
}

fr_status fr_gpu_check_doubles(fr_target target, const fr_view *view) {
    return view ? fr_gpu_check_type(target, view->dtype) : FR_OK;
}

int64_t fr_gpu_count(const fr_view *view, int ndim) {
    int64_t count = 1;
    for (int axis = 0; axis < ndim; axis++)
        count *= view->shape[axis];
    return count;
}

int64_t fr_gpu_groups(fr_target target, int64_t items, int64_t least_share) {
    const fr_gpu_limits *limits = fr_gpu_limits_of(target.device);
    /* Handing a CPU's thread a group costs as much as thousands of items. */
    int64_t least = least_share * (limits->side == 1 ? 4096 : (int64_t)limits->side * limits->side);
    return fr_max(fr_min(items / least, 8 * (int64_t)limits->units), 1);
}

fr_status fr_gpu_start_word(fr_gpu_scratch *word) {
    FR_TRY(fr_gpu_allocate(word->target, sizeof(uint32_t), &word->memory));
    return fr_gpu_clear(word->target, word->memory, 0, sizeof(uint32_t));
}

const fr_primitive *fr_gpu_find_primitive(uint32_t id) {
    static const fr_primitive *const primitives[] = {
        [FR_PRIMITIVE_COPY] = &fr_gpu_copying,
        [FR_PRIMITIVE_QUANTIZE] = &fr_gpu_quantizing,
        [FR_PRIMITIVE_LINEAR] = &fr_gpu_linear,
        [FR_PRIMITIVE_EXTENT] = &fr_gpu_extent,
        [FR_PRIMITIVE_HISTOGRAM] = &fr_gpu_histogram,
        [FR_PRIMITIVE_DEQUANTIZE] = &fr_gpu_dequantizing,
        [FR_PRIMITIVE_MATMUL] = &fr_gpu_matmul,
        [FR_PRIMITIVE_MAP] = &fr_gpu_map,
        [FR_PRIMITIVE_REDUCE] = &fr_gpu_reduce,
        [FR_PRIMITIVE_SCAN] = &fr_gpu_scan,
        [FR_PRIMITIVE_GATHER] = &fr_gpu_gather,
        [FR_PRIMITIVE_SCATTER] = &fr_gpu_scatter,
        [FR_PRIMITIVE_POSITIONS] = &fr_gpu_positions,
        [FR_PRIMITIVE_SORT] = &fr_gpu_sort,
        [FR_PRIMITIVE_SEARCH] = &fr_gpu_search,
        [FR_PRIMITIVE_NORMALIZE] = &fr_gpu_normalize,
    };
    return id < FR_COUNT_OF(primitives) ? primitives[id] : NULL;
}
