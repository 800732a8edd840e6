/* The primitives of the array operations, against plain arithmetic. The sizes reach a driver's
 * blocks and threads, and each check is repeated on a transposed view. */
#include "trial.h"

enum { ROWS = 131, COLUMNS = 70 };

/* A matrix on a device, and its values on the host. */
typedef struct matrix {
    fr_tensor *placed;
    const double *values;
    int64_t rows, columns;
} matrix;

#define MADE(function, ...)                 \
    __extension__({                         \
        fr_tensor **slot_ = tensor_slot();  \
        must(function(__VA_ARGS__, slot_)); \
        *slot_;                             \
    })
#define AXIS(axis) (&(fr_integers){1, {axis}})

static matrix make_matrix(fr_queue *queue, fr_dtype dtype, double scale, bool is_transposed) {
    fr_tensor *own = place(make_normal(dtype, scale, SHAPE(ROWS, COLUMNS)), queue);
    own = is_transposed ? MADE(fr_matrix_transpose, own) : own;
    about("%s%s", fr_dtype_name(dtype), is_transposed ? ", transposed" : "");
    return (matrix){own, doubles_of(own), fr_tensor_shape(own)[0], fr_tensor_shape(own)[1]};
}

/* A tolerance of 0 is exact. */
static void expect(const fr_tensor *got, fr_dtype dtype, const fr_tensor *doubles,
                   double tolerance) {
    if (tolerance > 0)
        expect_close(got, convert(doubles, dtype, NULL), tolerance);
    else
        expect_same(got, convert(doubles, dtype, NULL));
}

/* Compares a result with an expression of `i`, `row` and `column`. */
#define EXPECT_EACH(got, dtype, x, tolerance, expression)                                          \
    do {                                                                                           \
        double *wanted_;                                                                           \
        fr_tensor *expected_ = make_doubles(SHAPE((x).rows, (x).columns), &wanted_);               \
        for (int64_t i = 0; i < (x).rows * (x).columns; i++) {                                     \
            __attribute__((unused)) const int64_t row = i / (x).columns, column = i % (x).columns; \
            wanted_[i] = (expression);                                                             \
        }                                                                                          \
        expect(got, dtype, expected_, tolerance);                                                  \
    } while (0)

static fr_tensor *mapped(fr_operation operation, fr_value a, fr_value b, fr_value c) {
    return MADE(fr_map, operation, ((fr_value[]){a, b, c}), NULL);
}

static void check_map(fr_queue *queue, int dtype) {
    const bool is_real = dtype >= FR_FLOAT16;
    const double tolerance = dtype == FR_FLOAT16 ? 1e-3 : is_real ? 1e-6 : 0;
    for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
        const matrix x = make_matrix(queue, dtype, is_real ? 1 : 30, is_transposed);
        const double *v = x.values;
        const fr_value a = fr_value_of(x.placed), top = fr_value_of(select_index(x.placed, 0, 0)),
                       three = fr_value_of_int(3);
        EXPECT_EACH(mapped(FR_OP_MULTIPLY_ADD, a, three, top), dtype, x, tolerance,
                    v[i] * 3 + v[column]);
        EXPECT_EACH(mapped(FR_OP_FLOOR_DIVIDE, a, three, a), dtype, x, tolerance,
                    floor(v[i] / 3) + 0);
        fr_tensor *is_less = mapped(FR_OP_LESS, a, top, a);
        EXPECT_EACH(is_less, FR_BOOL, x, 0, v[i] < v[column]);
        EXPECT_EACH(mapped(FR_OP_WHERE, fr_value_of(is_less), a, three), dtype, x, 0,
                    v[i] < v[column] ? v[i] : 3);
        if (is_real)
            EXPECT_EACH(mapped(FR_OP_ATAN2, a, top, a), dtype, x, tolerance,
                        atan2(v[i], v[column]));
        must(fr_map(FR_OP_SUBTRACT, (fr_value[]){a, top}, x.placed, NULL));
        EXPECT_EACH(x.placed, dtype, x, tolerance, v[i] - v[column]);
    }
}

static void check_reduce(fr_queue *queue, int dtype) {
    const fr_dtype total = dtype == FR_FLOAT32 ? FR_FLOAT32 : FR_INT64;
    for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
        const matrix x = make_matrix(queue, dtype, 30, is_transposed);
        double *sums, *places, *all, *running;
        fr_tensor *row_sums = make_doubles(SHAPE(x.rows), &sums),
                  *row_places = make_doubles(SHAPE(x.rows), &places),
                  *sum = make_doubles(0, NULL, &all),
                  *totals = make_doubles(SHAPE(x.rows, x.columns), &running);
        *all = 0;
        for (int64_t row = 0; row < x.rows; row++) {
            const double *own = x.values + row * x.columns;
            sums[row] = places[row] = 0;
            for (int64_t column = 0; column < x.columns; column++) {
                running[row * x.columns + column] = sums[row] += own[column];
                places[row] =
                    own[column] > own[(int64_t)places[row]] ? (double)column : places[row];
                *all += fabs(own[column]);
            }
        }
        const double tolerance = total == FR_FLOAT32 ? 1e-6 : 0;
        const fr_value a = fr_value_of(x.placed);
        expect(MADE(fr_reduce, FR_SUM, x.placed, AXIS(1), false, FR_DTYPE_DEFAULT), total, row_sums,
               tolerance);
        expect(MADE(fr_reduce, FR_SUM, mapped(FR_OP_ABS, a, a, a), NULL, false, FR_DTYPE_DEFAULT),
               total, sum, tolerance);
        expect(MADE(fr_reduce, FR_ARGMAX, x.placed, AXIS(1), false, FR_DTYPE_DEFAULT), FR_INT64,
               row_places, 0);
        expect(MADE(fr_cumulative, FR_SUM, x.placed, &(int64_t){1}, FR_DTYPE_DEFAULT, false), total,
               totals, tolerance);
    }
}

static void check_indexing(fr_queue *queue, int dtype) {
    for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
        const matrix x = make_matrix(queue, dtype, 4, is_transposed);
        double *picks, *sums;
        fr_tensor *indices = make_doubles(SHAPE(x.rows, x.columns), &picks),
                  *added = make_doubles(SHAPE(x.rows, x.columns), &sums);
        memcpy(sums, x.values, (size_t)ROWS * COLUMNS * sizeof *sums);
        for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++) {
            picks[i] = floor(uniform() * (double)x.rows);
            sums[(int64_t)picks[i] * x.columns + i % x.columns] += 1;
        }
        indices = convert(indices, FR_INT64, queue);
        EXPECT_EACH(MADE(fr_take_along_axis, x.placed, indices, 0), dtype, x, 0,
                    x.values[(int64_t)picks[i] * x.columns + column]);

        const fr_value a = fr_value_of(x.placed);
        fr_index key = {FR_INDEX_TENSOR, .tensor = mapped(FR_OP_GREATER, a, fr_value_of_int(1), a)};
        double *chosen;
        make_doubles(SHAPE((int64_t)ROWS * COLUMNS), &chosen);
        int64_t count = 0;
        for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++)
            if (x.values[i] > 1)
                chosen[count++] = x.values[i];
        expect_same(MADE(fr_get, x.placed, 1, &key), make_vector(dtype, count, chosen));

        must(fr_put_along_axis(x.placed, indices, 0, fr_value_of_int(1), true));
        expect(x.placed, dtype, added, dtype == FR_FLOAT32 ? 1e-6 : 0);
    }
}

static void check_sort(fr_queue *queue, int dtype) {
    for (int is_flat = 0; is_flat < 2; is_flat++) {
        matrix x = make_matrix(queue, dtype, 30, true);
        if (is_flat)
            x = (matrix){
                MADE(fr_reshape, x.placed, (&(fr_integers){2, {1, -1}}), FR_COPY_IF_NEEDED),
                x.values, 1, (int64_t)ROWS * COLUMNS};
        fr_tensor **sorted = tensor_slot(), *indices = MADE(fr_sort, x.placed, 1, false, sorted);
        const double *order = doubles_of(indices), *v = doubles_of(*sorted);
        for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++)
            if (!(order[i] >= 0 && order[i] < (double)x.columns) ||
                (i % x.columns > 0 &&
                 (v[i - 1] > v[i] || (v[i - 1] == v[i] && order[i - 1] >= order[i]))))
                fail("element %lld is out of order", (long long)i);
        EXPECT_EACH(*sorted, dtype, x, 0, x.values[row * x.columns + (int64_t)order[i]]);

        const double *places = doubles_of(
            MADE(fr_searchsorted, select_index(*sorted, 0, 0), fr_value_of(x.placed), true, NULL));
        for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++) {
            const int64_t at = (int64_t)places[i];
            if (at < 0 || at > x.columns || (at > 0 && v[at - 1] > x.values[i]) ||
                (at < x.columns && v[at] <= x.values[i]))
                fail("%g would not go at %lld", x.values[i], (long long)at);
        }
    }
}

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t k = 0; k < count; k++)
        sum += a[k] * b[k];
    return sum;
}

static void check_matmul(fr_queue *queue, int dtype) {
    const double tolerance = dtype == FR_FLOAT32 ? 1e-6 : dtype == FR_FLOAT64 ? 1e-14 : 0;
    for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
        const matrix x = make_matrix(queue, dtype, 30, is_transposed),
                     square = {.rows = x.rows, x.rows}, line = {.rows = x.rows, 1};
        const fr_tensor *turned = MADE(fr_matrix_transpose, x.placed),
                        *vector = MADE(fr_expand_dims, select_index(x.placed, 0, 0), AXIS(1));
        EXPECT_EACH(MADE(fr_matmul, x.placed, turned), dtype, square, tolerance,
                    dot(x.values + row * x.columns, x.values + column * x.columns, x.columns));
        EXPECT_EACH(MADE(fr_matmul, x.placed, vector), dtype, line, tolerance,
                    dot(x.values + row * x.columns, x.values, x.columns));
    }
}

static void check_normalize(fr_queue *queue, int dtype) {
    const matrix x = make_matrix(queue, dtype, 3, false);
    const double *v = x.values, tolerance = dtype == FR_FLOAT32 ? 2e-6 : 8e-3;
    double totals[ROWS] = {0}, means[ROWS] = {0}, variances[ROWS] = {0};
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        totals[i / COLUMNS] += exp(v[i]);
        means[i / COLUMNS] += v[i] / COLUMNS;
    }
    for (int i = 0; i < ROWS * COLUMNS; i++)
        variances[i / COLUMNS] += pow(v[i] - means[i / COLUMNS], 2) / COLUMNS;
    EXPECT_EACH(MADE(fr_softmax, x.placed, 1, false), dtype, x, tolerance, exp(v[i]) / totals[row]);
    EXPECT_EACH(MADE(fr_softmax, x.placed, 1, true), dtype, x, tolerance, v[i] - log(totals[row]));
    EXPECT_EACH(MADE(fr_layer_norm, x.placed, select_index(x.placed, 0, 0),
                     select_index(x.placed, 0, 1), 0.5),
                dtype, x, tolerance,
                (v[i] - means[row]) / sqrt(variances[row] + 0.5) * v[column] + v[COLUMNS + column]);
}

const check operation_checks[] = {
    {"map.int16", "exact", check_map, FR_INT16},
    {"map.float16", "1e-3 of the largest", check_map, FR_FLOAT16},
    {"map.float32", "1e-6 of the largest", check_map, FR_FLOAT32},
    {"reduce.int16", "exact", check_reduce, FR_INT16},
    {"reduce.float32", "1e-6 of the largest", check_reduce, FR_FLOAT32},
    {"index.int8", "exact", check_indexing, FR_INT8},
    {"index.float32", "exact; sums 1e-6", check_indexing, FR_FLOAT32},
    {"sort.int16", "exact", check_sort, FR_INT16},
    {"sort.float64", "exact", check_sort, FR_FLOAT64},
    {"matmul.int32", "exact", check_matmul, FR_INT32},
    {"matmul.float32", "1e-6 of the largest", check_matmul, FR_FLOAT32},
    {"matmul.float64", "1e-14 of the largest", check_matmul, FR_FLOAT64},
    {"normalize.bfloat16", "8e-3 of the largest", check_normalize, FR_BFLOAT16},
    {"normalize.float32", "2e-6 of the largest", check_normalize, FR_FLOAT32},
    {0},
};
