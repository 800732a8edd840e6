/* A count is a quotient rounded up, and often a whole number to begin with. So these round where
 * NumPy does, and in its types. */
#include "ops/histogram/rules.h"

#include <stdlib.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/number.h"
#include "base/size.h"
#include "core/fallback.h"
#include "ops/histogram/ranks.h"
#include "ops/histogram/statistics.h"
#include "ops/transfer.h"

enum { MOST_CHOSEN_BINS = 1 << 24 };

/* The samples within the range. Lengths are multiplied by `unit`, so that none overflows. */
typedef struct sample {
    const fr_even_bins *bins;
    fr_dtype dtype;
    double *values; /* NULL if the rule has no use for them, or if they stay on a device */
    fr_sample_range on_device;
    int64_t count;
    double unit;
    double spread; /* from the least to the greatest */
    fr_status status;
} sample;

/* Where NumPy's type would overflow, float64 serves. */
static double narrow(fr_dtype dtype, double value) {
    double rounded = fr_round_to(dtype, value);
    return isfinite(rounded) ? rounded : value;
}

static double sqrt_width(sample *x) {
    return x->spread / sqrt((double)x->count);
}

static double sturges_width(sample *x) {
    return x->spread / (log2((double)x->count) + 1);
}

static double rice_width(sample *x) {
    return narrow(x->dtype, x->spread / narrow(x->dtype, 2 * pow((double)x->count, 1.0 / 3)));
}

static double scott_width(sample *x) {
    double deviation = narrow(x->dtype, fr_find_moments(x->values, x->count, x->unit).deviation);
    double factor = pow(24 * sqrt(M_PI) / (double)x->count, 1.0 / 3);
    return narrow(x->dtype, narrow(x->dtype, factor) * deviation);
}

static double doane_width(sample *x) {
    double n = (double)x->count;
    fr_moments moments = fr_find_moments(x->values, x->count, x->unit);
    if (n <= 2 || !(moments.deviation > 0))
        return 0;
    double error = sqrt(6 * (n - 2) / ((n + 1) * (n + 3)));
    return x->spread / (1 + log2(n) + log2(1 + fabs(moments.skewness) / error));
}

static double quantile(sample *x, double q) {
    double place = (double)(x->count - 1) * q, fraction = place - floor(place), ends[2] = {0};
    if (x->values)
        fr_find_ranked(x->values, x->count, (int64_t)place, ends);
    for (int i = 0; !x->values && i < 2 && x->status == FR_OK; i++)
        x->status =
            fr_select_within(&x->on_device, fr_min((int64_t)place + i, x->count - 1), &ends[i]);
    double low = ends[0] * x->unit, high = ends[1] * x->unit, gap = narrow(x->dtype, high - low);
    return fraction < 0.5 ? low + gap * fraction : high - gap * (1 - fraction);
}

static double fd_width(sample *x) {
    return 2 * (quantile(x, 0.75) - quantile(x, 0.25)) * pow((double)x->count, -1.0 / 3);
}

static double auto_width(sample *x) {
    return fmin(fmax(fd_width(x), sqrt_width(x) / 2), sturges_width(x));
}

static int64_t count_below(const double *sorted, int64_t count, double edge) {
    int64_t below = 0;
    for (int64_t left = count; left > 0; left /= 2)
        if (sorted[below + left / 2] < edge)
            below += left - left / 2;
    return below;
}

/* The cross-validated error of so many bins. */
static fr_status stone_error(const sample *x, int64_t count, double *error) {
    fr_even_bins bins = *x->bins;
    bins.count = count;
    FR_LOCAL(edges);
    FR_LOCAL(wide);
    FR_TRY(fr_even_edges("histogram", &bins, &edges));
    FR_TRY(fr_tensor_to_array(edges, FR_FLOAT64, &wide));
    const double *places = fr_tensor_data(wide);
    double squares = 0;
    for (int64_t bin = 1, start = 0; bin <= count; bin++) {
        int64_t end = bin < count ? count_below(x->values, x->count, places[bin]) : x->count;
        double share = (double)(end - start) / (double)x->count;
        squares += share * share;
        start = end;
    }
    *error = (2 - (double)(x->count + 1) * squares) / narrow(x->dtype, x->spread / (double)count);
    return FR_OK;
}

static double stone_width(sample *x) {
    fr_sort_doubles(x->values, x->count);
    int64_t best = 1, most = fr_max(100, (int64_t)sqrt((double)x->count));
    double least = INFINITY, error;
    for (int64_t count = 1; count <= most; count++) {
        fr_status status = stone_error(x, count, &error);
        if (status != FR_OK) {
            /* A range too narrow for more bins ends the search. */
            x->status = status == FR_ERROR_VALUE ? FR_OK : status;
            break;
        }
        if (error < least) {
            least = error;
            best = count;
        }
    }
    return narrow(x->dtype, x->spread / (double)best);
}

typedef struct rule {
    const char *name;
    double (*width)(sample *x);
    enum { COUNT, RANKS, VALUES } needs;
    bool is_narrow; /* the width has the samples' own float type */
} rule;

static const rule rules[] = {
    {"auto", auto_width, RANKS, false},   {"doane", doane_width, VALUES, false},
    {"fd", fd_width, RANKS, false},       {"rice", rice_width, COUNT, true},
    {"scott", scott_width, VALUES, true}, {"sqrt", sqrt_width, COUNT, false},
    {"stone", stone_width, VALUES, true}, {"sturges", sturges_width, COUNT, false},
};

static const rule *find_rule(const char *name) {
    for (size_t i = 0; i < FR_COUNT_OF(rules); i++)
        if (strcmp(name, rules[i].name) == 0)
            return &rules[i];
    return NULL;
}

fr_status fr_check_rule(const char *operation, const char *name) {
    if (find_rule(name))
        return FR_OK;
    fr_phrase names = {""};
    for (size_t i = 0; i < FR_COUNT_OF(rules); i++)
        fr_phrase_list(&names, rules[i].name);
    return fr_fail(FR_ERROR_VALUE, "%s: %s is not a valid estimator for `bins`; those are %s",
                   operation, fr_quote(name).text, names.text);
}

static double distance(fr_number low, fr_number high, double unit) {
    return (high.value * unit - low.value * unit) + (high.excess - low.excess);
}

/* Copies the samples that lie from `low` to `high`, and narrows those two to them. */
static fr_status gather(const fr_column *column, fr_number *low, fr_number *high, sample *x,
                        fr_tensor **copy) {
    FR_LOCAL(mask);
    if (column->missing)
        FR_TRY(fr_tensor_to_array(column->missing, FR_BOOL, &mask));
    FR_TRY(fr_tensor_convert(column->values, FR_FLOAT64, NULL, copy));
    const uint8_t *missing = mask ? fr_tensor_data(mask) : NULL;
    double *values = x->values = fr_tensor_data(*copy);
    double from = low->value, to = high->value, least = to, greatest = from;
    x->count = 0;
    for (int64_t i = 0; i < column->values->count; i++) {
        double value = values[i];
        if (value >= from && value <= to && !(missing && missing[i])) {
            values[x->count++] = value;
            least = value < least ? value : least;
            greatest = value > greatest ? value : greatest;
        }
    }
    if (least > from)
        *low = fr_number_of(least);
    if (greatest < to)
        *high = fr_number_of(greatest);
    return FR_OK;
}

/* The same, for a device. Moments and sorting are still the CPU's, and so are integers that doubles
 * would round. */
static fr_status survey_device(const char *operation, const rule *chosen, const fr_column *column,
                               fr_number *low, fr_number *high, sample *x, fr_tensor **copy) {
    const fr_device *device = fr_tensor_device(column->values);
    bool are_inexact = fr_dtypes[column->values->view.dtype].size == 8 &&
                       column->values->view.dtype != FR_FLOAT64 &&
                       fmax(-low->value, high->value) >= 0x1p53;
    if (chosen->needs == VALUES || are_inexact) {
        if (fr_allow_fallback(device) != FR_OK)
            return fr_fail(FR_UNSUPPORTED, "%s: bins='%s': %s", operation, chosen->name,
                           fr_last_error());
        FR_TRY(fr_log_fallback("a named rule", device));
        return gather(column, low, high, x, copy);
    }
    x->on_device = (fr_sample_range){operation, column, low->value, high->value};
    FR_TRY(fr_count_within(&x->on_device, &x->count));
    double least, greatest;
    if (x->count == 0)
        return FR_OK;
    FR_TRY(fr_select_within(&x->on_device, 0, &least));
    FR_TRY(fr_select_within(&x->on_device, x->count - 1, &greatest));
    if (least > low->value)
        *low = fr_number_of(least);
    if (greatest < high->value)
        *high = fr_number_of(greatest);
    return FR_OK;
}

/* A plain number is compared with float samples in their type. */
static fr_number as_compared(fr_number end, fr_dtype dtype) {
    end.value = end.dtype ? end.value : narrow(dtype, end.value);
    return end;
}

fr_status fr_apply_rule(const char *operation, const char *name, const fr_column *samples,
                        fr_even_bins *bins) {
    const rule *chosen = find_rule(name);
    fr_dtype dtype = samples->values->view.dtype;
    bool are_integers = fr_dtypes[dtype].kind != FR_KIND_FLOAT;
    sample x = {
        .bins = bins, .dtype = fr_common_float(dtype, dtype), .count = samples->values->count};
    fr_number first = bins->low, last = bins->high;
    if (!bins->holds_ends && !fr_number_less(first, last)) {
        first.value -= bins->margin;
        last.value += bins->margin;
    }

    fr_number low = as_compared(first, x.dtype), high = as_compared(last, x.dtype);
    FR_LOCAL(copy);
    if (chosen->needs != COUNT || !bins->holds_ends || samples->missing || samples->nan_is_missing)
        FR_TRY(fr_tensor_device(samples->values)->is_cpu
                   ? gather(samples, &low, &high, &x, &copy)
                   : survey_device(operation, chosen, samples, &low, &high, &x, &copy));
    bins->count = 1;
    if (x.count == 0 || !fr_number_less(low, high))
        return FR_OK;
    int exponent = ilogb(fmax(fabs(low.value), fabs(high.value)));
    x.unit = abs(exponent) > 300 ? ldexp(1, (int)fr_min(-exponent, 1000)) : 1;
    x.spread = narrow(x.dtype, distance(low, high, x.unit));

    double width = chosen->width(&x);
    FR_TRY(x.status);
    if (!(width > 0))
        return FR_OK;
    fr_dtype arithmetic = fr_common_float(first.dtype, last.dtype);
    double count =
        narrow(arithmetic, distance(first, last, x.unit)) / (are_integers ? fmax(width, 1) : width);
    count = ceil(chosen->is_narrow ? narrow(fr_common_float(arithmetic, x.dtype), count) : count);
    if (!(count <= MOST_CHOSEN_BINS))
        return fr_fail(FR_ERROR_VALUE,
                       "%s: the rule '%s' asks for %.0f bins, which is more than 2^24; pass a "
                       "narrower range, or a number of bins",
                       operation, chosen->name, count);
    bins->count = (int64_t)fmax(count, 1);
    return FR_OK;
}
