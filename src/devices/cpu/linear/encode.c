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
static const float MOST_COHERENCE = 3;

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

/* An exception costs about as much as eight features of a term. Any row may have this many... */
static int32_t cheap_outliers(int64_t depth) {
    return (int32_t)(FEW_OUTLIERS + depth / 128);
}

/* ...and this many if it would otherwise need another term. */
static int32_t most_outliers(int64_t depth) {
    return (int32_t)(FEW_OUTLIERS + depth / 24);
}

int32_t fr_most_exceptions(const fr_cpu_layer *layer) {
    return most_outliers(layer->depth) + (int32_t)(8 + layer->depth / 16);
}

void fr_encoder_lay_out(fr_encoder *encoder, const fr_cpu_layer *layer, fr_arena *arena) {
    encoder->layer = layer;
    for (int t = 0; t < FR_MOST_TERMS; t++)
        encoder->codes[t] = fr_arena_take(arena, fr_round_up(layer->depth, FR_CODE_PADDING), 1);
    encoder->residue = fr_arena_take(arena, layer->depth, sizeof(float));
    encoder->features = fr_arena_take(arena, fr_most_exceptions(layer), sizeof(int32_t));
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
    int8_t *codes = state->encoder->codes[state->row->terms];
    float factor = kept.largest > 0 ? (float)level / (kept.largest * kept.norm) : 0;
    fr_cpu.kernels->quantize(x, state->encoder->layer->depth, kept.norm, factor, codes);
    for (int32_t i = first; i < state->row->exception_count; i++)
        codes[state->exceptions[i].feature] = 0;
    state->row->steps[state->row->terms] = (double)kept.largest / level;
}

/* Returns false if the term had to be coarser than planned. */
static bool fill_term(const row_state *state, const float *x, summary kept, int32_t first) {
    const fr_cpu_layer *layer = state->encoder->layer;
    const fr_product_kernels *product = fr_cpu.kernels->product;
    if (!product->make_safe) {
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
                             state->row->steps[term], encoder->residue);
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
                      double result_size) {
    double bias = fabs(mean_of(layer, residue, left.norm));
    return bias * sqrt((double)layer->depth) > 3 * left.rms &&
           bias * (double)layer->coherence > ORDINARY_ERROR * result_size;
}

void fr_encode_row(const fr_encoder *encoder, const float *x, fr_exception *exceptions,
                   fr_encoded_row *row) {
    const fr_cpu_layer *layer = encoder->layer;
    int64_t depth = layer->depth;
    *row = (fr_encoded_row){.exceptions = exceptions, .extreme = layer->extreme};
    row_state state = {encoder, row, exceptions};
    summary whole = summarize(&state, x, INFINITY);
    if (!isfinite(whole.largest)) {
        memset(encoder->codes[0], 0, (size_t)fr_round_up(depth, FR_CODE_PADDING));
        row->steps[row->terms++] = NAN;
        return;
    }

    summary kept = unmask_outliers(&state, x, set_outliers_aside(&state, x, whole));
    if (kept.beyond > 0)
        add_exceptions(
            &state, x,
            fr_cpu.kernels->find_beyond(x, depth, kept.largest, encoder->features, kept.beyond));
    bool coherent = layer->coherence > MOST_COHERENCE;
    double result_size =
        coherent ? hypot(whole.signal, (double)layer->coherence * mean_of(layer, x, whole.norm))
                 : 0;
    for (int32_t first = 0;; first = row->exception_count) {
        bool as_planned = fill_term(&state, x, kept, first);
        double allowed = (as_planned ? MOST_ERROR : ORDINARY_ERROR) * whole.signal;
        double step = row->steps[row->terms++];
        if ((noise_of(step) <= allowed && !coherent) || row->terms == FR_MOST_TERMS)
            break;
        /* The prediction is high for rows that are mostly zeros, or already on the grid. */
        x = find_residue(&state, x, first);
        kept = summarize(&state, x, INFINITY);
        if (kept.signal <= allowed && !(coherent && is_biased(layer, x, kept, result_size)))
            break;
    }
}
