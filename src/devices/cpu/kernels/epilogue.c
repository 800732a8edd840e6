/* From integer sums to results. One text serves every product kernel. */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

#include "element/activation.h"

enum { PANEL_VECTORS = FR_PANEL / FR_LANES, STRIP_VECTORS = FR_STRIP / FR_LANES };

/* The feature's byte is masked where it lies in each lane, and the value makes up for the shift. */
FR_INLINE void add_exception(fr_real *row, fr_exception exception, const uint8_t *const *panels) {
    static const struct {
        uint32_t mask;
        float unshift;
    } bytes[4] = {{0xffU, 1}, {0xff00U, 0x1p-8F}, {0xff0000U, 0x1p-16F}, {0xff000000U, 0x1p-24F}};
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lanes are read as little-endian");
    size_t feature = (size_t)exception.feature;
    fr_bits mask = (fr_bits)fr_broadcast(&bytes[feature % 4].mask);
    fr_bits offset = mask & (FR_WEIGHT_OFFSET * 0x01010101U);
    fr_real value = fr_splat(exception.value) * bytes[feature % 4].unshift;
    FR_UNROLL
    for (size_t j = 0; j < STRIP_VECTORS; j++) {
        const uint8_t *quad = panels[j / PANEL_VECTORS] + feature / 4 * FR_QUAD_BYTES;
        fr_bits stored = (fr_bits)fr_load_ints(quad + j % PANEL_VECTORS * FR_VECTOR_BYTES);
        row[j] = fr_fma(fr_to_real((fr_ints)((stored & mask) - offset)), value, row[j]);
    }
}

void FR_KERNEL(scale)(const fr_encoded_row *rows, int32_t count, const int32_t *sums,
                      const fr_weights *weights, const float *scales, const float *bias,
                      float *values) {
    /* A short strip repeats its last panel, and the columns past its end are never stored. */
    const uint8_t *panels[FR_STRIP_PANELS];
    for (int64_t p = 0; p < FR_STRIP_PANELS; p++)
        panels[p] = weights->codes + fr_min(p, weights->panels - 1) * weights->panel_stride;

    for (const fr_encoded_row *row = rows; row < rows + count; row++, values += FR_STRIP) {
        fr_real total[STRIP_VECTORS];
        FR_UNROLL
        for (int64_t j = 0; j < STRIP_VECTORS; j++)
            total[j] = fr_to_real(fr_load_ints(sums + j * FR_LANES)) * (float)row->steps[0];
        sums += FR_STRIP;
        for (int t = 1; t < row->terms; t++, sums += FR_STRIP) {
            FR_UNROLL
            for (int64_t j = 0; j < STRIP_VECTORS; j++)
                total[j] = fr_fma(fr_to_real(fr_load_ints(sums + j * FR_LANES)),
                                  fr_splat((float)row->steps[t]), total[j]);
        }
        for (int32_t e = 0; e < row->exception_count; e++)
            add_exception(total, row->exceptions[e], panels);
        FR_UNROLL
        for (int64_t j = 0, at = 0; j < STRIP_VECTORS; j++, at += FR_LANES)
            fr_store(values + at, fr_fma(total[j], fr_load(scales + at), fr_load(bias + at)));
    }
}

void FR_KERNEL(add)(float *values, const float *addend, int32_t columns) {
    for (int64_t at = 0; at < columns; at += FR_LANES)
        fr_store(values + at, fr_load(values + at) + fr_load_some(addend, at, columns));
}

typedef fr_real (*formula)(fr_real v, fr_real partner, fr_real alpha);

FR_INLINE fr_real evaluate(formula function, bool gated, const float *values, int64_t column,
                           fr_real alpha) {
    const float *own = values + (gated ? column + column / FR_PANEL * FR_PANEL : column);
    return function(fr_load(own), fr_load(gated ? own + FR_PANEL : own), alpha);
}

FR_INLINE void activate(formula function, bool gated, const float *values, int32_t rows,
                        int32_t columns, float alpha, float *const *results, int64_t start) {
    for (int32_t row = 0; row < rows; row++, values += FR_STRIP) {
        float *result = results[row] + start;
        int64_t at = 0;
        for (; at + FR_LANES <= columns; at += FR_LANES)
            fr_store(result + at, evaluate(function, gated, values, at, fr_splat(alpha)));
        if (at < columns)
            fr_store_part(result + at, evaluate(function, gated, values, at, fr_splat(alpha)),
                          (int)(columns - at));
    }
}

#define DEFINE(id, name, default_alpha, value)                                                   \
    FR_INLINE fr_real name##_formula(fr_real v, fr_real partner, fr_real alpha) {                \
        (void)partner;                                                                           \
        (void)alpha;                                                                             \
        return value;                                                                            \
    }                                                                                            \
    static void activate_##name(const float *values, int32_t rows, int32_t columns, float alpha, \
                                float *const *results, int64_t start) {                          \
        activate(name##_formula, FR_IS_GATED(FR_ACTIVATION_##id), values, rows, columns, alpha,  \
                 results, start);                                                                \
    }
FR_ACTIVATIONS(DEFINE)

#define ENTRY(id, name, default_alpha, value) [FR_ACTIVATION_##id] = activate_##name,
const fr_activate FR_KERNEL(activate)[FR_ACTIVATION_END] = {FR_ACTIVATIONS(ENTRY)};
