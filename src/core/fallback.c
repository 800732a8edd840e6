/* Runs the CPU's primitive on a copy of the arguments, whose views are of mirrors on the host. */
#include "core/fallback.h"

#include "base/error.h"
#include "base/memory.h"
#include "core/mirror.h"
#include "core/registry.h"

enum { READS = 1, WRITES = 2, WHOLE_SPAN = 4, MOST_VIEWS = 2 * FR_MAX_DIMS + 8 };

typedef struct stand_in {
    union {
        fr_copy_args copy;
        fr_quantize_args quantize;
        fr_dequantize_args dequantize;
        fr_linear_args linear;
        fr_extent_args extent;
        fr_histogram_args histogram;
        fr_matmul_args matmul;
        fr_map_args map;
        fr_reduce_args reduce;
        fr_scan_args scan;
        fr_index_args index;
        fr_positions_args positions;
        fr_sort_args sort;
        fr_search_args search;
        fr_normalize_args normalize;
    } args;
    fr_linear_weights weights;
    fr_histogram_axis axes[FR_MAX_DIMS];
    const fr_histogram_axis *axis_list[FR_MAX_DIMS];
    int count;
    struct slot {
        const fr_view **view;
        int use;
        const fr_tensor *original;
        fr_tensor *mirror;
    } slots[MOST_VIEWS];
} stand_in;

static void note(stand_in *own, const fr_view **view, int use) {
    if (*view)
        own->slots[own->count++] = (struct slot){view, .use = use};
}

static void note_linear(stand_in *own) {
    fr_linear_args *args = &own->args.linear;
    note(own, &args->x, READS);
    note(own, &args->x_max, READS);
    note(own, &args->addend, READS);
    note(own, &args->result, WRITES);
    note(own, &args->largest, WRITES);
    if (!args->weights)
        return;
    own->weights = *args->weights;
    args->weights = &own->weights;
    note(own, &own->weights.weight, READS);
    note(own, &own->weights.maxima, READS);
    note(own, &own->weights.factors, READS);
    note(own, &own->weights.bias, READS);
}

static void note_histogram(stand_in *own) {
    fr_histogram_args *args = &own->args.histogram;
    for (int a = 0; a < args->axis_count; a++) {
        own->axes[a] = *args->axes[a];
        own->axis_list[a] = &own->axes[a];
        note(own, &own->axes[a].samples, READS);
        note(own, &own->axes[a].missing, READS);
    }
    args->axes = own->axis_list;
    note(own, &args->weights, READS);
    note(own, &args->missing_weights, READS);
    note(own, &args->sums, READS | WRITES);
    note(own, &args->squares, READS | WRITES);
    note(own, &args->nan_count, READS | WRITES);
}

static void note_array_views(stand_in *own, fr_primitive_id id) {
    switch (id) {
    case FR_PRIMITIVE_MATMUL:
        note(own, &own->args.matmul.a, READS);
        note(own, &own->args.matmul.b, READS);
        note(own, &own->args.matmul.result, WRITES);
        break;
    case FR_PRIMITIVE_MAP:
        for (int i = 0; i < FR_MOST_OPERANDS; i++)
            note(own, &own->args.map.inputs[i], READS);
        note(own, &own->args.map.result, WRITES);
        break;
    case FR_PRIMITIVE_REDUCE:
        note(own, &own->args.reduce.source, READS);
        note(own, &own->args.reduce.result, WRITES);
        break;
    case FR_PRIMITIVE_SCAN:
        note(own, &own->args.scan.source, READS);
        note(own, &own->args.scan.result, WRITES);
        break;
    case FR_PRIMITIVE_GATHER:
        note(own, &own->args.index.table, READS);
        note(own, &own->args.index.indices, READS);
        note(own, &own->args.index.values, WRITES);
        break;
    case FR_PRIMITIVE_SCATTER:
        note(own, &own->args.index.table, READS | WHOLE_SPAN);
        note(own, &own->args.index.indices, READS);
        note(own, &own->args.index.values, READS);
        break;
    case FR_PRIMITIVE_POSITIONS:
        note(own, &own->args.positions.mask, READS);
        note(own, &own->args.positions.result, WRITES);
        break;
    case FR_PRIMITIVE_SORT:
        note(own, &own->args.sort.source, READS);
        note(own, &own->args.sort.values, WRITES);
        note(own, &own->args.sort.indices, WRITES);
        break;
    case FR_PRIMITIVE_SEARCH:
        note(own, &own->args.search.sorted, READS);
        note(own, &own->args.search.values, READS);
        note(own, &own->args.search.result, WRITES);
        break;
    case FR_PRIMITIVE_NORMALIZE:
        note(own, &own->args.normalize.source, READS);
        note(own, &own->args.normalize.weight, READS);
        note(own, &own->args.normalize.bias, READS);
        note(own, &own->args.normalize.result, WRITES);
        break;
    default:
        break;
    }
}

static void note_views(stand_in *own, fr_primitive_id id) {
    switch (id) {
    case FR_PRIMITIVE_COPY:
        note(own, &own->args.copy.source, READS);
        note(own, &own->args.copy.result, WRITES);
        break;
    case FR_PRIMITIVE_QUANTIZE:
        note(own, &own->args.quantize.source, READS);
        note(own, &own->args.quantize.codes, WRITES);
        note(own, &own->args.quantize.maxima, own->args.quantize.measure ? WRITES : READS);
        break;
    case FR_PRIMITIVE_DEQUANTIZE:
        note(own, &own->args.dequantize.codes, READS);
        note(own, &own->args.dequantize.maxima, READS);
        note(own, &own->args.dequantize.result, WRITES);
        break;
    case FR_PRIMITIVE_EXTENT:
        note(own, &own->args.extent.values, READS);
        note(own, &own->args.extent.missing, READS);
        note(own, &own->args.extent.result, WRITES);
        break;
    case FR_PRIMITIVE_LINEAR:
        note_linear(own);
        break;
    case FR_PRIMITIVE_HISTOGRAM:
        note_histogram(own);
        break;
    default:
        note_array_views(own, id);
    }
}

static fr_status find_twin(fr_prepared *prepared, const void **object) {
    if (!atomic_load(&prepared->twin))
        FR_TRY(prepared->make_twin(prepared));
    *object = atomic_load(&prepared->twin)->object;
    return FR_OK;
}

static fr_status compute(const fr_launch *launch, const fr_device *device, stand_in *own) {
    for (struct slot *slot = own->slots; slot < own->slots + own->count; slot++) {
        /* Every view is the one in some operand. */
        slot->original = (const fr_tensor *)((const char *)*slot->view - offsetof(fr_tensor, view));
        FR_TRY(fr_mirror_on_host(slot->original, slot->use & READS, &slot->mirror));
        *slot->view = &slot->mirror->view;
    }
    if (launch->prepared)
        FR_TRY(find_twin(launch->prepared, &own->args.linear.layer));
    fr_status assisted =
        launch->assist ? launch->assist(launch->assist_context, &own->args) : FR_UNSUPPORTED;
    if (assisted != FR_UNSUPPORTED)
        FR_TRY(assisted);
    FR_TRY(fr_log_fallback(assisted == FR_OK ? launch->assisted_operation : launch->operation,
                           device));

    fr_queue *cpu = NULL;
    FR_TRY(fr_queue_or_cpu(&cpu));
    FR_TRY(
        cpu->device->backend->find_primitive(0, launch->primitive)->run(cpu->target, &own->args));
    for (const struct slot *slot = own->slots; slot < own->slots + own->count; slot++)
        if (slot->use & WHOLE_SPAN)
            FR_TRY(fr_upload((fr_tensor *)slot->original,
                             (const char *)fr_tensor_data(slot->mirror) + slot->original->low));
        else if (slot->use & WRITES)
            FR_TRY(fr_upload_mirror(slot->mirror, slot->original));
    return FR_OK;
}

fr_status fr_fall_back(const fr_launch *launch) {
    const fr_device *device = fr_tensor_device(launch->operands[0].tensor);
    FR_TRY(fr_allow_fallback(device));
    stand_in *own = fr_allocate(sizeof *own, "a fallback");
    if (!own)
        return FR_ERROR_MEMORY;
    own->count = 0;
    fr_read_sized(&own->args, sizeof own->args, launch->args);
    note_views(own, launch->primitive);
    fr_status status = compute(launch, device, own);
    for (int i = 0; i < own->count; i++)
        fr_tensor_release(own->slots[i].mirror);
    fr_free(own);
    return status;
}
