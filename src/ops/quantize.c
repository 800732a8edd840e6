/* quantize and dequantize. The primitives take a matrix with a max for each row. */
#include "ops/quantize.h"

#include "base/dtype.h"
#include "base/error.h"
#include "core/dispatch.h"
#include "ops/maxima.h"
#include "ops/transfer.h"

fr_status fr_quantize_rows(const fr_quantizing *work) {
    fr_quantize_args args = {sizeof args,
                             work->name,
                             &work->source->view,
                             &work->codes->view,
                             &work->maxima->view,
                             work->measure,
                             fr_view_of(work->group_scales),
                             work->group_size,
                             work->factors};
    return fr_dispatch(&(fr_launch){
        .operation = work->operation,
        .primitive = FR_PRIMITIVE_QUANTIZE,
        .args = &args,
        FR_OPERANDS({work->name, work->source}, {"codes", work->codes}, {"max", work->maxima},
                    {"scales", work->group_scales}),
    });
}

/* Gives -1 for no axis. */
static fr_status resolve_axis(const char *operation, const fr_view *view, const int *given,
                              int *axis) {
    if (given && (*given < -view->ndim || *given >= view->ndim))
        return fr_fail(FR_ERROR_VALUE, "%s: axis %d is out of bounds for the shape %s", operation,
                       *given, fr_shape_phrase(view->ndim, view->shape).text);
    *axis = !given ? -1 : *given < 0 ? *given + view->ndim : *given;
    return FR_OK;
}

static fr_status to_rows(const fr_tensor *tensor, int axis, fr_tensor **rows) {
    FR_LOCAL(view);
    if (axis >= 0) {
        FR_TRY(fr_tensor_move_axis(tensor, axis, 0, &view));
        return fr_tensor_merge_axes(view, 1, rows);
    }
    FR_TRY(fr_tensor_merge_axes(tensor, 0, &view));
    fr_view layout = view->view;
    int64_t shape[] = {1, view->count}, strides[] = {0, layout.strides[0]};
    layout.ndim = 2;
    layout.shape = shape;
    layout.strides = strides;
    return fr_tensor_view(view, &layout, rows);
}

/* Contiguous rows, back in the shape of `model`. */
static fr_status from_rows(const fr_tensor *rows, const fr_tensor *model, int axis,
                           fr_tensor **tensor) {
    if (axis <= 0)
        return fr_tensor_reshape(rows, model->view.ndim, model->view.shape, tensor);
    FR_LOCAL(moved_model);
    FR_LOCAL(moved);
    FR_LOCAL(view);
    FR_TRY(fr_tensor_move_axis(model, axis, 0, &moved_model));
    FR_TRY(fr_tensor_reshape(rows, model->view.ndim, moved_model->view.shape, &moved));
    FR_TRY(fr_tensor_move_axis(moved, 0, axis, &view));
    return fr_tensor_convert(view, FR_DTYPE_DEFAULT, rows->queue, tensor);
}

/* A new tensor, with one for each row. */
static fr_status read_maxima(const char *name, const fr_tensor *given, const fr_tensor *rows,
                             int axis, fr_tensor **maxima) {
    FR_LOCAL(vector);
    FR_LOCAL(repeated);
    FR_TRY(fr_read_vector(name, given, FR_MAXIMA, rows->view.shape[0],
                          axis < 0 ? "a call with no axis" : "that axis", rows->queue, &vector));
    if (vector->count == 1)
        FR_TRY(fr_tensor_broadcast(vector, 1, rows->view.shape, &repeated));
    return fr_tensor_convert(repeated ? repeated : vector, FR_FLOAT32, rows->queue, maxima);
}

fr_status fr_quantize(const fr_tensor *x, fr_dtype dtype, const int *axis, const fr_tensor *max,
                      fr_tensor **values, fr_tensor **used_max) {
    FR_REQUIRE("quantize", x);
    FR_REQUIRE("quantize", values);
    FR_REQUIRE("quantize", used_max);
    FR_TRY(fr_check_real("quantize: x", x));
    dtype = dtype ? dtype : FR_INT8;
    FR_TRY(fr_check_dtype("quantize", dtype));
    if (dtype != FR_INT8 && dtype != FR_INT16)
        return fr_fail(FR_ERROR_TYPE, "quantize: dtype must be int8 or int16, not %s",
                       fr_dtypes[dtype].name);
    int along;
    FR_TRY(resolve_axis("quantize", &x->view, axis, &along));
    FR_LOCAL(rows);
    FR_LOCAL(codes);
    FR_LOCAL(maxima);
    FR_LOCAL(shaped_maxima);
    FR_TRY(to_rows(x, along, &rows));
    FR_TRY(max ? read_maxima("quantize: max", max, rows, along, &maxima)
               : fr_tensor_empty(x->queue, FR_FLOAT32, 1, rows->view.shape, &maxima));
    FR_TRY(fr_tensor_empty(x->queue, dtype, 2, rows->view.shape, &codes));
    const char *name =
        along == 0 && x->view.ndim == 2 ? "x" : "x, taken as a row for each max, at ";
    FR_TRY(
        fr_quantize_rows(&(fr_quantizing){"quantize", name, rows, codes, maxima, .measure = !max}));
    FR_TRY(fr_tensor_reshape(maxima, along >= 0, maxima->view.shape, &shaped_maxima));
    FR_TRY(from_rows(codes, x, along, values));
    *used_max = fr_pass_on(&shaped_maxima);
    return FR_OK;
}

fr_status fr_dequantize(const fr_tensor *values, const fr_tensor *max, const int *axis,
                        fr_tensor **result) {
    FR_REQUIRE("dequantize", values);
    FR_REQUIRE("dequantize", max);
    FR_REQUIRE("dequantize", result);
    if (!fr_holds_codes(values))
        return fr_fail(FR_ERROR_TYPE, "dequantize: values must be int8 or int16, not %s",
                       fr_dtypes[values->view.dtype].name);
    int along;
    FR_TRY(resolve_axis("dequantize", &values->view, axis, &along));
    FR_LOCAL(rows);
    FR_LOCAL(maxima);
    FR_LOCAL(floats);
    FR_TRY(to_rows(values, along, &rows));
    FR_TRY(read_maxima("dequantize: max", max, rows, along, &maxima));
    FR_TRY(fr_tensor_empty(values->queue, FR_FLOAT32, 2, rows->view.shape, &floats));
    fr_dequantize_args args = {sizeof args, &rows->view, &maxima->view, &floats->view};
    FR_TRY(fr_dispatch(&(fr_launch){
        .operation = "dequantize",
        .primitive = FR_PRIMITIVE_DEQUANTIZE,
        .args = &args,
        FR_OPERANDS({"values", rows}, {"max", maxima}, {"the result", floats}),
    }));
    return from_rows(floats, values, along, result);
}
