/* Kernels that only find elements, or move them. */
#include "base/size.h"
#include "devices/cpu/kernels/lane_orders.h"
#include "devices/cpu/kernels/simd.h"

int64_t FR_KERNEL(count_true)(const uint8_t *mask, int64_t count) {
    typedef uint8_t bytes __attribute__((vector_size(FR_VECTOR_BYTES)));
    int64_t total = 0, at = 0;
    while (at + FR_VECTOR_BYTES <= count) {
        bytes counts = {0};
        for (int turn = 0; turn < UINT8_MAX && at + FR_VECTOR_BYTES <= count;
             turn++, at += FR_VECTOR_BYTES)
            counts -= (bytes)((bytes)fr_load_ints(mask + at) != 0);
        fr_bits pairs = ((fr_bits)counts & 0x00ff00ffU) + ((fr_bits)counts >> 8 & 0x00ff00ffU);
        total += fr_sum_of_int_lanes((fr_ints)((pairs & 0xffffU) + (pairs >> 16)));
    }
    for (; at < count; at++)
        total += mask[at] != 0;
    return total;
}

int64_t FR_KERNEL(list_true)(const uint8_t *mask, int64_t count, int64_t first,
                             int64_t *positions) {
    const uint64_t ones = UINT64_C(0x0101010101010101), lows = 0x7f * ones;
    int64_t listed = 0, at = 0;
    for (; at + 8 <= count; at += 8) {
        uint64_t word;
        memcpy(&word, mask + at, sizeof word);
        if (!word)
            continue;
        word = (((word & lows) + lows) | word) >> 7 & ones;
        const int32_t *order = fr_lane_orders[word * UINT64_C(0x0102040810204080) >> 56];
        for (int i = 0; i < 8; i++)
            positions[listed + i] = first + at + order[i];
        listed += (int64_t)(word * ones >> 56);
    }
    for (; at < count; at++) {
        positions[listed] = first + at;
        listed += mask[at] != 0;
    }
    return listed;
}

/* Each round zips the first half of the vectors with the second. */
FR_INLINE void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                                int size) {
    typedef int64_t longs __attribute__((vector_size(FR_VECTOR_BYTES)));
    const int side = FR_VECTOR_BYTES / size;
    fr_ints square[FR_LANES];
    FR_UNROLL
    for (int i = 0; i < side; i++)
        square[i] = fr_load_ints(from + i * from_stride);
    FR_UNROLL
    for (int done = 1; size == 4 && done < side; done *= 2)
        fr_zip_round(square, side, false);
    FR_UNROLL
    for (int i = 0; i < side; i++) {
        longs column = {0};
        FR_UNROLL
        for (int j = 0; j < FR_LANES / 2; j++)
            column[j] = ((longs)square[j])[i % (FR_LANES / 2)];
        fr_store_ints(to + i * to_stride, size == 4 ? square[i] : (fr_ints)column);
    }
}

/* The last square of a side overlaps the one before. */
FR_INLINE void transpose_sized(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                               int64_t rows, int64_t columns, int size) {
    const int side = FR_VECTOR_BYTES / size;
    if (rows < side || columns < side) {
        for (int64_t column = 0; column < columns; column++)
            for (int64_t row = 0; row < rows; row++)
                memcpy(to + column * to_stride + row * size,
                       from + row * from_stride + column * size, (size_t)size);
        return;
    }
    for (int64_t down = 0; down < rows; down += side) {
        for (int64_t across = 0; across < columns; across += side) {
            const int64_t row = fr_min(down, rows - side), column = fr_min(across, columns - side);
            transpose_square(to + column * to_stride + row * size, to_stride,
                             from + row * from_stride + column * size, from_stride, size);
        }
    }
}

void FR_KERNEL(transpose)(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                          int64_t rows, int64_t columns, int32_t size) {
    if (size == 4)
        transpose_sized(to, to_stride, from, from_stride, rows, columns, 4);
    else
        transpose_sized(to, to_stride, from, from_stride, rows, columns, 8);
}
