#include "base/weights.h"

#include <ferrule/ferrule.h>

#include "base/error.h"
#include "base/floats.h"

static const fr_dtype weight_dtypes[] = {FR_INT4, FR_INT8, FR_INT16, FR_BFLOAT16, FR_FLOAT32};

const char *fr_weight_dtype_name(fr_dtype dtype) {
    for (size_t i = 0; i < FR_COUNT_OF(weight_dtypes); i++)
        if (weight_dtypes[i] == dtype)
            return dtype == FR_INT4 ? "int4" : fr_dtypes[dtype].name;
    return NULL;
}

fr_status fr_weight_dtype_parse(const char *name, fr_dtype *dtype) {
    FR_REQUIRE("weight_dtype", name);
    FR_REQUIRE("weight_dtype", dtype);
    fr_phrase known = {""};
    for (size_t i = 0; i < FR_COUNT_OF(weight_dtypes); i++) {
        if (strcmp(name, fr_weight_dtype_name(weight_dtypes[i])) == 0) {
            *dtype = weight_dtypes[i];
            return FR_OK;
        }
        fr_phrase_list(&known, fr_weight_dtype_name(weight_dtypes[i]));
    }
    return fr_fail(FR_ERROR_VALUE, "linear: weight_dtype must be one of %s, not %s", known.text,
                   fr_quote(name).text);
}

void fr_form_read(const fr_linear_form *form, int64_t row, int64_t start, int64_t count,
                  float *values) {
    const void *codes = fr_form_codes_at(form, row, start);
    if (form->weight_dtype == FR_FLOAT32)
        memcpy(values, codes, (size_t)count * sizeof *values);
    else if (form->weight_dtype == FR_BFLOAT16)
        for (int64_t k = 0; k < count; k++)
            values[k] = fr_from_bfloat16(((const uint16_t *)codes)[k]);
    else if (form->weight_dtype == FR_INT16)
        for (int64_t k = 0; k < count; k++)
            values[k] = ((const int16_t *)codes)[k];
    else
        for (int64_t k = 0; k < count; k++)
            values[k] = ((const int8_t *)codes)[k];

    for (int64_t k = 0; form->weight_dtype == FR_INT4 && k < count;) {
        int64_t group = (start + k) / form->group_size;
        float scale = fr_from_bfloat16(form->group_scales[row * fr_form_groups(form) + group]);
        for (int64_t end = fr_min((group + 1) * form->group_size - start, count); k < end; k++)
            values[k] *= scale;
    }
}

void fr_form_importance(const fr_linear_form *form, float *importance) {
    enum { PIECE = 1024 };
    float values[PIECE], share = 1 / (float)form->columns / fr_code_range(form->weight_dtype);
    memset(importance, 0, (size_t)form->depth * sizeof *importance);
    for (int64_t n = 0; n < form->columns; n++) {
        for (int64_t start = 0; start < form->depth; start += PIECE) {
            int64_t count = fr_min(PIECE, form->depth - start);
            fr_form_read(form, n, start, count, values);
            for (int64_t k = 0; k < count; k++)
                importance[start + k] += values[k] * values[k] * share;
        }
    }
}
