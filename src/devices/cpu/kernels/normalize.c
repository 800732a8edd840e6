/* softmax and layer_norm of rows that stay in the cache between passes. */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"
#include "element/activation.h"

/* Sums are gathered in double after this many elements. */
enum { STRETCH = 64 * FR_LANES, TOGETHER = 4 };

FR_DEFINE_REDUCTION(greatest_of_lanes, float, fr_real, fr_greater(v, other))

/* The lanes from `count` on are `filler`. */
FR_INLINE fr_real keep_first(fr_real v, int64_t count, float filler) {
    fr_real numbers;
    for (int i = 0; i < FR_LANES; i++)
        numbers[i] = (float)i;
    return fr_if_less(numbers, fr_splat((float)count), v, fr_splat(filler));
}

/* Runs a statement on each vector of a row, which is `v`. In the last, only `lanes` count. */
#define EACH_VECTOR(x, start, end, statement)                   \
    do {                                                        \
        int64_t at = (start);                                   \
        for (; at + FR_LANES <= (end); at += FR_LANES) {        \
            const int lanes = FR_LANES;                         \
            const fr_real v = fr_load((x) + at);                \
            statement;                                          \
        }                                                       \
        if (at < (end)) {                                       \
            const int lanes = (int)((end)-at) & (FR_LANES - 1); \
            const fr_real v = fr_load_part((x) + at, lanes);    \
            statement;                                          \
        }                                                       \
    } while (0)
#define COUNTED(value, filler) (lanes == FR_LANES ? (value) : keep_first(value, lanes, filler))
#define LOADED(array) fr_load_some((array) + at, 0, lanes)

FR_INLINE fr_real put(float *place, fr_real v, int lanes) {
    if (lanes == FR_LANES)
        fr_store(place, v);
    else
        fr_store_part(place, v, lanes);
    return v;
}

#define SUM(total, x, length, term)                                                       \
    for (int64_t start = 0; start < (length); start += STRETCH) {                         \
        fr_real sums = {0};                                                               \
        EACH_VECTOR(x, start, fr_min(start + STRETCH, length), sums += COUNTED(term, 0)); \
        (total) += (double)fr_sum_of_lanes(sums);                                         \
    }

FR_INLINE float largest_in(const float *x, int64_t length) {
    fr_real largest = fr_splat(-INFINITY), other = largest;
    int64_t done = 0;
    for (; done + 2 * (int64_t)FR_LANES <= length; done += 2 * (int64_t)FR_LANES) {
        largest = fr_greater(fr_load(x + done), largest);
        other = fr_greater(fr_load(x + done + FR_LANES), other);
    }
    EACH_VECTOR(x, done, length, largest = fr_greater(COUNTED(v, -INFINITY), largest));
    return greatest_of_lanes(fr_greater(other, largest));
}

/* Each pass goes over a few rows, so that one row's wait for its sum is another's turn. */
static void softmax(bool takes_log, const float *x, int64_t rows, int64_t length, float *out) {
    float largest[TOGETHER];
    double totals[TOGETHER] = {0};
    for (int64_t r = 0; r < rows; r++)
        largest[r] = largest_in(x + r * length, length);
    for (int64_t r = 0; r < rows && takes_log; r++)
        SUM(totals[r], x + r * length, length, fr_exp(v - largest[r]))
    for (int64_t r = 0; r < rows && !takes_log; r++)
        SUM(totals[r], x + r * length, length,
            put(out + r * length + at, fr_exp(v - largest[r]), lanes))
    for (int64_t r = 0; r < rows; r++, x += length, out += length) {
        const float amount = takes_log ? logf((float)totals[r]) : 1 / (float)totals[r];
        if (takes_log)
            EACH_VECTOR(x, 0, length, put(out + at, v - largest[r] - amount, lanes));
        else
            EACH_VECTOR(out, 0, length, put(out + at, v * amount, lanes));
    }
}

static void layer_norm(const float *x, int64_t rows, int64_t length, const float *weight,
                       const float *bias, float epsilon, float *out) {
    float means[TOGETHER], scales[TOGETHER];
    const double share = 1 / (double)length;
    for (int64_t r = 0; r < rows; r++) {
        /* Measured from an element, so that a large mean costs the sum no precision. */
        const float origin = x[r * length];
        double total = 0;
        SUM(total, x + r * length, length, v - origin)
        means[r] = (float)((double)origin + total * share);
    }
    for (int64_t r = 0; r < rows; r++) {
        double total = 0;
        SUM(total, x + r * length, length, (v - means[r]) * (v - means[r]))
        scales[r] = 1 / sqrtf((float)(total * share) + epsilon);
    }
    for (int64_t r = 0; r < rows; r++, x += length, out += length)
        EACH_VECTOR(x, 0, length,
                    put(out + at,
                        fr_fma((v - means[r]) * scales[r], weight ? LOADED(weight) : fr_splat(1),
                               bias ? LOADED(bias) : fr_splat(0)),
                        lanes));
}

void FR_KERNEL(normalize)(fr_normalization kind, const float *x, int64_t rows, int64_t length,
                          const float *weight, const float *bias, float epsilon, float *out) {
    const int64_t most = length <= 1024 ? TOGETHER : 1;
    for (int64_t row = 0; row < rows; row += most) {
        const int64_t count = fr_min(most, rows - row), at = row * length;
        if (kind == FR_LAYER_NORM)
            layer_norm(x + at, count, length, weight, bias, epsilon, out + at);
        else
            softmax(kind == FR_LOG_SOFTMAX, x + at, count, length, out + at);
    }
}
