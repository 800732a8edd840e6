#include "ops/linear_split.h"

#include <math.h>

#include "base/error.h"
#include "base/floats.h"
#include "base/weights.h"
#include "element/rounding.h"
#include "ops/linear.h"
#include "ops/transfer.h"

enum { MOST_DEPTH = 1 << 16, MOST_TERMS = 3, MOST_OUTLIERS = 8, BLOCK_ROWS = 128 };

static fr_status copy_to(fr_queue *queue, const fr_host_array *array, fr_tensor **copy) {
    FR_LOCAL(wrapped);
    FR_TRY(fr_tensor_wrap(array, &wrapped));
    return fr_tensor_convert(wrapped, FR_DTYPE_DEFAULT, queue, copy);
}

fr_status fr_split_weight_make(const fr_linear_form *form, fr_queue *queue,
                               fr_split_weight *weight) {
    if (form->weight_dtype != FR_INT8 || form->depth == 0 || form->columns == 0 ||
        !fr_has_primitive(queue, FR_PRIMITIVE_MATMUL))
        return FR_OK;
    const int64_t shape[] = {form->columns, form->depth};
    FR_TRY(fr_tensor_empty(NULL, FR_FLOAT32, 1, shape + 1, &weight->importance));
    fr_form_importance(form, fr_tensor_data(weight->importance));
    if (form->has_input_scales)
        FR_TRY(copy_to(NULL,
                       &(fr_host_array){form->input_scales, FR_FLOAT32, 1, .shape = shape + 1},
                       &weight->input_scales));
    FR_TRY(copy_to(NULL, &(fr_host_array){form->maxima, FR_FLOAT32, 1, .shape = shape},
                   &weight->maxima));
    FR_TRY(copy_to(NULL, &(fr_host_array){form->codes, FR_INT8, 2, .shape = shape},
                   &weight->host_codes));
    return fr_tensor_convert(weight->host_codes, FR_DTYPE_DEFAULT, queue, &weight->codes);
}

void fr_split_weight_free(fr_split_weight *weight) {
    fr_tensor_release(weight->codes);
    fr_tensor_release(weight->host_codes);
    fr_tensor_release(weight->maxima);
    fr_tensor_release(weight->importance);
    fr_tensor_release(weight->input_scales);
}

/* Some rows as terms: rows of codes, each with a step. */
typedef struct block {
    int64_t terms;
    int8_t *codes;
    double steps[MOST_TERMS * BLOCK_ROWS];
    int16_t ends[BLOCK_ROWS]; /* of each row's terms */
    struct outlier {
        int32_t feature;
        float value; /* 0 past the last */
    } outliers[BLOCK_ROWS][MOST_OUTLIERS + 1];
} block;

/* Takes out the entries that tower over the ninth largest, to be multiplied on the host. */
static void take_outliers(float *x, int64_t depth, struct outlier *found) {
    for (int32_t k = 0; k < depth; k++) {
        struct outlier own = {k, x[k]};
        for (int i = 0; fabsf(x[k]) > fabsf(found[MOST_OUTLIERS].value) && i <= MOST_OUTLIERS;
             i++) {
            struct outlier other = found[i];
            found[i] = fabsf(own.value) > fabsf(other.value) ? own : other;
            own = fabsf(own.value) > fabsf(other.value) ? other : own;
        }
    }
    for (int i = 0; i <= MOST_OUTLIERS; i++) {
        if (fabsf(found[i].value) > 1.7F * fabsf(found[MOST_OUTLIERS].value))
            x[found[i].feature] = 0;
        else
            found[i].value = 0;
    }
}

static float find_largest(const float *x, int64_t depth) {
    float largest = 0;
    for (int64_t k = 0; k < depth; k++)
        largest = fr_larger_magnitude(largest, fabsf(x[k]));
    return largest;
}

/* Leaves the residue in `x`. */
static void add_term(block *own, float *x, int64_t depth, float maximum) {
    int8_t *codes = own->codes + own->terms * depth;
    double step = own->steps[own->terms++] = (double)maximum / INT8_MAX;
    for (int64_t k = 0; k < depth; k++) {
        codes[k] = (int8_t)fr_round_exactly(x[k], maximum, INT8_MAX);
        x[k] = (float)((double)x[k] - codes[k] * step);
    }
}

/* What a row gives weights like the layer's, and weights that are all alike. */
typedef struct effect {
    double usual, coherent, energy;
} effect;

static effect effect_of(const float *x, const float *importance, int64_t depth) {
    effect sums = {0};
    for (int64_t k = 0; k < depth; k++) {
        sums.usual += (double)importance[k] * (double)x[k] * (double)x[k];
        sums.coherent += (double)x[k];
        sums.energy += (double)x[k] * (double)x[k];
    }
    return sums;
}

static bool is_negligible(effect left, effect whole) {
    const double most = 0.011;
    bool adds_up = left.coherent * left.coherent > 9 * left.energy &&
                   fabs(left.coherent) > most / 3 * fabs(whole.coherent);
    return left.usual <= most * most * whole.usual && !adds_up;
}

static void add_row(const fr_linear *layer, fr_dtype dtype, float *x, int64_t row, block *own) {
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
    bool is_finite = isfinite(find_largest(x, form->depth));
    if (form->has_input_max || !is_finite) {
        add_term(own, x, form->depth, is_finite ? form->input_max : 0);
        own->steps[own->terms - 1] *= is_finite ? 1 : NAN;
        return;
    }
    take_outliers(x, form->depth, own->outliers[row]);
    const float *importance = fr_tensor_data(layer->split.importance);
    effect whole = effect_of(x, importance, form->depth);
    /* A short row costs little, and its statistics say little. */
    for (int term = 1; term <= MOST_TERMS; term++) {
        add_term(own, x, form->depth, find_largest(x, form->depth));
        if ((term > 1 || form->depth >= 256) &&
            is_negligible(effect_of(x, importance, form->depth), whole))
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
        add_row(call->layer, dtype, x + row * depth, row, &own);
        own.ends[row] = (int16_t)own.terms;
    }
    FR_TRY(fr_tensor_zeros(NULL, FR_FLOAT64, 2, (int64_t[]){own.terms, columns}, &totals));
    for (int64_t start = 0; start < depth; start += MOST_DEPTH)
        FR_TRY(multiply_slice(call, codes, start, totals));

    const int8_t *weights = fr_tensor_data(call->layer->split.host_codes);
    const double *sums = fr_tensor_data(totals);
    const float *maxima = fr_tensor_data(call->layer->split.maxima);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t n = 0; n < columns; n++) {
            double total = 0;
            for (int64_t term = row ? own.ends[row - 1] : 0; term < own.ends[row]; term++)
                total += sums[term * columns + n] * own.steps[term];
            for (const struct outlier *kept = own.outliers[row]; kept->value != 0; kept++)
                total += (double)kept->value * weights[n * depth + kept->feature];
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
