/* Chooses where to clip, from a histogram of magnitudes. */
#ifndef FR_OPS_CALIBRATION_CLIP_H
#define FR_OPS_CALIBRATION_CLIP_H

#include <ferrule/ferrule.h>

/* Bin i holds the magnitudes from i to i + 1 widths. The last bin is not empty. */
typedef struct fr_magnitudes {
    const int64_t *counts;
    int64_t bins;
    double width, largest;
} fr_magnitudes;

fr_status fr_choose_clip(const fr_magnitudes *seen, const fr_clip_options *options, float *max);

#endif
