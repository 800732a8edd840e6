/* The products for AMX. A panel's 16 units are already one of its tiles, so 16 terms by a strip go
 * in four of its accumulators. A tile is [four groups][slot] rows of 64 bytes, and then each slot's
 * starting sum. */
#include "base/size.h"
#include "devices/cpu/kernels/byte_sums.h"

enum {
    ROW_BYTES = 64,
    STEP_GROUPS = ROW_BYTES / FR_GROUP,
    STEP_BYTES = STEP_GROUPS * FR_GROUP_BYTES
};

/* Other libraries configure the tiles as they like, so each run does so again. */
static void enter(void) {
    static const struct {
        _Alignas(64) uint8_t palette;
        uint8_t reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } configuration = {.palette = 1,
                       .row_bytes = {64, 64, 64, 64, 64, 64, 64},
                       .rows = {16, 16, 16, 16, 16, 16, 16}};
    _tile_loadconfig(&configuration);
}

static void leave(void) {
    _tile_release();
}

static char *row_at(const fr_product_tile *tile, int64_t step, int64_t slot) {
    return tile->data + (step * tile->slots + slot) * ROW_BYTES;
}

static int32_t *starting_sums(const fr_product_tile *tile, int32_t groups) {
    return (int32_t *)row_at(tile, fr_divide_up(groups, STEP_GROUPS), 0);
}

static void pack_bytes(const void *codes, int32_t groups, const fr_product_tile *tile,
                       int32_t slot) {
    for (int64_t step = 0; step * STEP_GROUPS < groups; step++)
        memcpy(row_at(tile, step, slot), (const char *)codes + step * ROW_BYTES, ROW_BYTES);
    starting_sums(tile, groups)[slot] = -fr_offset_times(codes, groups, FR_WEIGHT_OFFSET);
}

static void pack_bfloats(const void *codes, int32_t groups, const fr_product_tile *tile,
                         int32_t slot) {
    enum { LENGTH = ROW_BYTES / sizeof(uint16_t) };
    for (int64_t step = 0; step * STEP_GROUPS < groups; step++) {
        uint16_t *restrict row = (uint16_t *)row_at(tile, step, slot);
        for (int64_t i = 0; i < LENGTH; i++)
            row[i] = fr_to_bfloat16(((const float *)codes)[step * LENGTH + i]);
    }
}

/* The intrinsics are assembly that does not say which memory it uses. */
#define BARRIER() __asm__ volatile("" : : : "memory")

/* Rows of a tile are independent, so whatever its spare ones hold does no harm. They only have to
 * be there to read, and for the last step they may not be; nor may a panel's last groups. */
#define MULTIPLY(sums, spare, panel)                                                               \
    if ((panel) < weights->panels) {                                                               \
        const uint8_t *codes = weights->codes + (panel)*weights->panel_stride + step * STEP_BYTES; \
        if (left < STEP_GROUPS) {                                                                  \
            memset(padded, 0, sizeof padded);                                                      \
            codes = memcpy(padded, codes, (size_t)left * FR_GROUP_BYTES);                          \
        }                                                                                          \
        BARRIER();                                                                                 \
        _tile_loadd(spare, codes, FR_QUAD_BYTES);                                                  \
        BARRIER();                                                                                 \
        if (are_bytes)                                                                             \
            _tile_dpbsud(sums, 4, spare);                                                          \
        else                                                                                       \
            _tile_dpbf16ps(sums, 4, spare);                                                        \
    }

FR_INLINE void dot(const fr_product_tile *tile, const fr_weights *weights, int32_t *sums,
                   bool are_bytes) {
    _Alignas(FR_CACHE_LINE) uint8_t padded[STEP_BYTES];
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (int64_t step = 0, left = weights->groups; left > 0; step++, left -= STEP_GROUPS) {
        const void *terms = row_at(tile, step, 0);
        if (fr_divide_up(left, STEP_GROUPS) * tile->slots < FR_MOST_TILE_TERMS) {
            memset(padded, 0, sizeof padded);
            terms = memcpy(padded, terms, (size_t)tile->terms * ROW_BYTES);
        }
        BARRIER();
        _tile_loadd(4, terms, ROW_BYTES);
        BARRIER();
        MULTIPLY(0, 5, 0)
        MULTIPLY(1, 6, 1)
        MULTIPLY(2, 5, 2)
        MULTIPLY(3, 6, 3)
    }
    _tile_stored(0, sums, FR_STRIP * sizeof *sums);
    _tile_stored(1, sums + FR_PANEL, FR_STRIP * sizeof *sums);
    _tile_stored(2, sums + (ptrdiff_t)2 * FR_PANEL, FR_STRIP * sizeof *sums);
    _tile_stored(3, sums + (ptrdiff_t)3 * FR_PANEL, FR_STRIP * sizeof *sums);
    BARRIER();
}

static void dot_bytes(const fr_product_tile *tile, const fr_weights *weights, void *sums) {
    dot(tile, weights, sums, true);
    for (int64_t t = 0; t < tile->terms; t++) {
        fr_bits start = (fr_bits)fr_broadcast(starting_sums(tile, weights->groups) + t);
        for (int32_t *at = (int32_t *)sums + t * FR_STRIP;
             at < (int32_t *)sums + (t + 1) * FR_STRIP; at += FR_LANES)
            fr_store_ints(at, (fr_ints)((fr_bits)fr_load_ints(at) + start));
    }
}

static void dot_bfloats(const fr_product_tile *tile, const fr_weights *weights, void *sums) {
    dot(tile, weights, sums, false);
}

#define AMX_PRODUCT                                                                           \
    .tile_terms = FR_MOST_TILE_TERMS, .term_bytes = sizeof(int32_t), .group_bytes = FR_GROUP, \
    .enter = enter, .leave = leave

const fr_product_kernels FR_KERNEL(bytes) = {AMX_PRODUCT, .macs_per_cycle = 400,
                                             .pack_term = pack_bytes, .dot = dot_bytes};
const fr_product_kernels FR_KERNEL(bfloats) = {AMX_PRODUCT, .macs_per_cycle = 200,
                                               .pack_term = pack_bfloats, .dot = dot_bfloats};
