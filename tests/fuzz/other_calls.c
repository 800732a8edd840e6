#include "draw.h"

#define X draw_tensor()
#define RARE draw_rare_tensor()
#define FLOAT draw_optional_float()
#define FLAG (draw(2) == 1)
#define SMALL (draw(6) - 2)
#define ACTIVATION (fr_activation)(FLAG ? draw(26) - 1 : 0)
#define SOME_DTYPE (FLAG ? draw_dtype() : FR_DTYPE_DEFAULT)
#define RESULT_OPTIONS (&(fr_result_options){sizeof(fr_result_options), SOME_DTYPE, FLOAT, RARE})
#define COLUMN \
    { X, RARE, FLAG }
#define BINS \
    { draw_integer(), FLAG ? NULL : (fr_number[]){draw_number(), draw_number()}, draw_rule(), RARE }
#define HISTOGRAM_OPTIONS                                         \
    (&(fr_histogram_options){sizeof(fr_histogram_options),        \
                             {RARE, RARE, FLAG},                  \
                             FLAG ? (int[]){SMALL, SMALL} : NULL, \
                             draw(4) - 1,                         \
                             FLAG,                                \
                             FLAG,                                \
                             RARE})

static fr_linear *layer;
static fr_observer *observer;
static fr_histogram_state *state;

void release_objects(void) {
    fr_linear_release(layer);
    fr_observer_release(observer);
    fr_histogram_release(state);
    layer = NULL, observer = NULL, state = NULL;
}

static const char *draw_rule(void) {
    static const char *const rules[32] = {[23] = "auto", "fd",      "doane", "scott", "stone",
                                          "rice",        "sturges", "sqrt",  ""};
    return rules[draw(32)];
}

/* A stored layer, with one part changed. */
static fr_status import_damaged(fr_linear **made) {
    fr_tensor *parts[FR_LINEAR_PARTS], *damaged[FR_LINEAR_PARTS];
    fr_status status = fr_linear_export(layer, parts);
    if (status != FR_OK)
        return status;
    const int victim = draw(FR_LINEAR_PARTS), way = draw(3);
    for (int i = 0; i < FR_LINEAR_PARTS; i++)
        damaged[i] = i == victim && way == 0 ? X : parts[i];
    if (way == 1 && parts[victim] && fr_tensor_size(parts[victim]))
        ((uint8_t *)fr_tensor_data(
            parts[victim]))[draw(256) % (fr_tensor_size(parts[victim]) *
                                         (int64_t)fr_dtype_size(fr_tensor_dtype(parts[victim])))] =
            (uint8_t)draw(256);
    status = fr_linear_import(damaged, NULL, made);
    for (int i = 0; i < FR_LINEAR_PARTS; i++)
        fr_tensor_release(parts[i]);
    return status;
}

static fr_status replace_layer(void) {
    fr_linear *made = NULL;
    const int way = layer ? draw(4) : 0;
    const fr_status status =
        way == 1  ? fr_linear_with_activation(layer, ACTIVATION, FLOAT, &made)
        : way > 1 ? import_damaged(&made)
                  : fr_linear_create(
                        X,
                        &(fr_linear_options){sizeof(fr_linear_options), RARE, RARE, SOME_DTYPE,
                                             ACTIVATION, FLOAT, NULL, FLOAT,
                                             draw(4) == 3 ? draw_optional_integer() : NULL, RARE},
                        &made);
    fr_linear_release(made ? layer : NULL);
    layer = made ? made : layer;
    return status;
}

static fr_status call_fc(fr_tensor **made) {
    const fr_fc_options options = {sizeof options, RARE,  RARE,
                                   RARE,           RARE,  draw(4) == 3 ? &(int){SMALL} : NULL,
                                   draw(4) == 3,   FLOAT, (float)(draw(8) == 7),
                                   ACTIVATION,     FLOAT};
    return fr_fc(X, X, &options, RESULT_OPTIONS, made, FLAG ? NULL : made + 1);
}

static fr_status call_observer(fr_tensor **made) {
    static const char *const methods[] = {NULL, "absmax", "percentile", "mse", "entropy", ""};
    if (!observer)
        return fr_observer_create(NULL, &observer);
    if (FLAG)
        return fr_observer_update(observer, X);
    const fr_clip_options options = {sizeof options, methods[draw(6)],
                                     FLAG ? NULL : &(double){draw_real()}, SOME_DTYPE};
    return draw(8) == 7 ? fr_observer_max(observer, &options, &(float){0})
                        : fr_observer_histogram(observer, made, made + 1);
}

static fr_status replace_state(void) {
    fr_histogram_state *made = NULL;
    const fr_status status =
        state && FLAG
            ? fr_histogram_project(state, draw(4) - 1, FLAG ? NULL : (int[]){SMALL, SMALL}, &made)
            : fr_histogram_create(draw(4) - 1, (fr_bins[]){BINS, BINS}, NULL, &made);
    fr_histogram_release(made ? state : NULL);
    state = made ? made : state;
    return status;
}

/* One call to a line. */
/* clang-format off */
fr_status call_layer_function(fr_tensor **results) {
    switch (draw(11)) {
    case 0: return fr_linear_apply(layer, X, RARE, RESULT_OPTIONS, results);
    case 1: return fr_linear_apply_gated(layer, X, X, RESULT_OPTIONS, results);
    case 2: return fr_linear_dequantize(layer, results);
    case 3: return fr_quantize(X, draw_dtype(), FLAG ? NULL : &(int){SMALL}, RARE, results, results + 1);
    case 4: return fr_dequantize(X, X, FLAG ? NULL : &(int){SMALL}, results);
    case 5: return fr_balance(X, RARE, results);
    case 6: return call_fc(results);
    case 7: return call_observer(results);
    default: return replace_layer();
    }
}

fr_status call_histogram_function(fr_tensor **results) {
    switch (draw(16)) {
    case 0: return fr_histogram((fr_column[]){COLUMN}, (fr_bins[]){BINS}, HISTOGRAM_OPTIONS, FLAG ? NULL : results, results + 1);
    case 1: return fr_histogramdd(draw(4) - 1, (fr_column[]){COLUMN, COLUMN}, (fr_bins[]){BINS, BINS}, HISTOGRAM_OPTIONS, results, results + 1);
    case 2: return fr_histc((fr_column[]){COLUMN}, draw_integer(), FLAG ? NULL : (fr_number[]){draw_number(), draw_number()}, HISTOGRAM_OPTIONS, results);
    case 3: return fr_bincount((fr_column[]){COLUMN}, draw_integer(), HISTOGRAM_OPTIONS, results);
    case 4: return fr_column_extremes((fr_column[]){COLUMN}, results);
    case 5: return fr_histogram_finish(X, draw(4) - 1, (const fr_tensor *[]){X, X}, HISTOGRAM_OPTIONS, results);
    case 6: return fr_histogram_fill(state, (fr_column[]){COLUMN, COLUMN}, FLAG ? NULL : (fr_column[]){COLUMN});
    case 7: return fr_histogram_merge(state, state);
    case 8: return fr_histogram_double_range(state, SMALL, (fr_growth)draw(5));
    case 9: return fr_histogram_read(state, (fr_histogram_part)draw(4), FLAG, results);
    case 10: return fr_histogram_edges(state, SMALL, results);
    case 11: return fr_histogram_quantiles(state, X, FLAG, results);
    case 12: return fr_histogram_load(state, X, X, draw_integer());
    default: return replace_state();
    }
}
/* clang-format on */
