/* A layer's canonical form: what every device packs from, and exports to. */
#ifndef FR_OPS_LINEAR_FORM_H
#define FR_OPS_LINEAR_FORM_H

#include "ops/maxima.h"

fr_status fr_check_weight_shape(const char *operation, const fr_view *weight,
                                fr_activation activation);

/* For a form whose type and depth are set. `given` may be NULL. */
fr_status fr_choose_group_size(const int64_t *given, fr_linear_form *form);
/* fr_read_vector for a value for each of a weight's features, on the CPU. */
fr_status fr_read_features(const char *name, const fr_tensor *given, fr_vector_kind kind,
                           const fr_view *weight, fr_tensor **vector);

/* Gives `form`, whose sizes are set, arrays that are not initialised. */
fr_status fr_linear_form_allocate(fr_linear_form *form);
/* Safe after either function here, whether or not it failed. */
void fr_linear_form_free(fr_linear_form *form);

/* Checks a layer's arguments and quantises its weight. `form` starts as zeros. */
fr_status fr_linear_form_make(const fr_tensor *weight, const fr_linear_options *options,
                              fr_linear_form *form);

/* Writes the [N, K] weight that the form stands for. */
void fr_linear_form_dequantize(const fr_linear_form *form, float *weight);

#endif
