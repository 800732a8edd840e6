/* Facts about the types that a layer holds its weight in. */
#ifndef FR_BASE_WEIGHTS_H
#define FR_BASE_WEIGHTS_H

#include "base/dtype.h"
#include "base/size.h"

/* The code that stands for a row's maximum. */
static inline float fr_code_range(fr_dtype weight_dtype) {
    return weight_dtype == FR_INT8 ? 127.0F : weight_dtype == FR_INT16 ? 32767.0F : 1.0F;
}

static inline bool fr_weights_are_floats(fr_dtype weight_dtype) {
    return weight_dtype != FR_INT4 && fr_dtypes[weight_dtype].kind == FR_KIND_FLOAT;
}

/* The type of a form's `codes`. */
static inline fr_dtype fr_code_dtype(fr_dtype weight_dtype) {
    return weight_dtype == FR_INT4 ? FR_INT8 : weight_dtype;
}

static inline int64_t fr_form_groups(const fr_linear_form *form) {
    return form->weight_dtype == FR_INT4 ? fr_divide_up(form->depth, form->group_size) : 0;
}

static inline char *fr_form_codes_at(const fr_linear_form *form, int64_t row, int64_t feature) {
    return (char *)form->codes +
           (row * form->depth + feature) * fr_dtypes[fr_code_dtype(form->weight_dtype)].size;
}

/* Part of a row, before its maximum applies. This is exact. */
void fr_form_read(const fr_linear_form *form, int64_t row, int64_t start, int64_t count,
                  float *values);

/* For each feature, in proportion to its codes' sum of squares: how much its rounding matters. */
void fr_form_importance(const fr_linear_form *form, float *importance);

#endif
