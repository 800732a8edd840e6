/* The integer product for AVX-512 VNNI: up to six terms by a whole strip, in 24 registers.
 *
 * vpdpbusd wraps and never saturates. The weights' offset may carry a running sum out of range, but
 * the true sum of a slice fits, so starting from -128 * (sum of codes) ends exactly on it. */
#include <immintrin.h>

#include "devices/cpu/kernels/prefetch.h"
#include "devices/cpu/kernels/simd.h"

_Static_assert((int)FR_LANES == (int)FR_PANEL, "a panel is one vector wide");

/* A tile is [group][slot] groups of codes, and then each slot's starting sum. */
enum { TILE_TERMS = 6, QUADS = FR_GROUP / 4 };

static char *starting_sum(const fr_tile *tile, int32_t groups, int64_t slot) {
    return tile->data + (int64_t)groups * tile->slots * FR_GROUP + slot * (int64_t)sizeof(int32_t);
}

FR_INLINE fr_ints multiply_add(fr_ints sums, fr_ints weights, fr_ints codes) {
#ifdef FR_EMULATED
    return (fr_ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)codes);
#else
    /* Given the intrinsic, GCC 12 copies every accumulator on every step, and spills them. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(codes));
    return sums;
#endif
}

static void pack_term(const int8_t *codes, int32_t groups, const fr_tile *tile, int32_t slot) {
    int64_t slots = tile->slots;
    char *data = tile->data;
    for (int64_t group = 0; group < groups; group++)
        memcpy(data + (group * slots + slot) * FR_GROUP, codes + group * FR_GROUP, FR_GROUP);
    /* The padding after the last group is zeros. */
    fr_ints offsets = (fr_ints)((fr_bits){0} + FR_WEIGHT_OFFSET * 0x01010101U);
    fr_ints sums = {0};
    for (int64_t k = 0; k < (int64_t)groups * FR_GROUP; k += FR_VECTOR_BYTES)
        sums = multiply_add(sums, offsets, fr_load_ints(codes + k));
    int32_t start = -fr_sum_of_int_lanes(sums);
    memcpy(starting_sum(tile, groups, slot), &start, sizeof start);
}

/* With few terms and panels, alternate quads go to separate sums, to hide the latency. */
FR_INLINE void dot_block(const fr_tile *tile, const fr_weights *weights, const uint8_t *codes,
                         int32_t *sums, int terms, int panels) {
    const int chains = terms * panels <= 4 ? 2 : 1;
    fr_ints totals[2][TILE_TERMS][FR_STRIP_PANELS];
    FR_UNROLL
    for (int t = 0; t < terms; t++) {
        FR_UNROLL
        for (int p = 0; p < panels; p++) {
            totals[0][t][p] = fr_broadcast(starting_sum(tile, weights->groups, t));
            totals[1][t][p] = (fr_ints){0};
        }
    }

    /* While the first four full tiles use this strip, each fetches one panel of the next. */
    int64_t panel_stride = weights->panel_stride;
    int64_t next_panel =
        tile->index < FR_STRIP_PANELS ? (FR_STRIP_PANELS + tile->index) * panel_stride : 0;
    int64_t stride = (int64_t)tile->slots * FR_GROUP;
    const char *group = tile->data;
    for (int32_t left = weights->groups; left > 0; left--, group += stride) {
        int64_t ahead = fr_prefetch_across_panels(weights, left);
        FR_UNROLL
        for (int64_t quad = 0; quad < QUADS; quad++, codes += FR_QUAD_BYTES) {
            if (terms == TILE_TERMS)
                __builtin_prefetch(codes + next_panel, 0, 2);
            fr_ints columns[FR_STRIP_PANELS];
            FR_UNROLL
            for (int64_t p = 0; p < panels; p++) {
                if (terms < TILE_TERMS)
                    __builtin_prefetch(codes + p * panel_stride + ahead);
                columns[p] = fr_load_ints(codes + p * panel_stride);
            }
            FR_UNROLL
            for (int64_t t = 0; t < terms; t++) {
                fr_ints four = fr_broadcast(group + t * FR_GROUP + 4 * quad);
                FR_UNROLL
                for (int p = 0; p < panels; p++)
                    totals[quad % chains][t][p] =
                        multiply_add(totals[quad % chains][t][p], columns[p], four);
            }
        }
    }

    FR_UNROLL
    for (int64_t t = 0; t < terms; t++) {
        FR_UNROLL
        for (int64_t p = 0; p < panels; p++)
            fr_store_ints(sums + t * FR_STRIP + p * FR_PANEL,
                          (fr_ints)((fr_bits)totals[0][t][p] + (fr_bits)totals[1][t][p]));
    }
}

FR_INLINE void dot_terms(const fr_tile *tile, const fr_weights *weights, int32_t *sums, int terms) {
    if (weights->panels == FR_STRIP_PANELS) {
        dot_block(tile, weights, weights->codes, sums, terms, FR_STRIP_PANELS);
        return;
    }
    for (int64_t p = 0; p < weights->panels; p++)
        dot_block(tile, weights, weights->codes + p * weights->panel_stride, sums + p * FR_PANEL,
                  terms, 1);
}

#define DEFINE_DOT(terms)                                                                    \
    static void dot_##terms(const fr_tile *tile, const fr_weights *weights, int32_t *sums) { \
        dot_terms(tile, weights, sums, terms);                                               \
    }
DEFINE_DOT(1)
DEFINE_DOT(2)
DEFINE_DOT(3)
DEFINE_DOT(4)
DEFINE_DOT(5)
DEFINE_DOT(6)

static void dot(const fr_tile *tile, const fr_weights *weights, int32_t *sums) {
    static __typeof__(dot) *const by_terms[TILE_TERMS] = {dot_1, dot_2, dot_3, dot_4, dot_5, dot_6};
    by_terms[tile->terms - 1](tile, weights, sums);
}

const fr_product_kernels FR_KERNEL(product) = {
    .tile_terms = TILE_TERMS,
    .term_bytes = sizeof(int32_t),
    .group_bytes = FR_GROUP,
    .macs_per_cycle = 80,
    .pack_term = pack_term,
    .dot = dot,
};
