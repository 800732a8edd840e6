#include "devices/cpu/linear/results.h"

enum { MOST_VALUES = FR_MOST_TILE_TERMS * FR_STRIP };

void fr_results_lay_out(fr_results *results, const fr_linear_args *args, int32_t most_rows,
                        fr_arena *arena) {
    results->args = args;
    results->largest = 0;
    results->has_nan = false;
    results->rows = fr_arena_take(arena, most_rows, sizeof(char *));
    results->addends = fr_arena_take(arena, most_rows, sizeof(char *));
    float *values = fr_arena_take(arena, MOST_VALUES, sizeof(float));
    for (int64_t row = 0; values && row < FR_MOST_TILE_TERMS; row++)
        results->values[row] = values + row * FR_STRIP;
    results->finished = fr_arena_take(arena, MOST_VALUES, sizeof(float));
    results->converted = fr_arena_take(arena, MOST_VALUES, sizeof(double));
}

void fr_results_add_row(fr_results *results, int32_t row, char *start, char *addend) {
    results->rows[row] = start;
    results->addends[row] = addend;
    results->are_direct = (row == 0 || results->are_direct) && !results->args->largest &&
                          fr_span_is_floats(fr_span_of_row(results->args->result, start, 0));
}

/* A strip's results are short runs in many rows, which the hardware does not foresee. */
void fr_results_prefetch(const fr_results *results, const fr_patch_of_results *patch) {
    const fr_view *view = results->args->result;
    int64_t size = fr_dtypes[view->dtype].size;
    if (view->strides[view->ndim - 1] != size)
        return;
    int64_t start = patch->first_column * size, end = start + patch->columns * size;
    char *const *rows = results->rows + patch->first_row;
    for (int64_t at = start; at < end; at += FR_CACHE_LINE)
        for (int32_t row = 0, count = patch->rows; row < count; row++)
            __builtin_prefetch(rows[row] + at, 1, 2);
}

static void apply_addend(const fr_results *results, const fr_patch_of_results *patch,
                         float *values) {
    const fr_linear_args *args = results->args;
    float spare[FR_STRIP];
    for (int32_t row = patch->first_row; row < patch->first_row + patch->rows;
         row++, values += FR_STRIP) {
        fr_span addend = fr_span_of_row(args->addend, results->addends[row], patch->first_column);
        const float *own = fr_read_floats(addend, patch->columns, spare);
        if (args->is_gate)
            fr_cpu.kernels->multiply(values, own, patch->columns, values);
        else
            fr_cpu.kernels->add(values, own, args->addend_scale, patch->columns);
    }
}

/* The rows lie end to end, so that each step takes them all at once. */
static void store_converted(fr_results *results, const fr_patch_of_results *patch,
                            const float *values, fr_activation activation) {
    const fr_kernels *kernels = fr_cpu.kernels;
    const fr_linear_args *args = results->args;
    const float *finished = values;
    if (activation != FR_ACTIVATION_NONE || patch->columns < FR_STRIP) {
        float *rows[FR_MOST_TILE_TERMS];
        for (int64_t row = 0; row < patch->rows; row++)
            rows[row] = results->finished + row * patch->columns;
        kernels->activate[activation](values, patch->rows, patch->columns, args->activation_alpha,
                                      rows, 0);
        finished = results->finished;
    }

    int64_t count = (int64_t)patch->rows * patch->columns;
    if (args->largest)
        results->largest = fr_larger_magnitude(results->largest, kernels->largest(finished, count));
    fr_dtype dtype = args->result->dtype;
    fr_span from =
        fr_span_of_array(dtype == FR_FLOAT32 ? (const void *)finished : results->converted, dtype);
    if (dtype == FR_INT8)
        results->has_nan |=
            kernels->quantize_exactly(finished, count, args->result_max, FR_INT8, from.data);
    else if (dtype != FR_FLOAT32)
        kernels->cast(from, fr_span_of_array(finished, FR_FLOAT32), count);
    for (int32_t row = 0; row < patch->rows; row++, from.data += patch->columns * from.stride) {
        fr_span to = fr_span_of_row(args->result, results->rows[patch->first_row + row],
                                    patch->first_column);
        if (to.stride == from.stride && !to.swapped)
            memcpy(to.data, from.data, (size_t)(patch->columns * from.stride));
        else
            kernels->cast(to, from, patch->columns);
    }
}

void fr_results_store(fr_results *results, const fr_patch_of_results *patch) {
    const fr_linear_args *args = results->args;
    const fr_activate *activate = fr_cpu.kernels->activate;
    fr_activation activation = args->activation;
    float *values = results->values[0];
    if (args->is_gate && activation != FR_ACTIVATION_NONE) {
        activate[activation](values, patch->rows, patch->columns, args->activation_alpha,
                             results->values, 0);
        activation = FR_ACTIVATION_NONE;
    }
    if (args->addend)
        apply_addend(results, patch, values);
    if (results->are_direct)
        activate[activation](values, patch->rows, patch->columns, args->activation_alpha,
                             (float *const *)results->rows + patch->first_row, patch->first_column);
    else
        store_converted(results, patch, values, activation);
}
