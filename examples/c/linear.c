/* Makes an int8 layer with a fused ReLU, and runs it on two rows.
 *
 *     cmake -S examples/c -B build/example && cmake --build build/example && build/example/linear
 */
#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>

static void check(fr_status status) {
    if (status != FR_OK) {
        fprintf(stderr, "%s\n", fr_last_error());
        exit(EXIT_FAILURE);
    }
}

static fr_tensor *wrap_floats(float *data, int ndim, const int64_t *shape) {
    fr_host_array array = {.data = data, .dtype = FR_FLOAT32, .ndim = ndim, .shape = shape};
    fr_tensor *tensor;
    check(fr_tensor_wrap(&array, &tensor));
    return tensor;
}

int main(void) {
    float weights[3][4] = {{1, 1, 1, 1}, {2, 0, -2, 0}, {0, 0, 0, 0.5F}};
    float biases[3] = {0.5F, 0, -1};
    float rows[2][4] = {{1, 1, -1, 1}, {-4, 4, 4, 4}};
    fr_tensor *weight = wrap_floats(&weights[0][0], 2, (int64_t[]){3, 4});
    fr_tensor *bias = wrap_floats(biases, 1, (int64_t[]){3});
    fr_tensor *x = wrap_floats(&rows[0][0], 2, (int64_t[]){2, 4});

    fr_linear_options options = FR_OPTIONS(fr_linear_options);
    options.bias = bias;
    options.activation = FR_ACTIVATION_RELU;
    fr_linear *layer;
    check(fr_linear_create(weight, &options, &layer));

    fr_tensor *y;
    check(fr_linear_apply(layer, x, NULL, NULL, &y));

    const char *isa;
    check(fr_cpu_isa(&isa));
    printf("Ferrule %s, using %s\n", fr_version(), isa);
    const float(*result)[3] = fr_tensor_data(y);
    for (int row = 0; row < 2; row++)
        printf("%.2f %.2f %.2f\n", result[row][0], result[row][1], result[row][2]);

    fr_tensor_release(y);
    fr_tensor_release(x);
    fr_tensor_release(bias);
    fr_tensor_release(weight);
    fr_linear_release(layer);
    return 0;
}
