/* Kernels that run once per weight. They are plain loops, for the compiler to vectorise. */
#include <string.h>

#include "devices/cpu/kernels/variant.h"

float FR_KERNEL(largest)(const float *x, int64_t count) {
    /* As integers, magnitudes keep their order, and NaN is above them all. */
    int32_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, &x[i], sizeof bits);
        bits &= INT32_MAX;
        largest = bits > largest ? bits : largest;
    }
    float value;
    memcpy(&value, &largest, sizeof value);
    return value;
}

/* In double, x * 127 is exact and the quotient cannot land on a tie by accident. */
void FR_KERNEL(quantize_exactly)(const float *restrict x, int64_t count, float maximum,
                                 int8_t *restrict codes) {
    const double rounder = 6755399441055744.0; /* 1.5 * 2^52: doubles near it are the integers */
    if (maximum == 0) {
        memset(codes, 0, (size_t)count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        float clamped = x[i] < maximum ? x[i] : maximum;
        clamped = clamped > -maximum ? clamped : -maximum;
        codes[i] = (int8_t)(int32_t)((double)clamped * 127 / (double)maximum + rounder - rounder);
    }
}

void FR_KERNEL(survey_weights)(const int8_t *restrict codes, int32_t groups,
                               float *restrict energies, int32_t *restrict peaks) {
    for (int64_t k = 0; k < (int64_t)groups * FR_GROUP; k++)
        energies[k] += (float)(codes[k] * codes[k]);
    for (int64_t group = 0; group < groups; group++) {
        FR_UNROLL
        for (int64_t half = 0; half < 2; half++) {
            const int8_t *pair = codes + group * FR_GROUP + 2 * half;
            int32_t energy = 0;
            FR_UNROLL
            for (int k = 0; k < FR_GROUP; k += 4)
                energy += pair[k] * pair[k] + pair[k + 1] * pair[k + 1];
            int32_t *peak = &peaks[2 * group + half];
            *peak = energy > *peak ? energy : *peak;
        }
    }
}
