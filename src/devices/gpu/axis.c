#include "devices/gpu/axis.h"

#include "base/floats.h"
#include "element/keys.h"

static const uint64_t SIGN = UINT64_C(1) << 63;

static uint64_t bits_at(const fr_histogram_axis *axis, fr_dtype compared, int64_t index) {
    return compared == FR_FLOAT32 ? ((const uint32_t *)axis->thresholds)[index]
                                  : ((const uint64_t *)axis->thresholds)[index];
}

static uint64_t key_of(uint64_t bits, fr_dtype compared) {
    if (fr_dtypes[compared].kind == FR_KIND_FLOAT)
        return fr_key_of_float(bits, compared == FR_FLOAT32 ? UINT64_C(1) << 31 : SIGN);
    return compared == FR_INT64 ? bits ^ SIGN : bits;
}

/* With the roundings of the kernels' guess_of. */
static float guess_of(const fr_histogram_axis *axis, fr_dtype compared, int64_t index,
                      float scale) {
    const float *floats = axis->thresholds;
    const double *doubles = axis->thresholds;
    const uint64_t *integers = axis->thresholds;
    return scale * (compared == FR_FLOAT32   ? floats[index] - floats[0]
                    : compared == FR_FLOAT64 ? (float)(doubles[index] - doubles[0])
                                             : (float)(integers[index] - integers[0]));
}

/* Guesses rise with the samples, so one that lies between two thresholds' guesses is between the
 * thresholds. A margin of a half or more says that guessing is no use. */
static void plan_guess(const fr_histogram_axis *axis, fr_dtype compared, gpu_axis *p) {
    int64_t last = axis->threshold_count - 1;
    float width = guess_of(axis, compared, last, 1);
    /* Within these, flushing subnormals moves a guess by far less than the slack below. */
    if (!(width > 0x1p-60F && width < 0x1p100F) || last >= 1 << 21)
        return;
    p->scale = (float)last / width;
    float furthest = 0;
    for (int64_t i = 0; i <= last; i++)
        furthest = fmaxf(furthest, fabsf(guess_of(axis, compared, i, p->scale) - (float)i));
    /* The slack also covers the rounding of a guess plus one. */
    p->margin = furthest + (float)(last + 2) * 0x1p-23F;
}

fr_status fr_gpu_send_thresholds(fr_target target, const fr_histogram_axis *axis,
                                 fr_gpu_axis *plan) {
    int64_t count = axis->threshold_count;
    fr_dtype compared = fr_compared_dtype(axis->samples->dtype);
    gpu_axis *p = &plan->p.axis;
    p->threshold_count = axis->thresholds ? (int32_t)count : -1;
    p->margin = 1;
    if (!axis->thresholds || count == 0)
        return FR_OK;
    uint64_t first = bits_at(axis, compared, 0);
    p->origin = fr_dtypes[compared].kind == FR_KIND_FLOAT ? first : key_of(first, compared);
    if (compared != FR_FLOAT64 || fr_gpu_limits_of(target.device)->has_doubles)
        plan_guess(axis, compared, p);

    void *keys;
    plan->threshold_bytes = count * fr_dtypes[compared].size;
    FR_TRY(fr_gpu_host->borrow_scratch((size_t)plan->threshold_bytes, &keys));
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = key_of(bits_at(axis, compared, i), compared);
        if (compared == FR_FLOAT32)
            ((uint32_t *)keys)[i] = (uint32_t)key;
        else
            ((uint64_t *)keys)[i] = key;
    }
    fr_status status =
        fr_gpu_upload(target, keys, (size_t)plan->threshold_bytes, &plan->thresholds);
    fr_gpu_host->return_scratch(keys);
    return status;
}
