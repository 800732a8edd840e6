/* The plug-in interface, through back ends whose memory the core cannot read. */
#include "support.h"

#include "mock_backend.h"

static fr_queue *default_queue(const char *name) {
    fr_device *device;
    OK(fr_device_parse(name, &device));
    return fr_device_queue(device);
}

static fr_tensor *move(fr_tensor *tensor, fr_dtype dtype, fr_queue *queue) {
    fr_tensor *moved;
    OK(fr_tensor_convert(tensor, dtype, queue, &moved));
    fr_tensor_release(tensor);
    return moved;
}

static fr_tensor *counting(fr_queue *queue) {
    static int16_t numbers[] = {1, 2, 3, 4, 5, 6};
    return move(wrap(numbers, FR_INT16, SHAPE(2, 3)), FR_FLOAT32, queue);
}

/* Releases the tensor. */
static void expect_counting(fr_tensor *tensor) {
    tensor = move(tensor, FR_INT8, NULL);
    assert_memory_equal(fr_tensor_data(tensor), ((int8_t[]){1, 2, 3, 4, 5, 6}), 6);
    fr_tensor_release(tensor);
}

static int register_mocks(void **state) {
    (void)state;
    size_t count;
    return fr_register_backend(lazy_backend) || fr_register_backend(bare_backend) ||
           fr_devices(NULL, 0, &count);
}

TEST(new_types_join_the_end_of_the_list) {
    fr_device *devices[16], *device;
    size_t count;
    OK(fr_devices(devices, 16, &count));
    const char *last[] = {"lazy:0", "lazy:1", "bare:0", "bare:1"};
    for (size_t i = 0; i < 4; i++)
        assert_string_equal(fr_device_string(devices[count - 4 + i]), last[i]);
    FAILS(fr_device_parse("lazy:2", &device), FR_ERROR_DEVICE, "there are 2 lazy devices");
    FAILS(fr_device_parse("Lazy", &device), FR_ERROR_VALUE, "lazy, bare. Did you mean 'lazy'?");
}

TEST(values_survive_a_tour_of_devices) {
    int live = mock_live_objects();
    fr_tensor *tensor = counting(default_queue("bare:1"));
    assert_null(fr_tensor_data(tensor));
    tensor = move(tensor, FR_FLOAT16, default_queue("lazy:0"));
    tensor = move(tensor, FR_DTYPE_DEFAULT, default_queue("lazy:0"));
    expect_counting(move(tensor, FR_DTYPE_DEFAULT, default_queue("lazy:1")));
    assert_int_equal(mock_live_objects(), live);
}

TEST(queues_of_one_device_are_ordered) {
    int live = mock_live_objects();
    fr_queue *first, *second;
    fr_device *device = fr_queue_device(default_queue("lazy"));
    OK(fr_queue_create(device, &first));
    OK(fr_queue_create(device, &second));
    /* Each copy waits in its source's queue, and the source is released before it has run. */
    fr_tensor *tensor = move(counting(first), FR_DTYPE_DEFAULT, second);
    assert_ptr_equal(fr_tensor_queue(tensor), second);
    tensor = move(tensor, FR_DTYPE_DEFAULT, fr_device_queue(device));
    expect_counting(tensor);
    fr_queue_release(first);
    OK(fr_device_synchronize(device));
    fr_queue_release(second);
    assert_int_equal(mock_live_objects(), live);
}

TEST(errors_name_the_devices) {
    float numbers[6] = {0};
    fr_linear *layer = make_layer(numbers, 2, 3), *moved = NULL;
    fr_tensor *x = counting(default_queue("lazy:1")), *y = NULL;
    FAILS(fr_linear_apply(layer, x, NULL, NULL, &y), FR_ERROR_VALUE,
          "x is on lazy:1, but the layer is on cpu");
    OK(fr_set_fallback("error"));
    OK(fr_linear_to_queue(layer, fr_tensor_queue(x), &moved));
    FAILS(fr_linear_apply(moved, x, NULL, NULL, &y), FR_UNSUPPORTED,
          "linear: lazy:1 has no kernel");
    FAILS(fr_tensor_convert(x, FR_INT8, fr_tensor_queue(x), &y), FR_UNSUPPORTED, "copy: lazy:1");
    OK(fr_set_fallback("warn"));
    fr_linear_release(moved);
    FAILS(fr_tensor_on_queue(x, NULL, &y), FR_ERROR_VALUE, "on lazy:1 cannot be placed on cpu");
    FAILS(fr_tensor_empty(fr_tensor_queue(x), FR_INT8, SHAPE(1 << 21), &y), FR_ERROR_MEMORY,
          "device 1 is full");
    fr_tensor_release(x);
    fr_linear_release(layer);
}

static int warnings;

static bool refuse_once(const char *message) {
    assert_non_null(strstr(message, "copy: lazy:0"));
    return ++warnings > 1;
}

TEST(fallback_waits_for_the_queue_and_warns_once) {
    fr_queue *queue = default_queue("lazy:0");
    fr_tensor *x = move(counting(queue), FR_DTYPE_DEFAULT, queue), *y = NULL;
    fr_set_fallback_warner(refuse_once);
    FAILS(fr_tensor_convert(x, FR_INT16, queue, &y), FR_UNSUPPORTED, "refused");
    expect_counting(move(move(x, FR_INT16, queue), FR_FLOAT64, queue));
    fr_set_fallback_warner(NULL);
    fr_fallback found;
    assert_true(fr_fallback_at(0, &found) && found.calls == 2 &&
                found.device == fr_queue_device(queue));
    assert_false(fr_fallback_at(1, &found));
    assert_int_equal(warnings, 2);
}

TEST(a_weight_may_come_from_another_device) {
    fr_tensor *weight = counting(default_queue("bare")), *back;
    fr_linear_options options = FR_OPTIONS(fr_linear_options);
    options.queue = default_queue("cpu");
    fr_linear *layer;
    OK(fr_linear_create(weight, &options, &layer));
    OK(fr_linear_dequantize(layer, &back));
    for (int i = 0; i < 6; i++)
        assert_true(fabsf(((float *)fr_tensor_data(back))[i] - (float)(i + 1)) <= 3.0F / 127);
    fr_tensor_release(weight);
    fr_tensor_release(back);
    fr_linear_release(layer);
}

static fr_backend candidate;
static const fr_host *seen_host;

static const fr_backend *offer_candidate(const fr_host *host) {
    seen_host = host;
    return &candidate;
}

static fr_status find_none(int32_t *count) {
    *count = 0;
    return seen_host->set_error(FR_ERROR_DEVICE, "the cable is loose");
}

TEST(bad_back_ends_change_nothing) {
    size_t before, after;
    OK(fr_devices(NULL, 0, &before));
    FAILS(fr_register_backend(offer_candidate), FR_ERROR_DEVICE, "version 0");
    candidate = *lazy_backend(seen_host);
    FAILS(fr_register_backend(offer_candidate), FR_ERROR_VALUE, "'lazy' is already taken");
    candidate.type = "9lives";
    FAILS(fr_register_backend(offer_candidate), FR_ERROR_VALUE, "invalid device type '9lives'");
    candidate.type = "absent";
    candidate.event_await = NULL;
    FAILS(fr_register_backend(offer_candidate), FR_ERROR_VALUE, "all three event callbacks");
    candidate.size = offsetof(fr_backend, copy_out);
    FAILS(fr_register_backend(offer_candidate), FR_ERROR_VALUE, "copy_out");

    candidate.size = offsetof(fr_backend, describe);
    candidate.count_devices = find_none;
    OK(fr_register_backend(offer_candidate));
    OK(fr_devices(NULL, 0, &after));
    assert_int_equal(before, after);
    fr_device *device;
    FAILS(fr_device_parse("absent", &device), FR_ERROR_DEVICE, "devices: the cable is loose");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_types_join_the_end_of_the_list),
        cmocka_unit_test(values_survive_a_tour_of_devices),
        cmocka_unit_test(queues_of_one_device_are_ordered),
        cmocka_unit_test(errors_name_the_devices),
        cmocka_unit_test(fallback_waits_for_the_queue_and_warns_once),
        cmocka_unit_test(a_weight_may_come_from_another_device),
        cmocka_unit_test(bad_back_ends_change_nothing),
    };
    return cmocka_run_group_tests(tests, register_mocks, NULL);
}
