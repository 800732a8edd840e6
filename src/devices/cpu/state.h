/* What the CPU back end's drivers share. */
#ifndef FR_CPU_STATE_H
#define FR_CPU_STATE_H

#include "devices/cpu/kernels/kernels.h"

/* Set once, before any primitive runs. */
typedef struct fr_cpu_state {
    const fr_host *host;
    const fr_kernels *kernels;
    int64_t l2_bytes;
} fr_cpu_state;

extern fr_cpu_state fr_cpu;

extern const fr_primitive fr_cpu_copy, fr_cpu_quantize, fr_cpu_dequantize, fr_cpu_linear,
    fr_cpu_extent, fr_cpu_histogram;

/* How many workers a job of about this many processor cycles repays. */
int32_t fr_cpu_workers(double cycles);

/* The elements of `view` that start `offset` bytes into its memory and lie `stride` apart. */
static inline fr_span fr_span_of(const fr_view *view, int64_t offset, int64_t stride) {
    return (fr_span){(char *)view->memory + offset, stride, view->dtype,
                     (view->flags & FR_BYTE_SWAPPED) != 0};
}

/* A row of a view that starts at `row`, from `column` on. */
static inline fr_span fr_span_of_row(const fr_view *view, char *row, int64_t column) {
    int64_t stride = view->strides[view->ndim - 1];
    return (fr_span){row + column * stride, stride, view->dtype,
                     (view->flags & FR_BYTE_SWAPPED) != 0};
}

static inline fr_span fr_span_of_array(const void *array, fr_dtype dtype) {
    return (fr_span){(char *)array, fr_dtypes[dtype].size, dtype, false};
}

static inline fr_span fr_span_of_floats(float *floats) {
    return (fr_span){(char *)floats, sizeof *floats, FR_FLOAT32, false};
}

/* Whether a span is an ordinary array of floats. */
static inline bool fr_span_is_floats(fr_span span) {
    return span.dtype == FR_FLOAT32 && span.stride == sizeof(float) && !span.swapped &&
           (uintptr_t)span.data % sizeof(float) == 0;
}

/* A span as floats: in place if it can be, or else cast into `spare`. */
static inline const float *fr_read_floats(fr_span span, int64_t count, float *spare) {
    if (fr_span_is_floats(span))
        return (const float *)span.data;
    fr_cpu.kernels->cast(fr_span_of_floats(spare), span, count);
    return spare;
}

/* The same, multiplied by `factors` unless that is NULL. */
static inline const float *fr_read_scaled(fr_span span, const float *factors, int64_t count,
                                          float *spare) {
    const float *values = fr_read_floats(span, count, spare);
    if (!factors)
        return values;
    fr_cpu.kernels->multiply(values, factors, count, spare);
    return spare;
}

#endif
