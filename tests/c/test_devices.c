/* The device string parser. Python's tests have the table of cases. */
#include "support.h"

TEST(any_string_is_a_device_or_a_printable_error) {
    const char *parts[] = {"cpu",   "cuda", "CPU", ":",       ":",    "0",  "1",
                           "99999", "-",    "\n",  "\x1b[2J", "\xff", "%s", "_"};
    int found = 0;
    for (int trial = 0; trial < 20000; trial++) {
        char text[1024];
        char *end = text;
        *end = '\0';
        for (int64_t count = random_in(0, trial % 100 ? 4 : 200); count > 0; count--)
            end = stpcpy(end, parts[random_in(0, FR_COUNT_OF(parts) - 1)]);
        fr_device *device = NULL;
        fr_status status = fr_device_parse(text, &device);
        assert_int_equal(status == FR_OK, strcmp(text, "cpu") == 0 || strcmp(text, "cpu:0") == 0);
        if (status == FR_OK) {
            assert_string_equal(fr_device_string(device), "cpu");
            found++;
            continue;
        }
        assert_null(device);
        for (const char *c = fr_last_error(); *c; c++)
            assert_in_range(*c, ' ', '~');
    }
    assert_true(found > 0);
}

TEST(listing_respects_the_capacity) {
    fr_device *devices[2] = {NULL, NULL}, *cpu;
    size_t count = 0;
    OK(fr_devices(NULL, 0, &count));
    assert_true(count >= 1);
    OK(fr_devices(devices, 1, &count));
    OK(fr_device_find("cpu", 0, &cpu));
    assert_ptr_equal(devices[0], cpu);
    assert_null(devices[1]);
    assert_ptr_equal(fr_queue_device(fr_device_queue(cpu)), cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_string_is_a_device_or_a_printable_error),
        cmocka_unit_test(listing_respects_the_capacity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
