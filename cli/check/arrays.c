/* Memory, copies, queues and quantising. */
#include "trial.h"

static void check_memory(fr_queue *queue, int variant) {
    (void)variant;
    enum { BLOCKS = 24 };
    fr_tensor *originals[BLOCKS], **copies[BLOCKS];
    for (int round = 0; round < 2; round++) {
        for (int i = round; i < BLOCKS; i += 1 + round) {
            originals[i] = make_normal(FR_INT8, 50, SHAPE((int64_t)exp(11 * uniform())));
            /* The second round frees every other block, so that its memory can be used again. */
            copies[i] = round ? copies[i] : tensor_slot();
            fr_tensor_release(*copies[i]);
            *copies[i] = NULL;
            must(fr_tensor_convert(originals[i], FR_DTYPE_DEFAULT, queue, copies[i]));
        }
        for (int i = 0; i < BLOCKS; i++) {
            about("block %d, of %lld bytes", i, (long long)fr_tensor_size(originals[i]));
            expect_same(*copies[i], originals[i]);
        }
    }
}

static void check_exhaustion(fr_queue *queue, int variant) {
    (void)variant;
    fr_tensor *before = make_normal(FR_FLOAT32, 1, SHAPE(100)), *kept = place(before, queue);
    must_refuse(fr_tensor_empty(queue, FR_UINT8, SHAPE(INT64_MAX), tensor_slot()), FR_ERROR_MEMORY,
                "allocating 2^63 bytes");
    expect_same(kept, before);
    expect_same(place(before, queue), before);
}

static void check_offsets(fr_queue *queue, int variant) {
    (void)variant;
    fr_tensor *matrix = make_normal(FR_INT16, 1000, SHAPE(5, 37)), *own = place(matrix, queue);
    about("reading a row");
    expect_same(select_index(own, 0, 3), select_index(matrix, 0, 3));
    about("writing a row");
    fr_tensor *row = make_normal(FR_INT16, 1000, SHAPE(37));
    must(fr_tensor_copy(row, select_index(own, 0, 2)));
    must(fr_tensor_copy(row, select_index(matrix, 0, 2)));
    expect_same(own, matrix);
    about("an empty array");
    expect_same(place(make_normal(FR_INT16, 1, SHAPE(0, 3)), queue),
                make_normal(FR_INT16, 1, SHAPE(0, 3)));
}

static void check_strides(fr_queue *queue, int variant) {
    (void)variant;
    const fr_dtype dtypes[] = {FR_INT8, FR_FLOAT16, FR_FLOAT32, FR_INT64, FR_COMPLEX128};
    for (int i = 0; i < COUNT_OF(dtypes); i++) {
        fr_tensor *cube = make_normal(dtypes[i], 40, SHAPE(9, 9, 9)), *own = place(cube, queue);
        for (int axis = 0; axis < 3; axis++) {
            about("%s, across axis %d", fr_dtype_name(dtypes[i]), axis);
            expect_same(place(select_index(own, axis, 4), queue), select_index(cube, axis, 4));
            /* These overlap, and what lies between the elements must stay. */
            must(fr_tensor_copy(select_index(own, axis, 1), select_index(own, 2 - axis, 7)));
            must(fr_tensor_copy(select_index(cube, axis, 1), select_index(cube, 2 - axis, 7)));
            expect_same(own, cube);
        }
    }
}

static void check_casts(fr_queue *queue, int variant) {
    (void)variant;
    const double values[] = {0,
                             -0.0,
                             1,
                             -1,
                             0.5,
                             -0.75,
                             2.5,
                             127,
                             128,
                             -129,
                             255.5,
                             257,
                             2049,
                             65519,
                             65520,
                             -32769,
                             0x1p-24,
                             0x1.8p-25,
                             0x1.01p0,
                             0x1.0100001p0,
                             0x1.002000001p0,
                             0x1.000001p24,
                             0x1.01000001p40,
                             0x1p31,
                             -0x1p31,
                             0x1p32,
                             0x1p63,
                             -0x1p63,
                             0x1p64,
                             3e38,
                             -1e300,
                             INFINITY,
                             -INFINITY,
                             NAN};
    for (fr_dtype from = FR_BOOL; from <= FR_COMPLEX128; from++) {
        fr_tensor *source = make_vector(from, COUNT_OF(values), values),
                  *own = place(source, queue);
        for (fr_dtype to = FR_BOOL; to <= FR_COMPLEX128; to++) {
            about("%s to %s", fr_dtype_name(from), fr_dtype_name(to));
            if (from < FR_COMPLEX64 || to >= FR_COMPLEX64 || to == FR_BOOL)
                expect_same(convert(own, to, queue), convert(source, to, NULL));
        }
    }
}

/* Each step's input is made in another queue, and is released before the step can have run. */
static void check_queues(fr_queue *queue, int variant) {
    fr_queue *queues[] = {queue, queue, queue};
    for (int i = 1; variant && i < COUNT_OF(queues); i++) {
        fr_queue **made = queue_slot();
        must(fr_queue_create(fr_queue_device(queue), made));
        queues[i] = *made;
    }
    fr_tensor *original = make_normal(FR_INT32, 1e6, SHAPE(20000)), **latest = tensor_slot();
    must(fr_tensor_convert(original, FR_DTYPE_DEFAULT, queue, latest));
    for (int step = 1; step <= 12; step++) {
        fr_tensor **next = tensor_slot();
        must(fr_tensor_convert(*latest, FR_DTYPE_DEFAULT, queues[step % 3], next));
        fr_tensor_release(*latest);
        *latest = NULL;
        latest = next;
    }
    expect_same(*latest, original);
    fr_tensor *copy = place(*latest, queues[1]);
    /* This must wait for the read above. */
    must(fr_tensor_copy(make_normal(FR_INT32, 1, SHAPE(20000)), *latest));
    expect_same(copy, original);
}

static void check_quantize(fr_queue *queue, int variant) {
    fr_dtype dtype = (fr_dtype)variant;
    double range = dtype == FR_INT8 ? 127 : 32767, *truth;
    fr_tensor *x = make_normal(FR_FLOAT32, 1, SHAPE(7, 301)),
              *expected = make_doubles(SHAPE(7, 301), &truth);
    float *values = fr_tensor_data(x);
    for (int k = 0; k < 301; k++)
        values[k] = k ? (float)(k - 150) / 2 : (float)range; /* ties */
    const double *exact = doubles_of(x);
    for (int is_given = 0; is_given < 2; is_given++) {
        about(is_given ? "with a max" : "by row");
        fr_tensor **codes = tensor_slot(), **used = tensor_slot();
        must(fr_quantize(place(x, queue), dtype, is_given ? NULL : &(int){0},
                         is_given ? make_vector(FR_FLOAT32, 1, &(double){1.5}) : NULL, codes,
                         used));
        for (int64_t row = 0; row < 7; row++) {
            double maximum = is_given ? 1.5 : 0;
            for (int64_t k = 0; !is_given && k < 301; k++)
                maximum = fmax(maximum, fabs(exact[row * 301 + k]));
            for (int64_t i = row * 301; i < (row + 1) * 301; i++)
                truth[i] = nearbyint(fmax(-range, fmin(exact[i] * range / maximum, range)));
        }
        expect_same(*codes, convert(expected, dtype, NULL));
    }
    values[900] = NAN;
    must_refuse(fr_quantize(place(x, queue), dtype, NULL, NULL, tensor_slot(), tensor_slot()),
                FR_ERROR_VALUE, "NaN");
}

static void check_dequantize(fr_queue *queue, int variant) {
    fr_dtype dtype = (fr_dtype)variant;
    const double maxima[] = {0, 1e-20, 3, 1e30};
    fr_tensor *codes = make_normal(dtype, dtype == FR_INT8 ? 70 : 20000, SHAPE(4, 99)),
              **got = tensor_slot();
    double *truth = NULL;
    fr_tensor *expected = make_doubles(SHAPE(4, 99), &truth);
    const double *values = doubles_of(codes);
    for (int i = 0; i < 4 * 99; i++)
        truth[i] = values[i] * (double)(float)maxima[i / 99] / (dtype == FR_INT8 ? 127 : 32767);
    must(fr_dequantize(place(codes, queue), make_vector(FR_FLOAT32, 4, maxima), &(int){0}, got));
    for (int row = 0; row < 4; row++)
        expect_close(select_index(*got, 0, row), select_index(expected, 0, row), 1.2e-7);
}

const check array_checks[] = {
    {"memory.blocks", "exact", check_memory, 0},
    {"memory.exhaustion", "exact", check_exhaustion, 0},
    {"copy.offsets", "exact", check_offsets, 0},
    {"copy.strides", "exact", check_strides, 0},
    {"copy.casts", "exact", check_casts, 0},
    {"queue.order", "exact", check_queues, 0},
    {"queue.several", "exact", check_queues, 1},
    {"quantize.int8", "exact", check_quantize, FR_INT8},
    {"quantize.int16", "exact", check_quantize, FR_INT16},
    {"dequantize.int8", "1.2e-7 of the largest", check_dequantize, FR_INT8},
    {"dequantize.int16", "1.2e-7 of the largest", check_dequantize, FR_INT16},
    {0},
};
