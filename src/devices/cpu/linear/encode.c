/* Rows for float weights, and rows at a given scale. dynamic.c has the rest. */
#include "devices/cpu/linear/encode.h"

#include "base/weights.h"

static size_t code_bytes(const fr_cpu_layer *layer, int64_t count) {
    return (size_t)(count * fr_dtypes[fr_formats[layer->format].codes].size);
}

void fr_encoder_lay_out(fr_encoder *encoder, const fr_cpu_layer *layer, fr_arena *arena) {
    bool are_floats = fr_formats[layer->format].codes == FR_FLOAT32;
    size_t used = code_bytes(layer, layer->depth);
    size_t padded = code_bytes(layer, fr_round_up(layer->depth, FR_CODE_PADDING));
    encoder->layer = layer;
    for (int t = 0; t < (are_floats ? 1 : FR_MOST_TERMS); t++) {
        encoder->codes[t] = fr_arena_take(arena, 1, padded);
        if (encoder->codes[t] && used < padded)
            memset((char *)encoder->codes[t] + used, 0, padded - used);
    }
    encoder->spare = fr_arena_take(arena, layer->depth, sizeof(float));
    encoder->residue = fr_arena_take(arena, are_floats ? 0 : layer->depth, sizeof(float));
    encoder->features = fr_arena_take(arena, fr_most_exceptions(layer), sizeof(int32_t));
}

static const float *read_row(const fr_encoder *encoder, const fr_span *x) {
    return fr_read_scaled(*x, encoder->layer->input_scales, encoder->layer->depth, encoder->spare);
}

/* A power of two brings an extreme row nearer to 1, so that no sum overflows on its way, and no
 * instruction flushes it to zero. */
static bool encode_floats(const fr_encoder *encoder, const float *x, fr_encoded_row *row) {
    float largest = fr_cpu.kernels->stage_floats(x, encoder->layer->depth, 1, encoder->codes[0]);
    if (!isfinite(largest))
        return false;
    float norm = largest > 0x1p100F ? 0x1p-24F : largest > 0 && largest < 0x1p-60F ? 0x1p64F : 1;
    row->extreme = norm != 1;
    if (row->extreme)
        fr_cpu.kernels->stage_floats(x, encoder->layer->depth, norm, encoder->codes[0]);
    row->steps[row->terms++] = row->extreme ? 1 / (double)norm : 1;
    return true;
}

/* code = (high << shift) + low, and both are small enough for any product kernel. */
#define SPLIT(type, shift)                                     \
    do {                                                       \
        __typeof__(type) *restrict highs = encoder->codes[0];  \
        __typeof__(type) *restrict lows = encoder->codes[1];   \
        for (int64_t k = 0; k < depth; k++) {                  \
            lows[k] = (type)(highs[k] & ((1 << (shift)) - 1)); \
            highs[k] = (type)(highs[k] >> (shift));            \
        }                                                      \
        row->steps[row->terms++] = row->steps[0];              \
        row->steps[0] *= 1 << (shift);                         \
    } while (0)

static void split_term(const fr_encoder *encoder, fr_encoded_row *row) {
    int64_t depth = encoder->layer->depth;
    if (fr_formats[encoder->layer->format].codes == FR_INT8)
        SPLIT(int8_t, 3);
    else
        SPLIT(int16_t, 5);
}

/* Given codes cannot be made coarser to suit a kernel. The few that it cannot take become
 * exceptions, or if there are many, the term is split in two. */
static void make_codes_safe(const fr_encoder *encoder, fr_exception *exceptions,
                            fr_encoded_row *row) {
    const fr_cpu_layer *layer = encoder->layer;
    size_t bytes = code_bytes(layer, layer->depth);
    const int8_t *originals = memcpy(encoder->codes[2], encoder->codes[0], bytes);
    int32_t count =
        layer->product->make_safe(encoder->codes[0], layer->groups, layer->bounds,
                                  encoder->features, row->extreme ? 0 : fr_most_exceptions(layer));
    if (count < 0) {
        memcpy(encoder->codes[0], originals, bytes);
        split_term(encoder, row);
    }
    for (int32_t i = 0; i < count; i++) {
        int32_t feature = encoder->features[i];
        exceptions[row->exception_count++] =
            (fr_exception){feature, (float)(originals[feature] * row->steps[0])};
    }
}

static bool encode_at(const fr_encoder *encoder, const fr_span *x, float maximum,
                      fr_exception *exceptions, fr_encoded_row *row) {
    const fr_cpu_layer *layer = encoder->layer;
    fr_dtype dtype = fr_formats[layer->format].codes;
    if (x->dtype == FR_INT8 || x->dtype == FR_INT16) {
        fr_cpu.kernels->cast(fr_span_of_array(encoder->codes[0], dtype), *x, layer->depth);
        dtype = x->dtype;
    } else {
        const float *values = read_row(encoder, x);
        if (!isfinite(fr_cpu.kernels->largest(values, layer->depth)))
            return false;
        fr_cpu.kernels->quantize_exactly(values, layer->depth, maximum, dtype, encoder->codes[0]);
    }
    row->steps[row->terms++] = (double)maximum / (double)fr_code_range(dtype);
    row->extreme = maximum > FR_ORDINARY_RANGE || (maximum > 0 && maximum < 1 / FR_ORDINARY_RANGE);
    if (layer->product->make_safe)
        make_codes_safe(encoder, exceptions, row);
    return true;
}

void fr_encode_row(const fr_encoder *encoder, const fr_span *x, const float *maximum,
                   fr_exception *exceptions, fr_encoded_row *row) {
    const fr_cpu_layer *layer = encoder->layer;
    *row = (fr_encoded_row){.exceptions = exceptions};
    bool is_finite;
    if (fr_formats[layer->format].codes == FR_FLOAT32)
        is_finite = encode_floats(encoder, read_row(encoder, x), row);
    else if (maximum)
        is_finite = encode_at(encoder, x, *maximum, exceptions, row);
    else
        is_finite = fr_encode_dynamically(encoder, read_row(encoder, x), exceptions, row);
    if (!is_finite) {
        memset(encoder->codes[0], 0, code_bytes(layer, layer->depth));
        row->steps[row->terms++] = NAN;
    }
}
