#include "ops/linear_split.h"

#include <math.h>

#include "base/error.h"
#include "base/floats.h"
#include "element/rounding.h"
#include "ops/linear.h"
#include "ops/transfer.h"

enum { MOST_DEPTH = 1 << 16, MOST_TERMS = 4, BLOCK_ROWS = 256 };

static fr_status copy_to(fr_queue *queue, const fr_host_array *array, fr_tensor **copy) {
    FR_LOCAL(wrapped);
    FR_TRY(fr_tensor_wrap(array, &wrapped));
    return fr_tensor_convert(wrapped, FR_DTYPE_DEFAULT, queue, copy);
}

fr_status fr_split_weight_make(const fr_linear_form *form, fr_queue *queue,
                               fr_split_weight *weight) {
    if (form->weight_dtype != FR_INT8 || form->depth == 0 ||
        !fr_has_primitive(queue, FR_PRIMITIVE_MATMUL))
        return FR_OK;
    const int64_t shape[] = {form->columns, form->depth};
    if (form->has_input_scales)
        FR_TRY(copy_to(NULL,
                       &(fr_host_array){form->input_scales, FR_FLOAT32, 1, .shape = shape + 1},
                       &weight->input_scales));
    FR_TRY(copy_to(NULL, &(fr_host_array){form->maxima, FR_FLOAT32, 1, .shape = shape},
                   &weight->maxima));
    return copy_to(queue, &(fr_host_array){form->codes, FR_INT8, 2, .shape = shape},
                   &weight->codes);
}

void fr_split_weight_free(fr_split_weight *weight) {
    fr_tensor_release(weight->codes);
    fr_tensor_release(weight->maxima);
    fr_tensor_release(weight->input_scales);
}

/* Some rows as terms: rows of codes, each with a step. */
typedef struct block {
    int64_t terms;
    int8_t *codes;
    double steps[MOST_TERMS * BLOCK_ROWS];
    int16_t ends[BLOCK_ROWS]; /* of each row's terms */
} block;

/* Leaves the residue in `x`. Returns whether that needs another term: whether the row is too short
 * to tell, or has more entries that this term hardly resolves than normal data would. */
static bool add_term(block *own, float *x, int64_t depth, float maximum) {
    int8_t *codes = own->codes + own->terms * depth;
    double step = own->steps[own->terms++] = (double)maximum / INT8_MAX;
    int64_t coarse = 0;
    for (int64_t k = 0; k < depth; k++) {
        codes[k] = (int8_t)fr_round_exactly(x[k], maximum, INT8_MAX);
        double left = (double)x[k] - codes[k] * step;
        coarse += fabs((double)x[k]) < 4 * step && fabs(left) > fabs((double)x[k]) / 64;
        x[k] = (float)left;
    }
    return coarse > (depth < 256 ? 0 : depth / 6);
}

static void add_row(const fr_linear *layer, fr_dtype dtype, float *x, block *own) {
    const fr_linear_form *form = &layer->form;
    const float *scales =
        layer->split.input_scales ? fr_tensor_data(layer->split.input_scales) : NULL;
    for (int64_t k = 0; scales && k < form->depth; k++)
        x[k] *= scales[k];
    if (dtype == FR_INT8) {
        for (int64_t k = 0; k < form->depth; k++)
            own->codes[own->terms * form->depth + k] = (int8_t)x[k];
        own->steps[own->terms++] = (double)form->input_max / INT8_MAX;
        return;
    }
    for (int term = 0; term < MOST_TERMS; term++) {
        float largest = 0;
        for (int64_t k = 0; k < form->depth; k++)
            largest = fr_larger_magnitude(largest, fabsf(x[k]));
        bool needs_more =
            add_term(own, x, form->depth, form->has_input_max ? form->input_max : largest);
        if (!isfinite(largest))
            own->steps[own->terms - 1] = NAN;
        if (!needs_more || form->has_input_max || !isfinite(largest))
            return;
    }
}

static fr_status slice_of(const fr_tensor *matrix, int64_t rows, int64_t start, fr_tensor **slice) {
    fr_view layout = matrix->view;
    layout.offset += start;
    layout.shape = (int64_t[]){rows, fr_min(MOST_DEPTH, matrix->view.shape[1] - start)};
    return fr_tensor_view(matrix, &layout, slice);
}

/* Adds a slice of the depth to `totals`. */
static fr_status multiply_slice(const fr_split_call *call, const fr_tensor *codes, int64_t start,
                                fr_tensor *totals) {
    const int64_t *shape = totals->view.shape;
    FR_LOCAL(on_host);
    FR_LOCAL(a);
    FR_LOCAL(b);
    FR_LOCAL(result);
    FR_LOCAL(sums);
    FR_TRY(slice_of(codes, shape[0], start, &on_host));
    FR_TRY(fr_tensor_convert(on_host, FR_DTYPE_DEFAULT, call->queue, &a));
    FR_TRY(slice_of(call->layer->split.codes, shape[1], start, &b));
    FR_TRY(fr_tensor_empty(call->queue, FR_INT32, 2, shape, &result));
    fr_matmul_args args = {sizeof args, &a->view, &b->view, &result->view};
    FR_TRY(fr_run_natively(&(fr_launch){.primitive = FR_PRIMITIVE_MATMUL,
                                        .args = &args,
                                        FR_OPERANDS({"x", a}, {"w", b}, {"out", result})}));
    FR_TRY(fr_tensor_to_array(result, FR_INT32, &sums));
    double *own = fr_tensor_data(totals);
    const int32_t *added = fr_tensor_data(sums);
    for (int64_t i = 0; i < totals->count; i++)
        own[i] += added[i];
    return FR_OK;
}

static fr_status multiply_block(const fr_split_call *call, fr_dtype dtype, float *x, int64_t rows,
                                float *products) {
    int64_t depth = call->layer->form.depth, columns = call->layer->form.columns;
    FR_LOCAL(codes);
    FR_LOCAL(totals);
    FR_TRY(fr_tensor_empty(NULL, FR_INT8, 2, (int64_t[]){MOST_TERMS * rows, depth}, &codes));
    block own = {.codes = fr_tensor_data(codes)};
    for (int64_t row = 0; row < rows; row++) {
        add_row(call->layer, dtype, x + row * depth, &own);
        own.ends[row] = (int16_t)own.terms;
    }
    FR_TRY(fr_tensor_zeros(NULL, FR_FLOAT64, 2, (int64_t[]){own.terms, columns}, &totals));
    for (int64_t start = 0; start < depth; start += MOST_DEPTH)
        FR_TRY(multiply_slice(call, codes, start, totals));

    const double *sums = fr_tensor_data(totals);
    const float *maxima = fr_tensor_data(call->layer->split.maxima);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t n = 0; n < columns; n++) {
            double total = 0;
            for (int64_t term = row ? own.ends[row - 1] : 0; term < own.ends[row]; term++)
                total += sums[term * columns + n] * own.steps[term];
            products[row * columns + n] = (float)(total * (double)maxima[n] / INT8_MAX);
        }
    }
    return FR_OK;
}

fr_status fr_split_multiply(void *context, void *host_args) {
    fr_split_call *call = context;
    fr_linear_args *args = host_args;
    const fr_view *view = args->x;
    int64_t depth = call->layer->form.depth, columns = call->layer->form.columns;
    FR_LOCAL(x);
    FR_LOCAL(given);
    FR_TRY(fr_tensor_wrap(&(fr_host_array){(char *)view->memory + view->offset, view->dtype,
                                           view->ndim, view->shape, .strides = view->strides},
                          &given));
    FR_TRY(fr_tensor_convert(given, FR_FLOAT32, NULL, &x));
    int64_t rows = x->count / depth;
    FR_TRY(fr_tensor_empty(NULL, FR_FLOAT32, 2, (int64_t[]){rows, columns}, &call->products));
    float *values = fr_tensor_data(x), *products = fr_tensor_data(call->products);
    for (int64_t first = 0; first < rows; first += BLOCK_ROWS)
        FR_TRY(multiply_block(call, view->dtype, values + first * depth,
                              fr_min(BLOCK_ROWS, rows - first), products + first * columns));
    args->products = products;
    return FR_OK;
}
