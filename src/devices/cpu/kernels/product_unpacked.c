/* The product for bytes as a caller has them. Vectors run along the rows, and their lanes are added
 * up at the end. A tile is [slot] terms, each followed by its starting sum. */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

enum { TILE_TERMS = FR_REGISTERS > 16 ? 4 : 3, ROWS = 4 };

#ifdef FR_DOT_OFFSET
#include "devices/cpu/kernels/byte_sums.h"

#define MAKE_SAFE NULL
#define starting_sum(codes, groups) (-fr_offset_times(codes, groups, FR_DOT_OFFSET))

FR_INLINE fr_ints multiply_add(fr_ints sums, fr_ints weights, fr_ints codes) {
    return fr_dot_bytes(sums, weights ^ (int32_t)(FR_DOT_OFFSET * 0x01010101U), codes);
}
#else
#define MAKE_SAFE make_safe
#define starting_sum(codes, groups) 0

static int32_t make_safe(void *codes, int64_t groups, const uint16_t *bounds, int32_t *features,
                         int32_t capacity) {
    (void)bounds;
    int8_t *first = codes, *end = first + groups * FR_GROUP;
    int32_t count = 0;
    for (int8_t *at = first; (at = memchr(at, 0x80, (size_t)(end - at))); *at = 0) {
        if (count == capacity)
            return -1;
        features[count++] = (int32_t)(at - first);
    }
    return count;
}

FR_INLINE fr_ints multiply_add(fr_ints sums, fr_ints weights, fr_ints codes) {
    return sums + fr_widen_shorts(fr_multiply_signed_pairs(weights, codes));
}
#endif

static int64_t padded_depth(int32_t groups) {
    return fr_round_up((int64_t)groups * FR_GROUP, FR_CODE_PADDING);
}

static char *term_at(const fr_tile *tile, int32_t groups, int64_t slot) {
    return tile->data + slot * (padded_depth(groups) + FR_CACHE_LINE);
}

static void pack_term(const void *codes, int32_t groups, const fr_tile *tile, int32_t slot) {
    char *term = memcpy(term_at(tile, groups, slot), codes, (size_t)padded_depth(groups));
    int32_t start = starting_sum(codes, groups);
    memcpy(term + padded_depth(groups), &start, sizeof start);
}

FR_INLINE void dot_rows(const fr_tile *tile, const fr_weights *weights, const uint8_t *rows,
                        fr_ints lanes[TILE_TERMS][FR_LANES], int64_t first, int terms) {
    const int64_t stride = weights->row_stride, depth = padded_depth(weights->groups);
    const int64_t term_stride = depth + FR_CACHE_LINE;
    /* The same place a few blocks on. */
    const int64_t ahead = ROWS * stride * (depth < 1024 ? 3 : 1);
    const char *codes = tile->data;
    fr_ints totals[TILE_TERMS][ROWS] = {0};
    for (int64_t k = 0; k < depth; k += FR_VECTOR_BYTES) {
        FR_UNROLL
        for (int64_t row = 0; row < ROWS; row++) {
            __builtin_prefetch(rows + row * stride + k + ahead, 0, 2);
            fr_ints own = fr_load_ints(rows + row * stride + k);
            FR_UNROLL
            for (int64_t t = 0; t < terms; t++)
                totals[t][row] =
                    multiply_add(totals[t][row], own, fr_load_ints(codes + t * term_stride + k));
        }
    }
    FR_UNROLL
    for (int t = 0; t < terms; t++) {
        FR_UNROLL
        for (int row = 0; row < ROWS; row++)
            lanes[t][first + row] = totals[t][row];
    }
}

FR_INLINE void dot_terms(const fr_tile *tile, const fr_weights *weights, int32_t *sums, int terms) {
    for (int64_t column = 0; column < (int64_t)weights->panels * FR_PANEL; column += FR_LANES) {
        const uint8_t *rows =
            weights->rows[column / FR_PANEL] + column % FR_PANEL * weights->row_stride;
        fr_ints lanes[TILE_TERMS][FR_LANES];
        for (int64_t first = 0; first < FR_LANES; first += ROWS)
            dot_rows(tile, weights, rows + first * weights->row_stride, lanes, first, terms);
        for (int64_t t = 0; t < terms; t++) {
            FR_UNROLL
            for (int count = FR_LANES; count > 1; count /= 2)
                fr_zip_round(lanes[t], count, true);
            fr_bits start = (fr_bits)fr_broadcast(term_at(tile, weights->groups, t) +
                                                  padded_depth(weights->groups));
            fr_store_ints(sums + t * FR_STRIP + column, (fr_ints)((fr_bits)lanes[t][0] + start));
        }
    }
}

static void dot(const fr_tile *tile, const fr_weights *weights, void *sums) {
    if (tile->terms == 1)
        dot_terms(tile, weights, sums, 1);
    else if (tile->terms == 2)
        dot_terms(tile, weights, sums, 2);
    else if (tile->terms == TILE_TERMS)
        dot_terms(tile, weights, sums, TILE_TERMS);
    else
        dot_terms(tile, weights, sums, 3);
}

const fr_product_kernels FR_KERNEL(unpacked) = {
    .tile_terms = TILE_TERMS,
    .term_bytes = FR_CACHE_LINE,
    .group_bytes = FR_GROUP,
    .macs_per_cycle = 3 * FR_LANES,
    .make_safe = MAKE_SAFE,
    .pack_term = pack_term,
    .dot = dot,
};
