#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/size.h"
#include "devices/cpu/array/array.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/processor.h"
#include "devices/cpu/state.h"

fr_cpu_state fr_cpu;

int32_t fr_cpu_workers(double cycles) {
    /* Starting and joining a spinning team takes a few thousand cycles. */
    const double least_share = 6000;
    if (cycles < 2 * least_share)
        return 1;
    int32_t threads = fr_cpu.host->thread_count();
    return cycles < threads * least_share ? (int32_t)(cycles / least_share) : threads;
}

static fr_status count_devices(int32_t *count) {
    FR_TRY(fr_pick_kernels(getenv("FERRULE_ISA"), &fr_cpu.kernels));
    fr_cpu.l2_bytes = fr_l2_cache_bytes();
    *count = 1;
    return FR_OK;
}

static void describe(int32_t device, fr_device_info *info) {
    (void)device;
    fr_name_processor(info->name, sizeof info->name);
    snprintf(info->instruction_set, sizeof info->instruction_set, "%s", fr_cpu.kernels->name);
}

static fr_status allocate(fr_target target, size_t bytes, void **memory) {
    (void)target;
    *memory = fr_allocate(bytes, "a tensor");
    return *memory ? FR_OK : FR_ERROR_MEMORY;
}

static void free_memory(fr_target target, void *memory) {
    (void)target;
    fr_free(memory);
}

static fr_status copy_in(fr_target target, void *memory, int64_t offset, const void *host,
                         size_t bytes) {
    (void)target;
    memcpy((char *)memory + offset, host, bytes);
    return FR_OK;
}

static fr_status copy_out(fr_target target, void *memory, int64_t offset, void *host,
                          size_t bytes) {
    (void)target;
    memcpy(host, (char *)memory + offset, bytes);
    return FR_OK;
}

static const fr_primitive *find_primitive(int32_t device, uint32_t id) {
    (void)device;
    static const fr_primitive *const primitives[] = {
        [FR_PRIMITIVE_COPY] = &fr_cpu_copy,
        [FR_PRIMITIVE_QUANTIZE] = &fr_cpu_quantize,
        [FR_PRIMITIVE_LINEAR] = &fr_cpu_linear,
        [FR_PRIMITIVE_EXTENT] = &fr_cpu_extent,
        [FR_PRIMITIVE_HISTOGRAM] = &fr_cpu_histogram,
        [FR_PRIMITIVE_DEQUANTIZE] = &fr_cpu_dequantize,
        [FR_PRIMITIVE_MATMUL] = &fr_cpu_matmul,
        [FR_PRIMITIVE_MAP] = &fr_cpu_map,
        [FR_PRIMITIVE_REDUCE] = &fr_cpu_reduce,
        [FR_PRIMITIVE_SCAN] = &fr_cpu_scan,
        [FR_PRIMITIVE_GATHER] = &fr_cpu_gather,
        [FR_PRIMITIVE_SCATTER] = &fr_cpu_scatter,
        [FR_PRIMITIVE_POSITIONS] = &fr_cpu_positions,
        [FR_PRIMITIVE_SORT] = &fr_cpu_sort,
        [FR_PRIMITIVE_SEARCH] = &fr_cpu_search,
        [FR_PRIMITIVE_NORMALIZE] = &fr_cpu_normalize,
    };
    return id < FR_COUNT_OF(primitives) ? primitives[id] : NULL;
}

const fr_backend *fr_cpu_backend(const fr_host *host) {
    static const fr_backend backend = {
        .size = sizeof backend,
        .major = FR_PLUGIN_MAJOR,
        .type = "cpu",
        .count_devices = count_devices,
        .allocate = allocate,
        .free = free_memory,
        .copy_in = copy_in,
        .copy_out = copy_out,
        .describe = describe,
        .find_primitive = find_primitive,
    };
    fr_cpu.host = host;
    return &backend;
}
