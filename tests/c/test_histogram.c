/* Histograms through the C API, on every variant, against comparison in long double. */
#include "support.h"

#include "base/dtype.h"

static long double value_at(const fr_tensor *tensor, int64_t index) {
    fr_tensor *element;
    fr_number number;
    OK(fr_tensor_select(tensor, 0, index, &element));
    OK(fr_tensor_item(element, &number));
    fr_tensor_release(element);
    return (long double)number.value + number.excess;
}

static int64_t exact_slot(long double x, const double *edges, int64_t bins) {
    int64_t slot = 0;
    while (slot <= bins && (slot < bins ? edges[slot] <= x : edges[slot] < x))
        slot++;
    return slot;
}

/* On the edges, beside them, between them and beyond them, in memory that ends at a guard page. */
static fr_tensor *samples_near(const double *edges, int64_t bins, fr_dtype dtype, int64_t count) {
    double *x = fenced((size_t)count * sizeof *x);
    for (int64_t i = 0; i < count; i++) {
        double edge = edges[random_in(0, bins)], way = random_in(0, 1) ? INFINITY : -INFINITY;
        const double choices[] = {edge,
                                  nextafter(edge, way),
                                  (double)nextafterf((float)edge, (float)way),
                                  edge + random_normal(),
                                  edge * random_normal(),
                                  way,
                                  NAN};
        x[i] = i > 0 && i >= count / 2 ? x[i - 1]
                                       : choices[random_in(0, 99) % (random_in(0, 9) ? 5 : 7)];
    }
    fr_tensor *doubles = wrap(x, FR_FLOAT64, SHAPE(count));
    fr_tensor *samples = wrap(fenced((size_t)count * fr_dtype_size(dtype)), dtype, SHAPE(count));
    OK(fr_tensor_copy(doubles, samples));
    fr_tensor_release(doubles);
    return samples;
}

static double *random_edges(int64_t bins, int kind) {
    double *edges = fenced((size_t)(bins + 1) * sizeof *edges);
    double start = (double)random_in(-50, 50), step = kind == 0 ? 1 : exp(3.0 * random_normal());
    for (int64_t i = 0; i <= bins; i++)
        edges[i] = kind < 2    ? start + (double)i * step
                   : kind == 2 ? (i ? edges[i - 1] : start) + (double)random_in(0, 3) * step / 3
                   : kind == 3 ? step * pow(1.3, (double)i)
                               : 0x1p60 + 1024 * (double)i;
    return edges;
}

static void expect_state(fr_histogram_state *histogram, const fr_tensor *samples, int64_t fills) {
    fr_tensor *edges, *values;
    int64_t nans;
    OK(fr_histogram_edges(histogram, 0, &edges));
    OK(fr_histogram_read(histogram, FR_HISTOGRAM_VALUES, true, &values));
    OK(fr_histogram_nan_count(histogram, &nans));
    int64_t bins = fr_tensor_size(edges) - 1, *left = fr_tensor_data(values);
    for (int64_t i = 0; i < fr_tensor_size(samples); i++) {
        long double x = value_at(samples, i);
        *(isnan(x) ? &nans : &left[exact_slot(x, fr_tensor_data(edges), bins)]) -= fills;
    }
    assert_int_equal(nans, 0);
    for (int64_t slot = 0; slot < bins + 2; slot++)
        EXPECT(left[slot] == 0, "%s: slot %d is off by %d", fr_dtype_name(fr_tensor_dtype(samples)),
               (int)slot, (int)left[slot]);
    fr_tensor_release(edges);
    fr_tensor_release(values);
}

TEST(every_type_and_kind_of_edges) {
    for (fr_dtype dtype = FR_BOOL; dtype <= FR_FLOAT64; dtype++) {
        for (int trial = 0; trial < 10; trial++, free_fenced()) {
            int64_t bins = random_in(1, 90), count = random_in(1, trial < 5 ? 40 : 4500);
            double *places = random_edges(bins, trial % 5);
            fr_tensor *edges = wrap(places, FR_FLOAT64, SHAPE(bins + 1));
            fr_column column = {.values = samples_near(places, bins, dtype, count)};
            fr_histogram_state *histogram;
            OK(fr_histogram_create(1, &(fr_bins){.edges = edges}, NULL, &histogram));
            OK(fr_histogram_fill(histogram, &column, NULL));
            expect_state(histogram, column.values, 1);

            fr_tensor *counts, *same_edges, *values;
            OK(fr_histogram(&column, &(fr_bins){.edges = edges}, NULL, &counts, &same_edges));
            OK(fr_histogram_read(histogram, FR_HISTOGRAM_VALUES, false, &values));
            assert_memory_equal(fr_tensor_data(counts), fr_tensor_data(values),
                                (size_t)bins * sizeof(int64_t));
            fr_tensor *used[] = {counts, same_edges, values, edges, (fr_tensor *)column.values};
            for (size_t i = 0; i < FR_COUNT_OF(used); i++)
                fr_tensor_release(used[i]);
            fr_histogram_release(histogram);
        }
    }
}

/* Each way of sharing out the work, with tables that are just big enough. */
TEST(rows_and_large_tables) {
    enum { ROWS = 24, LENGTH = 1100 };
    OK(fr_set_num_threads(3));
    uint16_t *x = fenced(sizeof *x * ROWS * LENGTH * 4);
    const int64_t tops[] = {3, 700, 65535};
    for (size_t t = 0; t < 3 * FR_COUNT_OF(tops); t++) {
        int64_t top = tops[t / 3], way = (int64_t)t % 3;
        int64_t shape[] = {way == 1 ? LENGTH : ROWS * (way == 2 ? 4 : 1), way == 1 ? ROWS : LENGTH};
        for (int64_t i = 0; i < shape[0] * shape[1]; i++)
            x[i] = (uint16_t)(i == 0 ? top : random_in(0, top));
        fr_column column = {.values = wrap(x, FR_UINT16, 2, shape)};
        fr_histogram_options options = FR_OPTIONS(fr_histogram_options);
        options.axes = way == 0 ? (int[]){-1} : (int[]){0, 1};
        options.axis_count = way == 2 ? 2 : 1;
        fr_tensor *counts;
        OK(fr_bincount(&column, 0, &options, &counts));
        int64_t *left = fr_tensor_data(counts);
        for (int64_t i = 0; i < shape[0] * shape[1]; i++)
            left[(way == 0 ? i / LENGTH : way == 1 ? i % ROWS : 0) * (top + 1) + x[i]]--;
        for (int64_t i = 0; i < fr_tensor_size(counts); i++)
            EXPECT(left[i] == 0, "case %d: cell %d is off", (int)t, (int)i);
        fr_tensor_release(counts);
        fr_tensor_release((fr_tensor *)column.values);
    }
    free_fenced();
}

TEST(doubling_keeps_every_sample_in_its_bin) {
    enum { BINS = 12, COUNT = 200 };
    double x[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = i % 2 ? (double)random_in(0, BINS) / BINS : (double)random_in(0, 999) / 999;
    x[0] = 1;
    fr_column column = {.values = wrap(x, FR_FLOAT64, SHAPE(COUNT))};
    fr_histogram_state *histogram;
    fr_bins bins = {.count = BINS, .range = (fr_number[]){{.value = 0}, {.value = 1}}};
    OK(fr_histogram_create(1, &bins, NULL, &histogram));
    const fr_growth growths[] = {FR_GROW_UP, FR_GROW_DOWN, FR_GROW_BOTH_WAYS};
    const double ranges[][2] = {{0, 2}, {-2, 2}, {-4, 4}};
    for (int i = 0; i < 3; i++) {
        OK(fr_histogram_fill(histogram, &column, NULL));
        OK(fr_histogram_double_range(histogram, 0, growths[i]));
        expect_state(histogram, column.values, i + 1);
        fr_tensor *edges;
        OK(fr_histogram_edges(histogram, 0, &edges));
        for (int e = 0; e <= BINS; e++)
            assert_true(fabsl(value_at(edges, e) -
                              (ranges[i][0] + (ranges[i][1] - ranges[i][0]) * e / BINS)) < 1e-14);
        fr_tensor_release(edges);
    }
    x[0] = 5;
    OK(fr_histogram_fill(histogram, &column, NULL));
    FAILS(fr_histogram_double_range(histogram, 0, FR_GROW_UP), FR_ERROR_VALUE, "places are lost");
    OK(fr_histogram_double_range(histogram, 0, FR_GROW_DOWN));
    fr_histogram_release(histogram);

    bins.count = 6;
    OK(fr_histogram_create(1, &bins, NULL, &histogram));
    FAILS(fr_histogram_double_range(histogram, 0, FR_GROW_BOTH_WAYS), FR_ERROR_VALUE,
          "multiple of 4");
    fr_histogram_release(histogram);
    fr_tensor_release((fr_tensor *)column.values);
}

TEST(bad_arguments) {
    fr_column column = {.values = wrap((float[]){1, 2}, FR_FLOAT32, SHAPE(2))};
    fr_bins bins = {.count = 2};
    fr_tensor *counts = NULL, *edges = NULL;
    FAILS(fr_histogram(NULL, &bins, NULL, &counts, &edges), FR_ERROR_VALUE,
          "samples must not be NULL");
    FAILS(fr_histogram(&(fr_column){0}, &bins, NULL, &counts, &edges), FR_ERROR_VALUE,
          "values must not");
    FAILS(fr_histogram(&column, NULL, NULL, &counts, &edges), FR_ERROR_VALUE,
          "bins must not be NULL");
    FAILS(fr_histogram(&column, &bins, NULL, &counts, NULL), FR_ERROR_VALUE,
          "edges must not be NULL");
    FAILS(fr_histogram(&column, &bins, &(fr_histogram_options){0}, &counts, &edges), FR_ERROR_VALUE,
          "FR_OPTIONS");
    FAILS(fr_histogramdd(65, &column, &bins, NULL, &counts, &edges), FR_ERROR_VALUE, "not 65");
    FAILS(fr_histc(&column, 2, (fr_number[]){{0, 0, 99}, {1, 0, 0}}, NULL, &counts), FR_ERROR_TYPE,
          "99");
    column.missing = column.values;
    FAILS(fr_histc(&column, 2, NULL, NULL, &counts), FR_ERROR_TYPE, "mask must be bool");
    assert_true(!counts && !edges);
    fr_tensor_release((fr_tensor *)column.values);
}

static int run_group(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_kind_of_edges),
        cmocka_unit_test(rows_and_large_tables),
        cmocka_unit_test(doubling_keeps_every_sample_in_its_bin),
        cmocka_unit_test(bad_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void) {
    return for_each_variant(run_group);
}
