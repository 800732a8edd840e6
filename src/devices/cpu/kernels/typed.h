/* The kernels of one type, as plain loops for the compiler to vectorise. elementwise.c includes
 * this once for each, with what element/arithmetic.h needs. */
#include "element/arithmetic.h"

#define V OF(value)
#undef ON_BOOL
#undef ON_INT
#undef ON_FLOAT
#undef ON_COMPLEX
#if KIND == 0
#define ON_BOOL EACH
#else
#define ON_BOOL(e)
#endif
#if KIND == 1
#define ON_INT EACH
#else
#define ON_INT(e)
#endif
#if KIND == 2
#define ON_FLOAT EACH
#else
#define ON_FLOAT(e)
#endif
#if KIND == 3
#define ON_COMPLEX EACH
COMPLEX_LIBRARY(FROM_LIBRARY)
#include "element/complex_functions.h"
#else
#define ON_COMPLEX(e)
#endif

static void OF(map)(fr_operation operation, void *out, const void *const *operands, int64_t count,
                    int64_t first) {
    const V *as = operands[0], *bs = operands[1], *cs = operands[2];
    switch (operation) {
        FR_OPERATIONS(MAP_CASE)
    case FR_OP_END:
        break;
    }
}

static void OF(fold)(fr_reduction reduction, const void *untyped, int64_t count, void *result) {
    const V *x = untyped;
    if (reduction == FR_SUM)
        FOLD(OF(add), false);
    else if (reduction == FR_PROD)
        FOLD(OF(multiply), false);
#if KIND < 3
    else if (reduction == FR_MIN)
        FOLD(OF(minimum), true);
    else
        FOLD(OF(maximum), true);
#endif
}

static void OF(scan)(fr_reduction reduction, const void *x, int64_t count, void *total, void *out) {
    V running = *(V *)total;
    if (reduction == FR_SUM)
        for (int64_t i = 0; i < count; i++)
            ((V *)out)[i] = running = OF(add)(running, ((const V *)x)[i]);
    else
        for (int64_t i = 0; i < count; i++)
            ((V *)out)[i] = running = OF(multiply)(running, ((const V *)x)[i]);
    *(V *)total = running;
}

#if KIND < 3
static void OF(track)(bool wants_most, const void *x, int64_t count, int64_t place, void *best,
                      int64_t *places) {
    INDEPENDENT
    for (int64_t i = 0; i < count; i++) {
        const V next = ((const V *)x)[i], earlier = ((V *)best)[i];
        const int64_t at = places[i];
        const int wins = OF(beats)(next, earlier, wants_most);
        ((V *)best)[i] = (V)(wins ? next : earlier);
        places[i] = wins ? place : at;
    }
}

/* A bit for each 32-bit lane of one vector that holds the value, or a NaN. */
FR_INLINE unsigned OF(matching_lanes)(const V *x, V value) {
    typedef V several __attribute__((vector_size(FR_VECTOR_BYTES)));
    const several next = (several)fr_load_ints(x);
    fr_ints matches = (fr_ints)(next == value);
#if KIND == 2
    /* NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself. */
    matches |= (fr_ints)(next != next);
#endif
    return fr_lanes_greater((fr_ints){0}, sizeof(V) < 4 ? matches != 0 : matches);
}

static int64_t OF(find)(const void *untyped, int64_t count, const void *sought) {
    enum { STEP = FR_VECTOR_BYTES / sizeof(V) };
    const V *x = untyped, value = *(const V *)sought;
    int64_t at = 0;
    for (; at + STEP <= count; at += STEP) {
        const unsigned lanes = OF(matching_lanes)(x + at, value);
        if (!lanes)
            continue;
        at += (int64_t)__builtin_ctz(lanes) * 4 / (int64_t)sizeof(V);
        if (sizeof(V) >= 4)
            return at;
        break;
    }
    while (at < count - 1 && x[at] != value && !OF(is_nan)(x[at]))
        at++;
    return fr_min(at, count - 1);
}

/* Several searches go in step, so that their loads overlap. */
static void OF(search)(const void *table, int64_t length, const void *untyped, int64_t count,
                       bool from_right, int64_t *places) {
    enum { ABREAST = 8 };
    const V *sorted = table, *values = untyped;
    /* With the NaNs left out, plain comparisons do. */
    int64_t ordinary = 0;
    for (int64_t end = length; ordinary < end;) {
        int64_t middle = KIND == 2 ? ordinary + (end - ordinary) / 2 : end - 1;
        *(OF(is_nan)(sorted[middle]) ? &end : &ordinary) = middle + !OF(is_nan)(sorted[middle]);
    }
    for (int64_t start = 0; start < count; start += ABREAST) {
        V sought[ABREAST];
        int64_t lows[ABREAST] = {0};
        for (int i = 0; i < ABREAST; i++)
            sought[i] = values[fr_min(start + i, count - 1)];
        for (int64_t left = ordinary; left > 0; left = left > 1 ? left - left / 2 : 0) {
            const int64_t step = fr_max(left / 2, 1);
            FR_UNROLL
            for (int i = 0; i < ABREAST; i++) {
                const V probe = sorted[lows[i] + step - 1];
                lows[i] += step & -(int64_t)(from_right ? sought[i] >= probe : sought[i] > probe);
            }
        }
        for (int i = 0; i < ABREAST && start + i < count; i++)
            places[start + i] = !OF(is_nan)(sought[i]) ? lows[i] : from_right ? length : ordinary;
    }
}
#endif

static const fr_typed_kernels OF(kernels) = {.map = OF(map),
                                             .fold = OF(fold),
                                             .scan = OF(scan),
#if KIND < 3
                                             .track = OF(track),
                                             .find = OF(find),
                                             .search = OF(search)
#endif
};

#undef V
#undef T
#undef NAME
