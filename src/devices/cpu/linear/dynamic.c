/* A row is kept accurate in two ways, the cheaper first. Entries that tower over the rest become
 * exceptions, so that they do not set the step for the others. If the predicted error is still too
 * high, what rounding left over is encoded as a further term. */
#include "devices/cpu/linear/encode.h"

#include <math.h>

/* A row is ordinary if no entry is more than this many times its RMS. Its error is then 0.9%. */
static const double ORDINARY_CREST = 4;
/* A predicted relative error that needs no more effort... */
static const double ORDINARY_ERROR = 0.0092;
/* ...unless the row is this uneven: the prediction is over all columns, and some may be worse. */
static const double MOST_CREST = 6;
/* The predicted error above which a row is worth another term. */
static const double MOST_ERROR = 0.017;
/* Layers more coherent than this have each row checked for biased rounding. */
static const double MOST_COHERENCE = 3;

/* What the errors above are multiplied by, in deciding on another term of shorts. */
static const double SHORT_SHARE = 1.0 / 32;

/* This many outliers are always set aside. */
enum { FEW_OUTLIERS = 8 };

/* A survey in the row's own units. */
typedef struct summary {
    float largest, norm;
    int32_t beyond;
    double rms;
    double signal; /* RMS weighted by importance: proportional to the size of the row's result */
} summary;

typedef struct row_state {
    const fr_encoder *encoder;
    fr_encoded_row *row;
    fr_exception *exceptions;
} row_state;

static bool has_shorts(const row_state *state) {
    return state->encoder->layer->format == FR_SHORTS;
}

/* An exception costs about as much as eight features of a term. Any row may have this many... */
static int32_t cheap_outliers(int64_t depth) {
    return (int32_t)(FEW_OUTLIERS + depth / 128);
}

/* ...and this many if it would otherwise need another term. */
static int32_t most_outliers(int64_t depth) {
    return (int32_t)(FEW_OUTLIERS + depth / 24);
}

int32_t fr_most_exceptions(const fr_cpu_layer *layer) {
    if (fr_formats[layer->format].codes == FR_FLOAT32)
        return 0;
    return most_outliers(layer->depth) + (int32_t)(8 + layer->depth / 16);
}

static inline summary summarize(const row_state *state, const float *x, float limit) {
    const fr_cpu_layer *layer = state->encoder->layer;
    fr_survey survey;
    fr_cpu.kernels->survey(x, layer->depth, layer->importance, 1, limit, &survey);
    float largest = survey.largest;
    float norm = 1;
    double unit = 1;
    if (largest > 0 && largest < INFINITY &&
        (largest < 1 / FR_ORDINARY_RANGE || largest > FR_ORDINARY_RANGE)) {
        norm = ldexpf(1, (int)fr_max(-126, fr_min(-ilogbf(largest), 126)));
        unit = 1 / (double)norm;
        fr_cpu.kernels->survey(x, layer->depth, layer->importance, norm, limit, &survey);
        state->row->extreme = true;
    }
    float share = 1 / (float)fr_max(layer->depth, 1);
    return (summary){largest, norm, survey.beyond, (double)sqrtf(survey.energy * share) * unit,
                     (double)sqrtf(survey.signal * share) * unit};
}

/* Rounding to a step adds noise of RMS step / sqrt(12) to every feature. */
static double noise_of(double step) {
    return step * 0.28867513;
}

static bool has_outliers(summary kept, double signal) {
    double largest = (double)kept.largest;
    if (largest <= ORDINARY_CREST * kept.rms)
        return false;
    double noise = noise_of(largest / 127);
    if (kept.beyond >= FEW_OUTLIERS)
        return noise > MOST_ERROR * signal;
    return noise > ORDINARY_ERROR * signal || largest > MOST_CREST * kept.rms;
}

/* Lowers a limit on the entries' magnitude until those within it need no more effort, or until
 * there would be too many beyond it. Returns the summary of those within. */
static summary set_outliers_aside(const row_state *state, const float *x, summary whole) {
    int64_t depth = state->encoder->layer->depth;
    summary kept = whole;
    double too_low = 0; /* the highest limit that left too many beyond it */
    double excess = 1;  /* and how many, as a multiple of what was allowed */
    /* Each try removes an outlier or narrows the gap. Real rows take one or two. */
    for (int tries = 0; tries < 24 && has_outliers(kept, whole.signal); tries++) {
        double largest = (double)kept.largest;
        if (largest <= 1.2 * too_low)
            break;
        double limit = ORDINARY_CREST * kept.rms;
        if (limit <= too_low) {
            /* First guess that counts fall with the limit's square, as in heavy tails; then halve
             * the gap. */
            double rise = largest / too_low;
            limit = too_low * sqrt(tries == 1 && 1.2 * excess < rise ? 1.2 * excess : rise);
        }
        bool costs_a_term = noise_of(largest / 127) > MOST_ERROR * whole.signal;
        int32_t allowed = costs_a_term ? most_outliers(depth) : cheap_outliers(depth);
        summary trial = summarize(state, x, (float)limit);
        if (trial.beyond <= allowed) {
            kept = trial;
        } else {
            too_low = limit;
            excess = (double)trial.beyond / allowed;
        }
    }
    return kept;
}

/* In a short row, a few outliers raise the RMS so far that they look ordinary beside it. They show
 * instead as a few entries that hold nearly all the energy, with a gap below them. */
static summary unmask_outliers(const row_state *state, const float *x, summary kept) {
    double depth = (double)state->encoder->layer->depth;
    while (kept.largest > 0 && kept.beyond < FEW_OUTLIERS &&
           FEW_OUTLIERS * (double)kept.largest * (double)kept.largest >
               0.9 * depth * kept.rms * kept.rms) {
        float limit = depth <= FEW_OUTLIERS ? 0 : kept.largest / (float)MOST_CREST;
        summary trial = summarize(state, x, limit);
        if (trial.beyond > FEW_OUTLIERS || trial.beyond <= kept.beyond)
            break;
        kept = trial;
    }
    return kept;
}

static void add_exceptions(const row_state *state, const float *x, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        int32_t feature = state->encoder->features[i];
        state->exceptions[state->row->exception_count++] = (fr_exception){feature, x[feature]};
    }
}

/* Rounds all but the exceptions from `first` on. The largest entry lands exactly on `level`, so
 * rows of equal magnitudes have no error. */
static void round_term(const row_state *state, const float *x, summary kept, int level,
                       int32_t first) {
    void *codes = state->encoder->codes[state->row->terms];
    int64_t depth = state->encoder->layer->depth;
    float factor = kept.largest > 0 ? (float)level / (kept.largest * kept.norm) : 0;
    size_t size = has_shorts(state) ? sizeof(int16_t) : sizeof(int8_t);
    if (has_shorts(state))
        fr_cpu.kernels->quantize_shorts(x, depth, kept.norm, factor, codes);
    else
        fr_cpu.kernels->quantize(x, depth, kept.norm, factor, codes);
    for (int32_t i = first; i < state->row->exception_count; i++) {
        int8_t *code = (int8_t *)codes + (size_t)state->exceptions[i].feature * size;
        code[0] = code[size - 1] = 0;
    }
    state->row->steps[state->row->terms] = (double)kept.largest / level;
}

/* Returns false if the term had to be coarser than planned. */
static bool fill_term(const row_state *state, const float *x, summary kept, int32_t first) {
    const fr_cpu_layer *layer = state->encoder->layer;
    const fr_product_kernels *product = layer->product;
    if (has_shorts(state)) {
        /* Rounding may add up to one for each code. */
        float run = fr_cpu.kernels->largest_run(x, layer->depth, kept.norm, kept.largest);
        float level = (FR_SAFE_RUN_SUM - FR_SHORT_RUN) * (kept.largest * kept.norm / run);
        round_term(state, x, kept, level < INT16_MAX ? (int)level : INT16_MAX, first);
        return true;
    }
    if (!layer->bounds) {
        round_term(state, x, kept, 127, first);
        return true;
    }
    double level = (double)layer->spread * (double)kept.largest / kept.rms;
    round_term(state, x, kept, level < 127 ? (int)(level + 0.5) : 127, first);
    int32_t unsafe = product->make_safe(state->encoder->codes[state->row->terms], layer->groups,
                                        layer->bounds, state->encoder->features,
                                        fr_most_exceptions(layer) - state->row->exception_count);
    if (unsafe < 0)
        round_term(state, x, kept, FR_SAFE_LEVEL, first);
    else
        add_exceptions(state, x, unsafe);
    return unsafe >= 0;
}

/* What the latest term, with the exceptions from `first` on, leaves of `x`. */
static const float *find_residue(const row_state *state, const float *x, int32_t first) {
    const fr_encoder *encoder = state->encoder;
    int term = state->row->terms - 1;
    fr_cpu.kernels->subtract(x, encoder->layer->depth, encoder->codes[term],
                             fr_formats[encoder->layer->format].codes, state->row->steps[term],
                             encoder->residue);
    for (int32_t i = first; i < state->row->exception_count; i++)
        encoder->residue[state->exceptions[i].feature] = 0;
    return encoder->residue;
}

static double mean_of(const fr_cpu_layer *layer, const float *x, float norm) {
    return (double)fr_cpu.kernels->sum(x, layer->depth, norm) / (double)norm / (double)layer->depth;
}

/* The prediction takes errors to be independent. When many entries round the same way, as small
 * ones all do towards zero, weights of one sign add the errors up instead. */
static bool is_biased(const fr_cpu_layer *layer, const float *residue, summary left,
                      double coherence, double result_size) {
    double bias = fabs(mean_of(layer, residue, left.norm));
    return bias * sqrt((double)layer->depth) > 3 * left.rms &&
           bias * coherence > ORDINARY_ERROR * result_size;
}

/* With nothing known of the weights, any feature may be all that matters. So a row needs another
 * term if it has more entries near the size of a step than normal data would, or is too short to
 * tell. */
static bool may_hide_features(const row_state *state, const float *x, double step) {
    double depth = (double)state->encoder->layer->depth;
    bool is_first = state->row->terms == 1;
    if (step == 0 || (is_first && depth < 256))
        return step != 0;
    double usual = depth * (!is_first ? 0.25 : has_shorts(state) ? 0.03 : 0.045);
    double most = usual + 3 * sqrt(usual);
    int32_t large = summarize(state, x, (float)(step * (has_shorts(state) ? 64 : 1.5))).beyond;
    return depth - large > most && summarize(state, x, 0).beyond - large > most;
}

/* Unknown weights might all be equal. That only matters to a row whose mean stands out. */
static double find_coherence(const fr_cpu_layer *layer, const float *x, summary whole) {
    if (layer->importance)
        return (double)layer->coherence;
    double most = sqrt((double)layer->depth);
    return fabs(mean_of(layer, x, whole.norm)) * most > 4 * whole.rms ? most : 0;
}

static void add_terms(const row_state *state, const float *x, summary whole, summary kept) {
    const fr_cpu_layer *layer = state->encoder->layer;
    fr_encoded_row *row = state->row;
    double share = has_shorts(state) ? SHORT_SHARE : 1;
    double coherence = find_coherence(layer, x, whole);
    bool coherent = coherence > MOST_COHERENCE;
    double result_size =
        coherent ? hypot(whole.signal, coherence * mean_of(layer, x, whole.norm)) : 0;
    const float *left = x;
    for (int32_t first = 0;; first = row->exception_count) {
        bool as_planned = fill_term(state, left, kept, first);
        double allowed = (as_planned ? MOST_ERROR : ORDINARY_ERROR) * share * whole.signal;
        double step = row->steps[row->terms++];
        if (row->terms == FR_MOST_TERMS)
            break;
        bool is_doubtful = !layer->importance && may_hide_features(state, x, step);
        if (noise_of(step) <= allowed && !coherent && !is_doubtful)
            break;
        /* The prediction is high for rows that are mostly zeros, or already on the grid. */
        left = find_residue(state, left, first);
        kept = summarize(state, left, INFINITY);
        if (kept.signal <= (is_doubtful ? 0 : allowed) &&
            !(coherent && is_biased(layer, left, kept, coherence, share * result_size)))
            break;
    }
}

bool fr_encode_dynamically(const fr_encoder *encoder, const float *x, fr_exception *exceptions,
                           fr_encoded_row *row) {
    const fr_cpu_layer *layer = encoder->layer;
    int64_t depth = layer->depth;
    row_state state = {encoder, row, exceptions};
    summary whole = summarize(&state, x, INFINITY);
    if (!isfinite(whole.largest))
        return false;
    summary kept = unmask_outliers(&state, x, set_outliers_aside(&state, x, whole));
    if (kept.beyond > 0)
        add_exceptions(
            &state, x,
            fr_cpu.kernels->find_beyond(x, depth, kept.largest, encoder->features, kept.beyond));
    add_terms(&state, x, whole, kept);
    return true;
}
