/* Every type of input, weight and result with every activation, against double precision, on every
 * variant. Python's tests do the same, but cannot reach the emulated ones. */
#include "support.h"

static double sigmoid(double v) {
    return 1 / (1 + exp(-v));
}

static double activate(fr_activation activation, double v, double partner) {
    const double values[FR_ACTIVATION_END] = {
        [FR_ACTIVATION_NONE] = v,
        [FR_ACTIVATION_RELU] = fmax(v, 0),
        [FR_ACTIVATION_SIGMOID] = sigmoid(v),
        [FR_ACTIVATION_TANH] = tanh(v),
        [FR_ACTIVATION_GELU] = v * erfc(-v / sqrt(2)) / 2,
        [FR_ACTIVATION_LEAKY_RELU] = v < 0 ? 0.01 * v : v,
        [FR_ACTIVATION_ELU] = v < 0 ? expm1(v) : v,
        [FR_ACTIVATION_EXP] = exp(v),
        [FR_ACTIVATION_HARD_SWISH] = v * fmin(fmax(v + 3, 0), 6) / 6,
        [FR_ACTIVATION_HARD_SIGMOID] = fmin(fmax(0.2 * v + 0.5, 0), 1),
        [FR_ACTIVATION_SWISH] = v * sigmoid(v),
        [FR_ACTIVATION_RELU6] = fmin(fmax(v, 0), 6),
        [FR_ACTIVATION_GELU_TANH] = v / 2 * (1 + tanh(sqrt(2 / M_PI) * (v + 0.044715 * v * v * v))),
        [FR_ACTIVATION_QUICK_GELU] = v * sigmoid(1.702 * v),
        [FR_ACTIVATION_MISH] = v * tanh(log1p(exp(v))),
        [FR_ACTIVATION_SWISH_GLU] = v * sigmoid(v) * partner,
    };
    return values[activation];
}

static fr_tensor *kept[32];
static int kept_count;

static fr_tensor *keep(fr_tensor *tensor) {
    return kept[kept_count++] = tensor;
}

static void release_all(void) {
    while (kept_count > 0)
        fr_tensor_release(kept[--kept_count]);
    free_fenced();
}

/* In memory that ends at a guard page. */
static fr_tensor *matrix(const float *values, int64_t rows, int64_t columns, fr_dtype dtype) {
    fr_tensor *made =
        wrap(fenced((size_t)(rows * columns) * fr_dtype_size(dtype)), dtype, SHAPE(rows, columns));
    OK(fr_tensor_copy(keep(wrap((float *)values, FR_FLOAT32, SHAPE(rows, columns))), keep(made)));
    return made;
}

static const float *floats_of(const fr_tensor *tensor) {
    fr_tensor *floats;
    OK(fr_tensor_convert(tensor, FR_FLOAT32, NULL, &floats));
    return fr_tensor_data(keep(floats));
}

/* Whole numbers that every type holds, so that only the result is rounded. */
static float *whole_numbers(int64_t count, int size) {
    float *values = fenced_normals(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)random_in(-size, size);
    return values;
}

typedef struct problem {
    int64_t m, k, n;
    float *x, *w, *bias;
    double scale;
    fr_activation activation;
} problem;

static double value_at(const problem *p, int64_t row, int64_t column) {
    double sum = 0;
    for (int64_t i = 0; i < p->k; i++)
        sum += (double)p->x[row * p->k + i] * p->w[column * p->k + i];
    return sum * p->scale + p->bias[column];
}

static void expect_result(const problem *p, const fr_tensor *result) {
    fr_dtype dtype = fr_tensor_dtype(result);
    const float *y = floats_of(result);
    int64_t outputs = FR_IS_GATED(p->activation) ? p->n / 2 : p->n;
    assert_int_equal(fr_tensor_size(result), p->m * outputs);
    for (int64_t i = 0; i < p->m * outputs; i++) {
        int64_t row = i / outputs, column = i % outputs;
        double truth = activate(p->activation, value_at(p, row, column),
                                value_at(p, row, column + p->n - outputs));
        double rounding = dtype == FR_BFLOAT16 ? 0x1p-8 : dtype == FR_FLOAT16 ? 0x1p-11 : 0;
        double slack = dtype == FR_INT8 ? 0.501 : 1e-5 + (1e-5 + rounding) * fabs(truth);
        truth = dtype == FR_INT8 ? fmin(fmax(truth * 127 / 3, -127), 127) : truth;
        EXPECT(fabs(y[i] - truth) <= slack, "%s, %d x %d x %d: [%d] is %g, not %g",
               fr_activation_name(p->activation), (int)p->m, (int)p->k, (int)p->n, (int)i, y[i],
               truth);
    }
}

static void check(const fr_dtype types[3], fr_activation activation) {
    problem p = {random_in(1, 19), random_in(1, 140), 2 * random_in(1, 40), .scale = 0x1p-13,
                 .activation = activation};
    p.x = whole_numbers(p.m * p.k, 127);
    p.w = whole_numbers(p.n * p.k, 7);
    p.bias = fenced_normals(p.n);
    bool are_codes = types[1] == FR_INT8 || types[1] == FR_INT16 || types[1] == FR_INT4;
    float *x_max = fenced_normals(1), *w_max = fenced_normals(1), out_max = 3,
          alpha = are_codes ? 1 : (float)p.scale;
    *x_max = types[1] == FR_INT16 ? 32767 : 127;
    *w_max = *x_max * (float)p.scale;
    fr_tensor *x = matrix(p.x, p.m, p.k, types[0]), *y;
    fr_tensor *w = matrix(p.w, p.n, p.k, types[1] == FR_INT4 ? FR_INT8 : types[1]);
    fr_fc_options options = {sizeof options,
                             keep(wrap(p.bias, FR_FLOAT32, SHAPE(p.n))),
                             matrix(x_max, 1, 1, FR_FLOAT32),
                             matrix(w_max, 1, 1, FR_FLOAT32),
                             .alpha = &alpha,
                             .activation = activation};
    fr_result_options result = {sizeof result, types[2], &out_max, NULL};
    OK(fr_fc(x, w, &options, &result, &y, NULL));
    expect_result(&p, keep(y));

    for (int64_t i = 0; !are_codes && i < p.n * p.k; i++)
        p.w[i] *= alpha;
    p.scale /= alpha;
    fr_linear_options making = {sizeof making, options.bias, options.w_max,
                                types[1],      activation,   .input_max = x_max};
    fr_linear *layer;
    OK(fr_linear_create(are_codes ? w : matrix(p.w, p.n, p.k, types[1]), &making, &layer));
    OK(fr_linear_apply(layer, x, NULL, &result, &y));
    fr_linear_release(layer);
    expect_result(&p, keep(y));
    release_all();
}

TEST(each_combination) {
    const fr_dtype f32 = FR_FLOAT32, f16 = FR_FLOAT16, bf16 = FR_BFLOAT16, i8 = FR_INT8,
                   i16 = FR_INT16;
    const fr_dtype combinations[][3] = {{f32, i16, f32},    {f32, i16, f16},    {f16, i16, f32},
                                        {f16, i16, f16},    {f32, i8, f32},     {f32, i8, f16},
                                        {f32, i8, i8},      {i8, i8, f32},      {i8, i8, f16},
                                        {i8, i8, i8},       {f16, i8, f16},     {f16, i8, i8},
                                        {f32, f32, f32},    {bf16, bf16, bf16}, {i16, i16, f32},
                                        {i8, FR_INT4, f32}, {bf16, FR_INT4, i8}};
    for (size_t i = 0; i < FR_COUNT_OF(combinations); i++)
        for (fr_activation activation = 0; activation < FR_ACTIVATION_END; activation++)
            if (fr_activation_name(activation))
                check(combinations[i], activation);
}

/* Input is scaled row by row, and has outliers where the weights are zero. */
static void check_error(fr_dtype dtype, bool is_packed, int outliers, double most) {
    problem p = {5, random_in(600, 800), 70, .scale = 1};
    p.x = fenced_normals(p.m * p.k);
    p.w = fenced_normals(p.n * p.k);
    p.bias = fenced((size_t)p.n * sizeof(float));
    for (int64_t j = 0; j < outliers; j++) {
        for (int64_t row = 0; row < p.m; row++)
            p.x[row * p.k + j * 13] *= 300;
        for (int64_t row = 0; row < p.n; row++)
            p.w[row * p.k + j * 13] = 0;
    }
    fr_tensor *x = matrix(p.x, p.m, p.k, FR_FLOAT32), *w = matrix(p.w, p.n, p.k, FR_FLOAT32), *y,
              *codes, *maxima;
    if (is_packed) {
        fr_linear *layer;
        OK(fr_linear_create(
            w, &(fr_linear_options){sizeof(fr_linear_options), .weight_dtype = dtype}, &layer));
        OK(fr_linear_apply(layer, x, NULL, NULL, &y));
        fr_linear_release(layer);
    } else {
        OK(fr_quantize(w, dtype, &(int){0}, NULL, &codes, &maxima));
        OK(fr_fc(x, keep(codes), &(fr_fc_options){sizeof(fr_fc_options), .w_max = keep(maxima)},
                 NULL, &y, NULL));
    }
    double wrong = 0, size = 0;
    for (int64_t i = 0; i < p.m * p.n; i++) {
        wrong += pow(((float *)fr_tensor_data(y))[i] - value_at(&p, i / p.n, i % p.n), 2);
        size += pow(value_at(&p, i / p.n, i % p.n), 2);
    }
    EXPECT(sqrt(wrong / size) <= most, "%s with %d outliers is off by %g",
           fr_weight_dtype_name(dtype), outliers, sqrt(wrong / size));
    keep(y);
    release_all();
}

TEST(errors_with_and_without_outliers) {
    for (int outliers = 0; outliers <= 40; outliers = 5 + 7 * outliers) {
        check_error(FR_INT4, true, outliers, 0.1);
        check_error(FR_INT8, false, outliers, 0.015);
        check_error(FR_INT16, true, outliers, 3e-4);
        check_error(FR_INT16, false, outliers, 3e-4);
        check_error(FR_BFLOAT16, true, outliers, 3e-3);
        check_error(FR_FLOAT32, true, outliers, 1e-6);
    }
}

static int run_group(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_combination),
        cmocka_unit_test(errors_with_and_without_outliers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void) {
    return for_each_variant(run_group);
}
