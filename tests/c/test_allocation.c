/* Fails each allocation in turn. The linker routes the library's calls through the wrappers here,
 * and LeakSanitizer reports whatever an error path forgets. */
#include "support.h"

#include <errno.h>
#include <pthread.h>

static int allocations_left = -1;
static bool refuse_threads;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

void *__wrap_malloc(size_t bytes) {
    return allocations_left-- == 0 ? NULL : __real_malloc(bytes);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
    return refuse_threads ? EAGAIN : __real_pthread_create(thread, attributes, start, argument);
}
/* NOLINTEND(bugprone-reserved-identifier) */

enum { SIZE = 100 };

/* Uses every function that allocates, and stops at the first failure. */
static fr_status use_everything(float *numbers) {
    fr_device *cpu = NULL;
    fr_queue *queue = NULL;
    fr_tensor *t[5] = {NULL};
    fr_linear *layer = NULL, *moved = NULL;
    fr_host_array array = {numbers, FR_FLOAT32, SHAPE(SIZE, SIZE), .flags = 0};
    fr_status status;
    (void)((status = fr_device_parse("cpu", &cpu)) || (status = fr_queue_create(cpu, &queue)) ||
           (status = fr_tensor_wrap(&array, &t[0])) ||
           (status = fr_tensor_on_queue(t[0], queue, &t[1])) ||
           (status = fr_tensor_convert(t[1], FR_FLOAT16, queue, &t[2])) ||
           (status = fr_linear_create(t[2], NULL, &layer)) ||
           (status = fr_linear_to_queue(layer, NULL, &moved)) ||
           (status = fr_linear_dequantize(moved, &t[3])) ||
           (status = fr_linear_apply(layer, t[0], t[3], FR_FLOAT64, &t[4])) ||
           (status = fr_linear_apply_into(layer, t[0], t[0], t[1])));
    for (int i = 0; i < 5; i++)
        fr_tensor_release(t[i]);
    fr_linear_release(layer);
    fr_linear_release(moved);
    fr_queue_release(queue);
    return status;
}

TEST(every_failed_allocation_is_an_error) {
    float *numbers = fenced_normals((int64_t)SIZE * SIZE);
    float first = numbers[0];
    for (int allowed = 0;; allowed++) {
        allocations_left = allowed;
        fr_status status = use_everything(numbers);
        bool one_failed = allocations_left < 0;
        allocations_left = -1;
        if (!one_failed) {
            OK(status);
            assert_true(allowed > 20 && numbers[0] != first);
            break;
        }
        FAILS(status, FR_ERROR_MEMORY, "out of memory");
        assert_true(numbers[0] == first);
    }
    free_fenced();
}

TEST(work_goes_on_without_threads) {
    enum { M = 64, K = 256, N = 256 };
    OK(fr_set_num_threads(1));
    float *x = fenced_normals((int64_t)M * K);
    fr_linear *layer = make_layer(fenced_normals((int64_t)N * K), N, K);
    float *expected = fenced_normals((int64_t)M * N), *got = fenced_normals((int64_t)M * N);
    apply(layer, x, M, expected);
    refuse_threads = true;
    OK(fr_set_num_threads(4));
    apply(layer, x, M, got);
    assert_memory_equal(got, expected, sizeof(float) * M * N);
    fr_linear_release(layer);
    free_fenced();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_failed_allocation_is_an_error),
        cmocka_unit_test(work_goes_on_without_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
