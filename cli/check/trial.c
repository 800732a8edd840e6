#include "trial.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct slot {
    fr_tensor *tensor;
    fr_linear *layer;
    fr_queue *queue;
    fr_histogram_state *state;
    struct slot *next;
} slot;

static jmp_buf escape;
static slot *slots;
static char subject[256], message[1280];
static uint64_t seed;

void fail(const char *format, ...) {
    int used = snprintf(message, sizeof message, "%s%s", subject, subject[0] ? ": " : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    va_end(arguments);
    longjmp(escape, 1);
}

void about(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
}

void must(fr_status status) {
    if (status != FR_OK)
        fail("%s", fr_last_error());
}

void must_refuse(fr_status status, fr_status expected, const char *what) {
    if (status == FR_OK)
        fail("%s was not refused", what);
    if (status != expected)
        fail("%s gave the wrong kind of error: %s", what, fr_last_error());
}

const check *const check_tables[] = {array_checks, operation_checks, histogram_checks, layer_checks,
                                     NULL};

const char *run_trial(const check *own, fr_queue *queue) {
    subject[0] = message[0] = '\0';
    seed = 0;
    if (setjmp(escape) == 0) {
        own->run(queue, own->variant);
        must(fr_device_synchronize(fr_queue_device(queue)));
    }
    for (slot *done; (done = slots); free(done)) {
        slots = done->next;
        fr_tensor_release(done->tensor);
        fr_linear_release(done->layer);
        fr_queue_release(done->queue);
        fr_histogram_release(done->state);
    }
    return message[0] ? message : NULL;
}

static slot *new_slot(void) {
    slot *made = calloc(1, sizeof *made);
    if (!made)
        fail("out of memory");
    made->next = slots;
    return slots = made;
}

fr_tensor **tensor_slot(void) {
    return &new_slot()->tensor;
}

fr_linear **layer_slot(void) {
    return &new_slot()->layer;
}

fr_queue **queue_slot(void) {
    return &new_slot()->queue;
}

fr_histogram_state **state_slot(void) {
    return &new_slot()->state;
}

double uniform(void) {
    seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return ((double)(seed >> 12) + 0.5) * 0x1p-52;
}

double normal(void) {
    double radius = sqrt(-2 * log(uniform()));
    return radius * cos(2 * M_PI * uniform());
}

fr_tensor *make_doubles(int ndim, const int64_t *shape, double **values) {
    fr_tensor **made = tensor_slot();
    must(fr_tensor_empty(NULL, FR_FLOAT64, ndim, shape, made));
    *values = memset(fr_tensor_data(*made), 0, (size_t)fr_tensor_size(*made) * sizeof **values);
    return *made;
}

fr_tensor *make_normal(fr_dtype dtype, double scale, int ndim, const int64_t *shape) {
    double *values;
    fr_tensor *made = make_doubles(ndim, shape, &values);
    for (int64_t i = 0; i < fr_tensor_size(made); i++)
        values[i] = scale * normal();
    return convert(made, dtype, NULL);
}

fr_tensor *make_vector(fr_dtype dtype, int64_t count, const double *values) {
    double *own;
    fr_tensor *made = make_doubles(1, &count, &own);
    memcpy(own, values, (size_t)count * sizeof *own);
    return convert(made, dtype, NULL);
}

fr_tensor *convert(const fr_tensor *source, fr_dtype dtype, fr_queue *queue) {
    fr_tensor **made = tensor_slot();
    if (source)
        must(fr_tensor_convert(source, dtype, queue, made));
    return *made;
}

fr_tensor *place(const fr_tensor *source, fr_queue *queue) {
    return convert(source, FR_DTYPE_DEFAULT, queue);
}

fr_tensor *select_index(const fr_tensor *source, int axis, int64_t index) {
    fr_tensor **made = tensor_slot();
    must(fr_tensor_select(source, axis, index, made));
    return *made;
}

double *doubles_of(const fr_tensor *tensor) {
    return fr_tensor_data(convert(tensor, FR_FLOAT64, NULL));
}

static void expect_shape(const fr_tensor *got, const fr_tensor *expected) {
    int ndim = fr_tensor_ndim(got);
    if (ndim != fr_tensor_ndim(expected) || memcmp(fr_tensor_shape(got), fr_tensor_shape(expected),
                                                   (size_t)ndim * sizeof(int64_t)) != 0)
        fail("the result has the wrong shape");
}

void expect_same(const fr_tensor *got, const fr_tensor *expected) {
    expect_shape(got, expected);
    if (fr_tensor_dtype(got) != fr_tensor_dtype(expected))
        fail("the result is %s, not %s", fr_dtype_name(fr_tensor_dtype(got)),
             fr_dtype_name(fr_tensor_dtype(expected)));
    size_t size = fr_dtype_size(fr_tensor_dtype(got));
    const char *a = fr_tensor_data(place(got, NULL)), *b = fr_tensor_data(place(expected, NULL));
    if (memcmp(a, b, size * (size_t)fr_tensor_size(got)) == 0)
        return;
    const double *x = fr_tensor_data(convert(got, FR_COMPLEX128, NULL)),
                 *y = fr_tensor_data(convert(expected, FR_COMPLEX128, NULL));
    for (size_t i = 0; i < (size_t)fr_tensor_size(got); i++)
        if (memcmp(a + i * size, b + i * size, size) != 0 && !(isnan(x[2 * i]) && isnan(y[2 * i])))
            fail("element %zu is %.17g, not %.17g", i, x[2 * i], y[2 * i]);
}

void expect_close(const fr_tensor *got, const fr_tensor *expected, double tolerance) {
    expect_shape(got, expected);
    const double *a = doubles_of(got), *b = doubles_of(expected);
    double largest = 0;
    for (int64_t i = 0; i < fr_tensor_size(got); i++)
        largest = isfinite(b[i]) ? fmax(largest, fabs(b[i])) : largest;
    for (int64_t i = 0; i < fr_tensor_size(got); i++)
        if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])) &&
            !(fabs(a[i] - b[i]) <= tolerance * largest))
            fail("element %lld is %.9g, not %.9g", (long long)i, a[i], b[i]);
}
