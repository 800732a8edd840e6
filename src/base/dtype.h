/* Facts about the data types. */
#ifndef FR_BASE_DTYPE_H
#define FR_BASE_DTYPE_H

#include <ferrule/plugin.h>
#include <stdbool.h>

enum { FR_DTYPE_END = FR_COMPLEX128 + 1 };

typedef enum fr_kind {
    FR_KIND_INVALID,
    FR_KIND_BOOL,
    FR_KIND_SIGNED,
    FR_KIND_UNSIGNED,
    FR_KIND_FLOAT,
    FR_KIND_COMPLEX
} fr_kind;

typedef struct fr_dtype_facts {
    const char *name;
    int32_t size;
    fr_kind kind;
} fr_dtype_facts;

extern const fr_dtype_facts fr_dtypes[FR_DTYPE_END];

/* The type of a real dtype's thresholds and extremes, which holds all its values. */
static inline fr_dtype fr_compared_dtype(fr_dtype dtype) {
    if (fr_dtypes[dtype].kind == FR_KIND_FLOAT)
        return dtype == FR_FLOAT64 ? FR_FLOAT64 : FR_FLOAT32;
    return dtype == FR_UINT64 ? FR_UINT64 : FR_INT64;
}

/* The real type that a dtype is made of. */
static inline fr_dtype fr_part_dtype(fr_dtype dtype) {
    return dtype == FR_COMPLEX64 ? FR_FLOAT32 : dtype == FR_COMPLEX128 ? FR_FLOAT64 : dtype;
}

/* The type that an fr_constant has, beside values of `dtype`. */
static inline fr_dtype fr_constant_dtype(fr_dtype dtype) {
    return dtype > FR_FLOAT64    ? FR_COMPLEX128
           : dtype >= FR_FLOAT16 ? FR_FLOAT64
           : dtype == FR_UINT64  ? FR_UINT64
                                 : FR_INT64;
}

/* Fails with a message that starts with `name` unless `dtype` is one of the fifteen. */
fr_status fr_check_dtype(const char *name, fr_dtype dtype);

#endif
