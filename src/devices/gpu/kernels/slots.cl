/* What the histogram kernels share: from a sample of type SAMPLES to its cell. With IS_STAGED, the
 * thresholds are in local memory. */

enum { IGNORED = -1, NOT_A_NUMBER = -2 };

#if SAMPLES < FR_FLOAT16 || SAMPLES == FR_FLOAT64
typedef uint64_t threshold;
#else
typedef uint32_t threshold;
#endif
#if IS_STAGED
#define THRESHOLDS LOCAL
#else
#define THRESHOLDS GLOBAL
#endif

/* It never falls as the sample rises. The host's guess_of repeats it for the thresholds. */
FR_ELEMENT float guess_of(const gpu_axis *axis, sample own) {
#if SAMPLES < FR_FLOAT16
    return own.key < axis->origin ? -0.5F : (float)(own.key - axis->origin) * axis->scale;
#elif SAMPLES != FR_FLOAT64
    return (fr_bits_float((uint32_t)own.bits) - fr_bits_float((uint32_t)axis->origin)) *
           axis->scale;
#elif HAS_DOUBLES
    return (float)(BITS_DOUBLE(own.bits) - BITS_DOUBLE(axis->origin)) * axis->scale;
#else
    return 0;
#endif
}

/* How many thresholds are at most the sample. A guess that is clear of the margin decides it, and
 * otherwise only comparisons do. */
FR_ELEMENT int32_t find_slot(const gpu_axis *axis, THRESHOLDS const threshold *thresholds,
                             sample own) {
    const threshold key = (threshold)own.key;
    int32_t low = 0, count = axis->threshold_count;
#if SAMPLES < FR_FLOAT16
    if (count < 0) {
        uint64_t zero = SAMPLES == FR_UINT64 ? 0 : SIGN_64;
        return key < zero ? 0 : (int32_t)min(key - zero, (uint64_t)axis->bins) + 1;
    }
#endif
    if (axis->margin < 0.5F) {
        const float guess = fmin(fmax(guess_of(axis, own), -0.5F), (float)count - 0.5F),
                    near = rint(guess);
        if (fabs(guess - near) > axis->margin)
            return (int32_t)(guess + 1);
        /* Only the nearest threshold is in doubt. */
        return (int32_t)near + (thresholds[(int32_t)near] <= key);
    }
    for (; count > 1; count -= count / 2)
        low += thresholds[low + count / 2 - 1] <= key ? count / 2 : 0;
    return low + (count == 1 && thresholds[low] <= key);
}

/* Adds one axis's part to a cell. */
FR_ELEMENT int32_t advance(int32_t cell, const gpu_axis *axis,
                           THRESHOLDS const threshold *thresholds, sample own) {
    const int32_t slot = find_slot(axis, thresholds, own) - !axis->has_flow;
    if (cell < 0 || own.is_nan)
        return cell == IGNORED ? IGNORED : NOT_A_NUMBER;
    return axis->has_flow || (uint32_t)slot < (uint32_t)axis->bins ? cell + slot * axis->cell_stride
                                                                   : IGNORED;
}

#ifdef ATOMIC_ADD_WIDE
#define ADD_INTEGER(space, cell, value) ATOMIC_ADD_WIDE((uint64_t *)(cell), (uint64_t)(value))
#else
/* In two halves, since 64-bit atomics are optional. The sum is right once every thread is done. */
#define ADD_INTEGER(space, cell, value)                                                \
    do {                                                                               \
        space uint32_t *halves = (space uint32_t *)(cell);                             \
        uint32_t low = (uint32_t)(value), before = ATOMIC_ADD(halves, low);            \
        uint32_t high = (uint32_t)((uint64_t)(value) >> 32) + (before + low < before); \
        if (high)                                                                      \
            ATOMIC_ADD(halves + 1, high);                                              \
    } while (0)
#endif
