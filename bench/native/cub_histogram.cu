// CUB's histograms of float32 samples, on the default stream. With no workspace, each only sizes
// it.
#include <cub/device/device_histogram.cuh>

extern "C" int cub_even(void *workspace, size_t *bytes, const float *samples, long long count,
                        unsigned *counts, int bins, float low, float high) {
    return cub::DeviceHistogram::HistogramEven(workspace, *bytes, samples, counts, bins + 1, low,
                                               high, count);
}

extern "C" int cub_uneven(void *workspace, size_t *bytes, const float *samples, long long count,
                          unsigned *counts, int bins, const float *edges) {
    return cub::DeviceHistogram::HistogramRange(workspace, *bytes, samples, counts, bins + 1, edges,
                                                count);
}
