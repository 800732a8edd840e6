/* The product for bytes as a caller has them. Vectors run along the rows, and their lanes are added
 * up at the end. A tile is [slot] terms, each followed by its starting sum. */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

enum {
    TILE_TERMS = 4,
    MOST_ROWS = 4,
    STRETCH =
        1024 /* of a full tile's features, which stay in L1 while a vector of rows meets them */
};

static int64_t padded_depth(int32_t groups) {
    return fr_round_up((int64_t)groups * FR_GROUP, FR_CODE_PADDING);
}

#ifdef FR_DOT_OFFSET
#include "devices/cpu/kernels/byte_sums.h"

enum { PARTS = 1 }; /* vectors in a term, for each vector of its codes */

/* Returns the starting sum. */
static int32_t store_term(const int8_t *codes, int32_t groups, char *term) {
    memcpy(term, codes, (size_t)padded_depth(groups));
    return -fr_offset_times(codes, groups, FR_DOT_OFFSET);
}

FR_INLINE fr_ints multiply_add(fr_ints sums, fr_ints weights, const fr_ints parts[PARTS]) {
    return fr_dot_bytes(sums, weights ^ (int32_t)(FR_DOT_OFFSET * 0x01010101U), parts[0]);
}
#else
/* A term holds its codes' magnitudes and signs. For a negative x, |x| * ~w is x * w - |x|: the
 * starting sum makes that up. No pair of such products saturates, even with -128 on both sides. */
enum { PARTS = 2 };

static int32_t store_term(const int8_t *codes, int32_t groups, char *term) {
    typedef int8_t signed_bytes __attribute__((vector_size(FR_VECTOR_BYTES)));
    typedef uint8_t bytes __attribute__((vector_size(FR_VECTOR_BYTES)));
    fr_ints sums = {0};
    for (int64_t k = 0; k < padded_depth(groups); k += FR_VECTOR_BYTES) {
        bytes own = (bytes)fr_load_ints(codes + k), signs = (bytes)((signed_bytes)own < 0);
        fr_ints magnitudes = (fr_ints)((own ^ signs) - signs);
        fr_store_ints(term + PARTS * k, magnitudes);
        fr_store_ints(term + PARTS * k + FR_VECTOR_BYTES, (fr_ints)signs);
        sums -= fr_widen_shorts(fr_multiply_pairs(magnitudes, (fr_ints)signs));
    }
    return fr_sum_of_int_lanes(sums);
}

FR_INLINE fr_ints multiply_add(fr_ints sums, fr_ints weights, const fr_ints parts[PARTS]) {
    sums += fr_widen_shorts(fr_multiply_pairs(parts[0], weights ^ parts[1]));
    FR_PIN(sums);
    return sums;
}
#endif

static char *term_at(const fr_product_tile *tile, int32_t groups, int64_t slot) {
    return tile->data + slot * (PARTS * padded_depth(groups) + FR_CACHE_LINE);
}

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    char *term = term_at(tile, groups, slot);
    int32_t start = store_term(codes, groups, term);
    memcpy(term + PARTS * padded_depth(groups), &start, sizeof start);
}

/* As many weight rows at once as the registers have room for. */
FR_INLINE int rows_for(int terms) {
    return FR_REGISTERS > 16 || terms <= 2 ? MOST_ROWS : MOST_ROWS / 2;
}

FR_INLINE void dot_rows(const fr_product_tile *tile, const fr_weights *weights, const uint8_t *rows,
                        fr_ints lanes[TILE_TERMS][FR_LANES], int64_t first, int64_t start,
                        int64_t end, int terms) {
    const int64_t stride = weights->row_stride, depth = padded_depth(weights->groups);
    const int64_t term_stride = PARTS * depth + FR_CACHE_LINE;
    /* The same place a few blocks on. */
    const int64_t ahead = MOST_ROWS * stride * (depth < 1024 ? 3 : 1);
    const char *codes = tile->data;
    fr_ints totals[TILE_TERMS][MOST_ROWS];
    FR_UNROLL
    for (int t = 0; t < terms; t++) {
        FR_UNROLL
        for (int row = 0; row < rows_for(terms); row++)
            totals[t][row] = start == 0 ? (fr_ints){0} : lanes[t][first + row];
    }
    for (int64_t k = start; k < end; k += FR_VECTOR_BYTES) {
        fr_ints own[MOST_ROWS];
        FR_UNROLL
        for (int64_t row = 0; row < rows_for(terms); row++) {
            __builtin_prefetch(rows + row * stride + k + ahead, 0, 2);
            own[row] = fr_load_ints(rows + row * stride + k);
        }
        FR_UNROLL
        for (int64_t t = 0; t < terms; t++) {
            fr_ints parts[PARTS];
            FR_UNROLL
            for (int64_t part = 0; part < PARTS; part++)
                parts[part] =
                    fr_load_ints(codes + t * term_stride + PARTS * k + part * FR_VECTOR_BYTES);
            FR_UNROLL
            for (int64_t row = 0; row < rows_for(terms); row++)
                totals[t][row] = multiply_add(totals[t][row], own[row], parts);
        }
    }
    FR_UNROLL
    for (int t = 0; t < terms; t++) {
        FR_UNROLL
        for (int row = 0; row < rows_for(terms); row++)
            lanes[t][first + row] = totals[t][row];
    }
}

FR_INLINE void dot_terms(const fr_product_tile *tile, const fr_weights *weights, int32_t *sums,
                         int terms) {
    const int64_t depth = padded_depth(weights->groups);
    for (int64_t column = 0; column < (int64_t)weights->panels * FR_PANEL; column += FR_LANES) {
        const uint8_t *rows =
            weights->rows[column / FR_PANEL] + column % FR_PANEL * weights->row_stride;
        fr_ints lanes[TILE_TERMS][FR_LANES];
        int64_t start = 0;
        do {
            int64_t end = rows_for(terms) < MOST_ROWS ? fr_min(start + STRETCH, depth) : depth;
            for (int64_t first = 0; first < FR_LANES; first += rows_for(terms))
                dot_rows(tile, weights, rows + first * weights->row_stride, lanes, first, start,
                         end, terms);
            start = end;
        } while (start < depth);
        for (int64_t t = 0; t < terms; t++) {
            FR_UNROLL
            for (int count = FR_LANES; count > 1; count /= 2)
                fr_zip_round(lanes[t], count, true);
            fr_bits offset =
                (fr_bits)fr_broadcast(term_at(tile, weights->groups, t) + PARTS * depth);
            fr_store_ints(sums + t * FR_STRIP + column, (fr_ints)((fr_bits)lanes[t][0] + offset));
        }
    }
}

static void dot(const fr_product_tile *tile, const fr_weights *weights, void *sums) {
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
    .group_bytes = PARTS * FR_GROUP,
    .macs_per_cycle = 3 * FR_LANES,
    .pack_term = pack_term,
    .dot = dot,
};
