/* From sums to results. One text serves every product kernel. */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

#include "element/activation.h"

enum { PANEL_VECTORS = FR_PANEL / FR_LANES, STRIP_VECTORS = FR_STRIP / FR_LANES };

/* A short strip repeats its last panel, and the columns past its end are never stored. */
FR_INLINE int64_t panel_at(const fr_weights *weights, int64_t panel) {
    return fr_min(panel, weights->panels - 1);
}

/* The feature's field is masked where it lies in each lane, and the value makes up for the shift.
 */
FR_INLINE void add_exception(fr_real *row, fr_exception exception, const fr_weights *weights,
                             fr_format format) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lanes are read as little-endian");
    const int bits = 32 >> fr_formats[format].unit_shift;
    uint32_t feature = (uint32_t)exception.feature;
    int field = fr_field_of(format, feature);
    fr_bits mask = (((1U << bits) - 1) << field) + (fr_bits){0};
    fr_bits offset = (1U << (bits - 1) << field) + (fr_bits){0};
    fr_real value = fr_splat(exception.value * fr_bits_float((uint32_t)(127 - field) << 23));
    const uint8_t *units =
        weights->codes + (size_t)(feature >> fr_formats[format].unit_shift) * FR_QUAD_BYTES;
    const uint16_t *scales = format == FR_NIBBLES ? fr_scales_at(weights, 0, feature) : NULL;
    FR_UNROLL
    for (int64_t j = 0; j < STRIP_VECTORS; j++) {
        int64_t panel = panel_at(weights, j / PANEL_VECTORS), lane = j % PANEL_VECTORS * FR_LANES;
        fr_bits stored = (fr_bits)fr_load_ints(units + panel * weights->panel_stride + 4 * lane);
        if (!fr_formats[format].flip)
            stored ^= offset;
        fr_real weight = fr_to_real((fr_ints)((stored & mask) - offset));
        if (format == FR_NIBBLES)
            weight *= fr_load_bfloats(scales + panel * weights->scales_stride + lane);
        row[j] = fr_fma(weight, value, row[j]);
    }
}

FR_INLINE void add_unpacked_exception(fr_real *row, fr_exception exception,
                                      const fr_weights *weights) {
    int32_t column[FR_STRIP];
    for (int64_t p = 0; p < FR_STRIP_PANELS; p++) {
        const int8_t *codes = (const int8_t *)weights->rows[panel_at(weights, p)];
        for (int64_t lane = 0; lane < FR_PANEL; lane++)
            column[p * FR_PANEL + lane] =
                (int32_t)codes[lane * weights->row_stride + exception.feature];
    }
    FR_UNROLL
    for (int64_t j = 0; j < STRIP_VECTORS; j++)
        row[j] = fr_fma(fr_to_real(fr_load_ints(column + j * FR_LANES)), fr_splat(exception.value),
                        row[j]);
}

FR_INLINE fr_real load_sums(const int32_t *sums, fr_format format) {
    return fr_formats[format].sums_floats ? (fr_real)fr_load_ints(sums)
                                          : fr_to_real(fr_load_ints(sums));
}

FR_INLINE void scale(const fr_encoded_row *rows, int32_t count, const int32_t *sums,
                     const fr_weights *weights, const float *scales, const float *bias,
                     float *const *values, int64_t start, fr_format format) {
    for (const fr_encoded_row *row = rows; row < rows + count; row++) {
        float *own = *values++ + start;
        fr_real total[STRIP_VECTORS];
        FR_UNROLL
        for (int64_t j = 0; j < STRIP_VECTORS; j++)
            total[j] = load_sums(sums + j * FR_LANES, format) * (float)row->steps[0];
        sums += FR_STRIP;
        for (int t = 1; t < row->terms; t++, sums += FR_STRIP) {
            FR_UNROLL
            for (int64_t j = 0; j < STRIP_VECTORS; j++)
                total[j] = fr_fma(load_sums(sums + j * FR_LANES, format),
                                  fr_splat((float)row->steps[t]), total[j]);
        }
        for (int32_t e = 0; e < row->exception_count; e++) {
            if (format == FR_UNPACKED)
                add_unpacked_exception(total, row->exceptions[e], weights);
            else
                add_exception(total, row->exceptions[e], weights, format);
        }
        FR_UNROLL
        for (int64_t j = 0, at = 0; j < STRIP_VECTORS; j++, at += FR_LANES)
            fr_store(own + at, fr_fma(total[j], fr_load(scales + at), fr_load(bias + at)));
    }
}

void FR_KERNEL(scale)(const fr_encoded_row *rows, int32_t count, const void *sums,
                      const fr_weights *weights, const float *scales, const float *bias,
                      float *const *values, int64_t start) {
    if (weights->format == FR_BYTES)
        scale(rows, count, sums, weights, scales, bias, values, start, FR_BYTES);
    else if (weights->format == FR_UNPACKED)
        scale(rows, count, sums, weights, scales, bias, values, start, FR_UNPACKED);
    else if (weights->format == FR_NIBBLES)
        scale(rows, count, sums, weights, scales, bias, values, start, FR_NIBBLES);
    else /* The float formats have no exceptions, and are otherwise like this one. */
        scale(rows, count, sums, weights, scales, bias, values, start, FR_SHORTS);
}

void FR_KERNEL(add)(float *values, const float *addend, float factor, int32_t columns) {
    for (int64_t at = 0; at < columns; at += FR_LANES)
        fr_store(values + at,
                 fr_fma(fr_load_some(addend, at, columns), fr_splat(factor), fr_load(values + at)));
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
