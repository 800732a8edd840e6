/* The product of bytes for AVX2, and for AVX-512 without VNNI.
 *
 * The usual recipe spends three instructions on each vector of products: vpmaddubsw, vpmaddwd and
 * vpaddd. This kernel adds four vpmaddubsw results in 16 bits, and widens once: ten instructions
 * where that takes twelve, and five multiplications where that takes eight. Each 16-bit lane then
 * sums eight products: those of a group's features 0, 1 (mod 4), or of its features 2, 3 (mod 4).
 *
 * The sums are exact, because `make_safe` first enforces two conditions on a term:
 *
 *  1. The codes of a pair add up to at most 128 in magnitude. A stored weight is at most 255, so
 *     vpmaddubsw cannot saturate.
 *  2. |codes| * |weights| <= 32767 over each lane, for the layer's largest such |weights|. By
 *     Cauchy-Schwarz the true sum then fits in 16 bits. The additions may wrap on the way, and the
 *     one that removes the weights' offset brings them back.
 *
 * An ordinary row breaks them in a few places, and those entries become exceptions. */
#include <immintrin.h>
#include <stdlib.h>

#include "devices/cpu/kernels/prefetch.h"
#include "devices/cpu/kernels/simd.h"

enum {
    VECTORS = FR_PANEL / FR_LANES,
    QUADS = FR_GROUP / 4,
    /* A tile is [group][slot] records: a group's codes, and each lane's -128 * (sum of codes). */
    RECORD_BYTES = FR_GROUP + 2 * sizeof(int16_t)
};

/* The remaining helpers see two groups at once, one in each half of a 256-bit register. */
FR_INLINE __m256i load_groups(const int8_t *codes) {
    return _mm256_loadu_si256((const __m256i *)codes);
}

FR_INLINE __m256i sum_pairs(__m256i codes) {
    return _mm256_maddubs_epi16(_mm256_set1_epi8(1), codes);
}

/* Two bits for each pair that breaks the first condition, and in `lanes`, the second. */
FR_INLINE unsigned find_unsafe(__m256i codes, __m256i bounds, unsigned *lanes) {
    __m256i sizes = _mm256_abs_epi8(codes);
    __m256i energy = _mm256_maddubs_epi16(sizes, sizes);
    energy = _mm256_adds_epu16(energy, _mm256_shuffle_epi32(energy, 0x4e));
    energy = _mm256_adds_epu16(energy, _mm256_shuffle_epi32(energy, 0xb1));
    __m256i within = _mm256_cmpeq_epi16(_mm256_min_epu16(energy, bounds), energy);
    *lanes = ~(unsigned)_mm256_movemask_epi8(within);
    __m256i over = _mm256_cmpgt_epi16(_mm256_abs_epi16(sum_pairs(codes)), _mm256_set1_epi16(128));
    return (unsigned)_mm256_movemask_epi8(over);
}

/* The place of the largest code among `pairs` pairs, a quad apart. */
FR_INLINE int find_largest(const int8_t *codes, int first, int pairs) {
    int best = 0;
    FR_UNROLL
    for (int i = 0; i < 2 * pairs; i++) {
        int place = first + i / 2 * 4 + i % 2;
        int ranked = abs(codes[place]) << 8 | place;
        best = ranked > best ? ranked : best;
    }
    return best & 0xff;
}

static int32_t make_safe(void *codes, int64_t groups, const uint16_t *bounds, int32_t *features,
                         int32_t capacity) {
    int32_t count = 0;
    for (int64_t group = 0; group < groups; group += 2) {
        int8_t *both = (int8_t *)codes + group * FR_GROUP;
        __m128i four = _mm_loadl_epi64((const __m128i *)(bounds + 2 * group));
        __m256i spread = _mm256_permutevar8x32_epi32(_mm256_castsi128_si256(four),
                                                     _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1));
        for (;;) {
            unsigned lanes;
            unsigned pairs = find_unsafe(load_groups(both), spread, &lanes);
            if (!(pairs | lanes))
                break;
            if (count == capacity)
                return -1;
            int place = pairs ? find_largest(both, __builtin_ctz(pairs), 1)
                              : find_largest(both, __builtin_ctz(lanes), QUADS);
            both[place] = 0;
            features[count++] = (int32_t)(group * FR_GROUP + place);
        }
    }
    return count;
}

FR_INLINE void store_record(char *record, __m128i codes, __m128i corrections) {
    _mm_storeu_si128((__m128i *)record, codes);
    int32_t both_lanes = _mm_cvtsi128_si32(corrections);
    memcpy(record + FR_GROUP, &both_lanes, sizeof both_lanes);
}

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    int64_t stride = (int64_t)tile->slots * RECORD_BYTES;
    char *records = tile->data + (int64_t)slot * RECORD_BYTES;
    for (int64_t group = 0; group < groups; group += 2) {
        __m256i both = load_groups((const int8_t *)codes + group * FR_GROUP);
        __m256i sums = sum_pairs(both);
        sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4e));
        sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xb1));
        sums = _mm256_mullo_epi16(sums, _mm256_set1_epi16(-FR_WEIGHT_OFFSET));
        store_record(records + group * stride, _mm256_castsi256_si128(both),
                     _mm256_castsi256_si128(sums));
        if (group + 1 < groups)
            store_record(records + (group + 1) * stride, _mm256_extracti128_si256(both, 1),
                         _mm256_extracti128_si256(sums, 1));
    }
}

typedef struct weight_group {
    fr_ints quads[QUADS][VECTORS];
} weight_group;

FR_INLINE weight_group load_weights(const uint8_t *codes, int64_t ahead) {
    weight_group group;
    FR_UNROLL
    for (int64_t quad = 0; quad < QUADS; quad++, codes += FR_QUAD_BYTES) {
        __builtin_prefetch(codes + ahead);
        FR_UNROLL
        for (int64_t j = 0; j < VECTORS; j++) {
            fr_ints loaded = fr_load_ints(codes + j * FR_VECTOR_BYTES);
            FR_PIN(loaded);
            group.quads[quad][j] = loaded;
        }
    }
    return group;
}

/* One record times one group of a panel. */
FR_INLINE void multiply(const weight_group *weights, const char *record, fr_ints sums[VECTORS]) {
    FR_UNROLL
    for (int64_t quad = 0; quad < QUADS; quad++) {
        fr_ints codes = fr_broadcast(record + 4 * quad);
        fr_ints products[VECTORS];
        FR_UNROLL
        for (int j = 0; j < VECTORS; j++) {
            fr_ints product = fr_multiply_pairs(weights->quads[quad][j], codes);
            FR_PIN(product);
            products[j] = product;
        }
        FR_UNROLL
        for (int j = 0; j < VECTORS; j++) {
            fr_ints sum =
                fr_add_shorts(products[j], quad ? sums[j] : fr_broadcast(record + FR_GROUP));
            FR_PIN(sum);
            sums[j] = sum;
        }
    }
    FR_UNROLL
    for (int j = 0; j < VECTORS; j++)
        sums[j] = fr_widen_shorts(sums[j]);
}

/* A group of weights stays in registers while the terms stream past, with their sums in L1. */
static void dot_panel(const fr_product_tile *tile, const uint8_t *codes, int32_t groups,
                      int32_t *sums) {
    const int32_t *end = sums + (int64_t)tile->terms * FR_STRIP;
    for (int32_t *row = sums; row < end; row += FR_STRIP)
        memset(row, 0, FR_PANEL * sizeof *row);
    int64_t stride = (int64_t)tile->slots * RECORD_BYTES;
    const char *records = tile->data;
    for (int32_t group = 0; group < groups; group++, codes += FR_GROUP_BYTES, records += stride) {
        weight_group weights = load_weights(codes, FR_PREFETCH_ALONG_PANELS);
        const char *record = records;
        for (int32_t *row = sums; row < end; row += FR_STRIP, record += RECORD_BYTES) {
            fr_ints more[VECTORS];
            multiply(&weights, record, more);
            FR_UNROLL
            for (int64_t j = 0; j < VECTORS; j++)
                fr_store_ints(row + j * FR_LANES, fr_load_ints(row + j * FR_LANES) + more[j]);
        }
    }
}

/* A single term is bound by memory. Its sums stay in registers, and it reads the panels side by
 * side, since several streams keep more loads in flight than one. */
static void dot_single(const fr_product_tile *tile, const fr_weights *weights, int32_t *sums) {
    int64_t stride = (int64_t)tile->slots * RECORD_BYTES;
    int64_t panel_stride = weights->panel_stride;
    const char *record = tile->data;
    const uint8_t *codes = weights->codes;
    fr_ints totals[FR_STRIP_PANELS][VECTORS] = {0};
    for (int64_t left = weights->groups; left > 0;
         left--, codes += FR_GROUP_BYTES, record += stride) {
        int64_t ahead = fr_prefetch_across(FR_STRIP_PANELS, panel_stride, left);
        FR_UNROLL
        for (int64_t p = 0; p < FR_STRIP_PANELS; p++) {
            weight_group group = load_weights(codes + p * panel_stride, ahead);
            fr_ints more[VECTORS];
            multiply(&group, record, more);
            FR_UNROLL
            for (int j = 0; j < VECTORS; j++)
                totals[p][j] += more[j];
        }
    }
    memcpy(sums, totals, sizeof totals);
}

static void dot(const fr_product_tile *tile, const fr_weights *weights, void *sums) {
    if (tile->terms == 1 && weights->panels == FR_STRIP_PANELS) {
        dot_single(tile, weights, sums);
        return;
    }
    for (int64_t p = 0; p < weights->panels; p++)
        dot_panel(tile, weights->codes + p * weights->panel_stride, weights->groups,
                  (int32_t *)sums + p * FR_PANEL);
}

const fr_product_kernels FR_KERNEL(bytes) = {
    .tile_terms = FR_MOST_TILE_TERMS,
    .group_bytes = RECORD_BYTES,
    .macs_per_cycle = 40,
    .make_safe = make_safe,
    .pack_term = pack_term,
    .dot = dot,
};
