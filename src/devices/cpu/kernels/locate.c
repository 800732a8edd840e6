/* From samples to slots. A first pass, with no branches, finds each sample's lowest possible slot
 * and notes the vectors that hold a doubt. A second settles those against the thresholds. */
#include "base/dtype.h"
#include "devices/cpu/kernels/simd.h"

/* `greater` and `lesser` pass on a NaN in their second argument, until the last one. */
#define DEFINE_POSITION(name, vector, type, fma, lesser, greater, if_less)                 \
    typedef struct name##_ruler {                                                          \
        vector scale, offset, bottom, top, first, last, below, above, nan;                 \
    } name##_ruler;                                                                        \
    FR_INLINE name##_ruler name##_splat(const fr_ruler *r) {                               \
        const vector zero = {0};                                                           \
        return (name##_ruler){                                                             \
            (type)r->scale - zero, (type)r->offset - zero, (type)r->bottom - zero,         \
            (type)r->top - zero,   (type)r->first - zero,  (type)r->last - zero,           \
            (type)r->below - zero, (type)r->above - zero,  (type)r->nan - zero};           \
    }                                                                                      \
    FR_INLINE vector name##_position(const name##_ruler *r, vector x, bool has_ends) {     \
        vector position = lesser(r->top, greater(r->bottom, fma(x, r->scale, r->offset))); \
        if (has_ends) {                                                                    \
            position = if_less(x, r->first, r->below, position);                           \
            position = if_less(r->last, x, r->above, position);                            \
        }                                                                                  \
        return lesser(position, r->nan);                                                   \
    }
DEFINE_POSITION(narrow, fr_real, float, fr_fma, fr_lesser, fr_greater, fr_if_less)
DEFINE_POSITION(wide, fr_wide, double, fr_wide_fma, fr_wide_lesser, fr_wide_greater,
                fr_wide_if_less)

/* Constant in each copy of a loop. */
typedef struct method {
    bool doubles, by_bits, has_ends, has_table, has_doubts;
} method;

FR_INLINE fr_real signed_bits(fr_real x) {
    fr_bits size = (fr_bits)fr_to_real(fr_magnitude(x));
    return (fr_real)(size | ((fr_bits)x & 0x80000000U) |
                     (fr_bits)(fr_magnitude(x) > fr_magnitude(fr_splat(INFINITY))));
}

FR_INLINE fr_ints codes_at(const narrow_ruler *narrow, const wide_ruler *wide, const char *x,
                           method how) {
    fr_real samples = (fr_real)fr_load_ints(x);
    if (how.doubles) {
        fr_wide first = (fr_wide)samples, second = (fr_wide)fr_load_ints(x + FR_VECTOR_BYTES);
        if (!how.by_bits)
            return fr_truncate_pair(wide_position(wide, first, how.has_ends),
                                    wide_position(wide, second, how.has_ends));
        samples = fr_narrow_pair(first, second);
    }
    if (how.by_bits)
        samples = signed_bits(samples);
    return __builtin_convertvector(narrow_position(narrow, samples, how.has_ends), fr_ints);
}

/* `doubts` receives a bit for each lane in doubt. Returns whether it was written. */
FR_INLINE bool guess(const fr_locator *locator, const char *x, int32_t count, uint32_t *slots,
                     uint16_t *doubts, method how) {
    const narrow_ruler narrow = narrow_splat(&locator->ruler);
    const wide_ruler wide = wide_splat(&locator->ruler);
    const int32_t *table = locator->table;
    const fr_ints bias = fr_broadcast(&locator->bias);
    const fr_ints shift = fr_broadcast(&locator->fraction_bits);
    const fr_ints fraction = (1 << locator->fraction_bits) - 1 + (fr_ints){0};
    const fr_ints last_sure = fraction - locator->window;
    const int64_t bytes = how.doubles ? 2 * FR_VECTOR_BYTES : FR_VECTOR_BYTES;
    for (int64_t i = 0; i < count; i += FR_LANES, x += bytes) {
        fr_ints codes = codes_at(&narrow, &wide, x, how);
        unsigned doubtful;
        if (how.has_table) {
            fr_ints entries = fr_gather(table, codes);
            fr_store_ints(slots + i, entries & INT32_MAX);
            doubtful = fr_lanes_greater((fr_ints){0}, entries);
        } else {
            fr_store_ints(slots + i, fr_shift_right(codes - bias, shift));
            doubtful = fr_lanes_greater((codes - bias) & fraction, last_sure);
        }
        if (how.has_doubts)
            *doubts++ = (uint16_t)doubtful;
    }
    return how.has_doubts;
}

FR_INLINE bool guess_as(const fr_locator *locator, const char *x, int32_t count, uint32_t *slots,
                        uint16_t *doubts, bool doubles) {
    method how = {.doubles = doubles, .has_ends = true};
    if (!locator->table && locator->window == 0 && !locator->ruler.by_bits)
        return guess(locator, x, count, slots, doubts, how);
    how.has_doubts = true;
    if (!locator->table && !locator->ruler.by_bits)
        return guess(locator, x, count, slots, doubts, how);
    how = (method){.doubles = doubles, .has_table = true, .has_doubts = true};
    if (!locator->ruler.by_bits)
        return guess(locator, x, count, slots, doubts, how);
    how.by_bits = true;
    if (locator->table)
        return guess(locator, x, count, slots, doubts, how);
    how.has_table = how.has_doubts = false;
    return guess(locator, x, count, slots, doubts, how);
}

/* One step of a binary search. A slot never passes the last threshold, and NaN passes none. */
#define SETTLE_LANES(type)                                                           \
    for (int32_t i = start; i < start + FR_LANES; i++) {                             \
        uint32_t probe = slots[i] + reach < last ? slots[i] + reach : last;          \
        uint32_t passes = ((const type *)x)[i] >= ((const type *)thresholds)[probe]; \
        slots[i] += (probe + 1 - slots[i]) & -passes;                                \
    }

FR_INLINE void settle_floats(const float *thresholds, const float *x, uint32_t *slots,
                             uint32_t reach, uint32_t last) {
    fr_bits own = (fr_bits)fr_load_ints(slots);
    fr_bits probe = fr_min_bits(own + reach, last + (fr_bits){0});
    fr_bits passes = (fr_bits)(fr_load(x) >= (fr_real)fr_gather(thresholds, (fr_ints)probe));
    fr_store_ints(slots, (fr_ints)(((probe + 1) & passes) | (own & ~passes)));
}

/* Each step is taken for all the vectors in turn, since one vector's steps wait on each other. */
static void settle(const fr_locator *locator, const void *x, uint32_t *slots, const int32_t *starts,
                   int32_t listed) {
    const void *thresholds = locator->thresholds;
    const fr_dtype compared = locator->compared;
    const uint32_t last = (uint32_t)locator->threshold_count - 1;
    for (int32_t step = locator->steps - 1; step >= 0; step--) {
        uint32_t reach = (1U << step) - 1;
        for (int32_t n = 0; n < listed; n++) {
            int32_t start = starts[n];
            if (compared == FR_FLOAT32)
                settle_floats(thresholds, (const float *)x + start, slots + start, reach, last);
            else if (compared == FR_FLOAT64)
                SETTLE_LANES(double)
            else if (compared == FR_INT64)
                SETTLE_LANES(int64_t)
            else
                SETTLE_LANES(uint64_t)
        }
    }
}

static void locate_vectors(const fr_locator *locator, const void *x, const void *exact,
                           int32_t count, uint32_t *slots) {
    enum { VECTORS = FR_SAMPLE_BLOCK / FR_LANES };
    uint16_t doubts[VECTORS];
    if (!(locator->ruler.dtype == FR_FLOAT64 ? guess_as(locator, x, count, slots, doubts, true)
                                             : guess_as(locator, x, count, slots, doubts, false)))
        return;
    int32_t vectors = count / FR_LANES, starts[VECTORS], listed = 0;
    uint16_t any = 0;
    for (int32_t v = 0; v < vectors; v++)
        any |= doubts[v];
    if (!any)
        return;
    for (int32_t v = 0; v < vectors; v++) {
        starts[listed] = v * FR_LANES;
        listed += doubts[v] != 0;
    }
    settle(locator, exact, slots, starts, listed);
}

static const void *pad_tail(const void *x, fr_dtype dtype, int32_t start, int32_t end,
                            double padded[FR_LANES]) {
    size_t size = (size_t)fr_dtypes[dtype].size;
    memset(padded, 0, FR_LANES * sizeof *padded);
    return memcpy(padded, (const char *)x + (size_t)start * size, (size_t)(end - start) * size);
}

void FR_KERNEL(locate)(const fr_locator *locator, const void *x, const void *exact, int32_t count,
                       uint32_t *slots) {
    int32_t whole = count / FR_LANES * FR_LANES;
    if (whole > 0)
        locate_vectors(locator, x, exact, whole, slots);
    if (whole == count)
        return;
    double tail[FR_LANES], exact_tail[FR_LANES];
    pad_tail(x, locator->ruler.dtype, whole, count, tail);
    locate_vectors(locator, tail,
                   exact == x ? tail : pad_tail(exact, locator->compared, whole, count, exact_tail),
                   FR_LANES, slots + whole);
}

/* With no table and no fraction, a slot is the code itself. */
void FR_KERNEL(measure)(const fr_ruler *ruler, const void *x, int32_t count, int32_t *codes) {
    fr_locator plain = {.ruler = *ruler};
    FR_KERNEL(locate)(&plain, x, x, count, (uint32_t *)codes);
}

void FR_KERNEL(deviate)(const int32_t *codes, int32_t count, int32_t start, int32_t step,
                        int32_t range[2]) {
    int32_t low = range[0], high = range[1];
    for (int32_t i = 0; i < count; i++, start += step) {
        int32_t deviation = codes[i] - start;
        low = deviation < low ? deviation : low;
        high = deviation > high ? deviation : high;
    }
    range[0] = low;
    range[1] = high;
}
