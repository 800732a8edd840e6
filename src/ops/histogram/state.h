/* A histogram with state, from the inside. */
#ifndef FR_OPS_HISTOGRAM_STATE_H
#define FR_OPS_HISTOGRAM_STATE_H

#include "ops/histogram/thresholds.h"

/* Contiguous tensors on one queue, with flow bins. */
typedef struct fr_contents {
    fr_tensor *values;  /* int64 or float64 */
    fr_tensor *squares; /* float64; NULL until there is a weight, since they equal the values */
    fr_tensor *nan_count;
} fr_contents;

void fr_release_contents(fr_contents *contents);
#define FR_LOCAL_CONTENTS(name) fr_contents name __attribute__((cleanup(fr_release_contents))) = {0}

/* A copy on `queue`, with float values and with squares if it has them or they are asked for. The
 * caller releases `copy`, even on failure. */
fr_status fr_copy_contents(const fr_contents *source, bool as_floats, bool with_squares,
                           fr_queue *queue, fr_contents *copy);

struct fr_histogram_state {
    fr_references references;
    fr_queue *queue;
    int dimensions;
    int64_t shape[FR_MAX_DIMS]; /* with flow bins */

    pthread_mutex_t lock; /* for the rest */
    fr_contents contents;
    double reach;                          /* as fr_add_samples describes it */
    fr_tensor *edges[FR_MAX_DIMS];         /* host doubles, replaced and never changed */
    fr_thresholds thresholds[FR_MAX_DIMS]; /* for the type of the latest samples */
};

static inline void fr_unlock_state(fr_histogram_state **state) {
    pthread_mutex_unlock(&(*state)->lock);
}

/* Until the end of the enclosing block. */
#define FR_LOCK_STATE(state)                                                                 \
    fr_histogram_state *locked_ __attribute__((cleanup(fr_unlock_state), unused)) = (state); \
    pthread_mutex_lock(&locked_->lock)

/* Replaces a locked state's contents by ones from any queue, which are not to be changed after. */
fr_status fr_install_contents(fr_histogram_state *state, const fr_contents *contents);

/* Makes a negative axis count from the end. */
fr_status fr_check_state_axis(const char *operation, const fr_histogram_state *state, int *axis);

#endif
