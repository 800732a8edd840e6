#include "ops/histogram/statistics.h"

#include <math.h>
#include <stdlib.h>

#include "base/size.h"

enum { DIGIT_BITS = 11 };

typedef struct powers {
    double first, second, third;
} powers;

/* In halves, so that the error does not grow with the count. */
static powers sum_powers(const double *x, int64_t count, double unit, double centre) {
    if (count > 256) {
        powers a = sum_powers(x, count / 2, unit, centre);
        powers b = sum_powers(x + count / 2, count - count / 2, unit, centre);
        return (powers){a.first + b.first, a.second + b.second, a.third + b.third};
    }
    powers sums = {0};
    for (int64_t i = 0; i < count; i++) {
        double distance = x[i] * unit - centre;
        sums.first += distance;
        sums.second += distance * distance;
        sums.third += distance * distance * distance;
    }
    return sums;
}

fr_moments fr_find_moments(const double *x, int64_t count, double unit) {
    double mean = sum_powers(x, count, unit, 0).first / (double)count;
    powers sums = sum_powers(x, count, unit, mean);
    double deviation = sqrt(sums.second / (double)count);
    return (fr_moments){deviation, sums.third / (double)count / deviation / deviation / deviation};
}

/* Keys are in the order of their values. */
static uint64_t key_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits ^ ((0 - (bits >> 63)) | UINT64_C(1) << 63);
}

/* Keeps only the values whose next digit is the rank's, by moving them to the front. */
static double select_by_digits(double *x, int64_t count, int64_t rank) {
    for (uint64_t low = 0, high = UINT64_MAX; low != high;) {
        int shift = (int)fr_max(64 - __builtin_clzll(high - low) - DIGIT_BITS, 0);
        int64_t counts[1 << DIGIT_BITS] = {0};
        for (int64_t i = 0; i < count; i++)
            counts[(key_of(x[i]) - low) >> shift]++;
        uint64_t digit = 0;
        for (; rank >= counts[digit]; digit++)
            rank -= counts[digit];

        int64_t kept = 0;
        for (int64_t i = 0; i < count; i++) {
            double value = x[i];
            x[i] = x[kept];
            x[kept] = value;
            kept += (key_of(value) - low) >> shift == digit;
        }
        count = kept;
        low = high = key_of(x[0]);
        for (int64_t i = 1; i < count; i++) {
            uint64_t key = key_of(x[i]);
            low = key < low ? key : low;
            high = key > high ? key : high;
        }
    }
    return x[0];
}

void fr_find_ranked(double *x, int64_t count, int64_t rank, double found[2]) {
    double value = select_by_digits(x, count, rank);
    uint64_t key = key_of(value), gap = UINT64_MAX;
    int64_t at_most = 0, nearest = 0;
    for (int64_t i = 0; i < count; i++) {
        at_most += key_of(x[i]) <= key;
        /* This wraps for all but the greater values. */
        uint64_t distance = key_of(x[i]) - key - 1;
        if (distance < gap) {
            gap = distance;
            nearest = i;
        }
    }
    found[0] = value;
    found[1] = at_most > rank + 1 || at_most == count ? value : x[nearest];
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void fr_sort_doubles(double *x, int64_t count) {
    qsort(x, (size_t)count, sizeof *x, compare);
}
