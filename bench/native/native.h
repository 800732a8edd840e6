/* The contenders that are timed from C. Each `_repeat` loops in C, so that the harness's own call
 * is no part of a figure. `_create` returns NULL on failure, and `_repeat` returns 0 on success. */
#ifndef BENCH_NATIVE_H
#define BENCH_NATIVE_H

#include <stdint.h>

/* result[m, n] = activation(x[m, k] * weight[n, k]^T * scales[n] + bias[n]). Types are by name. */
typedef struct operands {
    int64_t m, k, n;
    const char *x_type, *weight_type, *result_type;
    int32_t has_gelu;
    void *x, *weight;
    float *scales; /* for integer weights; to Ferrule, the maxima */
    float *bias;
    void *result;
} operands;

void *ferrule_create(const operands *given);
int ferrule_repeat(void *call, int64_t times);
void ferrule_destroy(void *call);

void *onednn_create(const operands *given);
int onednn_repeat(void *call, int64_t times);
void onednn_destroy(void *call);
const char *onednn_version(void);

/* On the first OpenCL device, each call followed by a wait. The first is CLBlast's float32 GEMM,
 * with no bias. The second copies x by a kernel that is already built and has its arguments. */
void *clblast_create(const operands *given);
int clblast_repeat(void *call, int64_t times);
void clblast_destroy(void *call);
void *launch_create(const operands *given);
int launch_repeat(void *call, int64_t times);
void launch_destroy(void *call);

/* Each thread runs `times` rounds of the usual int8 instruction sequence of `isa`, on registers
 * alone. Returns the multiply-adds that one thread did, or 0 if `isa` has no such sequence. */
double multiply_at_peak(const char *isa, int threads, int64_t times);
/* The threads read a buffer `times` over, each its own part. */
uint64_t read_memory(const uint64_t *words, int64_t count, int threads, int64_t times);

#endif
