/* Fuzzes the C API: a run of calls, each on new tensors or on earlier results. */
#include "draw.h"

#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    start_drawing(data, size);
    while (has_bytes_left()) {
        fr_tensor *results[MOST_RESULTS] = {NULL};
        fr_set_error(FR_ERROR_VALUE, "%s", "");
        const int family = draw(4), may_starve = allocations_left >= 0;
        const fr_status status = family == 2   ? call_layer_function(results)
                                 : family == 3 ? call_histogram_function(results)
                                               : call_array_function(results);
        if (may_starve && allocations_left < 0 && status != FR_ERROR_MEMORY)
            report_fault("a failed allocation is not reported as one");
        if (status != FR_OK && !*fr_last_error())
            report_fault("a failure has no message");
        for (int i = 0; i < MOST_RESULTS; i++) {
            if (results[i] && status != FR_OK)
                report_fault("a failure has a result");
            if (results[i])
                keep(results[i]);
        }
    }
    release_objects();
    end_drawing();
    return 0;
}
