#include "support.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once),
        cmocka_unit_test(many_threads_share_one_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
