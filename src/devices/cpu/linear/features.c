#include "devices/cpu/linear/features.h"

#include "base/weights.h"

void fr_add_features(const fr_cpu_layer *layer, const fr_linear_form *form, int64_t row,
                     int64_t start, int64_t count, fr_feature_sums *sums) {
    if (layer->format == FR_BYTES) {
        int8_t padded[FR_FEATURE_CHUNK];
        const int8_t *codes = (const int8_t *)fr_form_codes_at(form, row, start);
        if (count % FR_GROUP != 0)
            codes = memcpy(memset(padded, 0, sizeof padded), codes, (size_t)count);
        fr_cpu.kernels->survey_weights(codes, (int32_t)fr_divide_up(count, FR_GROUP),
                                       sums->energies, layer->bounds ? sums->peaks : NULL);
        return;
    }
    float values[FR_FEATURE_CHUNK];
    fr_form_read(form, row, start, count, values);
    for (int64_t k = 0; k < count; k++)
        sums->energies[k] += values[k] * values[k];
}

void fr_store_features(const fr_cpu_layer *layer, int64_t start, int64_t count,
                       const fr_feature_sums *sums) {
    memcpy(layer->importance + start, sums->energies, (size_t)count * sizeof *sums->energies);
    /* UINT16_MAX itself is what a sum too large to hold reads as. */
    for (int64_t lane = 0; layer->bounds && lane < 2 * fr_divide_up(count, FR_GROUP); lane++)
        layer->bounds[2 * start / FR_GROUP + lane] = (uint16_t)fr_min(
            (int64_t)INT16_MAX * INT16_MAX / fr_max(sums->peaks[lane], 1), UINT16_MAX - 1);
}

/* Codes whose RMS is r carry a relative error of 1 / (r * sqrt(12)). An input spread of 33, with
 * normal weights, makes 1.16% in all. Flatter weights round better, but leave less room in 16 bits,
 * so the input gives up what they gain. */
static float choose_spread(double weight_mean_square) {
    const double total_error = 0.0116;
    double allowed = 12 * total_error * total_error - 1 / fmax(weight_mean_square, 1);
    return (float)fmax(1 / sqrt(fmax(allowed, 1.0 / (33 * 33))), 26);
}

/* A sample of the rows is enough. */
static float measure_coherence(const fr_linear_form *form) {
    double constant_gain = 0, random_gain = 0;
    for (int64_t row = 0; row < form->columns; row += 1 + form->columns / 128) {
        double sum = 0;
        for (int64_t start = 0; start < form->depth; start += FR_FEATURE_CHUNK) {
            float values[FR_FEATURE_CHUNK];
            int64_t count = fr_min(FR_FEATURE_CHUNK, form->depth - start);
            fr_form_read(form, row, start, count, values);
            fr_survey survey;
            fr_cpu.kernels->survey(values, count, NULL, 1, INFINITY, &survey);
            random_gain += (double)survey.energy;
            sum += (double)fr_cpu.kernels->sum(values, count, 1);
        }
        constant_gain += sum * sum;
    }
    return random_gain > 0 ? (float)sqrt(constant_gain / random_gain) : 0;
}

void fr_summarize_features(fr_cpu_layer *layer, const fr_linear_form *form) {
    double total = 0;
    for (int64_t k = 0; k < layer->depth; k++)
        total += (double)layer->importance[k];
    for (int64_t k = 0; k < layer->depth && total > 0; k++)
        layer->importance[k] = (float)((double)layer->importance[k] * (double)layer->depth / total);
    if (layer->bounds)
        layer->spread =
            choose_spread(total / fmax((double)form->columns * (double)layer->depth, 1));
    layer->coherence = measure_coherence(form);
}
