/* A plain C model of the AMX instructions that product_amx.c uses, for full tiles. */
#ifndef FR_EMULATED_AMX_H
#define FR_EMULATED_AMX_H

#include <stdlib.h>

#include "base/floats.h"

enum { TILES = 8, TILE_ROWS = 16, TILE_ROW_BYTES = 64, TILE_UNITS = 16 };

static _Thread_local struct {
    unsigned configured; /* a bit for each tile */
    uint32_t units[TILES][TILE_ROWS][TILE_UNITS];
} amx;

/* The processor faults on a tile that is not configured. */
static inline uint32_t (*amx_tile(int number))[TILE_UNITS] {
    if (!(amx.configured >> number & 1))
        abort();
    return amx.units[number];
}

static inline void amx_configure(const uint8_t *bytes) {
    amx.configured = 0;
    for (int tile = 0; tile < TILES && bytes[0] == 1; tile++)
        if (bytes[16 + 2 * tile] == TILE_ROW_BYTES && bytes[48 + tile] == TILE_ROWS)
            amx.configured |= 1U << tile;
}

static inline float amx_half(uint32_t unit, int half) {
    uint16_t bits = (uint16_t)(unit >> 16 * half);
    return bits & 0x7f80 ? fr_from_bfloat16(bits) : 0;
}

/* sums[row][column] += a[row][unit] . b[unit][column] */
static inline void amx_multiply(int sums, int a, int b, int are_bytes) {
    uint32_t(*c)[TILE_UNITS] = amx_tile(sums);
    uint32_t(*left)[TILE_UNITS] = amx_tile(a), (*right)[TILE_UNITS] = amx_tile(b);
    for (int row = 0; row < TILE_ROWS; row++) {
        for (int unit = 0; unit < TILE_UNITS; unit++) {
            for (int column = 0; column < TILE_UNITS; column++) {
                uint32_t x = left[row][unit], w = right[unit][column], *sum = &c[row][column];
                for (int i = 0; i < 32 && are_bytes; i += 8)
                    *sum += (uint32_t)((int8_t)(x >> i) * (uint8_t)(w >> i));
                for (int i = 0; i < 2 && !are_bytes; i++)
                    *sum = fr_float_bits(fr_bits_float(*sum) + amx_half(x, i) * amx_half(w, i));
            }
        }
    }
}

#define EACH_TILE_ROW(to, from)                  \
    for (size_t row = 0; row < TILE_ROWS; row++) \
    memcpy(to, from, TILE_ROW_BYTES)

#define _tile_loadconfig(configuration) amx_configure((const uint8_t *)(configuration))
#define _tile_release() (amx.configured = 0)
#define _tile_zero(tile) memset(amx_tile(tile), 0, sizeof amx.units[0])
#define _tile_loadd(tile, base, stride) \
    EACH_TILE_ROW(amx_tile(tile)[row], (const char *)(base) + row * (stride))
#define _tile_stored(tile, base, stride) \
    EACH_TILE_ROW((char *)(base) + row * (stride), amx_tile(tile)[row])
#define _tile_dpbsud(sums, a, b) amx_multiply(sums, a, b, 1)
#define _tile_dpbf16ps(sums, a, b) amx_multiply(sums, a, b, 0)

#endif
