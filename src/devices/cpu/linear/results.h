/* The end of the epilogue: the addend, the activation, the gate, and results of any type and
 * layout. */
#ifndef FR_CPU_LINEAR_RESULTS_H
#define FR_CPU_LINEAR_RESULTS_H

#include "devices/cpu/linear/layer.h"

/* One worker's. */
typedef struct fr_results {
    const fr_linear_args *args;
    char **rows, **addends; /* where each of the block's rows starts */
    bool are_direct;        /* the activation can write them itself */
    float
        *values[FR_MOST_TILE_TERMS]; /* a tile's, before the activation; its rows lie end to end */
    float *finished;
    void *converted;
    float largest; /* magnitude so far, or NaN, if that is measured */
    bool has_nan;  /* one was bound for an integer */
} fr_results;

void fr_results_lay_out(fr_results *results, const fr_linear_args *args, int32_t most_rows,
                        fr_arena *arena);
/* Row 0 starts a new block. */
void fr_results_add_row(fr_results *results, int32_t row, char *start, char *addend);

/* Some of a block's rows, within a strip. */
typedef struct fr_patch_of_results {
    int32_t first_row, rows;
    int64_t first_column;
    int32_t columns;
} fr_patch_of_results;

/* Whether the product can write them itself, since nothing more is to be done. */
static inline bool fr_values_are_results(const fr_results *results,
                                         const fr_patch_of_results *patch) {
    return results->are_direct && patch->columns == FR_STRIP &&
           results->args->activation == FR_ACTIVATION_NONE && !results->args->addend;
}

void fr_results_prefetch(const fr_results *results, const fr_patch_of_results *patch);
/* From `values`, which it overwrites. */
void fr_results_store(fr_results *results, const fr_patch_of_results *patch);

#endif
