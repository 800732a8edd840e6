/* Whole layers through the C API, against double precision, on every variant. */
#include "support.h"

static double relative_error(const float *x, const float *w, const float *y, int64_t m, int64_t k,
                             int64_t n) {
    double wrong = 0, size = 0;
    for (int64_t row = 0; row < m; row++) {
        for (int64_t column = 0; column < n; column++) {
            double truth = 0;
            for (int64_t i = 0; i < k; i++)
                truth += (double)x[row * k + i] * w[column * k + i];
            wrong += pow(y[row * n + column] - truth, 2);
            size += truth * truth;
        }
    }
    return wrong == 0 ? 0 : sqrt(wrong / size);
}

static double error_of(float *x, float *w, int64_t m, int64_t k, int64_t n) {
    fr_linear *layer = make_layer(w, n, k);
    float *y = fenced_normals(m * n);
    apply(layer, x, m, y);
    fr_linear_release(layer);
    return relative_error(x, w, y, m, k, n);
}

static float *repeat(const float *pattern, int64_t length, int64_t times) {
    float *values = fenced((size_t)(length * times) * sizeof *values);
    for (int64_t i = 0; i < length * times; i++)
        values[i] = pattern[i % length];
    return values;
}

TEST(rows_that_other_libraries_get_wrong) {
    const struct {
        float x[2], w[2];
        int64_t most_repeats;
    } cases[] = {
        {{120, 120}, {100, 100}, 400},
        {{0.25F, 0.25F}, {1, 1}, 400},
        {{1000, 0}, {1, 1}, 400},
        {{1, 1}, {0, 0.1F}, 400},
        {{0, 0}, {1, 1}, 400},
        {{1, 1}, {0, 0}, 400},
        {{1, 1}, {1, 1}, 100000},
        {{1e-38F, 1e-38F}, {1e30F, 1e30F}, 400},
        {{1e30F, 1e30F}, {1e-38F, 1e-38F}, 400},
        {{3e38F, -3e38F}, {1e-30F, -1e-30F}, 400},
        {{1000, 1}, {0, 1}, 400},
        {{1e30F, 1e-30F}, {0, 1}, 400},
    };
    for (size_t i = 0; i < FR_COUNT_OF(cases); i++) {
        /* The first is small enough to be multiplied in floats, and the others are not. */
        int64_t repeats[] = {1, 1, 32, cases[i].most_repeats};
        int64_t columns[] = {1, 4112, 144, 1};
        for (int r = 0; r < 4; r++, free_fenced()) {
            double error = error_of(repeat(cases[i].x, 2, repeats[r]),
                                    repeat(cases[i].w, 2, repeats[r] * columns[r]), 1,
                                    2 * repeats[r], columns[r]);
            EXPECT(error <= 0.01, "case %zu x %d is off by %g", i, (int)repeats[r], error);
        }
    }
}

TEST(outliers_do_not_erase_the_rest) {
    enum { M = 2, K = 768, N = 512 };
    const struct {
        int count;
        float factor;
        double most_error;
    } cases[] = {
        {0, 1, 0.013}, {4, 30, 0.015}, {8, 3000, 0.015}, {20, 300, 0.025}, {200, 300, 0.025}};
    for (size_t i = 0; i < 2 * FR_COUNT_OF(cases); i++, free_fenced()) {
        float *x = fenced_normals((int64_t)M * K), *w = fenced_normals((int64_t)N * K);
        for (int64_t j = 0; j < cases[i / 2].count; j++) {
            int64_t feature = j * 131 % K;
            for (int64_t row = 0; row < M; row++)
                x[row * K + feature] *= cases[i / 2].factor;
            for (int64_t row = 0; row < N && i % 2; row++)
                w[row * K + feature] = 0;
        }
        double error = error_of(x, w, M, K, N);
        EXPECT(error <= cases[i / 2].most_error, "case %zu is off by %g", i, error);
    }
}

/* Rows that take each path: ordinary, a few outliers, many, extreme, and not finite. */
static float *mixed_rows(int64_t m, int64_t k) {
    float *x = fenced_normals(m * k);
    for (float *row = x; row < x + m * k; row += k) {
        int64_t style = random_in(0, 5);
        for (int64_t i = 0; i < k; i++)
            row[i] *= style == 1 && i % 97 == 0  ? 500
                      : style == 2 && i % 3 == 0 ? 300
                      : style == 3               ? 1e-35F
                                                 : 1;
        if (style == 4)
            row[random_in(0, k - 1)] = random_in(0, 1) ? NAN : INFINITY;
    }
    return x;
}

TEST(a_row_depends_on_itself_alone) {
    for (int trial = 0; trial < 8; trial++, free_fenced()) {
        int64_t m = random_in(1, trial ? 40 : 300), k = random_in(1, 400), n = random_in(1, 200);
        float *x = mixed_rows(m, k), *w = fenced_normals(n * k);
        for (int64_t i = 0; i < n * k; i++)
            w[i] *= k > 1 && i % k % 3 == 0 ? 0 : 1000;
        fr_linear *layer = make_layer(w, n, k);
        float *together = fenced_normals(m * n), *alone = fenced_normals(n);
        OK(fr_set_num_threads((int)random_in(1, 5)));
        apply(layer, x, m, together);
        OK(fr_set_num_threads(1));
        for (int64_t row = 0; row < m; row++) {
            apply(layer, x + row * k, 1, alone);
            assert_memory_equal(alone, together + row * n, (size_t)n * sizeof *alone);
            double error = relative_error(x + row * k, w, alone, 1, k, n);
            for (int64_t column = 0; column < n; column++)
                assert_true(isnan(error) == isnan(alone[column]));
            EXPECT(n < 30 || !(error > 0.03), "row %d is off by %g", (int)row, error);
        }
        fr_linear_release(layer);
    }
}

TEST(int8_weights_are_kept_exactly) {
    enum { N = 38, K = 67 };
    int8_t codes[N * K];
    for (int i = 0; i < N * K; i++)
        codes[i] = (int8_t)random_in(-128, 127);
    fr_tensor *weight = wrap(codes, FR_INT8, SHAPE(N, K));
    fr_tensor *maximum = wrap(&(float){127}, FR_FLOAT32, 0, NULL);
    fr_linear_options options = FR_OPTIONS(fr_linear_options);
    options.weight_max = maximum;
    options.activation = FR_ACTIVATION_SWISH_GLU;
    fr_linear *layer, *moved;
    fr_tensor *back;
    OK(fr_linear_create(weight, &options, &layer));
    OK(fr_linear_to_queue(layer, NULL, &moved));
    OK(fr_linear_dequantize(moved, &back));
    assert_int_equal(fr_linear_out_features(moved), N / 2);
    for (int i = 0; i < N * K; i++)
        assert_true(((float *)fr_tensor_data(back))[i] == codes[i]);
    fr_tensor_release(weight);
    fr_tensor_release(maximum);
    fr_tensor_release(back);
    fr_linear_release(layer);
    fr_linear_release(moved);
}

TEST(empty_sizes) {
    for (int sizes = 0; sizes < 8; sizes++, free_fenced()) {
        int64_t m = sizes & 1, k = sizes >> 1 & 1, n = sizes >> 2;
        assert_true(error_of(fenced_normals(m * k), fenced_normals(n * k), m, k, n) < 1e-6);
    }
}

TEST(bad_arguments_are_errors) {
    float numbers[6] = {0};
    fr_linear *layer = make_layer(numbers, 2, 3), *made = NULL;
    fr_tensor *x = wrap(numbers, FR_FLOAT32, SHAPE(3, 2)), *y = NULL;
    FAILS(fr_linear_apply(layer, x, NULL, NULL, &y), FR_ERROR_VALUE,
          "linear: x has 2 features in its last axis, but the weight [2, 3] expects 3");
    FAILS(fr_linear_apply(NULL, x, NULL, NULL, &y), FR_ERROR_VALUE, "layer");
    FAILS(fr_linear_apply(layer, NULL, NULL, NULL, &y), FR_ERROR_VALUE, "x must not be NULL");
    FAILS(fr_linear_create(NULL, NULL, &made), FR_ERROR_VALUE, "weight must not be NULL");
    fr_linear_options options = {0};
    FAILS(fr_linear_create(x, &options, &made), FR_ERROR_VALUE, "FR_OPTIONS");
    options = FR_OPTIONS(fr_linear_options);
    options.activation = (fr_activation)7;
    FAILS(fr_linear_create(x, &options, &made), FR_ERROR_VALUE, "activation number 7");
    numbers[3] = NAN;
    FAILS(fr_linear_create(x, NULL, &made), FR_ERROR_VALUE, "weight[1, 1] is NaN");
    assert_true(!made && !y);
    fr_tensor_release(x);
    fr_linear_release(layer);
}

static int run_group(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_that_other_libraries_get_wrong),
        cmocka_unit_test(outliers_do_not_erase_the_rest),
        cmocka_unit_test(a_row_depends_on_itself_alone),
        cmocka_unit_test(int8_weights_are_kept_exactly),
        cmocka_unit_test(empty_sizes),
        cmocka_unit_test(bad_arguments_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void) {
    return for_each_variant(run_group);
}
