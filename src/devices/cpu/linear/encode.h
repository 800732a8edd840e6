/* Turns a row of input into terms and exceptions. Only the row and the layer decide how, so a row's
 * result never depends on its batch. */
#ifndef FR_CPU_LINEAR_ENCODE_H
#define FR_CPU_LINEAR_ENCODE_H

#include "devices/cpu/linear/layer.h"

/* One worker's space for encoding. */
typedef struct fr_encoder {
    const fr_cpu_layer *layer;
    void *codes[FR_MOST_TERMS]; /* the latest row's terms, padded with zeros */
    float *spare, *residue;
    int32_t *features;
} fr_encoder;

void fr_encoder_lay_out(fr_encoder *encoder, const fr_cpu_layer *layer, fr_arena *arena);

/* The room that one row's exceptions may need. */
int32_t fr_most_exceptions(const fr_cpu_layer *layer);

/* `maximum` is the row's fixed scale, or NULL to find one. */
void fr_encode_row(const fr_encoder *encoder, const fr_span *x, const float *maximum,
                   fr_exception *exceptions, fr_encoded_row *row);

/* dynamic.c: for integer weights. Returns false, with nothing encoded, unless the row is finite. */
bool fr_encode_dynamically(const fr_encoder *encoder, const float *x, fr_exception *exceptions,
                           fr_encoded_row *row);

#endif
