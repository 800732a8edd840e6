/* Loads a layer that Python saved, prints its results for one row, and may save it on its own.
 *
 *   stored_layer FILE NAME [COPY] */
#include <ferrule/ferrule.h>
#include <stdio.h>

static fr_status print_results(const fr_linear *layer) {
    fr_tensor *x = NULL, *y = NULL;
    int64_t features = fr_linear_in_features(layer);
    fr_status status = fr_tensor_empty(NULL, FR_FLOAT32, 1, &features, &x);
    for (int64_t k = 0; status == FR_OK && k < features; k++)
        ((float *)fr_tensor_data(x))[k] = (float)(k % 7 - 3) / 4;
    if (status == FR_OK)
        status = fr_linear_apply(layer, x, NULL, NULL, &y);
    for (int64_t n = 0; status == FR_OK && n < fr_tensor_size(y); n++)
        printf("%.9g\n", (double)((float *)fr_tensor_data(y))[n]);
    fr_tensor_release(y);
    fr_tensor_release(x);
    return status;
}

int main(int count, char **words) {
    if (count != 3 && count != 4) {
        fputs("usage: stored_layer FILE NAME [COPY]\n", stderr);
        return 2;
    }
    const char *name = words[2];
    fr_file *file = NULL;
    fr_linear *layer = NULL;
    fr_status status = fr_file_open(words[1], &file);
    if (status == FR_OK)
        status = fr_file_load_layer(file, name, NULL, &layer);
    if (status == FR_OK)
        status = print_results(layer);
    if (status == FR_OK && count == 4)
        status = fr_save_layers(words[3], 1, &name, &layer);
    if (status != FR_OK)
        fprintf(stderr, "%s\n", fr_last_error());
    fr_linear_release(layer);
    fr_file_close(file);
    return status != FR_OK;
}
