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

/* These use every function that allocates, and stop at the first failure. */
static fr_status use_layers(float *numbers) {
    fr_device *cpu = NULL;
    fr_queue *queue = NULL;
    fr_tensor *t[10] = {NULL};
    fr_linear *layer = NULL, *moved = NULL;
    fr_host_array array = {numbers, FR_FLOAT32, SHAPE(SIZE, SIZE), .flags = 0};
    fr_status status;
    (void)((status = fr_device_parse("cpu", &cpu)) || (status = fr_queue_create(cpu, &queue)) ||
           (status = fr_tensor_wrap(&array, &t[0])) ||
           (status = fr_tensor_on_queue(t[0], queue, &t[1])) ||
           (status = fr_tensor_convert(t[1], FR_FLOAT16, queue, &t[2])) ||
           (status = fr_linear_create(t[2], NULL, &layer)) ||
           (status = fr_quantize(t[0], FR_INT8, &(int){1}, NULL, &t[5], &t[6])) ||
           (status = fr_dequantize(t[5], t[6], &(int){1}, &t[7])) ||
           (status = fr_fc(t[2], t[5],
                           &(fr_fc_options){sizeof(fr_fc_options), t[6], t[6], t[6], t[6],
                                            .transpose_x = true},
                           NULL, &t[8], &t[9])) ||
           (status = fr_linear_to_queue(layer, NULL, &moved)) ||
           (status = fr_linear_dequantize(moved, &t[3])) ||
           (status = fr_linear_apply(
                layer, t[0], t[3],
                &(fr_result_options){sizeof(fr_result_options), .out_dtype = FR_FLOAT64}, &t[4])) ||
           (status = fr_linear_apply(layer, t[0], t[0],
                                     &(fr_result_options){sizeof(fr_result_options), .out = t[1]},
                                     NULL)));
    for (size_t i = 0; i < FR_COUNT_OF(t); i++)
        fr_tensor_release(t[i]);
    fr_linear_release(layer);
    fr_linear_release(moved);
    fr_queue_release(queue);
    return status;
}

static fr_status use_histograms(float *numbers) {
    fr_tensor *t[12] = {NULL};
    fr_histogram_state *state = NULL, *projected = NULL;
    int64_t weights[] = {INT64_MAX, -INT64_MAX, 1, 1};
    fr_bins bins[] = {{.rule = "auto"},
                      {.count = 4, .range = (fr_number[]){{.value = -9}, {.value = 9}}}};
    fr_histogram_options options = FR_OPTIONS(fr_histogram_options);
    fr_status status =
        fr_tensor_wrap(&(fr_host_array){numbers, FR_FLOAT32, SHAPE(4), .flags = 0}, &t[0]);
    fr_column columns[] = {{.values = t[0]}, {.values = t[0]}};
    options.density = true;
    (void)(status ||
           (status =
                fr_tensor_wrap(&(fr_host_array){weights, FR_INT64, SHAPE(4), .flags = 0}, &t[1])) ||
           (status = fr_histogramdd(2, columns, bins, &options, &t[2], &t[3])) ||
           (status = fr_column_extremes(columns, &t[5])) ||
           (status = fr_histogram_create(2, (fr_bins[]){bins[1], {.edges = t[3]}}, NULL, &state)) ||
           (status = fr_histogram_fill(state, columns, &(fr_column){.values = t[1]})) ||
           (status = fr_histogram_fill(state, columns, columns)) ||
           (status = fr_histogram_fill(state, columns, NULL)) ||
           (status = fr_histogram_merge(state, state)) ||
           (status = fr_histogram_double_range(state, 0, FR_GROW_UP)) ||
           (status = fr_histogram_project(state, 1, &(int){1}, &projected)) ||
           (status = fr_histogram_read(projected, FR_HISTOGRAM_COUNTS, true, &t[6])) ||
           (status = fr_histogram_load(projected, t[6], t[6], 0)) ||
           (status = fr_tensor_wrap(&(fr_host_array){.data = &(float){0.5F}, FR_FLOAT32}, &t[7])) ||
           (status = fr_histogram_quantiles(projected, t[7], true, &t[8])));
    options = (fr_histogram_options){.size = sizeof options, .out = t[0]};
    status = status ? status : fr_histc(columns, 4, NULL, &options, &t[9]);
    for (size_t i = 0; i < FR_COUNT_OF(t); i++)
        fr_tensor_release(t[i]);
    fr_histogram_release(state);
    fr_histogram_release(projected);
    return status;
}

static fr_status use_calibration(float *numbers) {
    fr_tensor *t[6] = {NULL}, *parts[FR_LINEAR_PARTS] = {NULL};
    fr_observer *observer = NULL;
    fr_linear *layers[3] = {NULL};
    float input_max = 0;
    fr_status status;
    (void)((status = fr_tensor_wrap(
                &(fr_host_array){numbers, FR_FLOAT32, SHAPE(SIZE, SIZE), .flags = 0}, &t[0])) ||
           (status = fr_tensor_wrap(
                &(fr_host_array){(float[]){40, -1}, FR_FLOAT32, SHAPE(2), .flags = 0}, &t[1])) ||
           (status = fr_observer_create(NULL, &observer)) ||
           (status = fr_observer_update(observer, t[0])) ||
           (status = fr_observer_update(observer, t[1])) ||
           (status = fr_observer_max(
                observer, &(fr_clip_options){sizeof(fr_clip_options), .method = "entropy"},
                &input_max)) ||
           (status = fr_observer_histogram(observer, &t[2], &t[3])) ||
           (status = fr_balance(t[0], NULL, &t[4])) || (status = fr_balance(t[0], t[4], &t[5])) ||
           (status = fr_linear_create(
                t[0],
                &(fr_linear_options){sizeof(fr_linear_options), .weight_dtype = FR_INT4,
                                     .input_max = &input_max, .input_scales = t[4]},
                &layers[0])) ||
           (status = fr_linear_with_activation(layers[0], FR_ACTIVATION_GELU, NULL, &layers[1])) ||
           (status = fr_linear_export(layers[1], parts)) ||
           (status = fr_linear_import(parts, NULL, &layers[2])) ||
           (status = fr_linear_apply_gated(
                layers[2], t[0], t[0], &(fr_result_options){sizeof(fr_result_options), .out = t[0]},
                NULL)));
    for (size_t i = 0; i < FR_COUNT_OF(t); i++)
        fr_tensor_release(t[i]);
    for (size_t i = 0; i < FR_COUNT_OF(parts); i++)
        fr_tensor_release(parts[i]);
    for (size_t i = 0; i < FR_COUNT_OF(layers); i++)
        fr_linear_release(layers[i]);
    fr_observer_release(observer);
    return status;
}

/* The last step of `use` overwrites the numbers. */
static void fail_each_allocation(fr_status (*use)(float *numbers)) {
    float *numbers = fenced_normals((int64_t)SIZE * SIZE);
    float first = numbers[0];
    for (int allowed = 0;; allowed++) {
        allocations_left = allowed;
        fr_status status = use(numbers);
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

TEST(every_failed_allocation_is_an_error) {
    fail_each_allocation(use_layers);
    fail_each_allocation(use_histograms);
    fail_each_allocation(use_calibration);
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
