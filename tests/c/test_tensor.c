#include "support.h"

static void count_release(void *owner) {
    ++*(int *)owner;
}

TEST(wrapped_memory_is_released_with_its_last_tensor) {
    int released = 0;
    double number = 1;
    fr_host_array array = {&number, FR_FLOAT64, .release = count_release, .owner = &released};
    fr_tensor *tensor, *view;
    OK(fr_tensor_wrap(&array, &tensor));
    OK(fr_tensor_on_queue(tensor, NULL, &view));
    assert_ptr_equal(fr_tensor_data(view), &number);
    fr_tensor_release(fr_tensor_retain(tensor));
    fr_tensor_release(tensor);
    assert_int_equal(released, 0);
    fr_tensor_release(view);
    assert_int_equal(released, 1);

    array.flags = 1024;
    FAILS(fr_tensor_wrap(&array, &tensor), FR_ERROR_VALUE, "unknown flags");
    assert_int_equal(released, 1);
}

TEST(impossible_tensors_are_refused) {
    fr_tensor *tensor = NULL;
    FAILS(fr_tensor_empty(NULL, FR_INT8, SHAPE(2, -1), &tensor), FR_ERROR_VALUE, "[2, -1]");
    FAILS(fr_tensor_empty(NULL, FR_INT16, SHAPE(1LL << 31, 1LL << 31), &tensor), FR_ERROR_VALUE,
          "too large");
    FAILS(fr_tensor_empty(NULL, FR_INT8, SHAPE(0, INT64_MAX, 2), &tensor), FR_ERROR_VALUE,
          "too large");
    FAILS(fr_tensor_empty(NULL, FR_INT8, SHAPE(INT64_MAX), &tensor), FR_ERROR_MEMORY, "memory");
    FAILS(fr_tensor_empty(NULL, (fr_dtype)99, SHAPE(1), &tensor), FR_ERROR_TYPE, "99");
    FAILS(fr_tensor_empty(NULL, FR_INT8, 65, NULL, &tensor), FR_ERROR_VALUE, "from 0 to 64");
    FAILS(fr_tensor_empty(NULL, FR_INT8, 1, NULL, &tensor), FR_ERROR_VALUE, "shape must not be");
    fr_host_array array = {NULL, FR_INT8, SHAPE(3), .strides = NULL};
    FAILS(fr_tensor_wrap(&array, &tensor), FR_ERROR_VALUE, "data is NULL");
    array.strides = (int64_t[]){INT64_MIN / 2};
    FAILS(fr_tensor_wrap(&array, &tensor), FR_ERROR_VALUE, "strides");
    assert_null(tensor);
}

TEST(copies_follow_any_strides) {
    for (int trial = 0; trial < 200; trial++, free_fenced()) {
        enum { AXES = 4, LENGTH = 1000 };
        int16_t *numbers = fenced(LENGTH * sizeof *numbers);
        for (int i = 0; i < LENGTH; i++)
            numbers[i] = (int16_t)i;
        int64_t shape[AXES], strides[AXES];
        for (int axis = AXES - 1; axis >= 0; axis--) {
            shape[axis] = random_in(1, 4);
            bool follows = axis >= AXES - 3 && axis < AXES - 1 && random_in(0, 1);
            strides[axis] = follows ? strides[axis + 1] * shape[axis + 1] : 2 * random_in(-5, 5);
        }
        fr_tensor *source, *copy;
        OK(fr_tensor_wrap(
            &(fr_host_array){numbers + LENGTH / 2, FR_INT16, AXES, shape, .strides = strides},
            &source));
        OK(fr_tensor_convert(source, FR_FLOAT64, NULL, &copy));
        for (int64_t i = 0; i < fr_tensor_size(copy); i++) {
            int64_t expected = LENGTH / 2;
            for (int64_t axis = AXES - 1, rest = i; axis >= 0; rest /= shape[axis--])
                expected += rest % shape[axis] * strides[axis] / 2;
            assert_int_equal(((double *)fr_tensor_data(copy))[i], expected);
        }
        fr_tensor_release(source);
        fr_tensor_release(copy);
    }
}

TEST(copies_may_overlap) {
    int32_t numbers[] = {0, 1, 2, 3, 4};
    fr_tensor *forward = wrap(numbers, FR_INT32, SHAPE(4)), *backward;
    OK(fr_tensor_wrap(&(fr_host_array){numbers + 4, FR_INT32, SHAPE(4), .strides = (int64_t[]){-4}},
                      &backward));
    OK(fr_tensor_copy(backward, forward));
    assert_memory_equal(numbers, ((int32_t[]){4, 3, 2, 1, 4}), sizeof numbers);
    fr_tensor_release(forward);
    fr_tensor_release(backward);
}

TEST(bad_copies_write_nothing) {
    float numbers[4] = {1, 2, 3, 4}, result[2] = {0};
    fr_host_array destinations[] = {
        {result, FR_FLOAT32, SHAPE(2), .flags = FR_READ_ONLY},
        {result, FR_FLOAT32, SHAPE(2), .strides = (int64_t[]){0}},
        {result, FR_FLOAT32, SHAPE(1, 2), .flags = 0},
    };
    const char *causes[] = {"read-only", "overlap", "[1, 2]"};
    fr_tensor *source = wrap(numbers, FR_FLOAT32, SHAPE(2)), *destination;
    for (int i = 0; i < 3; i++) {
        OK(fr_tensor_wrap(&destinations[i], &destination));
        FAILS(fr_tensor_copy(source, destination), FR_ERROR_VALUE, causes[i]);
        fr_tensor_release(destination);
    }
    fr_tensor_release(source);
    source = wrap(numbers, FR_COMPLEX64, SHAPE(2));
    FAILS(fr_tensor_convert(source, FR_FLOAT32, NULL, &destination), FR_ERROR_TYPE, "imaginary");
    fr_tensor_release(source);
    assert_true(result[0] == 0 && result[1] == 0);
}

TEST(dtype_names_round_trip) {
    fr_dtype parsed;
    for (fr_dtype dtype = FR_BOOL; dtype <= FR_COMPLEX128; dtype++) {
        OK(fr_dtype_parse(fr_dtype_name(dtype), &parsed));
        assert_int_equal(parsed, dtype);
    }
    assert_null(fr_dtype_name(FR_DTYPE_DEFAULT));
    assert_int_equal(fr_dtype_size((fr_dtype)-1), 0);
    FAILS(fr_dtype_parse("float", &parsed), FR_ERROR_TYPE, "float32, float64");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrapped_memory_is_released_with_its_last_tensor),
        cmocka_unit_test(impossible_tensors_are_refused),
        cmocka_unit_test(copies_follow_any_strides),
        cmocka_unit_test(copies_may_overlap),
        cmocka_unit_test(bad_copies_write_nothing),
        cmocka_unit_test(dtype_names_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
