/* Saving and loading layers, and a seeded fuzzing of the reader. FUZZ_ROUNDS makes that longer. */
#include "support.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { N = 6, K = 37, LAYERS = 5, ROOM = 1 << 14 };

static const char *const names[LAYERS] = {"a", "b.c", "", "\xc3\xa9", "e"};
static char path[] = "/tmp/ferrule-test-XXXXXX";
static fr_linear *layers[LAYERS];

static int make_layers(void **state) {
    (void)state;
    close(mkstemp(path));
    const fr_dtype dtypes[LAYERS] = {FR_INT4, FR_INT8, FR_INT16, FR_BFLOAT16, FR_FLOAT32};
    fr_tensor *weight = wrap(fenced_normals((int64_t)N * K), FR_FLOAT32, SHAPE(N, K)), *scales;
    OK(fr_balance(weight, NULL, &scales));
    for (int i = 0; i < LAYERS; i++) {
        fr_linear_options options = {
            sizeof options, .weight_dtype = dtypes[i], .input_scales = scales,
            .input_max = i == 1 ? &(float){2} : NULL,
            .activation = i % 2 ? FR_ACTIVATION_ELU : FR_ACTIVATION_SWISH_GLU};
        OK(fr_linear_create(weight, &options, &layers[i]));
    }
    fr_tensor_release(weight);
    fr_tensor_release(scales);
    return 0;
}

static int free_layers(void **state) {
    (void)state;
    for (int i = 0; i < LAYERS; i++)
        fr_linear_release(layers[i]);
    free_fenced();
    return unlink(path);
}

static void expect_same(const fr_linear *a, const fr_linear *b) {
    float x[K], first[N] = {0}, second[N] = {0};
    for (int k = 0; k < K; k++)
        x[k] = random_normal();
    apply(a, x, 1, first);
    apply(b, x, 1, second);
    assert_memory_equal(first, second, sizeof first);
}

TEST(layers_come_back) {
    fr_file *file;
    fr_linear *loaded;
    fr_tensor *piece;
    OK(fr_save_layers(path, LAYERS, names, layers));
    FAILS(fr_save_layers(path, 2, (const char *[]){"a", "a"}, layers), FR_ERROR_VALUE, "repeated");
    FAILS(fr_save_layers(path, 1, (const char *[]){"\xff"}, layers), FR_ERROR_VALUE, "not UTF-8");
    FAILS(fr_save_layers("/nowhere/file", 1, names, layers), FR_ERROR_FILE, "No such file");
    OK(fr_file_open(path, &file));
    for (int i = 0; i < LAYERS; i++) {
        OK(fr_file_load_layer(file, names[i], NULL, &loaded));
        expect_same(loaded, layers[i]);
        fr_linear_release(loaded);
    }
    FAILS(fr_file_load_layer(file, "b", NULL, &loaded), FR_ERROR_VALUE, "no such layer");
    FAILS(fr_file_read_range(file, "a.bias", 1, N, &piece), FR_ERROR_VALUE, "has 6 elements");
    assert_int_equal(truncate(path, 20), 0);
    FAILS(fr_file_load_layer(file, "a", NULL, &loaded), FR_ERROR_FILE, "cut short");
    fr_file_close(file);
}

/* Mostly in the header, and mostly so that it is still JSON. */
static size_t damage(char *bytes, size_t length) {
    static const char *const words[] = {"9",    "-",   "99999999999", "1,", "0,",      "[",
                                        "null", "1e3", "\\u0000",     "F4", "F8_E4M3", "BOOL",
                                        "U"};
    uint64_t header;
    memcpy(&header, bytes, sizeof header);
    size_t at =
        (size_t)random_in(0, (int64_t)(random_in(0, 3) && header < length ? header : length - 1));
    int64_t way = random_in(0, 9);
    if (way == 0)
        return at < sizeof header ? length : at;
    if (way < 4) {
        bytes[at] = (char)(bytes[at] ^ 1 << random_in(0, 7));
        return length;
    }
    while (at + 1 < length && (bytes[at] < '0' || bytes[at] > '9'))
        at++;
    if (way < 8) {
        bytes[at] = (char)random_in('0', '9');
        return length;
    }
    const char *word = words[random_in(0, FR_COUNT_OF(words) - 1)];
    size_t added = strlen(word);
    memmove(bytes + at + added, bytes + at, length - at);
    for (size_t i = 0; i < added; i++)
        bytes[at + i] = word[i];
    header += added;
    memcpy(bytes, &header, sizeof header);
    return length + added;
}

/* Returns how many layers were refused. */
static int use_file(const fr_file *file) {
    const fr_file_entry *entry;
    for (size_t i = 0; (entry = fr_file_entry_at(file, i)); i++) {
        fr_tensor *tensor;
        OK(fr_file_read(file, entry->name, &tensor));
        fr_tensor_release(tensor);
    }
    int refused = 0;
    for (int i = 0; i < LAYERS; i++) {
        fr_linear *loaded = NULL;
        fr_status status = fr_file_load_layer(file, names[i], NULL, &loaded);
        if (status == FR_OK)
            expect_same(loaded, layers[i]);
        else
            FAILS(status, FR_ERROR_VALUE, "cannot load");
        refused += status != FR_OK;
        fr_linear_release(loaded);
    }
    return refused;
}

TEST(damage_is_an_error_or_harmless) {
    static char whole[ROOM], damaged[ROOM];
    OK(fr_save_layers(path, LAYERS, names, layers));
    FILE *stream = fopen(path, "r+b");
    size_t whole_length = fread(whole, 1, ROOM, stream);
    const char *given = getenv("FUZZ_SECONDS");
    const time_t end = time(NULL) + (given ? strtol(given, NULL, 10) : 0);
    long rounds = 0, refused = 0;
    for (; rounds < 5000 || time(NULL) < end; rounds++) {
        size_t length = whole_length;
        memcpy(damaged, whole, length);
        for (int64_t left = random_in(0, 3) ? 1 : 3; left > 0; left--)
            length = damage(damaged, length);
        assert_int_equal(pwrite(fileno(stream), damaged, length, 0), length);
        assert_int_equal(ftruncate(fileno(stream), (off_t)length), 0);
        fr_file *file = NULL;
        fr_status status = fr_file_open(path, &file);
        if (status == FR_OK)
            refused += use_file(file);
        else
            FAILS(status, FR_ERROR_VALUE, "not a sound safetensors file");
        fr_file_close(file);
    }
    fclose(stream);
    print_message("%ld rounds\n", rounds);
    assert_true(refused > rounds / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_come_back),
        cmocka_unit_test(damage_is_an_error_or_harmless),
    };
    return cmocka_run_group_tests(tests, make_layers, free_layers);
}
