/* A layer as the CPU packs it. kernels.h explains the words. */
#ifndef FR_CPU_LINEAR_LAYER_H
#define FR_CPU_LINEAR_LAYER_H

#include "devices/cpu/state.h"

typedef struct fr_cpu_layer {
    int64_t depth, groups;
    int64_t outputs; /* result columns */
    int64_t panels, strips, panel_stride;
    fr_activation activation;
    float alpha;
    bool extreme; /* some scale needs double's range */

    /* By packed column, padded to whole strips. A gated layer alternates panels of gates with
     * panels of their partners. */
    uint8_t *codes;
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

fr_status fr_cpu_layer_create(fr_target target, const void *form, void **object, size_t *bytes);
fr_status fr_cpu_layer_export(fr_target target, const void *object, const void *form);
void fr_cpu_layer_destroy(fr_target target, void *object);

#endif
