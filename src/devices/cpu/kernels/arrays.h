/* The kernels of the array operations. They take aligned arrays of one type, which is never a
 * 16-bit float. */
#ifndef FR_CPU_KERNELS_ARRAYS_H
#define FR_CPU_KERNELS_ARRAYS_H

#include <ferrule/operations.h>
#include <ferrule/plugin.h>
#include <stdbool.h>

/* A member is NULL where it means nothing for the type. */
typedef struct fr_typed_kernels {
    /* `out` may be one of the operands. `first` is the position of the first element. */
    void (*map)(fr_operation operation, void *out, const void *const *operands, int64_t count,
                int64_t first);
    /* FR_SUM to FR_MAX, of at least one element. */
    void (*fold)(fr_reduction reduction, const void *x, int64_t count, void *result);
    /* Where x has a new extreme, updates `best`, and sets `places` to `place`. */
    void (*track)(bool wants_most, const void *x, int64_t count, int64_t place, void *best,
                  int64_t *places);
    /* The first position of a value that a short x holds. NaN finds NaN. */
    int64_t (*find)(const void *x, int64_t count, const void *value);
    /* Running totals that go on from `total`, and update it. `out` may be x. */
    void (*scan)(fr_reduction reduction, const void *x, int64_t count, void *total, void *out);
    void (*search)(const void *sorted, int64_t length, const void *values, int64_t count,
                   bool from_right, int64_t *places);
} fr_typed_kernels;

/* The right-hand side of a product is read in panels this many bytes wide. */
enum { FR_MATRIX_PANEL = 64 };

/* c = a * b, or with `adds`, c += a * b. Strides are in bytes. */
typedef struct fr_matrix_tile {
    const char *a, *b;
    char *c;
    int64_t a_row, a_depth, b_depth, b_panel, c_row;
    int64_t depth, columns; /* b must be readable to the end of the last panel */
    int32_t rows;
    bool adds;
} fr_matrix_tile;

typedef struct fr_matrix_kernels {
    int32_t most_rows;
    void (*multiply)(const fr_matrix_tile *tile);
    /* sums[i] = the product of x and row i, which are contiguous. */
    void (*dots)(const void *x, const char *rows, int64_t stride, int64_t count, int64_t depth,
                 void *sums);
} fr_matrix_kernels;

/* For signed integer keys of one width. */
typedef struct fr_sort_kernels {
    /* Splits the keys about a pivot. Those before `*below` and from `*above` on are left to sort.
     */
    void (*split)(void *keys, int64_t count, int64_t *below, int64_t *above);
    void (*sort)(void *keys, int64_t count);
} fr_sort_kernels;

typedef struct fr_array_kernels {
    const fr_typed_kernels *typed[FR_COMPLEX128 + 1];
    const fr_matrix_kernels *matrices[FR_COMPLEX128 + 1];

    /* How glibc's vector functions for this instruction set are named, or 0 if there are none. */
    char vector_abi;
    int32_t vector_bytes;
    /* Calls one of those on one or two operands. `size` is an element's. */
    void (*call_vector)(void *function, const void *a, const void *b, int64_t count, int32_t size,
                        void *out);

    int64_t (*count_true)(const uint8_t *mask, int64_t count);
    /* Writes `first` plus each true position, and returns how many. It may write FR_SPARE_POSITIONS
     * more. */
    int64_t (*list_true)(const uint8_t *mask, int64_t count, int64_t first, int64_t *positions);
    /* to[column][row] = from[row][column], for elements of 4 or 8 bytes at any alignment. */
    void (*transpose)(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                      int64_t rows, int64_t columns, int32_t size);
    /* Rows that follow each other. `weight` and `bias` may be NULL, and `out` may be x. */
    void (*normalize)(fr_normalization kind, const float *x, int64_t rows, int64_t length,
                      const float *weight, const float *bias, float epsilon, float *out);
} fr_array_kernels;

enum { FR_SPARE_POSITIONS = 8, FR_LEAST_SPLIT = 256 };

#endif
