/* Arithmetic on sizes. */
#ifndef FR_BASE_SIZE_H
#define FR_BASE_SIZE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { FR_CACHE_LINE = 64 };

#define FR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t fr_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t fr_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t fr_divide_up(int64_t count, int64_t unit) {
    return count / unit + (count % unit != 0);
}

static inline int64_t fr_round_up(int64_t count, int64_t unit) {
    return fr_divide_up(count, unit) * unit;
}

/* These two saturate at SIZE_MAX, which no allocation accepts, so a chain needs no checks. */
static inline size_t fr_size_add(size_t a, size_t b) {
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t fr_size_multiply(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

/* Lays several arrays out in one block. Run the same code twice: with no base, to measure `used`,
 * and then over the block. */
typedef struct fr_arena {
    char *base;
    size_t used;
} fr_arena;

static inline void *fr_arena_take(fr_arena *arena, int64_t count, size_t item_bytes) {
    void *start = arena->base ? arena->base + arena->used : NULL;
    size_t bytes = fr_size_add(fr_size_multiply((size_t)count, item_bytes), FR_CACHE_LINE - 1);
    arena->used = fr_size_add(arena->used, bytes & ~(size_t)(FR_CACHE_LINE - 1));
    return start;
}

/* Reads a struct that begins with its size, from a caller built with an older or newer header. */
static inline void fr_read_sized(void *own, size_t own_size, const void *theirs) {
    size_t their_size = *(const size_t *)theirs;
    memset(own, 0, own_size);
    memcpy(own, theirs, their_size < own_size ? their_size : own_size);
}

#endif
