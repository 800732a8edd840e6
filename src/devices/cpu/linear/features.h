/* Gathers what the encoder needs to know about a layer's integer weights. */
#ifndef FR_CPU_LINEAR_FEATURES_H
#define FR_CPU_LINEAR_FEATURES_H

#include "devices/cpu/linear/layer.h"

/* A task takes this many features of every row, and so owns their statistics. */
enum { FR_FEATURE_CHUNK = 512 };

typedef struct fr_feature_sums {
    float energies[FR_FEATURE_CHUNK];
    int32_t peaks[2 * FR_FEATURE_CHUNK / FR_GROUP];
} fr_feature_sums;

/* For the chunk that has `count` features from `start`. The sums start as zeros. */
void fr_add_features(const fr_cpu_layer *layer, const fr_linear_form *form, int64_t row,
                     int64_t start, int64_t count, fr_feature_sums *sums);
void fr_store_features(const fr_cpu_layer *layer, int64_t start, int64_t count,
                       const fr_feature_sums *sums);

/* Once every chunk is stored. */
void fr_summarize_features(fr_cpu_layer *layer, const fr_linear_form *form);

#endif
