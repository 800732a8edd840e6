#include "ops/calibration/clip.h"

#include <math.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/weights.h"

/* Totals over the bins below an edge. Magnitudes are in widths, and lie evenly in their bins. */
typedef struct totals {
    double count, sum, squares;
    /* For the divergence, which leaves out the spike that exact zeros make. */
    double mass, occupied, mass_by_log;
} totals;

typedef struct search {
    const totals *below;
    int64_t bins;
    double levels, percentile;
} search;

static double by_log(double mass) {
    return mass > 0 ? mass * log(mass) : 0;
}

static void accumulate(const fr_magnitudes *seen, totals *below) {
    totals running = below[0] = (totals){0};
    for (int64_t i = 0; i < seen->bins; i++) {
        double count = (double)seen->counts[i], middle = (double)i + 0.5;
        double mass = i == 0 && seen->bins > 1 ? fmin(count, (double)seen->counts[1]) : count;
        running.count += count;
        running.sum += count * middle;
        running.squares += count * (middle * middle + 1.0 / 12);
        running.mass += mass;
        running.occupied += mass > 0;
        running.mass_by_log += by_log(mass);
        below[i + 1] = running;
    }
}

static double absmax(const search *work) {
    return (double)work->bins;
}

static double percentile(const search *work) {
    double wanted = work->below[work->bins].count * (work->percentile / 100);
    const totals *bin = work->below;
    while (bin[1].count < wanted || bin[1].count == 0)
        bin++;
    return (double)(bin - work->below) + (wanted - bin->count) / (bin[1].count - bin->count);
}

/* What lies under half a step is lost whole, what lies over the clip loses its excess, and the rest
 * is off by an even share of a step. Bin 0 is mostly exact zeros, if it matters at all. */
static double squared_error(const search *work, int64_t clip) {
    double edge = (double)clip, step = edge / work->levels;
    const totals *lost = work->below + fr_max((int64_t)(step / 2), 1), *kept = work->below + clip,
                 *all = work->below + work->bins;
    double clipped = (all->squares - kept->squares) - 2 * edge * (all->sum - kept->sum) +
                     edge * edge * (all->count - kept->count);
    return (lost->squares - work->below[1].squares) +
           (kept->count - lost->count) * step * step / 12 + clipped;
}

/* Of the clipped distribution from its quantised one, which spreads each level's own mass over that
 * level's occupied bins. Both are normalised. */
static double divergence(const search *work, int64_t clip) {
    const totals *below = work->below, *kept = below + clip;
    double all = below[work->bins].mass, beyond = all - kept->mass,
           last = kept->mass - kept[-1].mass;
    if (last == 0)
        return INFINITY;
    double total = kept[-1].mass_by_log + by_log(last + beyond);
    for (int64_t level = 0, start = 0; start < clip; level++) {
        int64_t end =
            fr_min((int64_t)lround(((double)level + 0.5) * (double)clip / work->levels), clip);
        double mass = below[end].mass - below[start].mass;
        if (mass > 0)
            total -= (mass + (end == clip ? beyond : 0)) *
                     log(mass / (below[end].occupied - below[start].occupied));
        start = end;
    }
    return total / all + log(kept->mass / all);
}

/* Ties go to the wider clip. */
static double least(const search *work, double (*cost)(const search *, int64_t), int64_t lowest) {
    int64_t best = work->bins;
    double best_cost = cost(work, best);
    for (int64_t clip = work->bins - 1; clip >= lowest; clip--) {
        double own = cost(work, clip);
        if (own < best_cost) {
            best = clip;
            best_cost = own;
        }
    }
    return (double)best;
}

static double mse(const search *work) {
    return least(work, squared_error, 1);
}

/* Any few occupied bins fit their own quantised form, so the clip must keep most of the mass. With
 * less than a bin to a level, there is nothing more to be seen. */
static double entropy(const search *work) {
    int64_t lowest = (int64_t)work->levels + 1;
    while (lowest < work->bins && work->below[lowest].mass < 0.95 * work->below[work->bins].mass)
        lowest++;
    return least(work, divergence, lowest);
}

/* Each gives the clip in widths. */
static const struct method {
    const char *name;
    double (*choose)(const search *);
} methods[] = {{"absmax", absmax}, {"percentile", percentile}, {"mse", mse}, {"entropy", entropy}};

static fr_status find_method(const char *name, const struct method **found) {
    fr_phrase known = {""};
    for (*found = methods; *found < methods + FR_COUNT_OF(methods); ++*found) {
        if (strcmp(name, (*found)->name) == 0)
            return FR_OK;
        fr_phrase_list(&known, (*found)->name);
    }
    return fr_fail(FR_ERROR_VALUE, "Observer.max: method must be one of %s, not %s", known.text,
                   fr_quote(name).text);
}

fr_status fr_choose_clip(const fr_magnitudes *seen, const fr_clip_options *options, float *max) {
    const struct method *method;
    FR_TRY(find_method(options->method ? options->method : "mse", &method));
    if (options->percentile && method->choose != percentile)
        return fr_fail(FR_ERROR_VALUE,
                       "Observer.max: percentile is only for that method, not for %s",
                       method->name);
    if (options->percentile && !(*options->percentile >= 0 && *options->percentile <= 100))
        return fr_fail(FR_ERROR_VALUE, "Observer.max: percentile must be from 0 to 100, not %g",
                       *options->percentile);
    fr_dtype dtype = options->dtype ? options->dtype : FR_INT8;
    if (dtype != FR_INT8 && dtype != FR_INT16)
        return fr_fail(FR_ERROR_TYPE, "Observer.max: dtype must be int8 or int16");
    if (seen->bins == 0)
        return fr_fail(FR_ERROR_VALUE, "Observer.max: no values have been seen; call update first");

    totals *below = fr_allocate((size_t)(seen->bins + 1) * sizeof *below, "choosing a max");
    if (!below)
        return FR_ERROR_MEMORY;
    accumulate(seen, below);
    double clip = method->choose(&(search){below, seen->bins, (double)fr_code_range(dtype),
                                           options->percentile ? *options->percentile : 99.99});
    fr_free(below);
    *max = (float)fmin(clip * seen->width, seen->largest);
    return FR_OK;
}
