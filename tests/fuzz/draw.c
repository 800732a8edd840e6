#include "draw.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"

enum { POOL = 6, MOST_ELEMENTS = 3000, MOST_LOANS = 4096, MOST_AXES = 4 };

static const uint8_t *next, *end;
static fr_tensor *pool[POOL], *tensors[MOST_LOANS];
static void *loans[MOST_LOANS];
static int tensor_count, loan_count;

void report_fault(const char *what) {
    fprintf(stderr, "%s; the last error was: %s\n", what, fr_last_error());
    abort();
}

void start_drawing(const uint8_t *data, size_t size) {
    next = data;
    end = data + fr_min((int64_t)size, MOST_LOANS / 4);
}

void end_drawing(void) {
    while (tensor_count > 0)
        fr_tensor_release(tensors[--tensor_count]);
    while (loan_count > 0)
        free(loans[--loan_count]);
    memset(pool, 0, sizeof pool);
}

bool has_bytes_left(void) {
    return next < end && tensor_count < MOST_LOANS / 2;
}

int draw(int count) {
    return next < end ? *next++ % count : 0;
}

#define ONE_OF(type, ...) ((type[]){__VA_ARGS__})[draw(FR_COUNT_OF(((type[]){__VA_ARGS__})))]

int64_t draw_integer(void) {
    return draw(8) < 7 ? ONE_OF(int64_t, 0, 1, -1, 2, 0, 1, -1, 3, -2, 4, 16)
                       : ONE_OF(int64_t, -5, 64, 65, 300, INT32_MAX, INT32_MIN, INT64_C(1) << 32,
                                INT64_C(1) << 62, INT64_MAX, INT64_MIN, -INT64_MAX);
}

double draw_real(void) {
    return draw(4) < 3 ? ONE_OF(double, 1, 0, 2, 0.5, -1, 3, 100)
                       : ONE_OF(double, -0.0, 1e-45, 5e-324, 1e19, 3e38, DBL_MAX, -DBL_MAX,
                                INFINITY, -INFINITY, NAN);
}

fr_dtype draw_dtype(void) {
    return draw(2) ? (fr_dtype)(draw(FR_COMPLEX128 + 4) - 1)
                   : ONE_OF(fr_dtype, FR_FLOAT32, FR_INT64, FR_DTYPE_DEFAULT, FR_FLOAT64, FR_BOOL,
                            FR_INT8);
}

/* A block of its own, so that the sanitiser sees a step beyond it. */
static void *lend(const void *contents, size_t bytes) {
    void *block = loans[loan_count++] = calloc(bytes + !bytes, 1);
    return contents ? memcpy(block, contents, bytes) : block;
}

fr_number draw_number(void) {
    fr_number number =
        draw(2) ? fr_value_of_int(draw_integer()).number : fr_value_of_float(draw_real()).number;
    number.dtype = draw(16) == 15 ? draw_dtype() : number.dtype;
    return number;
}

fr_value draw_value(void) {
    return draw(3) < 2 ? fr_value_of(draw_tensor()) : (fr_value){NULL, draw_number(), draw_real()};
}

const fr_integers *draw_integers(void) {
    fr_integers own = {draw(16) == 15 ? ONE_OF(int, -1, 64, 65) : draw(MOST_AXES), {0}};
    for (int i = 0; i < own.count && i < FR_MAX_DIMS; i++)
        own.values[i] = i < MOST_AXES ? draw_integer() : 1;
    return draw(8) == 7 ? NULL : lend(&own, sizeof own);
}

const int64_t *draw_optional_integer(void) {
    return draw(3) ? lend(&(int64_t){draw_integer()}, sizeof(int64_t)) : NULL;
}

const float *draw_optional_float(void) {
    const double real = draw(4) == 3 ? draw_real() : -2;
    const float narrow = fabs(real) > FLT_MAX ? INFINITY : (float)real;
    return real == -2 ? NULL : lend(&narrow, sizeof narrow);
}

static void fill(fr_tensor *tensor) {
    double values[MOST_ELEMENTS], palette[4];
    const int step = draw(4);
    for (int i = 0; i < 4; i++)
        palette[i] = draw_real();
    for (int64_t i = 0; i < fr_tensor_size(tensor); i++)
        values[i] = step == 3 ? palette[0] + (double)i : palette[(i * (step + 1) + i / 5) % 4];
    fr_tensor *source = NULL;
    if (fr_tensor_wrap(&(fr_host_array){values, FR_FLOAT64, fr_tensor_ndim(tensor),
                                        fr_tensor_shape(tensor), .flags = 0},
                       &source) == FR_OK)
        fr_tensor_copy(source, tensor);
    fr_tensor_release(source);
}

/* Any order of axes, with gaps, reversals and repeats, at any alignment. */
static fr_tensor *make_tensor(void) {
    int64_t shape[MOST_AXES], strides[MOST_AXES];
    fr_host_array array = {.dtype = draw_dtype(),
                           .ndim = ONE_OF(int, 1, 2, 2, 1, 0, 3, 4),
                           .shape = shape,
                           .strides = strides};
    array.dtype = array.dtype ? array.dtype : FR_FLOAT32;
    const int oddity = draw(16), turn = draw(MOST_AXES);
    const int64_t lead = oddity == 12, side = ONE_OF(int64_t, 2, 3, 4, 16, 33);
    int64_t step = (int64_t)fr_dtype_size(array.dtype), count = 1, offset = lead;
    for (int i = 0; i < array.ndim; i++) {
        const int axis = (2 * array.ndim - 1 - i + turn) % array.ndim, way = draw(12);
        shape[axis] =
            count * 50 > MOST_ELEMENTS ? 1 : ONE_OF(int64_t, side, side, side, side, 1, 1, 5, 0);
        count *= fr_max(shape[axis], 1);
        step *= way == 9 ? 2 : 1;
        strides[axis] = way == 10 ? -step : way == 11 ? 0 : step;
        offset += way == 10 && shape[axis] ? (shape[axis] - 1) * step : 0;
        step *= fr_max(shape[axis], 1);
    }
    if (oddity == 13 && array.ndim > 1) {
        shape[turn % 2] = 0;
        shape[1 - turn % 2] = INT64_C(1) << (31 + draw(32));
    }
    array.data = (char *)lend(NULL, (size_t)(lead + step)) + offset;
    array.flags = oddity == 14 ? FR_BYTE_SWAPPED : oddity == 15 ? FR_READ_ONLY : 0;
    fr_tensor *tensor = NULL;
    if (fr_tensor_wrap(&array, &tensor) == FR_OK)
        fill(tensor);
    return pool[draw(POOL)] = tensors[tensor_count++] = tensor;
}

fr_tensor *draw_tensor(void) {
    const int choice = draw(64);
    if (choice == 63)
        return NULL;
    if (choice % 2 && pool[choice / 2 % POOL])
        return pool[choice / 2 % POOL];
    /* Only the call under test is starved. */
    const int left = atomic_exchange(&allocations_left, -1);
    fr_tensor *made = make_tensor();
    allocations_left = left;
    return made;
}

fr_tensor *draw_rare_tensor(void) {
    return draw(6) == 5 ? draw_tensor() : NULL;
}

void keep(fr_tensor *tensor) {
    tensors[tensor_count++] = tensor;
    fr_tensor *copy = NULL;
    if (fr_tensor_size(tensor) > MOST_ELEMENTS)
        return;
    const fr_status status = fr_tensor_convert(tensor, FR_DTYPE_DEFAULT, NULL, &copy);
    if (status != FR_OK && status != FR_ERROR_MEMORY)
        report_fault("a result cannot be read");
    fr_tensor_release(copy);
    pool[draw(POOL)] = tensor;
}
