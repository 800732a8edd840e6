/* Products of plain matrices. A tile reads its left side where it lies, so small ones pack nothing.
 */
#include "base/size.h"
#include "devices/cpu/kernels/simd.h"

enum {
    PANEL_VECTORS = FR_MATRIX_PANEL / FR_VECTOR_BYTES,
    VECTORS = FR_VECTOR_BYTES == 32 ? 2 : 4,
    ROWS = FR_REGISTERS * 3 / 4 / VECTORS,
    DOT_ROWS = 4,
    DOT_STRETCH = 4096
};

#define OF(name) FR_JOIN(name, _of, T)
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are no expressions. */
#define EACH_SUM(r, v)             \
    FR_UNROLL                      \
    for (int r = 0; r < rows; r++) \
        FR_UNROLL                  \
    for (int v = 0; v < vectors; v++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define T uint32_t
#include "devices/cpu/kernels/matrix_product.h"
#define T uint64_t
#include "devices/cpu/kernels/matrix_product.h"
#undef MULTIPLY_ADD
#define MULTIPLY_ADD fr_fma
#define T float
#include "devices/cpu/kernels/matrix_product.h"
#undef MULTIPLY_ADD
#define MULTIPLY_ADD fr_wide_fma
#define T double
#include "devices/cpu/kernels/matrix_product.h"

#define KERNELS(type) \
    { ROWS, multiply_of_##type, dots_of_##type }
const fr_matrix_kernels FR_KERNEL(matrices)[] = {KERNELS(uint32_t), KERNELS(uint64_t),
                                                 KERNELS(float), KERNELS(double)};
