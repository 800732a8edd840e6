/* Copies and casts, within a device and between devices. */
#include "base/dtype.h"
#include "base/error.h"
#include "core/dispatch.h"
#include "core/layout.h"
#include "core/mirror.h"

static fr_status run_copy_kernel(const fr_tensor *source, fr_tensor *destination) {
    fr_copy_args args = {sizeof args, &source->view, &destination->view};
    return fr_dispatch(&(fr_launch){
        .operation = "copy",
        .primitive = FR_PRIMITIVE_COPY,
        .args = &args,
        FR_OPERANDS({"the source", source}, {"the destination", destination}),
    });
}

static bool have_same_bytes(const fr_tensor *a, const fr_tensor *b) {
    return a->view.dtype == b->view.dtype && fr_tensor_is_plain(a) && fr_tensor_is_plain(b);
}

/* Takes one step of a copy. Either that finishes it, or `stage` receives the values in a form that
 * is nearer to the destination. */
static fr_status copy_step(const fr_tensor *source, fr_tensor *destination, fr_tensor **stage) {
    const fr_device *from = fr_tensor_device(source);
    const fr_device *to = fr_tensor_device(destination);
    if (from == to) {
        if (fr_tensors_may_overlap(source, destination))
            return fr_tensor_convert(source, FR_DTYPE_DEFAULT, source->queue, stage);
        return run_copy_kernel(source, destination);
    }
    if (!from->is_cpu) {
        if (to->is_cpu && have_same_bytes(source, destination))
            return fr_download(source, fr_tensor_data(destination));
        return fr_mirror_on_host(source, true, stage);
    }
    if (have_same_bytes(source, destination))
        return fr_upload(destination, fr_tensor_data(source));
    fr_queue *queue = fr_tensor_is_plain(destination) ? NULL : destination->queue;
    return fr_tensor_convert(source, destination->view.dtype, queue, stage);
}

static fr_status check_cast(fr_dtype from, fr_dtype to) {
    fr_kind kind = fr_dtypes[to].kind;
    if (fr_dtypes[from].kind == FR_KIND_COMPLEX && kind != FR_KIND_COMPLEX && kind != FR_KIND_BOOL)
        return fr_fail(FR_ERROR_TYPE, "copy: casting %s to %s would drop the imaginary part",
                       fr_dtypes[from].name, fr_dtypes[to].name);
    return FR_OK;
}

fr_status fr_tensor_copy(const fr_tensor *source, fr_tensor *destination) {
    FR_REQUIRE("copy", source);
    FR_REQUIRE("copy", destination);
    const fr_view *from = &source->view;
    const fr_view *to = &destination->view;
    if (!fr_tensor_has_shape(source, to->ndim, to->shape))
        return fr_fail(FR_ERROR_VALUE, "copy: the source has shape %s, but the destination has %s",
                       fr_shape_phrase(from->ndim, from->shape).text,
                       fr_shape_phrase(to->ndim, to->shape).text);
    FR_TRY(check_cast(from->dtype, to->dtype));
    FR_TRY(fr_check_writable("copy: the destination", destination));
    if (source->count == 0 || fr_tensors_coincide(source, destination))
        return FR_OK;

    fr_tensor *stage = NULL;
    fr_status status = copy_step(source, destination, &stage);
    if (stage)
        status = fr_tensor_copy(stage, destination);
    fr_tensor_release(stage);
    return status;
}

fr_status fr_tensor_convert(const fr_tensor *source, fr_dtype dtype, fr_queue *queue,
                            fr_tensor **tensor) {
    FR_REQUIRE("copy", source);
    FR_REQUIRE("copy", tensor);
    const fr_view *view = &source->view;
    fr_tensor *made;
    FR_TRY(fr_tensor_empty(queue, dtype ? dtype : view->dtype, view->ndim, view->shape, &made));
    return fr_tensor_deliver(fr_tensor_copy(source, made), made, tensor);
}
