/* Kernels that quantise, pack and measure weights. */
#include <float.h>

#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

#include "element/rounding.h"

float FR_KERNEL(largest)(const float *x, int64_t count) {
    fr_ints largest[2] = {0};
    for (int64_t i = 0; i < count; i += (int64_t)2 * FR_LANES) {
        largest[0] = fr_max_ints(largest[0], fr_magnitude(fr_load_some(x, i, count)));
        largest[1] = fr_max_ints(largest[1], fr_magnitude(fr_load_some(x, i + FR_LANES, count)));
    }
    return fr_bits_float((uint32_t)fr_max_of_lanes(fr_max_ints(largest[0], largest[1])));
}

/* Floats give the same answer unless they land near a tie. */
FR_INLINE bool round_block(const float *x, int64_t count, float maximum, float range,
                           int32_t *codes) {
    float factor = range / maximum;
    bool is_usable = factor >= FLT_MIN && factor < INFINITY;
    fr_real sure = fr_splat(is_usable ? 0.5F - range * 0x1p-22F : 0);
    fr_real scale = fr_splat(is_usable ? factor : 0);
    fr_ints largest = {0};
    uint64_t doubts = 0;
    FR_UNROLL
    for (int64_t i = 0; i < FR_CODE_PADDING; i += FR_LANES) {
        fr_real v = fr_load_some(x, i, count);
        largest = fr_max_ints(largest, fr_magnitude(v));
        v = fr_greater(fr_lesser(v * scale, fr_splat(range)), fr_splat(-range));
        fr_ints rounded = fr_round(v);
        fr_store_ints(codes + i, rounded);
        doubts |=
            (uint64_t)fr_lanes_greater(fr_magnitude(v - fr_to_real(rounded)) + 1, (fr_ints)sure)
            << i;
    }
    for (; doubts && __builtin_ctzll(doubts) < count; doubts &= doubts - 1)
        codes[__builtin_ctzll(doubts)] =
            fr_round_exactly(x[__builtin_ctzll(doubts)], maximum, (int32_t)range);
    return fr_lanes_greater(largest, (fr_ints)fr_splat(INFINITY)) != 0;
}

FR_INLINE bool quantize_block(const float *x, int64_t count, float maximum, fr_dtype dtype,
                              void *codes) {
    int32_t wide[FR_CODE_PADDING];
    bool has_nan = round_block(x, count, maximum, dtype == FR_INT8 ? INT8_MAX : INT16_MAX, wide);
    if (dtype == FR_INT8)
        for (int64_t i = 0; i < count; i++)
            ((int8_t *)codes)[i] = (int8_t)wide[i];
    else
        for (int64_t i = 0; i < count; i++)
            ((int16_t *)codes)[i] = (int16_t)wide[i];
    return has_nan;
}

bool FR_KERNEL(quantize_exactly)(const float *x, int64_t count, float maximum, fr_dtype dtype,
                                 void *codes) {
    const int64_t size = dtype == FR_INT8 ? 1 : 2;
    bool has_nan = false;
    int64_t k = 0;
    for (; k + FR_CODE_PADDING <= count; k += FR_CODE_PADDING)
        has_nan |= quantize_block(x + k, FR_CODE_PADDING, maximum, dtype, (char *)codes + k * size);
    if (k < count)
        has_nan |= quantize_block(x + k, count - k, maximum, dtype, (char *)codes + k * size);
    return has_nan;
}

FR_INLINE fr_real round_to_nibbles(fr_real v) {
    return fr_to_real(fr_round(fr_greater(fr_splat(-8), fr_lesser(fr_splat(7), v))));
}

static float share_of(float x, float maximum) {
    return x < -maximum ? -1 : x < maximum ? x / maximum : 1;
}

/* Each lane tries a code for the largest weight, fits a scale to the codes that follow from that,
 * and scores it as it will be stored. One lane keeps the plain choice, of -8 and no fitting. */
uint16_t FR_KERNEL(quantize_nibbles)(const float *x, int64_t count, float maximum, int8_t *codes) {
    static const float levels[] = {-8,    -8,    -8.2F, -8.4F, -8.6F, -8.9F, -9.3F, -7.8F,
                                   -7.6F, -7.4F, -7.1F, -6.8F, 6.8F,  7,     7.3F,  7.7F};
    enum { TRIES = FR_COUNT_OF(levels) };
    float peak = 0;
    for (int64_t k = 0; k < count; k++)
        peak = fabsf(x[k]) > fabsf(peak) ? x[k] : peak;
    float unit = fabsf(peak) < maximum ? fabsf(peak) : maximum;
    if (!(unit > 0)) {
        memset(codes, 0, (size_t)count);
        return 0;
    }
    /* The weights are taken as shares of the peak, so that no square leaves the range. */
    const float reach = unit / maximum, sign = peak < 0 ? -1 : 1;
    float scales[TRIES], errors[TRIES];
    for (int first = 0; first < TRIES; first += FR_LANES) {
        fr_real factor = fr_load(levels + first) * sign, products = {0}, squares = {0};
        for (int64_t k = 0; k < count; k++) {
            fr_real share = fr_splat(share_of(x[k], unit)), code = round_to_nibbles(share * factor);
            products = fr_fma(code, share, products);
            squares = fr_fma(code, code, squares);
        }
        fr_real fitted = products / squares;
        if (first == 0)
            fitted[0] = 1 / factor[0];
        fr_bits bits = (fr_bits)(fitted * reach);
        fr_real stored = (fr_real)((bits + 0x7fffU + (bits >> 16 & 1U)) & 0xffff0000U);
        fr_store(scales + first, stored);
        fr_store(errors + first, stored / reach * (stored / reach * squares - 2.0F * products));
    }
    int best = 0;
    for (int i = 1; i < TRIES; i++)
        best = errors[i] < errors[best] ? i : best;
    float factor = scales[best] != 0 ? reach / scales[best] : 0;
    for (int64_t k = 0; k < count; k++) {
        float code = share_of(x[k], unit) * factor;
        codes[k] = (int8_t)((int32_t)((code < -8 ? -8 : code < 7 ? code : 7) + 8.5F) - 8);
    }
    return fr_to_bfloat16(scales[best]);
}

/* Returns the exponents with one added, which carries into the sign's place unless they are finite.
 */
FR_INLINE fr_bits pack_square(const char *rows, int64_t stride, int32_t count, int64_t bytes,
                              fr_format format, uint8_t *units, int64_t unit_count) {
    const uint32_t halves = format == FR_BFLOATS ? 0x10001U : 0x10000U;
    fr_ints square[FR_LANES];
    fr_bits carries = {0};
    FR_UNROLL
    for (int64_t row = 0; row < FR_LANES; row++) {
        square[row] = (fr_ints){0};
        if (row < count && bytes > 0)
            memcpy(&square[row], rows + row * stride, (size_t)bytes);
        carries |= ((fr_bits)square[row] & 0x7f80U * halves) + 0x80U * halves;
    }
    FR_UNROLL
    for (int round = 1; round < FR_LANES; round *= 2)
        fr_zip_round(square, FR_LANES, false);
    FR_UNROLL
    for (int64_t unit = 0; unit < FR_LANES; unit++)
        if (unit < unit_count)
            fr_store_ints(units + unit * FR_QUAD_BYTES,
                          square[unit] ^ (int32_t)fr_formats[format].flip);
    return carries & 0x8000U * halves;
}

bool FR_KERNEL(pack_panel)(const void *rows, int64_t stride, int32_t count, int64_t bytes,
                           fr_format format, uint8_t *panel) {
    fr_bits carries = {0};
    for (int64_t at = 0; at < fr_round_up(bytes, FR_GROUP); at += FR_VECTOR_BYTES) {
        for (int32_t first = 0; first < FR_PANEL; first += FR_LANES) {
            const char *from = (const char *)rows + (first < count ? first * stride + at : 0);
            uint8_t *units = panel + at * FR_PANEL + (int64_t)first * 4;
            if (count == FR_PANEL && at + FR_VECTOR_BYTES <= bytes) {
                FR_UNROLL
                for (int64_t row = 0; row < FR_LANES; row++)
                    __builtin_prefetch(from + row * stride +
                                       (at + 256 < bytes ? 256 : FR_PANEL * stride + 256 - bytes));
                carries |=
                    pack_square(from, stride, FR_LANES, FR_VECTOR_BYTES, format, units, FR_LANES);
            } else {
                carries |=
                    pack_square(from, stride, count - first, fr_min(bytes - at, FR_VECTOR_BYTES),
                                format, units, (fr_round_up(bytes, FR_GROUP) - at) / 4);
            }
        }
    }
    return fr_lanes_greater((fr_ints)(carries >> 1), (fr_ints){0}) == 0;
}

FR_INLINE fr_ints is_unusual(fr_real v) {
    fr_real size = (fr_real)fr_magnitude(v);
    return (size < FLT_MIN) | (size > FR_ORDINARY_RANGE);
}

bool FR_KERNEL(fold_scales)(const float *maxima, float range, const float *factors, float gain,
                            int32_t count, float *scales) {
    fr_ints unusual = {0};
    FR_UNROLL
    for (int64_t at = 0; at < FR_PANEL; at += FR_LANES) {
        fr_real maximum = maxima ? fr_load_some(maxima, at, count) : fr_splat(1);
        fr_real factor = factors ? fr_load_some(factors, at, count) : fr_splat(1);
        fr_real step = maximum / range, scaled = step * factor;
        fr_ints counts = (maximum != 0) & (factor != 0) & (fr_splat(gain) != 0);
        unusual |= (is_unusual(step) | is_unusual(scaled) | is_unusual(scaled * gain)) & counts;
        fr_store(scales + at, (fr_real)((fr_ints)(scaled * gain) & counts));
    }
    return fr_lanes_greater((fr_ints){0}, unusual) == 0;
}

void FR_KERNEL(survey_weights)(const int8_t *restrict codes, int32_t groups,
                               float *restrict energies, int32_t *restrict peaks) {
    for (int64_t k = 0; k < (int64_t)groups * FR_GROUP; k++)
        energies[k] += (float)(codes[k] * codes[k]);
    for (int64_t group = 0; peaks && group < groups; group++) {
        FR_UNROLL
        for (int64_t half = 0; half < 2; half++) {
            const int8_t *pair = codes + group * FR_GROUP + 2 * half;
            int32_t energy = 0;
            FR_UNROLL
            for (int k = 0; k < FR_GROUP; k += 4)
                energy += pair[k] * pair[k] + pair[k + 1] * pair[k + 1];
            int32_t *peak = &peaks[2 * group + half];
            *peak = energy > *peak ? energy : *peak;
        }
    }
}
