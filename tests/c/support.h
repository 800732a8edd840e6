/* What the C tests share. */
#ifndef FR_TEST_SUPPORT_H
#define FR_TEST_SUPPORT_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <ferrule/ferrule.h>

#include "base/size.h"
#include "devices/cpu/kernels/kernels.h"

/* cmocka passes each test a state that these tests do not use. */
#define TEST(name) static void name(void **state __attribute__((unused)))

#define EXPECT(condition, ...)             \
    do {                                   \
        if (!(condition)) {                \
            print_error(__VA_ARGS__);      \
            print_error("\n");             \
            stop_test(__FILE__, __LINE__); \
        }                                  \
    } while (0)
#define OK(call) EXPECT((call) == FR_OK, "%s: %s", #call, fr_last_error())
#define FAILS(call, status, words) \
    EXPECT((call) == (status) && strstr(fr_last_error(), words), "%s: %s", #call, fr_last_error())
#define SHAPE(...)                                              \
    (int)FR_COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]) { \
        __VA_ARGS__                                             \
    }

_Noreturn void stop_test(const char *file, int line);

/* Seeded, so that every run sees the same numbers. */
int64_t random_in(int64_t low, int64_t high);
float random_normal(void);

/* Zeroed memory that ends at an inaccessible page, which also catches the masked and assembly
 * accesses that AddressSanitizer cannot see. It is as aligned as its size. */
void *fenced(size_t bytes);
float *fenced_normals(int64_t count);
void free_fenced(void);

fr_tensor *wrap(void *data, fr_dtype dtype, int ndim, const int64_t *shape);
fr_linear *make_layer(float *weight, int64_t n, int64_t k);
/* y[m, n] = layer(x[m, k]) */
void apply(const fr_linear *layer, float *x, int64_t m, float *y);

/* Every set of kernels that can run here, natively or emulated, then NULL. */
const fr_kernels *variant(int index);
const fr_kernels *portable_variant(void);
/* Runs a group of tests once per variant, with the library switched to it. */
int for_each_variant(int (*run_group)(void));

#endif
