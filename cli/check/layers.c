/* Layers and fc, against products in double and the CPU. */
#include "trial.h"

/* Awkward, and large enough that no device takes a short cut. */
enum { M = 7, N = 70, K = 301 };

static fr_linear *make_layer(const fr_tensor *weight, fr_linear_options options, fr_queue *queue) {
    fr_linear **layer = layer_slot();
    options.size = sizeof options;
    options.queue = queue;
    must(fr_linear_create(weight, &options, layer));
    return *layer;
}

static fr_tensor *apply(const fr_linear *layer, const fr_tensor *x) {
    fr_tensor **result = tensor_slot();
    must(fr_linear_apply(layer, place(x, fr_linear_queue(layer)), NULL, NULL, result));
    return *result;
}

static fr_tensor *weight_of(const fr_linear *layer) {
    fr_tensor **weight = tensor_slot();
    must(fr_linear_dequantize(layer, weight));
    return *weight;
}

static fr_tensor *multiply_plainly(const fr_tensor *x, const fr_tensor *weight, double gain) {
    int64_t rows = fr_tensor_shape(x)[0], columns = fr_tensor_shape(weight)[0],
            depth = fr_tensor_shape(x)[1];
    const double *a = doubles_of(x), *b = doubles_of(weight);
    double *sums;
    fr_tensor *result = make_doubles(SHAPE(rows, columns), &sums);
    for (int64_t i = 0; i < rows * columns; i++) {
        for (int64_t k = 0; k < depth; k++)
            sums[i] += a[i / columns * depth + k] * b[i % columns * depth + k];
        sums[i] *= gain;
    }
    return result;
}

static void expect_rows_near(const fr_tensor *got, const fr_tensor *expected, double tolerance) {
    const double *a = doubles_of(got), *b = doubles_of(expected);
    for (int row = 0; row < M; row++) {
        double error = 0, size = 0;
        for (int i = row * N; i < (row + 1) * N; i++) {
            error = hypot(error, a[i] - b[i]);
            size = hypot(size, b[i]);
        }
        if (!(error <= tolerance * size))
            fail("row %d has a relative error of %.3g", row, error / size);
    }
}

/* Rows of very different sizes, some with outliers that meet weights of zero. */
static void check_layer(fr_queue *queue, int variant) {
    fr_dtype dtype = (fr_dtype)variant;
    const double sizes[M] = {1, 1e-25, 1e25, 0, 1, 1, 1};
    fr_tensor *weight = make_normal(FR_FLOAT32, 1, SHAPE(N, K)),
              *x = make_normal(FR_FLOAT32, 1, SHAPE(M, K));
    float *w = fr_tensor_data(weight), *values = fr_tensor_data(x);
    for (int i = 0; i < N * K; i++)
        w[i] = i % K % 15 == 0 ? 0 : w[i];
    for (int i = 0; i < M * K; i++) {
        int outliers = i / K == 4 ? 8 : i / K == 5 ? 20 : 0;
        values[i] *=
            (float)(sizes[i / K] *
                    (i % K % 15 == 0 && i % K / 15 < outliers ? (outliers == 8 ? 3000 : 300) : 1));
    }
    fr_linear_options options = {.weight_dtype = dtype};
    fr_linear *layer = make_layer(weight, options, queue);
    about("exporting");
    fr_tensor *rounded = weight_of(make_layer(weight, options, NULL));
    expect_same(weight_of(layer), rounded);
    about("accuracy");
    fr_tensor *got = apply(layer, x);
    expect_rows_near(got, multiply_plainly(x, rounded, 1),
                     dtype == FR_INT16      ? 1e-3
                     : dtype == FR_FLOAT32  ? 1e-5
                     : dtype == FR_BFLOAT16 ? 5e-3
                                            : 0.02);
    if (dtype == FR_FLOAT32 || dtype == FR_BFLOAT16)
        return;
    for (int row = 0; row < M; row++) {
        about("row %d alone", row);
        expect_same(apply(layer, select_index(x, 0, row)), select_index(got, 0, row));
    }
}

/* With codes on both sides, every bit of the sums is known. */
static void check_exact_sums(fr_queue *queue, int variant) {
    fr_dtype dtype = (fr_dtype)variant;
    float range = dtype == FR_INT8 ? 127 : 32767;
    const int64_t shapes[][3] = {{M, N, K}, {1, 1, 1}, {1, 2, dtype == FR_INT8 ? 140000 : 4096}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        int64_t rows = shapes[i][0], columns = shapes[i][1], depth = shapes[i][2];
        about("%lld x %lld x %lld", (long long)rows, (long long)depth, (long long)columns);
        fr_tensor *x = make_normal(dtype, (double)range, SHAPE(rows, depth)),
                  *weight = make_normal(dtype, (double)range, SHAPE(columns, depth));
        /* The most negative codes overflow and saturate whatever can. */
        for (int64_t k = 0; i == 2 && k < depth * (int64_t)fr_dtype_size(dtype); k++)
            ((uint8_t *)fr_tensor_data(x))[k] = ((uint8_t *)fr_tensor_data(weight))[k] =
                dtype == FR_INT8 || k % 2 ? 0x80 : 0;
        fr_linear_options options = {.weight_max =
                                         make_vector(FR_FLOAT32, 1, &(double){(double)range}),
                                     .input_max = &range};
        expect_close(apply(make_layer(weight, options, queue), x), multiply_plainly(x, weight, 1),
                     5e-7);
    }
}

static void check_activations(fr_queue *queue, int variant) {
    (void)variant;
    fr_tensor *weight = make_normal(FR_FLOAT32, 0.2, SHAPE(N, K)),
              *x = make_normal(FR_FLOAT32, 1, SHAPE(M, K));
    for (fr_activation activation = FR_ACTIVATION_NONE; activation <= FR_ACTIVATION_SWISH_GLU;
         activation++) {
        if (!fr_activation_name(activation))
            continue;
        about("%s", fr_activation_name(activation));
        fr_linear_options options = {.bias = make_normal(FR_FLOAT32, 1, SHAPE(N)),
                                     .activation = activation,
                                     .input_max = &(float){2.5F}};
        expect_close(apply(make_layer(weight, options, queue), x),
                     apply(make_layer(weight, options, NULL), x), 1e-5);
    }
}

static void check_options(fr_queue *queue, int variant) {
    (void)variant;
    const fr_dtype dtypes[] = {FR_FLOAT16, FR_BFLOAT16, FR_FLOAT32, FR_INT8};
    fr_tensor *weight = make_normal(FR_FLOAT32, 0.05, SHAPE(N, K)), *scales;
    must(fr_balance(make_normal(FR_FLOAT32, 1, SHAPE(3, K)), NULL, &scales));
    *tensor_slot() = scales;
    fr_linear_options options = {
        .activation = FR_ACTIVATION_TANH, .input_max = &(float){2}, .input_scales = scales};
    for (int i = 0; i < 2 * COUNT_OF(dtypes); i++) {
        about("%s, with a %s", fr_dtype_name(dtypes[i / 2]), i % 2 ? "gate" : "residual");
        fr_tensor *x = make_normal(dtypes[i % 3], 1, SHAPE(2, 3, 2, K)),
                  *other = make_normal(FR_FLOAT16, 1, SHAPE(2, 3, N)), **results[2];
        fr_result_options result = {sizeof result, dtypes[i / 2], .out_max = &(float){1}};
        for (int side = 0; side < 2; side++) {
            fr_queue *own = side ? queue : NULL;
            must((i % 2 ? fr_linear_apply_gated : fr_linear_apply)(
                make_layer(weight, options, own), select_index(place(x, own), 2, 1),
                place(other, own), &result, results[side] = tensor_slot()));
        }
        expect_close(*results[1], *results[0], dtypes[i / 2] == FR_FLOAT32 ? 1e-5 : 0.008);
    }
}

static void check_specials(fr_queue *queue, int variant) {
    (void)variant;
    fr_tensor *weight = make_normal(FR_FLOAT32, 1, SHAPE(N, K)),
              *x = make_normal(FR_FLOAT32, 1, SHAPE(3, K)),
              *bias = make_normal(FR_FLOAT32, 1, SHAPE(N));
    fr_linear *layer = make_layer(weight, (fr_linear_options){.bias = bias}, queue);
    fr_tensor *clean = apply(layer, x);
    about("infinity in a row");
    ((float *)fr_tensor_data(x))[K + 5] = INFINITY;
    fr_tensor *got = apply(layer, x);
    expect_same(select_index(got, 0, 2), select_index(clean, 0, 2));
    const double *spoilt = doubles_of(select_index(got, 0, 1));
    for (int n = 0; n < N; n++)
        if (isfinite(spoilt[n]))
            fail("column %d is finite", n);
    ((float *)fr_tensor_data(x))[K + 5] = NAN;
    fr_result_options codes = {sizeof codes, FR_INT8, .out_max = &(float){1}};
    must_refuse(fr_linear_apply(layer, place(x, queue), NULL, &codes, tensor_slot()),
                FR_ERROR_VALUE, "NaN bound for int8");
    about("no features");
    layer = make_layer(make_normal(FR_FLOAT32, 1, SHAPE(N, 0)), (fr_linear_options){.bias = bias},
                       queue);
    expect_same(apply(layer, make_normal(FR_FLOAT32, 1, SHAPE(0))), bias);
}

static void check_fc(fr_queue *queue, int variant) {
    fr_dtype dtype = (fr_dtype)variant;
    fr_tensor *x = make_normal(FR_FLOAT32, 1, SHAPE(K, M)),
              *weight = make_normal(dtype, 50, SHAPE(N, K)),
              *addend = make_normal(FR_FLOAT32, 1, SHAPE(M, N));
    fr_fc_options options = {sizeof options,
                             .bias = make_normal(FR_FLOAT32, 1, SHAPE(N)),
                             .x_max = make_vector(FR_FLOAT32, M, (double[]){1, 2, 3, 4, 5, 6, 7}),
                             .w_max = make_vector(FR_FLOAT32, 1, &(double){3}),
                             .scale_max = make_normal(FR_FLOAT32, 1, SHAPE(N)),
                             .transpose_x = true,
                             .alpha = &(float){-0.5F},
                             .beta = 2,
                             .activation = FR_ACTIVATION_LEAKY_RELU};
    fr_tensor **results[2], **largest[2];
    for (int side = 0; side < 2; side++) {
        fr_queue *own = side ? queue : NULL;
        fr_result_options result = {sizeof result, .out = place(addend, own)};
        must(fr_fc(place(x, own), place(weight, own), &options, &result,
                   results[side] = tensor_slot(), largest[side] = tensor_slot()));
    }
    expect_close(*results[1], *results[0], 1e-5);
    about("out_max");
    expect_close(*largest[1], *largest[0], 1e-5);
    if (dtype != FR_FLOAT32)
        return;
    ((float *)fr_tensor_data(weight))[K] = NAN;
    options.beta = 0;
    must_refuse(fr_fc(place(x, queue), place(weight, queue), &options, NULL, tensor_slot(), NULL),
                FR_ERROR_VALUE, "a weight of NaN");
}

const check layer_checks[] = {
    {"linear.int4", "2% a row; rows exact alone", check_layer, FR_INT4},
    {"linear.int8", "2% a row; rows exact alone", check_layer, FR_INT8},
    {"linear.int16", "1e-3 a row; exact alone", check_layer, FR_INT16},
    {"linear.bfloat16", "5e-3 a row", check_layer, FR_BFLOAT16},
    {"linear.float32", "1e-5 a row", check_layer, FR_FLOAT32},
    {"linear.sums.int8", "5e-7 of the largest", check_exact_sums, FR_INT8},
    {"linear.sums.int16", "5e-7 of the largest", check_exact_sums, FR_INT16},
    {"linear.activations", "1e-5 of the largest", check_activations, 0},
    {"linear.options", "1e-5; narrow types 0.8%", check_options, 0},
    {"linear.specials", "exact", check_specials, 0},
    {"fc.int8", "1e-5 of the largest", check_fc, FR_INT8},
    {"fc.float32", "1e-5 of the largest", check_fc, FR_FLOAT32},
    {0},
};
