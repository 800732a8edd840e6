/* What the drivers of the array primitives share. */
#ifndef FR_CPU_ARRAY_H
#define FR_CPU_ARRAY_H

#include "base/error.h"
#include "base/size.h"
#include "devices/cpu/reader.h"

/* A block of elements that stays in L1 beside a few others. */
enum { FR_BLOCK_BYTES = 4096 };

typedef struct fr_spare {
    _Alignas(FR_CACHE_LINE) char bytes[FR_BLOCK_BYTES];
} fr_spare;

/* Room for one element of any type. */
typedef struct fr_element {
    _Alignas(16) char bytes[16];
} fr_element;

extern const fr_primitive fr_cpu_map, fr_cpu_reduce, fr_cpu_scan, fr_cpu_gather, fr_cpu_scatter,
    fr_cpu_positions, fr_cpu_sort, fr_cpu_search, fr_cpu_matmul, fr_cpu_normalize;

static inline const fr_typed_kernels *fr_kernels_for(fr_dtype dtype) {
    return fr_cpu.kernels->arrays->typed[dtype];
}

static inline fr_span fr_span_from(fr_span span, int64_t index) {
    span.data += index * span.stride;
    return span;
}

/* A span as an array of `dtype`: in place if it can be, or else cast into `spare`. */
static inline const void *fr_read_span(fr_span span, int64_t count, fr_dtype dtype, void *spare) {
    if (span.dtype == dtype && fr_span_is_array(span))
        return span.data;
    fr_cpu.kernels->cast(fr_span_of_array(spare, dtype), span, count);
    return spare;
}

/* Where to compute elements that fr_write_span will then put in the span. */
static inline void *fr_place_for(fr_span span, fr_dtype dtype, void *spare) {
    return span.dtype == dtype && fr_span_is_array(span) ? span.data : spare;
}

static inline void fr_write_span(fr_span span, const void *values, int64_t count, fr_dtype dtype) {
    if (values != span.data)
        fr_cpu.kernels->cast(span, fr_span_of_array(values, dtype), count);
}

/* out = a op b, by the map that a reduction repeats. */
static inline void fr_combine(fr_reduction reduction, fr_dtype dtype, void *out, const void *a,
                              const void *b, int64_t count) {
    static const fr_operation operations[] = {FR_OP_ADD, FR_OP_MULTIPLY, FR_OP_MINIMUM,
                                              FR_OP_MAXIMUM};
    fr_kernels_for(dtype)->map(operations[reduction], out, (const void *[]){a, b, NULL}, count, 0);
}

/* Does the items from `start` up to `end`. */
typedef void (*fr_range_task)(void *job, int64_t start, int64_t end, int32_t worker);

/* Shares out `count` items among as many workers, in ranges that are multiples of `unit`. */
void fr_share_out(int64_t count, int64_t unit, int32_t workers, fr_range_task task, void *job);

#endif
