/* Kernels that measure and quantise a row of input. A row's sums are taken in an order that
 * depends on its length alone, never on its address. */
#include <math.h>

#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

enum { CHAINS = 4, STEP = CHAINS * FR_LANES };

/* The float sums have several chains, to hide their latency. */
typedef struct tally {
    fr_ints largest, beyond;
    fr_real energy[CHAINS], signal[CHAINS];
} tally;

FR_INLINE void count_in(tally *sums, int chain, fr_real v, const float *importance, int64_t k,
                        float norm, float limit, bool limited) {
    fr_ints size = fr_magnitude(v);
    if (limited) {
        fr_ints over = size > (fr_ints)fr_splat(limit);
        sums->beyond -= over;
        size &= ~over;
    }
    sums->largest = fr_max_ints(sums->largest, size);
    fr_real scaled = (fr_real)size * norm;
    if (limited) {
        sums->energy[chain] = fr_fma(scaled, scaled, sums->energy[chain]);
    } else {
        sums->energy[chain] += scaled * scaled;
        if (importance)
            sums->signal[chain] =
                fr_fma(scaled * scaled, fr_load(importance + k), sums->signal[chain]);
    }
}

FR_INLINE float total(const fr_real chains[CHAINS]) {
    return fr_sum_of_lanes((chains[0] + chains[1]) + (chains[2] + chains[3]));
}

FR_INLINE void survey(const float *x, int64_t count, const float *importance, float norm,
                      float limit, bool limited, fr_survey *result) {
    tally all = {0};
    int64_t k = 0;
    while (k + STEP <= count) {
        FR_UNROLL
        for (int chain = 0; chain < CHAINS; chain++, k += FR_LANES)
            count_in(&all, chain, fr_load(x + k), importance, k, norm, limit, limited);
    }
    for (; k < count; k += FR_LANES)
        count_in(&all, 0, fr_load_some(x, k, count), importance, k, norm, limit, limited);

    int32_t largest = fr_max_of_lanes(all.largest);
    memcpy(&result->largest, &largest, sizeof largest);
    result->energy = total(all.energy);
    result->signal = limited ? 0 : importance ? total(all.signal) : result->energy;
    result->beyond = limited ? fr_sum_of_int_lanes(all.beyond) : 0;
}

void FR_KERNEL(survey)(const float *x, int64_t count, const float *importance, float norm,
                       float limit, fr_survey *result) {
    if (norm != 1)
        survey(x, count, importance, norm, limit, limit < INFINITY, result);
    else if (limit < INFINITY)
        survey(x, count, importance, 1.0F, limit, true, result);
    else if (importance)
        survey(x, count, importance, 1.0F, limit, false, result);
    else
        survey(x, count, NULL, 1.0F, limit, false, result);
}

float FR_KERNEL(sum)(const float *x, int64_t count, float norm) {
    fr_real sums[CHAINS] = {0};
    for (int64_t k = 0; k < count;) {
        FR_UNROLL
        for (int chain = 0; chain < CHAINS; chain++, k += FR_LANES)
            sums[chain] = fr_fma(fr_load_some(x, k, count), fr_splat(norm), sums[chain]);
    }
    return total(sums);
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
            lanes |= (uint64_t)fr_lanes_greater(fr_magnitude(v), ceiling) << c;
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
    for (; k + STEP <= count; k += STEP) {
        /* The next row usually follows, and this one is in L1 by now. */
        FR_UNROLL
        for (int64_t line = 0; line < STEP; line += FR_CACHE_LINE / sizeof *x)
            __builtin_prefetch(x + count + k + line, 0, 2);
        quantize_step(x + k, 0, STEP, norm, factor, codes + k);
    }
    if (k < count) {
        quantize_step(x, k, count, norm, factor, codes);
        k += STEP;
    }
    for (; k % FR_CODE_PADDING != 0; k += FR_VECTOR_BYTES)
        fr_store_ints(codes + k, (fr_ints){0});
}

void FR_KERNEL(quantize_shorts)(const float *x, int64_t count, float norm, float factor,
                                int16_t *codes) {
    for (int64_t k = 0; k < count; k += FR_CODE_PADDING) {
        int32_t wide[FR_CODE_PADDING];
        FR_UNROLL
        for (int64_t i = 0; i < FR_CODE_PADDING; i += FR_LANES) {
            fr_real v = fr_load_some(x, k + i, count) * norm * factor;
            fr_store_ints(wide + i, fr_round(fr_lesser(fr_splat(INT16_MAX),
                                                       fr_greater(fr_splat(-INT16_MAX), v))));
        }
        for (int64_t i = 0; i < FR_CODE_PADDING; i++)
            codes[k + i] = (int16_t)wide[i];
    }
}

float FR_KERNEL(largest_run)(const float *x, int64_t count, float norm, float limit) {
    float largest = 0;
    for (int64_t k = 0; k < count; k += FR_SHORT_RUN) {
        fr_real sums = {0};
        FR_UNROLL
        for (int64_t i = 0; i < FR_SHORT_RUN; i += FR_LANES) {
            fr_real size = (fr_real)fr_magnitude(fr_load_some(x, k + i, count));
            sums += fr_if_less(fr_splat(limit), size, fr_splat(0), size) * norm;
        }
        float sum = fr_sum_of_lanes(sums);
        largest = sum > largest ? sum : largest;
    }
    return largest;
}

void FR_KERNEL(subtract)(const float *x, int64_t count, const void *restrict codes, fr_dtype dtype,
                         double step, float *residue) {
    if (dtype == FR_INT8)
        for (int64_t k = 0; k < count; k++)
            residue[k] = (float)((double)x[k] - ((const int8_t *)codes)[k] * step);
    else
        for (int64_t k = 0; k < count; k++)
            residue[k] = (float)((double)x[k] - ((const int16_t *)codes)[k] * step);
}

float FR_KERNEL(stage_floats)(const float *x, int64_t count, float norm, float *row) {
    fr_ints largest = {0};
    for (int64_t k = 0; k < fr_round_up(count, FR_MOST_LANES); k += FR_LANES) {
        fr_real v = fr_load_some(x, k, count);
        largest = fr_max_ints(largest, fr_magnitude(v));
        fr_store(row + k, v * norm);
    }
    return fr_bits_float((uint32_t)fr_max_of_lanes(largest));
}

void FR_KERNEL(multiply)(const float *x, const float *factors, int64_t count, float *products) {
    int64_t at = 0;
    for (; at + FR_LANES <= count; at += FR_LANES)
        fr_store(products + at, fr_load(x + at) * fr_load(factors + at));
    for (; at < count; at++)
        products[at] = x[at] * factors[at];
}
