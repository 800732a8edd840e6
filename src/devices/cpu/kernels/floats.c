/* The product in float32. */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

/* Eight sums hide the latency of a multiply-add. */
enum { VECTORS = FR_PANEL / FR_LANES, ROWS = 8 / VECTORS };

bool FR_KERNEL(stage_floats)(const float *x, int64_t count, float limit, float *row) {
    fr_ints largest = {0};
    for (int64_t k = 0; k < count; k += FR_LANES) {
        fr_real v = fr_load_some(x, k, count);
        largest = fr_max_ints(largest, fr_magnitude(v));
        fr_store(row + k, v);
    }
    return fr_lanes_greater(largest, (fr_ints)fr_splat(limit)) != 0;
}

void FR_KERNEL(dot_floats)(const float *x, int64_t x_stride, int32_t rows, int64_t depth,
                           const float *panel, const float *bias, float *values) {
    for (int64_t first = 0; first < rows; first += ROWS) {
        /* A short batch repeats its last row, so that every row takes the same steps. */
        int64_t numbers[ROWS];
        FR_UNROLL
        for (int r = 0; r < ROWS; r++)
            numbers[r] = fr_min(first + r, rows - 1);
        fr_real sums[ROWS][VECTORS] = {0};
        for (int64_t k = 0; k < depth; k++) {
            FR_UNROLL
            for (int r = 0; r < ROWS; r++) {
                fr_real entry = fr_splat(x[numbers[r] * x_stride + k]);
                FR_UNROLL
                for (int64_t j = 0; j < VECTORS; j++)
                    sums[r][j] =
                        fr_fma(entry, fr_load(panel + k * FR_PANEL + j * FR_LANES), sums[r][j]);
            }
        }
        FR_UNROLL
        for (int r = 0; r < ROWS; r++) {
            FR_UNROLL
            for (int64_t j = 0; j < VECTORS; j++)
                fr_store(values + numbers[r] * FR_STRIP + j * FR_LANES,
                         sums[r][j] + fr_load(bias + j * FR_LANES));
        }
    }
}
