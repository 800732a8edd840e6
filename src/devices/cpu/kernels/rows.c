/* Kernels that measure and quantise a row of input. A row's sums are taken in an order that
 * depends on its length alone, never on its address. */
#include <math.h>

#include "devices/cpu/kernels/simd.h"

enum { CHAINS = 4, STEP = CHAINS * FR_LANES };

/* As integers, magnitudes keep their order, and NaN is above them all. */
FR_INLINE fr_ints magnitude(fr_real v) {
    return (fr_ints)v & INT32_MAX;
}

typedef struct tally {
    fr_ints largest, beyond;
    fr_real energy, signal;
} tally;

FR_INLINE void count_in(tally *sums, fr_real v, const float *importance, float norm, float limit,
                        bool limited) {
    fr_ints size = magnitude(v);
    if (limited) {
        fr_ints over = size > (fr_ints)fr_splat(limit);
        sums->beyond -= over;
        size &= ~over;
    }
    sums->largest = fr_max_ints(sums->largest, size);
    fr_real scaled = (fr_real)size * norm;
    if (limited) {
        sums->energy = fr_fma(scaled, scaled, sums->energy);
    } else {
        sums->energy += scaled * scaled;
        sums->signal = fr_fma(scaled * scaled, fr_load(importance), sums->signal);
    }
}

FR_INLINE float add_lanes(fr_real v) {
    FR_UNROLL
    for (int width = FR_LANES / 2; width > 0; width /= 2) {
        FR_UNROLL
        for (int i = 0; i < width; i++)
            v[i] += v[i + width];
    }
    return v[0];
}

FR_INLINE fr_survey survey(const float *x, int64_t count, const float *importance, float norm,
                           float limit, bool limited) {
    tally sums[CHAINS] = {0};
    int64_t k = 0;
    for (; k + STEP <= count; k += STEP) {
        FR_UNROLL
        for (int64_t c = 0, at = k; c < CHAINS; c++, at += FR_LANES)
            count_in(&sums[c], fr_load(x + at), importance + at, norm, limit, limited);
    }
    tally all = sums[0];
    FR_UNROLL
    for (int c = 1; c < CHAINS; c++) {
        all.largest = fr_max_ints(all.largest, sums[c].largest);
        all.beyond += sums[c].beyond;
        all.energy += sums[c].energy;
        all.signal += sums[c].signal;
    }
    for (; k < count; k += FR_LANES)
        count_in(&all, fr_load_some(x, k, count), importance + k, norm, limit, limited);

    fr_survey result = {.energy = add_lanes(all.energy), .signal = add_lanes(all.signal)};
    int32_t largest = 0;
    FR_UNROLL
    for (int i = 0; i < FR_LANES; i++) {
        largest = all.largest[i] > largest ? all.largest[i] : largest;
        result.beyond += all.beyond[i];
    }
    memcpy(&result.largest, &largest, sizeof largest);
    return result;
}

fr_survey FR_KERNEL(survey)(const float *x, int64_t count, const float *importance, float norm,
                            float limit) {
    if (norm != 1)
        return survey(x, count, importance, norm, limit, limit < INFINITY);
    return limit < INFINITY ? survey(x, count, importance, 1.0F, limit, true)
                            : survey(x, count, importance, 1.0F, limit, false);
}

int32_t FR_KERNEL(find_beyond)(const float *x, int64_t count, float limit, int32_t *features,
                               int32_t capacity) {
    fr_ints ceiling = (fr_ints)fr_splat(limit);
    int32_t found = 0;
    for (int64_t k = 0; k < count && found < capacity; k += STEP) {
        uint64_t lanes = 0;
        FR_UNROLL
        for (int64_t c = 0; c < STEP; c += FR_LANES) {
            fr_real v = k + STEP <= count ? fr_load(x + k + c) : fr_load_some(x, k + c, count);
            lanes |= (uint64_t)fr_lanes_greater(magnitude(v), ceiling) << c;
        }
        for (; lanes && found < capacity; lanes &= lanes - 1)
            features[found++] = (int32_t)(k + __builtin_ctzll(lanes));
    }
    return found;
}

FR_INLINE void quantize_step(const float *x, int64_t k, int64_t count, float norm, float factor,
                             int8_t *codes) {
    fr_ints rounded[CHAINS];
    FR_UNROLL
    for (int64_t c = 0; c < CHAINS; c++)
        rounded[c] = fr_round(fr_load_some(x, k + c * FR_LANES, count) * norm * factor);
    fr_store_codes(codes + k, rounded);
}

void FR_KERNEL(quantize)(const float *x, int64_t count, float norm, float factor, int8_t *codes) {
    int64_t k = 0;
    for (; k + STEP <= count; k += STEP)
        quantize_step(x + k, 0, STEP, norm, factor, codes + k);
    for (; k < count || k % FR_CODE_PADDING != 0; k += STEP)
        quantize_step(x, k, count, norm, factor, codes);
}

void FR_KERNEL(subtract)(const float *x, int64_t count, const int8_t *restrict codes, double step,
                         float *residue) {
    for (int64_t k = 0; k < count; k++)
        residue[k] = (float)((double)x[k] - codes[k] * step);
}
