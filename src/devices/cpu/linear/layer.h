/* A layer as the CPU holds it. kernels.h explains the words. */
#ifndef FR_CPU_LINEAR_LAYER_H
#define FR_CPU_LINEAR_LAYER_H

#include "base/size.h"
#include "devices/cpu/state.h"

typedef struct fr_cpu_layer {
    fr_format format;
    const fr_product_kernels *product;
    int64_t depth, groups;
    int64_t outputs; /* result columns */
    int64_t panels, strips, panel_stride;
    bool is_gated;
    const float *input_max; /* or NULL */
    float *input_scales;    /* or NULL */

    /* By weight row: a code stands for maxima / range * factors * gain. NULL stands for ones. */
    const float *maxima, *factors;
    int64_t maxima_stride; /* 0 if there is one for all */
    float range, gain;

    /* A layer that lasts for one call reads its caller's arrays, and has none of what follows. */
    const uint8_t *source;
    int64_t source_rows, source_stride;
    const float *source_bias;

    /* By packed column, padded to whole strips. A gated layer alternates panels of gates with
     * panels of their partners. */
    uint8_t *codes;
    float *scales, *bias;
    bool extreme; /* some scale needs double's range */
    uint16_t *group_scales;
    int64_t scales_stride;
    int32_t scale_length;

    /* What encoding a row needs to know about integer weights. */
    float *importance; /* by feature: its codes' sum of squares, scaled to a mean of 1 */
    uint16_t *bounds;  /* for `make_safe`: by lane, the largest sum of squared input codes */
    float spread;      /* the RMS input code that a 16-bit product kernel aims at; else 0 */
    /* How much more the weights amplify a constant input than a random one: about 1 for random
     * weights, and sqrt(depth) for equal ones. */
    float coherence;
} fr_cpu_layer;

/* A layer with its sizes set, and no arrays. */
fr_cpu_layer fr_cpu_layer_shape(fr_format format, int64_t columns, int64_t depth,
                                fr_activation activation);

/* The weight rows that a panel holds. */
typedef struct fr_panel_rows {
    int64_t first;
    int32_t count;
} fr_panel_rows;

static inline fr_panel_rows fr_rows_of(const fr_cpu_layer *layer, int64_t panel) {
    int64_t output = (layer->is_gated ? panel / 2 : panel) * FR_PANEL;
    return (fr_panel_rows){output + (layer->is_gated ? panel % 2 * layer->outputs : 0),
                           (int32_t)fr_min(layer->outputs - output, FR_PANEL)};
}

/* Fills a panel's `scales` and `bias`, from a `bias_by_row` that may be NULL. Returns false if they
 * are extreme. */
bool fr_fold_panel(const fr_cpu_layer *layer, int64_t panel, const float *bias_by_row,
                   float *scales, float *bias);

fr_status fr_cpu_layer_create(fr_target target, const void *untyped, void **object, size_t *bytes);
fr_status fr_cpu_layer_export(fr_target target, const void *object, const void *untyped);
void fr_cpu_layer_destroy(fr_target target, void *object);

#endif
