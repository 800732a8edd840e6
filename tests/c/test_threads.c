#include "support.h"

#include <ferrule/array.h>
#include <pthread.h>
#include <stdatomic.h>

#include "core/parallel.h"

enum { MOST_TASKS = 500, MOST_WORKERS = 80 };

typedef struct tally {
    atomic_int runs[MOST_TASKS], busy[MOST_WORKERS], faults;
    int32_t workers;
} tally;

static void count_task(void *context, int64_t index, int32_t worker) {
    tally *counts = context;
    if (worker >= counts->workers || atomic_fetch_add(&counts->busy[worker], 1) != 0) {
        atomic_fetch_add(&counts->faults, 1);
        return;
    }
    atomic_fetch_add(&counts->runs[index], 1);
    atomic_fetch_sub(&counts->busy[worker], 1);
}

TEST(each_task_runs_once) {
    const int teams[] = {1, 2, 5, 70};
    for (int trial = 0; trial < 80; trial++) {
        OK(fr_set_num_threads(teams[trial / 20]));
        tally counts = {.workers = (int32_t)random_in(1, MOST_WORKERS)};
        int64_t count = random_in(0, MOST_TASKS);
        fr_parallel_for(count, counts.workers, count_task, &counts);
        assert_int_equal(counts.faults, 0);
        for (int64_t i = 0; i < MOST_TASKS; i++)
            assert_int_equal(counts.runs[i], i < count);
    }
}

enum { M = 20, K = 200, N = 150, CALLERS = 4 };

typedef struct shared_call {
    fr_linear *layer;
    fr_tensor *x;
    const float *expected;
    atomic_int matches;
} shared_call;

static void *call_repeatedly(void *context) {
    shared_call *call = context;
    for (int i = 0; i < 10; i++) {
        fr_tensor *y = NULL;
        fr_device *device;
        fr_linear *layer = fr_linear_retain(call->layer);
        bool same = fr_linear_apply(layer, call->x, NULL, NULL, &y) == FR_OK &&
                    fr_device_parse("gpu", &device) != FR_OK && strstr(fr_last_error(), "'gpu'");
        for (int j = 0; same && j < M * N; j++)
            same = ((float *)fr_tensor_data(y))[j] == call->expected[j];
        atomic_fetch_add(&call->matches, same);
        fr_tensor_release(y);
        fr_linear_release(layer);
    }
    return NULL;
}

TEST(many_threads_share_one_layer) {
    OK(fr_set_num_threads(2));
    float *x = fenced_normals((int64_t)M * K), *expected = fenced_normals((int64_t)M * N);
    shared_call call = {make_layer(fenced_normals((int64_t)N * K), N, K),
                        wrap(x, FR_FLOAT32, SHAPE(M, K)), expected, 0};
    apply(call.layer, x, M, expected);
    FAILS(fr_set_num_threads(0), FR_ERROR_VALUE, "from 1 to 1024");
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_repeatedly, &call), 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(call.matches, 10 * CALLERS);
    assert_non_null(strstr(fr_last_error(), "from 1 to 1024"));
    fr_tensor_release(call.x);
    fr_linear_release(call.layer);
    free_fenced();
}

enum { SIDE = 500, RESULTS = 9 };

static void compute_all(const fr_tensor *x, fr_tensor **results) {
    fr_tensor *flat, *mask;
    OK(fr_reshape(x, &(fr_integers){1, {-1}}, FR_COPY_ALWAYS, &flat));
    OK(fr_map(FR_OP_SIGNBIT, (fr_value[]){fr_value_of(flat)}, NULL, &mask));
    OK(fr_nonzero(mask, results));
    OK(fr_take(flat, results[0], NULL, &results[1]));
    OK(fr_sort(flat, 0, false, &results[2], &results[3]));
    OK(fr_searchsorted(results[2], fr_value_of(x), false, NULL, &results[4]));
    OK(fr_reduce(FR_SUM, x, &(fr_integers){1, {0}}, false, FR_DTYPE_DEFAULT, &results[5]));
    OK(fr_cumulative(FR_SUM, x, &(int64_t){1}, FR_DTYPE_DEFAULT, false, &results[6]));
    OK(fr_softmax(x, 1, false, &results[7]));
    OK(fr_matmul(x, x, &results[8]));
    fr_tensor_release(flat);
    fr_tensor_release(mask);
}

TEST(array_results_do_not_depend_on_the_threads) {
    fr_tensor *x = wrap(fenced_normals((int64_t)SIDE * SIDE), FR_FLOAT32, SHAPE(SIDE, SIDE)),
              *results[2][RESULTS];
    for (int run = 0; run < 2; run++) {
        OK(fr_set_num_threads(1 + 2 * run));
        compute_all(x, results[run]);
    }
    for (int i = 0; i < RESULTS; i++) {
        fr_tensor *alone = results[0][i], *shared = results[1][i];
        assert_memory_equal(fr_tensor_data(alone), fr_tensor_data(shared),
                            (size_t)fr_tensor_size(alone) * fr_dtype_size(fr_tensor_dtype(alone)));
        fr_tensor_release(alone);
        fr_tensor_release(shared);
    }
    fr_tensor_release(x);
    free_fenced();
}

typedef struct shared_counts {
    fr_column column;
    fr_histogram_state *state;
    fr_observer *observer;
} shared_counts;

static void *count_repeatedly(void *context) {
    shared_counts *own = context;
    float max;
    for (int i = 0; i < 10; i++)
        if (fr_observer_update(own->observer, own->column.values) == FR_OK &&
            fr_observer_max(own->observer,
                            &(fr_clip_options){sizeof(fr_clip_options), .method = "absmax"},
                            &max) == FR_OK)
            fr_histogram_fill(own->state, &own->column, NULL);
    return NULL;
}

TEST(many_threads_fill_one_histogram) {
    fr_tensor *x = wrap(fenced_normals(K), FR_FLOAT32, SHAPE(K)), *values;
    shared_counts own = {.column.values = x};
    OK(fr_histogram_create(1, &(fr_bins){1, .range = (fr_number[]){{.value = -9}, {.value = 9}}},
                           NULL, &own.state));
    OK(fr_observer_create(NULL, &own.observer));
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_repeatedly, &own), 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    OK(fr_histogram_read(own.state, FR_HISTOGRAM_VALUES, false, &values));
    assert_int_equal(*(int64_t *)fr_tensor_data(values), 10 * CALLERS * K);
    fr_tensor_release(values);
    fr_tensor_release(x);
    fr_histogram_release(own.state);
    fr_observer_release(own.observer);
    free_fenced();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once),
        cmocka_unit_test(many_threads_share_one_layer),
        cmocka_unit_test(array_results_do_not_depend_on_the_threads),
        cmocka_unit_test(many_threads_fill_one_histogram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
