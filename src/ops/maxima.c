#include "ops/maxima.h"

#include <float.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/floats.h"
#include "ops/transfer.h"

static bool is_sound(float value, fr_vector_kind kind) {
    return (value >= (kind == FR_MAXIMA   ? 0
                      : kind == FR_SCALES ? FLT_MIN
                                          : -FLT_MAX)) &
           (value < INFINITY);
}

static fr_status check_values(const char *name, const float *values, int64_t count,
                              fr_vector_kind kind) {
    int32_t all_sound = -1;
    for (int64_t i = 0; i < count; i++)
        all_sound &= -(int32_t)is_sound(values[i], kind);
    for (int64_t i = 0; !all_sound; i++)
        if (!is_sound(values[i], kind))
            return fr_fail(FR_ERROR_VALUE, "%s must be finite%s, but for %s %" PRId64 " it is %g",
                           name,
                           kind == FR_MAXIMA   ? " and not negative"
                           : kind == FR_SCALES ? " and positive"
                                               : "",
                           kind == FR_SCALES ? "feature" : "row", i, (double)values[i]);
    return FR_OK;
}

static bool is_vector(const fr_view *view) {
    int long_axes = 0;
    for (int axis = 0; axis < view->ndim; axis++)
        long_axes += view->shape[axis] != 1;
    return long_axes <= 1;
}

fr_status fr_read_vector(const char *name, const fr_tensor *given, fr_vector_kind kind,
                         int64_t count, const char *counted, fr_queue *queue, fr_tensor **vector) {
    FR_TRY(fr_check_real(name, given));
    /* One on the host may serve any device, as a number would. */
    const fr_device *device = fr_tensor_device(given);
    if (queue && !device->is_cpu && device != queue->device)
        return fr_fail(FR_ERROR_VALUE, "%s is on %s, but x is on %s", name, device->string,
                       queue->device->string);
    bool is_single = given->count == 1 && kind != FR_BIASES;
    if (!is_single && (given->count != count || !is_vector(&given->view)))
        return fr_fail(FR_ERROR_VALUE, "%s has shape %s, but %s expects [%" PRId64 "]", name,
                       fr_shape_phrase(given->view.ndim, given->view.shape).text, counted, count);
    FR_LOCAL(floats);
    FR_LOCAL(flat);
    FR_TRY(fr_tensor_to_array(given, FR_FLOAT32, &floats));
    if (kind != FR_BIASES)
        FR_TRY(check_values(name, fr_tensor_data(floats), floats->count, kind));
    if (kind != FR_MAXIMA && given->count != count) {
        FR_TRY(fr_tensor_broadcast(floats, 1, &count, &flat));
        return fr_tensor_convert(flat, FR_FLOAT32, queue, vector);
    }
    if (floats->view.ndim != 1)
        FR_TRY(fr_tensor_reshape(floats, 1, &floats->count, &flat));
    return fr_tensor_to_queue(flat ? flat : floats, queue, vector);
}

fr_status fr_check_max(const char *name, const float *maximum) {
    if (maximum && !is_sound(*maximum, FR_MAXIMA))
        return fr_fail(FR_ERROR_VALUE, "%s must be a finite float32 and not negative, not %g", name,
                       (double)*maximum);
    return FR_OK;
}
