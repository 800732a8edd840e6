/* A layer as the CPU packs it. kernels.h explains the words. */
#ifndef FR_CPU_LINEAR_LAYER_H
#define FR_CPU_LINEAR_LAYER_H

#include "devices/cpu/state.h"

/* Products and sums of squares stay inside float32 for magnitudes from 1 / this to this. */
#define FR_ORDINARY_RANGE 0x1p30F

typedef struct fr_product fr_product;

typedef struct fr_cpu_layer {
    const fr_product *product;
    int64_t depth, groups;
    int64_t outputs; /* result columns */
    int64_t panels, strips, panel_stride;
    fr_activation activation;
    float alpha;
    bool extreme; /* some scale needs double's range */

    /* By packed column, padded to whole strips. A gated layer alternates panels of gates with
     * panels of their partners. */
    uint8_t *codes;
    float *floats; /* the weight again, as [panel][feature][column], if the layer is very small */
    float *maxima, *scales, *bias;

    /* What encoding a row needs to know about the weights. */
    float *importance; /* by feature: its codes' sum of squares, scaled to a mean of 1 */
    uint16_t *bounds;  /* for `make_safe`: by lane, the largest sum of squared input codes */
    float spread;      /* the RMS input code that a 16-bit product kernel aims at */
    /* How much more the weights amplify a constant input than a random one: about 1 for random
     * weights, and sqrt(depth) for equal ones. */
    float coherence;
} fr_cpu_layer;

static inline uint8_t *fr_packed_at(const fr_cpu_layer *layer, int64_t column, int64_t feature) {
    return layer->codes + column / FR_PANEL * layer->panel_stride + feature / 4 * FR_QUAD_BYTES +
           column % FR_PANEL * 4 + feature % 4;
}

/* A column's value from its sum of input times code, in double, where no scale can overflow. */
static inline float fr_scale_widely(const fr_cpu_layer *layer, int64_t column, double sum) {
    return (float)(sum * (double)layer->maxima[column] / 127 + (double)layer->bias[column]);
}

fr_status fr_cpu_layer_create(fr_target target, const void *untyped, void **object, size_t *bytes);
fr_status fr_cpu_layer_export(fr_target target, const void *object, const void *untyped);
void fr_cpu_layer_destroy(fr_target target, void *object);

#endif
