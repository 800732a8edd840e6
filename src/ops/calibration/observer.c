/* A histogram over (-range, range), which is folded into magnitudes only when it is read. The range
 * is a power of two, so doubling it is exact, and the order of the batches does not matter. */
#include <float.h>
#include <math.h>

#include "base/float_mode.h"
#include "base/memory.h"
#include "core/registry.h"
#include "ops/calibration/clip.h"
#include "ops/histogram/column.h"
#include "ops/options.h"
#include "ops/transfer.h"

enum { BINS_A_SIDE = 4096 };

struct fr_observer {
    fr_references references;
    fr_queue *queue;
    pthread_mutex_t lock;      /* for the rest */
    fr_histogram_state *state; /* NULL until some value has given a range */
    int64_t early_zeros;       /* that came before then */
    double range, largest;
};

fr_status fr_observer_create(fr_queue *queue, fr_observer **observer) {
    FR_REQUIRE("Observer", observer);
    FR_TRY(fr_queue_or_cpu(&queue));
    fr_observer *made = fr_allocate(sizeof *made, "an observer");
    if (!made)
        return FR_ERROR_MEMORY;
    *made = (fr_observer){
        .references = 1, .queue = fr_queue_retain(queue), .lock = PTHREAD_MUTEX_INITIALIZER};
    *observer = made;
    return FR_OK;
}

fr_observer *fr_observer_retain(fr_observer *observer) {
    if (observer)
        fr_add_reference(&observer->references);
    return observer;
}

void fr_observer_release(fr_observer *observer) {
    if (!observer || !fr_drop_reference(&observer->references))
        return;
    fr_histogram_release(observer->state);
    fr_queue_release(observer->queue);
    pthread_mutex_destroy(&observer->lock);
    fr_free(observer);
}

static fr_status add(fr_observer *observer, const fr_column *column, double largest) {
    if (!observer->state && largest < FLT_TRUE_MIN) {
        observer->early_zeros += column->values->count;
        return FR_OK;
    }
    if (!observer->state) {
        observer->range = ldexp(2, ilogb(largest));
        const fr_number ends[] = {{.value = -observer->range}, {.value = observer->range}};
        FR_TRY(fr_histogram_create(1, &(fr_bins){.count = 2 * (int64_t)BINS_A_SIDE, .range = ends},
                                   observer->queue, &observer->state));
    }
    while (observer->range <= largest) {
        FR_TRY(fr_histogram_double_range(observer->state, 0, FR_GROW_BOTH_WAYS));
        observer->range *= 2;
    }
    FR_TRY(fr_histogram_fill(observer->state, column, NULL));
    observer->largest = fmax(observer->largest, largest);
    return FR_OK;
}

fr_status fr_observer_update(fr_observer *observer, const fr_tensor *x) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("Observer.update", observer);
    FR_REQUIRE("Observer.update", x);
    FR_TRY(fr_check_real("Observer.update: x", x));
    fr_column column = {.values = x};
    fr_extent extent;
    FR_TRY(fr_find_extent("Observer.update", &column, &extent));
    double largest = extent.is_empty ? 0 : fmax(fabs(extent.low.value), fabs(extent.high.value));
    if (!(largest <= FLT_MAX))
        return fr_fail(FR_ERROR_VALUE,
                       "Observer.update: x holds %s as a float32, but must be finite",
                       isnan(largest) ? "NaN" : "infinity");
    pthread_mutex_lock(&observer->lock);
    fr_status status = add(observer, &column, largest);
    pthread_mutex_unlock(&observer->lock);
    return status;
}

/* `seen` borrows from `storage`, which the caller releases. */
static fr_status fold(fr_observer *observer, fr_tensor **storage, fr_magnitudes *seen) {
    pthread_mutex_lock(&observer->lock);
    fr_status status =
        observer->state
            ? fr_histogram_read(observer->state, FR_HISTOGRAM_VALUES, false, storage)
            : fr_tensor_zeros(NULL, FR_INT64, 1, &(int64_t){2 * (int64_t)BINS_A_SIDE}, storage);
    *seen = (fr_magnitudes){.width = observer->range / BINS_A_SIDE, .largest = observer->largest};
    int64_t zeros = observer->early_zeros;
    pthread_mutex_unlock(&observer->lock);
    FR_TRY(status);

    int64_t *counts = (int64_t *)fr_tensor_data(*storage) + BINS_A_SIDE;
    counts[0] += zeros;
    for (int64_t i = 0; i < BINS_A_SIDE; i++) {
        counts[i] += counts[-1 - i];
        seen->bins = counts[i] ? i + 1 : seen->bins;
    }
    seen->counts = counts;
    return FR_OK;
}

fr_status fr_observer_max(fr_observer *observer, const fr_clip_options *options, float *max) {
    FR_USE_IEEE_FLOATS();
    FR_REQUIRE("Observer.max", observer);
    FR_REQUIRE("Observer.max", max);
    fr_clip_options known;
    FR_TRY(FR_READ_OPTIONS("Observer.max", options, &known));
    FR_LOCAL(storage);
    fr_magnitudes seen;
    FR_TRY(fold(observer, &storage, &seen));
    return fr_choose_clip(&seen, &known, max);
}

fr_status fr_observer_histogram(fr_observer *observer, fr_tensor **counts, fr_tensor **edges) {
    FR_REQUIRE("Observer.histogram", observer);
    FR_REQUIRE("Observer.histogram", counts);
    FR_REQUIRE("Observer.histogram", edges);
    FR_LOCAL(storage);
    FR_LOCAL(ends);
    fr_magnitudes seen;
    FR_TRY(fold(observer, &storage, &seen));
    FR_TRY(fr_tensor_empty(NULL, FR_FLOAT64, 1, &(int64_t){seen.bins + 1}, &ends));
    for (int64_t i = 0; i <= seen.bins; i++)
        ((double *)fr_tensor_data(ends))[i] = (double)i * seen.width;
    fr_view folded = storage->view;
    folded.offset += BINS_A_SIDE * folded.strides[0];
    folded.shape = &seen.bins;
    FR_TRY(fr_tensor_view(storage, &folded, counts));
    *edges = fr_pass_on(&ends);
    return FR_OK;
}
