/* Extremes and histograms, against plain comparisons and the CPU. */
#include "trial.h"

enum { SAMPLES = 3001 };

static void check_extent(fr_queue *queue, int variant) {
    (void)variant;
    const fr_dtype dtypes[] = {FR_INT16, FR_UINT64, FR_FLOAT32, FR_FLOAT64};
    const int64_t counts[] = {1, 300, 70001};
    for (int i = 0; i < COUNT_OF(dtypes) * COUNT_OF(counts); i++) {
        fr_dtype dtype = dtypes[i / COUNT_OF(counts)];
        int64_t count = counts[i % COUNT_OF(counts)];
        about("%lld of %s", (long long)count, fr_dtype_name(dtype));
        double *values,
            ends[] = {dtype == FR_UINT64 ? 1 : -30000, dtype == FR_INT16 ? 30000 : 1e19};
        fr_tensor *wide = make_doubles(1, &count, &values), **got = tensor_slot();
        for (int64_t k = 0; k < count; k++)
            values[k] = 2 + 1000 * uniform();
        values[0] = ends[0];
        values[count - 1] = ends[1];
        ends[0] = values[0];
        must(fr_column_extremes(&(fr_column){.values = convert(wide, dtype, queue)}, got));
        expect_same(*got, make_vector(dtype, 2, ends));
    }
    about("NaN, and a mask");
    fr_column column = {.values =
                            place(make_vector(FR_FLOAT32, 4, (double[]){2, NAN, -9, 5}), queue)};
    fr_tensor **with_nan = tensor_slot(), **without = tensor_slot();
    must(fr_column_extremes(&column, with_nan));
    expect_same(*with_nan, make_vector(FR_FLOAT32, 2, (double[]){NAN, NAN}));
    column.missing = place(make_vector(FR_BOOL, 4, (double[]){0, 0, 1, 0}), queue);
    column.nan_is_missing = true;
    must(fr_column_extremes(&column, without));
    expect_same(*without, make_vector(FR_FLOAT32, 2, (double[]){2, 5}));
}

/* Samples on each edge and beside it, among random ones and specials. */
static fr_tensor *make_samples(fr_dtype dtype, const double *edges, int64_t bins) {
    const double specials[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-44, -1e-44};
    double *values;
    fr_tensor *wide = make_doubles(SHAPE(SAMPLES), &values);
    for (int i = 0; i < SAMPLES; i++) {
        double edge = edges[(int64_t)(uniform() * (double)(bins + 1))],
               towards = i % 2 ? INFINITY : -INFINITY;
        values[i] = i < COUNT_OF(specials) ? specials[i]
                    : i % 3 == 0           ? edge
                    : i % 3 == 1           ? 40 * normal()
                    : dtype == FR_FLOAT64  ? nextafter(edge, towards)
                                           : (double)nextafterf((float)edge, (float)towards);
    }
    return convert(wide, dtype, NULL);
}

static fr_tensor *count_plainly(const fr_tensor *samples, const fr_tensor *weights,
                                const double *edges, int64_t bins) {
    double *sums;
    fr_tensor *result = make_doubles(1, &bins, &sums);
    const double *x = doubles_of(samples), *w = weights ? doubles_of(weights) : NULL;
    for (int i = 0; i < SAMPLES; i++) {
        int64_t low = 0;
        for (int64_t high = bins; high - low > 1;) {
            int64_t middle = (low + high) / 2;
            *(x[i] >= edges[middle] ? &low : &high) = middle;
        }
        if (x[i] >= edges[0] && x[i] <= edges[bins])
            sums[low] += w ? w[i] : 1;
    }
    return result;
}

static void count_with(fr_queue *queue, fr_dtype dtype, int64_t bins, bool is_even,
                       fr_dtype weight_dtype) {
    about("%s in %lld %s bins", fr_dtype_name(dtype), (long long)bins, is_even ? "even" : "uneven");
    double *edges;
    fr_tensor *wide = make_doubles(SHAPE(bins + 1), &edges), **counts = tensor_slot();
    for (int64_t i = 0; i <= bins; i++)
        edges[i] = 100 * pow(2 * (double)i / (double)bins - 1, is_even ? 1 : 5);
    fr_tensor *samples = make_samples(dtype, edges, bins);
    fr_tensor *weights = weight_dtype ? make_normal(weight_dtype, 1e12, SHAPE(SAMPLES)) : NULL;
    fr_histogram_options options = {sizeof options, .weights.values = place(weights, queue)};
    must(fr_histogram(&(fr_column){.values = place(samples, queue)}, &(fr_bins){.edges = wide},
                      &options, counts, tensor_slot()));
    expect_close(*counts, count_plainly(samples, weights, edges, bins),
                 weight_dtype == FR_FLOAT32 ? 1e-12 : 0);
}

static void check_counts(fr_queue *queue, int variant) {
    const int64_t bins[] = {1, 22, 256, 70000};
    for (int i = 0; i < 2 * COUNT_OF(bins); i++)
        count_with(queue, (fr_dtype)variant, bins[i / 2], i % 2 == 0, FR_DTYPE_DEFAULT);
}

static void check_weights(fr_queue *queue, int variant) {
    count_with(queue, FR_FLOAT32, 50, true, (fr_dtype)variant);
    count_with(queue, FR_FLOAT32, 70000, true, (fr_dtype)variant);
}

/* Strided columns of two types with a mask, and then a histogram for each index of an axis. */
static fr_tensor *count_in_parts(fr_queue *queue, const fr_tensor *pairs, const fr_tensor *integers,
                                 const fr_tensor *mask, bool by_axis) {
    fr_tensor *own = place(pairs, queue), **counts = tensor_slot(), *edges[3];
    fr_column columns[] = {{.values = select_index(own, 2, 0), .missing = place(mask, queue)},
                           {.values = place(integers, queue)},
                           {.values = select_index(own, 2, 1)}};
    const fr_number range[] = {{.value = -2}, {.value = 2}};
    const fr_bins bins[] = {{5, .range = range}, {4, .range = range}, {3, .range = range}};
    fr_histogram_options options = {sizeof options, .axes = by_axis ? &(int){0} : NULL,
                                    .axis_count = 1, .keeps_integers = true};
    must(fr_histogramdd(3, columns, bins, &options, counts, edges));
    for (int i = 0; i < 3; i++)
        fr_tensor_release(edges[i]);
    return *counts;
}

static void check_dimensions(fr_queue *queue, int variant) {
    fr_tensor *pairs = make_normal(FR_FLOAT32, 1.5, SHAPE(400, 6, 2)),
              *integers = make_normal(FR_INT16, 2, SHAPE(400, 6));
    fr_tensor *mask = convert(make_normal(FR_INT8, 0.8, SHAPE(400, 6)), FR_BOOL, NULL);
    expect_same(count_in_parts(queue, pairs, integers, mask, variant),
                count_in_parts(NULL, pairs, integers, mask, variant));
}

static void check_bincount(fr_queue *queue, int variant) {
    (void)variant;
    fr_tensor *samples = make_normal(FR_UINT8, 60, SHAPE(SAMPLES)), **got = tensor_slot(),
              **expected = tensor_slot();
    must(fr_bincount(&(fr_column){.values = place(samples, queue)}, 300, NULL, got));
    must(fr_bincount(&(fr_column){.values = samples}, 300, NULL, expected));
    expect_same(*got, *expected);
}

/* The counts start just under 2^32, to see them carry. */
static void check_state(fr_queue *queue, int variant) {
    const double edges[] = {-50, 0, 1, 50}, start[] = {0, 0x1p32 - 3, 0, 0x1p33 - 1, 7};
    fr_tensor *samples = make_samples(FR_FLOAT32, edges, 3),
              *weights = make_normal((fr_dtype)variant, 9, SHAPE(SAMPLES)), **parts[2][3];
    int64_t nans[2];
    for (int side = 0; side < 2; side++) {
        fr_queue *own = side ? queue : NULL;
        fr_histogram_state **state = state_slot();
        fr_column column = {.values = place(samples, own)};
        must(fr_histogram_create(1, &(fr_bins){.edges = make_vector(FR_FLOAT64, 4, edges)}, own,
                                 state));
        must(fr_histogram_load(*state, make_vector(FR_INT64, 5, start),
                               make_vector(FR_INT64, 5, start), 0));
        must(fr_histogram_fill(*state, &column, NULL));
        must(fr_histogram_read(*state, FR_HISTOGRAM_VALUES, true, parts[side][0] = tensor_slot()));
        must(fr_histogram_fill(*state, &column, &(fr_column){.values = place(weights, own)}));
        must(fr_histogram_read(*state, FR_HISTOGRAM_VALUES, true, parts[side][1] = tensor_slot()));
        must(fr_histogram_read(*state, FR_HISTOGRAM_VARIANCES, true,
                               parts[side][2] = tensor_slot()));
        must(fr_histogram_nan_count(*state, &nans[side]));
    }
    for (int part = 0; part < 3; part++)
        expect_close(*parts[1][part], *parts[0][part], part ? 1e-12 : 0);
    if (nans[1] != 2)
        fail("%lld samples were NaN, not 2", (long long)nans[1]);
}

const check histogram_checks[] = {
    {"extent", "exact", check_extent, 0},
    {"histogram.float32", "exact", check_counts, FR_FLOAT32},
    {"histogram.float64", "exact", check_counts, FR_FLOAT64},
    {"histogram.float16", "exact", check_counts, FR_FLOAT16},
    {"histogram.int16", "exact", check_counts, FR_INT16},
    {"histogram.weights", "1e-12 of the largest", check_weights, FR_FLOAT32},
    {"histogram.int_weights", "exact", check_weights, FR_INT64},
    {"histogram.dimensions", "exact", check_dimensions, false},
    {"histogram.axis", "exact", check_dimensions, true},
    {"histogram.bincount", "exact", check_bincount, 0},
    {"histogram.state", "exact; weights 1e-12", check_state, FR_FLOAT32},
    {"histogram.int_state", "exact; squares 1e-12", check_state, FR_INT16},
    {0},
};
