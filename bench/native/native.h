/* The contenders that are timed from C. Each `_repeat` loops in C, so that the harness's own call
 * is no part of a figure. `_create` returns NULL on failure, and `_repeat` returns 0 on success. */
#ifndef BENCH_NATIVE_H
#define BENCH_NATIVE_H

#include <stdint.h>

/* Float x [m, k], int8 weights [n, k] with a maximum per row, and a float result [m, n]. */
void *ferrule_create(int64_t m, int64_t k, int64_t n, float *x, int8_t *codes, float *maxima,
                     float *bias, float *result);
int ferrule_repeat(void *call, int64_t times);
void ferrule_destroy(void *call);

/* The same product, from input that is already unsigned bytes, with a scale per weight row. */
void *onednn_create(int64_t m, int64_t k, int64_t n, uint8_t *x, int8_t *codes, float *scales,
                    float *bias, float *result);
int onednn_repeat(void *call, int64_t times);
void onednn_destroy(void *call);
const char *onednn_version(void);

/* Each thread runs `times` rounds of the usual int8 instruction sequence of `isa`, on registers
 * alone. Returns the multiply-adds that one thread did, or 0 if `isa` has no such sequence. */
double multiply_at_peak(const char *isa, int threads, int64_t times);
/* The threads read a buffer `times` over, each its own part. */
uint64_t read_memory(const uint64_t *words, int64_t count, int threads, int64_t times);

#endif
