#include "ops/linear_form.h"

#include <inttypes.h>
#include <math.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/size.h"
#include "core/dispatch.h"
#include "core/layout.h"
#include "element/activation_table.h"
#include "ops/activation.h"
#include "ops/transfer.h"

/* Leaves devices room to pad, and still index with 32 bits. */
enum { MOST_FEATURES = 1 << 30 };

static void lay_out(fr_linear_form *form, fr_arena *arena) {
    form->codes = fr_arena_take(arena, form->columns, (size_t)form->depth);
    form->maxima = fr_arena_take(arena, form->columns, sizeof(float));
    form->bias = fr_arena_take(arena, form->columns, sizeof(float));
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

static fr_status check_types(const fr_tensor *weight, const fr_linear_options *options) {
    FR_TRY(fr_check_real("linear: weight", weight));
    FR_TRY(fr_check_real("linear: bias", options->bias));
    FR_TRY(fr_check_real("linear: weight_max", options->weight_max));
    if (options->weight_dtype != FR_DTYPE_DEFAULT && options->weight_dtype != FR_INT8) {
        FR_TRY(fr_check_dtype("linear: weight_dtype", options->weight_dtype));
        return fr_fail(FR_ERROR_VALUE, "linear: weight_dtype must be int8, not %s",
                       fr_dtypes[options->weight_dtype].name);
    }
    /* int8 and int16 are how quantised values are stored, so they are never taken at face value. */
    fr_dtype dtype = weight->view.dtype;
    if (!options->weight_max && (dtype == FR_INT8 || dtype == FR_INT16))
        return fr_fail(FR_ERROR_VALUE,
                       "linear: the weight is %s, so it needs weight_max to give its scale; cast "
                       "it to float32 if it holds plain values",
                       fr_dtypes[dtype].name);
    if (options->weight_max && dtype != FR_INT8 && fr_dtypes[dtype].kind != FR_KIND_FLOAT)
        return fr_fail(FR_ERROR_TYPE,
                       "linear: with weight_max, the weight must be int8 codes or floats, not %s",
                       fr_dtypes[dtype].name);
    return FR_OK;
}

static fr_status fail_per_row(const char *name, const fr_tensor *tensor, const fr_view *weight) {
    return fr_fail(FR_ERROR_VALUE,
                   "linear: %s has shape %s, but the weight %s expects [%" PRId64 "]", name,
                   fr_shape_phrase(tensor->view.ndim, tensor->view.shape).text,
                   fr_shape_phrase(2, weight->shape).text, weight->shape[0]);
}

static fr_status check_shapes(const fr_view *weight, const fr_linear_options *options) {
    if (weight->ndim != 2)
        return fr_fail(FR_ERROR_VALUE,
                       "linear: the weight must be a matrix [out, in], but it has shape %s",
                       fr_shape_phrase(weight->ndim, weight->shape).text);
    if (weight->shape[0] > MOST_FEATURES || weight->shape[1] > MOST_FEATURES)
        return fr_fail(FR_ERROR_VALUE, "linear: the weight %s has an axis longer than 2^30",
                       fr_shape_phrase(2, weight->shape).text);
    if (FR_IS_GATED(options->activation) && weight->shape[0] % 2 != 0)
        return fr_fail(
            FR_ERROR_VALUE,
            "linear: swish_glu needs an even number of weight rows, but the weight is %s",
            fr_shape_phrase(2, weight->shape).text);
    if (options->bias && !fr_tensor_has_shape(options->bias, 1, weight->shape))
        return fail_per_row("bias", options->bias, weight);
    const fr_tensor *maxima = options->weight_max;
    int64_t column[] = {weight->shape[0], 1};
    if (maxima && maxima->count != 1 && !fr_tensor_has_shape(maxima, 1, column) &&
        !fr_tensor_has_shape(maxima, 2, column))
        return fail_per_row("weight_max", maxima, weight);
    return FR_OK;
}

static fr_status wrap(void *data, fr_dtype dtype, int ndim, const int64_t *shape,
                      fr_tensor **tensor) {
    fr_host_array array = {.data = data, .dtype = dtype, .ndim = ndim, .shape = shape};
    return fr_tensor_wrap(&array, tensor);
}

static fr_status read_maxima(const fr_tensor *given, fr_linear_form *form) {
    if (form->columns == 0)
        return FR_OK;
    FR_TRY(fr_tensor_read(given, FR_FLOAT32, form->maxima));
    for (int64_t n = 0; n < form->columns; n++) {
        form->maxima[n] = form->maxima[given->count == 1 ? 0 : n];
        if (!isfinite(form->maxima[n]) || form->maxima[n] < 0)
            return fr_fail(FR_ERROR_VALUE,
                           "linear: weight_max must be finite and not negative, but for row "
                           "%" PRId64 " it is %g",
                           n, (double)form->maxima[n]);
    }
    return FR_OK;
}

/* Always on the CPU, so that a weight has the same codes wherever it is bound. */
static fr_status quantize(const fr_tensor *weight, bool measure, fr_linear_form *form) {
    fr_tensor *on_host = NULL;
    fr_tensor *codes = NULL;
    fr_tensor *maxima = NULL;
    fr_status status = wrap(form->codes, FR_INT8, 2, weight->view.shape, &codes);
    if (status == FR_OK)
        status = wrap(form->maxima, FR_FLOAT32, 1, weight->view.shape, &maxima);
    if (status == FR_OK && !fr_tensor_device(weight)->is_cpu)
        status = fr_tensor_convert(weight, FR_DTYPE_DEFAULT, NULL, &on_host);
    if (status == FR_OK) {
        const fr_tensor *source = on_host ? on_host : weight;
        fr_quantize_args args = {sizeof args,  "weight",      &source->view,
                                 &codes->view, &maxima->view, measure};
        status = fr_dispatch(&(fr_launch){
            .operation = "linear",
            .primitive = FR_PRIMITIVE_QUANTIZE,
            .args = &args,
            FR_OPERANDS({"weight", source}, {"codes", codes}, {"maxima", maxima}),
        });
    }
    fr_tensor_release(on_host);
    fr_tensor_release(codes);
    fr_tensor_release(maxima);
    return status;
}

fr_status fr_linear_form_make(const fr_tensor *weight, const fr_linear_options *options,
                              fr_linear_form *form) {
    FR_TRY(fr_resolve_activation(options->activation, options->activation_alpha,
                                 &form->activation_alpha));
    FR_TRY(check_types(weight, options));
    FR_TRY(check_shapes(&weight->view, options));
    form->size = sizeof *form;
    form->columns = weight->view.shape[0];
    form->depth = weight->view.shape[1];
    form->weight_dtype = FR_INT8;
    form->activation = options->activation;
    FR_TRY(fr_linear_form_allocate(form));

    if (options->bias)
        FR_TRY(fr_tensor_read(options->bias, FR_FLOAT32, form->bias));
    else
        memset(form->bias, 0, (size_t)form->columns * sizeof *form->bias);
    if (options->weight_max)
        FR_TRY(read_maxima(options->weight_max, form));
    if (weight->view.dtype == FR_INT8)
        return fr_tensor_read(weight, FR_INT8, form->codes);
    return quantize(weight, !options->weight_max, form);
}

void fr_linear_form_dequantize(const fr_linear_form *form, float *weight) {
    const int8_t *codes = form->codes;
    for (int64_t n = 0; n < form->columns; n++) {
        double step = form->maxima[n] / 127.0;
        for (int64_t i = n * form->depth; i < (n + 1) * form->depth; i++)
            weight[i] = (float)(codes[i] * step);
    }
}
