/* The product of bytes in plain C. Weights are unpacked a few groups at a time into ordinary rows
 * of shorts, since that is the form of dot product that compilers vectorise. */
#include "base/size.h"
#include "devices/cpu/kernels/variant.h"

enum { CHUNK = 16 * FR_GROUP };

static void pack_term(const void *codes, int32_t groups, const fr_product_tile *tile,
                      int32_t slot) {
    int64_t depth = (int64_t)groups * FR_GROUP;
    int16_t *term = (int16_t *)tile->data + slot * depth;
    for (int64_t k = 0; k < depth; k++)
        term[k] = (int16_t)((const int8_t *)codes)[k];
}

static void unpack(const uint8_t *quads, int64_t depth, int16_t columns[FR_PANEL][CHUNK]) {
    for (int64_t k = 0; k < depth; k += 4, quads += FR_QUAD_BYTES) {
        int16_t quad[FR_PANEL][4];
        for (int i = 0; i < FR_QUAD_BYTES; i++)
            ((int16_t *)quad)[i] = (int16_t)(quads[i] - FR_WEIGHT_OFFSET);
        for (int column = 0; column < FR_PANEL; column++)
            memcpy(&columns[column][k], quad[column], sizeof quad[column]);
    }
}

static void dot_four(const int16_t *term, int16_t columns[4][CHUNK], int64_t depth, int32_t *sums) {
    int32_t four[4] = {0};
    for (int64_t k = 0; k < depth; k++) {
        FR_UNROLL
        for (int column = 0; column < 4; column++)
            four[column] += term[k] * columns[column][k];
    }
    for (int column = 0; column < 4; column++)
        sums[column] += four[column];
}

static void dot(const fr_product_tile *tile, const fr_weights *weights, void *untyped) {
    int32_t *sums = untyped;
    int64_t depth = (int64_t)weights->groups * FR_GROUP;
    const int16_t *terms = (const int16_t *)tile->data;
    memset(sums, 0, (size_t)tile->terms * FR_STRIP * sizeof *sums);
    for (int64_t panel = 0; panel < weights->panels; panel++, sums += FR_PANEL) {
        for (int64_t k = 0; k < depth; k += CHUNK) {
            int64_t length = fr_min(CHUNK, depth - k);
            int16_t columns[FR_PANEL][CHUNK];
            unpack(weights->codes + panel * weights->panel_stride + k * FR_PANEL, length, columns);
            for (int64_t term = 0; term < tile->terms; term++)
                for (int column = 0; column < FR_PANEL; column += 4)
                    dot_four(terms + term * depth + k, columns + column, length,
                             sums + term * FR_STRIP + column);
        }
    }
}

const fr_product_kernels FR_KERNEL(bytes) = {
    .tile_terms = FR_MOST_TILE_TERMS,
    .group_bytes = FR_GROUP * sizeof(int16_t),
    .macs_per_cycle = 10,
    .pack_term = pack_term,
    .dot = dot,
};
