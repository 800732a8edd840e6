#include "devices/cpu/histogram/locator.h"

#include <float.h>

#include "base/dtype.h"

enum {
    BLOCK = 512,
    MOST_FLOAT_SLOTS = 1 << 22, /* a float32 holds these and a half */
    ENTRIES_PER_THRESHOLD = 32,
    MOST_ENTRIES = 1 << 18,
    DOUBT = INT32_MIN
};

/* The thresholds in a ruler's type. */
typedef struct marks {
    const void *values;
    fr_dtype dtype;
    int32_t count;
    bool exact;    /* comparing in this type is right */
    bool integers; /* and so are the samples: the one before a threshold is 1 less */
} marks;

typedef struct mark_codes {
    int32_t own[BLOCK], earlier[BLOCK];
    const int32_t *before; /* no sample below the threshold has a higher code */
    int32_t count;
} mark_codes;

static double mark_at(const marks *all, int64_t index) {
    return fr_number_at(all->values, all->dtype, index).value;
}

static int bit_length(uint32_t value) {
    return value ? 32 - __builtin_clz(value) : 0;
}

static void measure_marks(const marks *all, const fr_ruler *ruler, int32_t start, int32_t end,
                          mark_codes *codes) {
    const fr_histogram_kernels *kernels = fr_cpu.kernels->histogram;
    const void *values = (const char *)all->values + (int64_t)start * fr_dtypes[all->dtype].size;
    codes->count = (int32_t)fr_min(BLOCK, end - start);
    codes->before = all->integers ? codes->earlier : codes->own;
    kernels->measure(ruler, values, codes->count, codes->own);
    if (!all->integers)
        return;
    union {
        float floats[BLOCK];
        double doubles[BLOCK];
    } less_one;
    if (all->dtype == FR_FLOAT32)
        for (int32_t i = 0; i < codes->count; i++)
            less_one.floats[i] = ((const float *)values)[i] - 1;
    else
        for (int32_t i = 0; i < codes->count; i++)
            less_one.doubles[i] = ((const double *)values)[i] - 1;
    kernels->measure(ruler, &less_one, codes->count, codes->earlier);
}

/* Aims `from` at the code `start`. Any rising ruler is right, so one that cannot be had gives way
 * to a useless one. */
static void set_slope(fr_ruler *ruler, double from, double start, double scale) {
    fr_dtype dtype = ruler->by_bits ? FR_FLOAT32 : ruler->dtype;
    ruler->scale = fr_round_to(dtype, scale);
    ruler->offset = fr_round_to(dtype, start - from * ruler->scale);
    if (!(ruler->scale > 0 && ruler->scale < INFINITY && isfinite(ruler->offset))) {
        ruler->scale = 1;
        ruler->offset = 0;
    }
}

/* Codes are slots in fixed point, and those that are clamped lie in the middle of theirs. */
static fr_ruler slot_ruler(fr_dtype dtype, int64_t thresholds, int64_t bins, double unit) {
    return (fr_ruler){.dtype = dtype,
                      .below = 0.5 * unit,
                      .bottom = 1.5 * unit,
                      .top = ((double)thresholds - 0.5) * unit,
                      .above = ((double)thresholds + 0.5) * unit,
                      .nan = ((double)bins + 2.5) * unit};
}

static void plan_identity(const fr_histogram_axis *axis, fr_locator *locator) {
    fr_dtype dtype = axis->bins < MOST_FLOAT_SLOTS ? FR_FLOAT32 : FR_FLOAT64;
    *locator =
        (fr_locator){.ruler = slot_ruler(dtype, axis->bins + 1, axis->bins, 1), .compared = dtype};
    locator->ruler.scale = locator->ruler.offset = 1;
    locator->ruler.last = (double)axis->bins - 1;
}

/* Succeeds if every inner threshold is within half a bin of an even spacing. The ruler compares
 * with the outer two itself, since data often piles up on them. */
static bool plan_arithmetic(const marks *all, int64_t bins, fr_locator *locator) {
    int32_t count = all->count;
    int fraction_bits = 30 - bit_length((uint32_t)bins + 3);
    if (!all->exact || count < 2 || fraction_bits < 2 ||
        (all->dtype == FR_FLOAT32 && bins >= MOST_FLOAT_SLOTS - 3))
        return false;
    double first = mark_at(all, 0), end = mark_at(all, count - 1);
    if (!(first < end))
        return false;
    int32_t unit = 1 << fraction_bits;
    fr_ruler ruler = slot_ruler(all->dtype, count, bins, unit);
    ruler.first = first;
    ruler.last = all->dtype == FR_FLOAT32 ? (double)nextafterf((float)end, -INFINITY)
                                          : nextafter(end, -INFINITY);
    set_slope(&ruler, first, unit, (double)unit * (count - 2) / (mark_at(all, count - 2) - first));

    int32_t own[2] = {unit, -unit}, before[2] = {unit, -unit};
    mark_codes codes;
    for (int32_t start = 1; start < count - 1; start += codes.count) {
        measure_marks(all, &ruler, start, count - 1, &codes);
        fr_cpu.kernels->histogram->deviate(codes.own, codes.count, (start + 1) * unit, unit, own);
        if (all->integers)
            fr_cpu.kernels->histogram->deviate(codes.before, codes.count, (start + 1) * unit, unit,
                                               before);
    }
    /* Past its place by `bias`, a code has surely passed a threshold; short of `low`, surely not.
     */
    int32_t low = own[0];
    int32_t bias = (int32_t)fr_max((all->integers ? before : own)[1] + 1, fr_min(low, 0));
    if (bias > unit / 2 || low <= -unit / 2)
        return false;
    locator->ruler = ruler;
    locator->bias = bias;
    locator->fraction_bits = fraction_bits;
    locator->window = (int32_t)fr_max(bias - low, 0);
    locator->steps = 1;
    return true;
}

static double rough_signed_bits(double value) {
    return copysign(fr_float_bits(fabsf((float)value)), value);
}

/* Spreads the finite thresholds over a table. */
static fr_ruler table_ruler(const marks *all, int32_t entries, bool by_bits) {
    fr_ruler ruler = {.dtype = all->dtype,
                      .by_bits = by_bits,
                      .scale = 1,
                      .top = entries - 1,
                      .first = -INFINITY,
                      .last = INFINITY,
                      .nan = entries};
    int32_t first = 0, last = all->count - 1;
    if (entries < 4 || last < 1)
        return ruler;
    while (first < last && (mark_at(all, first) == -INFINITY || mark_at(all, first) == -0x1p63))
        first++;
    while (first < last && mark_at(all, last) == INFINITY)
        last--;
    double from = mark_at(all, first), to = mark_at(all, last);
    if (by_bits) {
        from = rough_signed_bits(from);
        to = rough_signed_bits(to);
    }
    set_slope(&ruler, from, 1.5, (entries - 3) / 2.0 / (to / 2 - from / 2));
    return ruler;
}

/* Returns the most thresholds that one code leaves in doubt. `table` may be NULL. */
static int32_t fill_table(const marks *all, const fr_ruler *ruler, int32_t *table) {
    int32_t filled = 0, crowded_code = -1, crowd = 0, most = 0;
    mark_codes codes;
    for (int32_t start = 0; start < all->count; start += codes.count) {
        measure_marks(all, ruler, start, all->count, &codes);
        for (int32_t i = 0; i < codes.count; i++) {
            int32_t code = codes.before[i];
            while (table && filled <= code)
                table[filled++] = start + i;
            if (codes.own[i] != code)
                continue;
            crowd = code == crowded_code ? crowd + 1 : 1;
            crowded_code = code;
            most = crowd > most ? crowd : most;
            if (table)
                table[code] |= DOUBT;
        }
    }
    while (table && filled <= ruler->top)
        table[filled++] = all->count;
    return most;
}

static void plan_search(const marks *all, int32_t entries, int32_t *table, fr_locator *locator) {
    locator->table = table;
    locator->ruler = table_ruler(all, entries, false);
    if (entries == 1) {
        table[0] = DOUBT;
        locator->steps = bit_length((uint32_t)all->count);
        return;
    }
    locator->steps = bit_length((uint32_t)fill_table(all, &locator->ruler, table));
    fr_ruler logarithmic = table_ruler(all, entries, true);
    if (locator->steps > 1 &&
        bit_length((uint32_t)fill_table(all, &logarithmic, NULL)) < locator->steps) {
        locator->ruler = logarithmic;
        locator->steps = bit_length((uint32_t)fill_table(all, &logarithmic, table));
    }
}

/* Rounding keeps integers on their side of any threshold that it holds along with its neighbour.
 * INT64_MIN is below them all. */
static fr_dtype type_for_integers(const fr_histogram_axis *axis, fr_dtype dtype, bool *exact) {
    int64_t first = 0, last = axis->threshold_count - 1;
    while (first <= last && dtype == FR_INT64 &&
           ((const int64_t *)axis->thresholds)[first] == INT64_MIN)
        first++;
    double largest = first > last ? 0
                                  : fmax(fabs(fr_number_at(axis->thresholds, dtype, first).value),
                                         fabs(fr_number_at(axis->thresholds, dtype, last).value));
    *exact = largest < 0x1p53;
    /* Well short of 2^24, so that the ruler's own rounding seldom leaves a doubt. */
    return largest < 0x1p20 ? FR_FLOAT32 : FR_FLOAT64;
}

void fr_plan_locator(const fr_histogram_axis *axis, int64_t samples, fr_arena *arena,
                     fr_locator *locator) {
    if (!axis->thresholds) {
        if (arena->base)
            plan_identity(axis, locator);
        return;
    }
    fr_dtype dtype = fr_compared_dtype(axis->samples->dtype);
    marks all = {axis->thresholds, dtype, (int32_t)axis->threshold_count, true, false};
    /* With few samples and many thresholds, a plain search is quicker than any preparing. */
    bool prepares = samples * 32 > all.count;
    int64_t entries =
        fr_min(fr_min(ENTRIES_PER_THRESHOLD * (int64_t)all.count, MOST_ENTRIES), samples);
    if (!prepares || entries < 4)
        entries = 1;
    int32_t *table = fr_arena_take(arena, entries + 1, sizeof *table);
    bool converts = fr_dtypes[dtype].kind != FR_KIND_FLOAT;
    void *converted = fr_arena_take(arena, converts && prepares ? all.count : 0, sizeof(double));
    if (!arena->base)
        return;

    if (converts) {
        all = (marks){converted, FR_FLOAT64, all.count, false, false};
        if (prepares) {
            all.dtype = type_for_integers(axis, dtype, &all.exact);
            all.integers = all.exact;
            fr_cpu.kernels->cast(fr_span_of_array(converted, all.dtype),
                                 fr_span_of_array(axis->thresholds, dtype), all.count);
        }
    }
    *locator = (fr_locator){.compared = all.exact ? all.dtype : dtype,
                            .threshold_count = all.count,
                            .thresholds = all.exact ? all.values : axis->thresholds};
    if (prepares && plan_arithmetic(&all, axis->bins, locator))
        return;
    table[entries] = (int32_t)(axis->bins + 2);
    plan_search(&all, (int32_t)entries, table, locator);
}
