/* From slots to cells, and on to places in a table. */
#include "devices/cpu/kernels/simd.h"

static void combine(uint32_t *cells, int64_t row, const uint32_t *slots, int32_t count,
                    uint32_t first, uint32_t extent) {
    for (int64_t i = 0; i < count; i += FR_LANES) {
        fr_bits cell = row < 0 ? (fr_bits)fr_load_ints(cells + i) : (uint32_t)row + (fr_bits){0};
        fr_bits bin = (fr_bits)fr_load_ints(slots + i) - first;
        fr_ints outside = (bin >= extent) | (cell == FR_OUTSIDE);
        fr_store_ints(cells + i, (fr_ints)(cell * extent + bin) | outside);
    }
}

static void drop_masked(uint32_t *restrict cells, const uint8_t *restrict mask, int32_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t cell = cells[i];
        cells[i] = fr_pick_bits(mask[i] != 0, FR_MISSING, cell);
    }
}

static void drop_nans(uint32_t *restrict cells, const double *restrict values, int32_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t cell = cells[i];
        cells[i] = fr_pick_bits(values[i] != values[i], FR_MISSING, cell);
    }
}

static int32_t count_outside(const uint32_t *cells, int32_t count) {
    int32_t outside = 0;
    for (int64_t i = 0; i < count; i++)
        outside += cells[i] == FR_OUTSIDE;
    return outside;
}

static void aim(uint32_t *cells, int32_t count, fr_table_layout layout) {
    fr_bits lanes;
    FR_UNROLL
    for (uint32_t lane = 0; lane < FR_LANES; lane++)
        lanes[lane] = lane;
    /* A lane's copy follows its place in the block, so sums do not depend on the vectors' width. */
    fr_bits starts[FR_MOST_LANES / FR_LANES];
    FR_UNROLL
    for (uint32_t v = 0; v < FR_MOST_LANES / FR_LANES; v++)
        starts[v] = ((lanes + v * FR_LANES) & (layout.copies - 1)) * layout.stride;
    for (int64_t i = 0; i < count;) {
        FR_UNROLL
        for (int v = 0; v < FR_MOST_LANES / FR_LANES; v++, i += FR_LANES) {
            fr_bits place = (fr_bits)fr_load_ints(cells + i) - layout.first;
            fr_store_ints(cells + i,
                          (fr_ints)(fr_min_bits(place, lanes + layout.span) + starts[v]));
        }
    }
}

const fr_histogram_kernels FR_KERNEL(histogram) = {
    .extend = FR_KERNEL(extend),
    .measure = FR_KERNEL(measure),
    .deviate = FR_KERNEL(deviate),
    .locate = FR_KERNEL(locate),
    .combine = combine,
    .drop_masked = drop_masked,
    .drop_nans = drop_nans,
    .count_outside = count_outside,
    .aim = aim,
};
