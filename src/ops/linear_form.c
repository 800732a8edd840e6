#include "ops/linear_form.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/floats.h"
#include "base/memory.h"
#include "base/weights.h"
#include "element/activation_table.h"
#include "ops/activation.h"
#include "ops/histogram/column.h"
#include "ops/maxima.h"
#include "ops/quantize.h"
#include "ops/transfer.h"

/* Leaves devices room to pad, and still index with 32 bits. */
enum { MOST_FEATURES = 1 << 30, USUAL_GROUP_SIZE = 32 };

static void lay_out(fr_linear_form *form, fr_arena *arena) {
    size_t size = (size_t)fr_dtypes[fr_code_dtype(form->weight_dtype)].size;
    form->codes = fr_arena_take(arena, form->columns, (size_t)form->depth * size);
    form->maxima = fr_arena_take(arena, form->columns, sizeof(float));
    form->bias = fr_arena_take(arena, form->columns, sizeof(float));
    form->group_scales =
        fr_arena_take(arena, form->columns, (size_t)fr_form_groups(form) * sizeof(uint16_t));
    form->input_scales =
        fr_arena_take(arena, form->has_input_scales ? form->depth : 0, sizeof(float));
}

fr_status fr_linear_form_allocate(fr_linear_form *form) {
    fr_arena measure = {0};
    lay_out(form, &measure);
    fr_arena arena = {.base = fr_allocate(measure.used, "the quantised weight")};
    lay_out(form, &arena);
    return arena.base ? FR_OK : FR_ERROR_MEMORY;
}

void fr_linear_form_free(fr_linear_form *form) {
    fr_free(form->codes);
}

fr_status fr_check_weight_shape(const char *operation, const fr_view *weight,
                                fr_activation activation) {
    if (weight->ndim != 2)
        return fr_fail(FR_ERROR_VALUE,
                       "%s: the weight must be a matrix [out, in], but it has shape %s", operation,
                       fr_shape_phrase(weight->ndim, weight->shape).text);
    if (weight->shape[0] > MOST_FEATURES || weight->shape[1] > MOST_FEATURES)
        return fr_fail(FR_ERROR_VALUE, "%s: the weight %s has an axis longer than 2^30", operation,
                       fr_shape_phrase(2, weight->shape).text);
    if (FR_IS_GATED(activation) && weight->shape[0] % 2 != 0)
        return fr_fail(FR_ERROR_VALUE,
                       "%s: swish_glu needs an even number of weight rows, but the weight is %s",
                       operation, fr_shape_phrase(2, weight->shape).text);
    return FR_OK;
}

static fr_status choose_dtype(const fr_tensor *weight, const fr_linear_options *options,
                              fr_dtype *chosen) {
    FR_TRY(fr_check_real("linear: weight", weight));
    fr_dtype given = weight->view.dtype;
    *chosen = options->weight_dtype ? options->weight_dtype
              : given == FR_INT16   ? FR_INT16
                                    : FR_INT8;
    if (!fr_weight_dtype_name(*chosen)) {
        FR_TRY(fr_check_dtype("linear: weight_dtype", *chosen));
        return fr_weight_dtype_parse(fr_dtypes[*chosen].name, chosen);
    }
    if (fr_holds_codes(weight) && !options->weight_max)
        return fr_fail(FR_ERROR_VALUE,
                       "linear: the weight is %s, so it needs weight_max to give its scale; cast "
                       "it to float32 if it holds plain values",
                       fr_dtypes[given].name);
    if (options->weight_max && !fr_holds_codes(weight) && fr_dtypes[given].kind != FR_KIND_FLOAT)
        return fr_fail(
            FR_ERROR_TYPE,
            "linear: with weight_max, the weight must be int8 or int16 codes, or floats, not %s",
            fr_dtypes[given].name);
    if (fr_holds_codes(weight) && *chosen != given && !(given == FR_INT8 && *chosen == FR_INT4))
        return fr_fail(FR_ERROR_TYPE,
                       "linear: %s codes are packed unchanged, so weight_dtype cannot be %s; "
                       "dequantize them first",
                       fr_dtypes[given].name, fr_weight_dtype_name(*chosen));
    return FR_OK;
}

fr_status fr_choose_group_size(const int64_t *given, fr_linear_form *form) {
    if (given && form->weight_dtype != FR_INT4)
        return fr_fail(FR_ERROR_VALUE,
                       "linear: group_size is only for int4 weights, and these are %s",
                       fr_weight_dtype_name(form->weight_dtype));
    if (given && (*given < 1 || (*given % 16 != 0 && *given < form->depth)))
        return fr_fail(FR_ERROR_VALUE,
                       "linear: group_size must be a positive multiple of 16, or cover all %" PRId64
                       " features, not %" PRId64,
                       form->depth, *given);
    if (form->weight_dtype == FR_INT4)
        form->group_size = given ? fr_min(*given, MOST_FEATURES) : USUAL_GROUP_SIZE;
    return FR_OK;
}

static fr_status read_by_row(const char *name, const fr_tensor *given, fr_vector_kind kind,
                             const fr_linear_form *form, float *values) {
    FR_LOCAL(vector);
    char counted[64];
    snprintf(counted, sizeof counted, "the weight [%" PRId64 ", %" PRId64 "]", form->columns,
             form->depth);
    FR_TRY(fr_read_vector(name, given, kind, form->columns, counted, NULL, &vector));
    for (int64_t n = 0; n < form->columns; n++)
        values[n] = ((const float *)fr_tensor_data(vector))[vector->count == 1 ? 0 : n];
    return FR_OK;
}

fr_status fr_read_features(const char *name, const fr_tensor *given, fr_vector_kind kind,
                           const fr_view *weight, fr_tensor **vector) {
    char counted[sizeof(fr_phrase) + 16];
    snprintf(counted, sizeof counted, "the weight %s", fr_shape_phrase(2, weight->shape).text);
    return fr_read_vector(name, given, kind, weight->shape[1], counted, NULL, vector);
}

/* Leaves `scales` NULL if they would change nothing. */
static fr_status read_input_scales(const fr_tensor *weight, const fr_tensor *given, fr_dtype dtype,
                                   fr_tensor **scales) {
    FR_LOCAL(vector);
    FR_TRY(fr_read_features("linear: input_scales", given, FR_SCALES, &weight->view, &vector));
    if (fr_holds_codes(weight))
        return fr_fail(FR_ERROR_TYPE,
                       "linear: %s codes are packed unchanged, so there can be no input_scales; "
                       "dequantize them first",
                       fr_dtypes[weight->view.dtype].name);
    const float *values = fr_tensor_data(vector);
    for (int64_t k = 0; k < vector->count && !*scales && !fr_weights_are_floats(dtype); k++)
        if (values[k] != 1)
            *scales = fr_tensor_retain(vector);
    return FR_OK;
}

static fr_status wrap(void *data, fr_dtype dtype, int ndim, int64_t rows, int64_t columns,
                      fr_tensor **tensor) {
    fr_host_array array = {
        .data = data, .dtype = dtype, .ndim = ndim, .shape = (int64_t[]){rows, columns}};
    return fr_tensor_wrap(&array, tensor);
}

/* Always on the CPU, so that a weight has the same codes wherever it is bound. */
static fr_status quantize(const fr_tensor *weight, bool measure, fr_linear_form *form) {
    FR_LOCAL(on_host);
    FR_LOCAL(codes);
    FR_LOCAL(maxima);
    FR_LOCAL(scales);
    /* A transposed weight is quicker to copy whole than to read row by row, twice. */
    const int64_t *strides = weight->view.strides;
    if (llabs(strides[1]) > FR_CACHE_LINE && llabs(strides[0]) < llabs(strides[1]))
        FR_TRY(fr_tensor_convert(weight, FR_DTYPE_DEFAULT, NULL, &on_host));
    else
        FR_TRY(fr_tensor_to_queue(weight, NULL, &on_host));
    FR_TRY(wrap(form->codes, fr_code_dtype(form->weight_dtype), 2, form->columns, form->depth,
                &codes));
    FR_TRY(wrap(form->maxima, FR_FLOAT32, 1, form->columns, 0, &maxima));
    if (form->weight_dtype == FR_INT4)
        FR_TRY(
            wrap(form->group_scales, FR_BFLOAT16, 2, form->columns, fr_form_groups(form), &scales));
    FR_LOCAL(inverses);
    if (form->has_input_scales) {
        FR_TRY(fr_tensor_empty(NULL, FR_FLOAT32, 1, &form->depth, &inverses));
        for (int64_t k = 0; k < form->depth; k++)
            ((float *)fr_tensor_data(inverses))[k] = 1 / form->input_scales[k];
    }
    return fr_quantize_rows(&(fr_quantizing){
        "linear", inverses ? "scaled weight" : "weight", on_host, codes, maxima, scales, measure,
        form->group_size, inverses ? fr_tensor_data(inverses) : NULL});
}

static fr_status copy_codes(const fr_tensor *weight, const fr_linear_form *form,
                            fr_extent *extent) {
    FR_LOCAL(codes);
    FR_TRY(wrap(form->codes, fr_code_dtype(form->weight_dtype), 2, form->columns, form->depth,
                &codes));
    FR_TRY(fr_tensor_copy(weight, codes));
    return extent ? fr_find_extent("linear", &(fr_column){.values = codes}, extent) : FR_OK;
}

static fr_status copy_floats(const fr_tensor *weight, fr_linear_form *form) {
    fr_extent extent;
    FR_TRY(copy_codes(weight, form, &extent));
    if (!extent.is_empty && !(isfinite(extent.low.value) && isfinite(extent.high.value)))
        return fr_fail(FR_ERROR_VALUE, "linear: the weight holds %s as a %s, but must be finite",
                       isnan(extent.low.value) ? "NaN" : "infinity",
                       fr_dtypes[form->weight_dtype].name);
    for (int64_t n = 0; n < form->columns; n++)
        form->maxima[n] = 1;
    return FR_OK;
}

/* They still stand for q * max / 127. */
static fr_status copy_nibbles(const fr_tensor *weight, fr_linear_form *form) {
    fr_extent extent;
    FR_TRY(copy_codes(weight, form, &extent));
    if (!extent.is_empty && (extent.low.value < -8 || extent.high.value > 7))
        return fr_fail(FR_ERROR_VALUE,
                       "linear: int4 codes are from -8 to 7, but the weight's are from %g to %g",
                       extent.low.value, extent.high.value);
    for (int64_t n = 0; n < form->columns; n++)
        form->maxima[n] /= INT8_MAX;
    for (int64_t i = 0; i < form->columns * fr_form_groups(form); i++)
        form->group_scales[i] = fr_to_bfloat16(1);
    return FR_OK;
}

fr_status fr_linear_form_make(const fr_tensor *weight, const fr_linear_options *options,
                              fr_linear_form *form) {
    FR_TRY(fr_resolve_activation(options->activation, options->activation_alpha,
                                 &form->activation_alpha));
    FR_TRY(choose_dtype(weight, options, &form->weight_dtype));
    FR_TRY(fr_check_weight_shape("linear", &weight->view, options->activation));
    FR_TRY(fr_check_max("linear: input_max", options->input_max));
    bool are_floats = fr_weights_are_floats(form->weight_dtype);
    form->size = sizeof *form;
    form->columns = weight->view.shape[0];
    form->depth = weight->view.shape[1];
    form->activation = options->activation;
    form->has_input_max = options->input_max && !are_floats;
    form->input_max = form->has_input_max ? *options->input_max : 0;
    FR_TRY(fr_choose_group_size(options->group_size, form));
    FR_LOCAL(input_scales);
    if (options->input_scales)
        FR_TRY(read_input_scales(weight, options->input_scales, form->weight_dtype, &input_scales));
    form->has_input_scales = input_scales != NULL;
    FR_TRY(fr_linear_form_allocate(form));

    if (input_scales)
        FR_TRY(fr_tensor_read(input_scales, FR_FLOAT32, form->input_scales));
    if (options->bias)
        FR_TRY(read_by_row("linear: bias", options->bias, FR_BIASES, form, form->bias));
    else
        memset(form->bias, 0, (size_t)form->columns * sizeof *form->bias);
    if (options->weight_max)
        FR_TRY(
            read_by_row("linear: weight_max", options->weight_max, FR_MAXIMA, form, form->maxima));
    if (are_floats)
        return copy_floats(weight, form);
    if (!fr_holds_codes(weight))
        return quantize(weight, !options->weight_max, form);
    return form->weight_dtype == FR_INT4 ? copy_nibbles(weight, form)
                                         : copy_codes(weight, form, NULL);
}

void fr_linear_form_dequantize(const fr_linear_form *form, float *weight) {
    for (int64_t n = 0; n < form->columns; n++, weight += form->depth) {
        double step = (double)form->maxima[n] / (double)fr_code_range(form->weight_dtype);
        fr_form_read(form, n, 0, form->depth, weight);
        for (int64_t k = 0; k < form->depth; k++)
            weight[k] = (float)((double)weight[k] * step *
                                (form->has_input_scales ? (double)form->input_scales[k] : 1));
    }
}
