#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

void stop_test(const char *file, int line) {
    _fail(file, line);
    abort();
}

static uint64_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 32;
}

int64_t random_in(int64_t low, int64_t high) {
    return low + (int64_t)(next_random() % (uint64_t)(high - low + 1));
}

float random_normal(void) {
    float radius = sqrtf(-2 * logf((float)(next_random() + 1) * 0x1p-32F));
    return radius * cosf((float)next_random() * 0x1p-32F * 6.2831853F);
}

static struct {
    char *start;
    size_t bytes;
} mappings[64];
static size_t mapping_count;

void *fenced(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t usable = (bytes + page - 1) / page * page;
    char *start =
        mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(start != MAP_FAILED && mprotect(start + usable, page, PROT_NONE) == 0 &&
               mapping_count < FR_COUNT_OF(mappings),
           "cannot map %zu bytes", bytes);
    mappings[mapping_count].start = start;
    mappings[mapping_count++].bytes = usable + page;
    return start + usable - bytes;
}

float *fenced_normals(int64_t count) {
    float *values = fenced((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = random_normal();
    return values;
}

void free_fenced(void) {
    for (; mapping_count > 0; mapping_count--)
        munmap(mappings[mapping_count - 1].start, mappings[mapping_count - 1].bytes);
}

fr_tensor *wrap(void *data, fr_dtype dtype, int ndim, const int64_t *shape) {
    fr_host_array array = {.data = data, .dtype = dtype, .ndim = ndim, .shape = shape};
    fr_tensor *tensor;
    OK(fr_tensor_wrap(&array, &tensor));
    return tensor;
}

fr_linear *make_layer(float *weight, int64_t n, int64_t k) {
    fr_tensor *tensor = wrap(weight, FR_FLOAT32, SHAPE(n, k));
    fr_linear *layer;
    OK(fr_linear_create(tensor, NULL, &layer));
    fr_tensor_release(tensor);
    return layer;
}

void apply(const fr_linear *layer, float *x, int64_t m, float *y) {
    fr_tensor *input = wrap(x, FR_FLOAT32, SHAPE(m, fr_linear_in_features(layer)));
    fr_tensor *out = wrap(y, FR_FLOAT32, SHAPE(m, fr_linear_out_features(layer)));
    OK(fr_linear_apply(layer, input, NULL,
                       &(fr_result_options){sizeof(fr_result_options), .out = out}, NULL));
    fr_tensor_release(input);
    fr_tensor_release(out);
}
