/* Type promotion, numbers, and casts. */
#include <stdlib.h>

#include "base/number.h"
#include "ops/array/common.h"

fr_value fr_value_of_int(int64_t number) {
    fr_value value = {.number = fr_number_of_signed(number)};
    value.number.dtype = FR_INT64;
    return value;
}

fr_value fr_value_of_unsigned(uint64_t number) {
    fr_value value = {.number = fr_number_of_unsigned(number)};
    value.number.dtype = FR_INT64;
    return value;
}

int fr_rank_of(fr_dtype dtype) {
    return (int)fr_dtypes[dtype].kind - (fr_dtypes[dtype].kind >= FR_KIND_UNSIGNED);
}

static fr_dtype widest_of_kind(fr_dtype dtype) {
    static const fr_dtype widest[] = {FR_DTYPE_DEFAULT, FR_BOOL, FR_INT64, FR_FLOAT64,
                                      FR_COMPLEX128};
    return widest[fr_rank_of(dtype)];
}

fr_status fr_item(const fr_tensor *x, fr_value *value) {
    FR_REQUIRE("item", x);
    FR_REQUIRE("item", value);
    fr_value found = {0};
    if (fr_kind_of(x) == FR_KIND_COMPLEX && x->count == 1) {
        double parts[2];
        FR_TRY(fr_tensor_read(x, FR_COMPLEX128, parts));
        found = (fr_value){.number.value = parts[0], .imaginary = parts[1]};
    } else {
        FR_TRY(fr_tensor_item(x, &found.number));
    }
    found.number.dtype = widest_of_kind(x->view.dtype);
    *value = found;
    return FR_OK;
}

/* The bytes of the least float that holds a type's values, as far as one can. */
static int float_bytes(fr_dtype dtype) {
    int size = fr_dtypes[fr_part_dtype(dtype)].size;
    return fr_is_integer(dtype) ? (int)fr_min(2 * (int64_t)size, 8) : size;
}

fr_dtype fr_promote(fr_dtype a, fr_dtype b) {
    if (!fr_dtype_name(a) || !fr_dtype_name(b))
        return fr_dtype_name(a) ? a : fr_dtype_name(b) ? b : FR_DTYPE_DEFAULT;
    const fr_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low == high || low == FR_BOOL ||
        (fr_is_integer(high) && fr_dtypes[low].kind == fr_dtypes[high].kind))
        return high;
    if (fr_is_integer(high)) {
        fr_dtype holder = high - FR_UINT8 + FR_INT16;
        return high == FR_UINT64 ? FR_FLOAT64 : low > holder ? low : holder;
    }
    int bytes = (int)fr_max(float_bytes(low), float_bytes(high));
    if (fr_dtypes[high].kind == FR_KIND_COMPLEX)
        return bytes == 8 ? FR_COMPLEX128 : FR_COMPLEX64;
    return bytes == 8 ? FR_FLOAT64 : bytes == 4 || low == FR_FLOAT16 ? FR_FLOAT32 : high;
}

/* A number with no dtype is a float. */
static fr_dtype kind_of_number(fr_value number) {
    return fr_dtype_name(number.number.dtype) ? widest_of_kind(number.number.dtype) : FR_FLOAT64;
}

fr_dtype fr_promote_number(fr_dtype dtype, fr_value number) {
    fr_dtype own = kind_of_number(number);
    if (!fr_dtype_name(dtype))
        return own;
    if (fr_rank_of(own) <= fr_rank_of(dtype))
        return dtype;
    return fr_dtypes[dtype].kind == FR_KIND_FLOAT ? fr_promote(dtype, FR_COMPLEX64) : own;
}

fr_dtype fr_promote_values(int count, const fr_value *values) {
    fr_dtype dtype = FR_DTYPE_DEFAULT;
    for (int i = 0; i < count; i++)
        if (values[i].tensor && values[i].tensor->view.dtype != dtype)
            dtype = dtype ? fr_promote(dtype, values[i].tensor->view.dtype)
                          : values[i].tensor->view.dtype;
    for (int i = 0; i < count; i++)
        if (!values[i].tensor)
            dtype = fr_promote_number(dtype, values[i]);
    return dtype;
}

bool fr_can_cast(fr_dtype from, fr_dtype to) {
    return fr_dtype_name(from) && fr_promote(from, to) == to &&
           fr_min(fr_rank_of(from), fr_rank_of(FR_FLOAT64)) ==
               fr_min(fr_rank_of(to), fr_rank_of(FR_FLOAT64));
}

fr_number fr_end_of_range(fr_dtype dtype, bool is_top) {
    bool is_signed = fr_dtypes[dtype].kind == FR_KIND_SIGNED;
    uint64_t most = UINT64_MAX >> (64 - 8 * fr_dtypes[dtype].size + is_signed);
    return is_top ? fr_number_of_unsigned(most)
                  : fr_number_of_signed(is_signed ? -(int64_t)most - 1 : 0);
}

bool fr_number_fits(fr_number whole, fr_dtype dtype) {
    return !isnan(whole.value) && !fr_number_less(fr_end_of_range(dtype, true), whole) &&
           !fr_number_less(whole, fr_end_of_range(dtype, false));
}

fr_status fr_constant_of(const char *operation, fr_value number, fr_dtype dtype,
                         fr_constant *constant) {
    fr_number own = number.number;
    if (dtype == FR_BOOL) {
        constant->whole = own.value != 0 || number.imaginary != 0;
    } else if (number.imaginary != 0 && fr_dtypes[dtype].kind != FR_KIND_COMPLEX) {
        return fr_fail(FR_ERROR_TYPE, "%s: %s cannot hold a number's imaginary part", operation,
                       fr_dtypes[dtype].name);
    } else if (fr_is_integer(dtype)) {
        own.value = trunc(own.value);
        if (!fr_number_fits(own, dtype))
            return fr_fail(FR_ERROR_OVERFLOW, "%s: %.17g is out of the range of %s", operation,
                           own.value, fr_dtypes[dtype].name);
        constant->whole = (int64_t)fr_number_bits(own);
    } else {
        constant->parts[0] = fr_round_to(fr_part_dtype(dtype), own.value);
        constant->parts[1] = fr_round_to(fr_part_dtype(dtype), number.imaginary);
    }
    return FR_OK;
}

fr_status fr_empty_after(const fr_tensor *model, fr_queue *queue, fr_dtype dtype,
                         const fr_integers *shape, fr_tensor **result) {
    const int ndim = shape->count;
    FR_TRY(fr_tensor_empty(queue, dtype, ndim, shape->values, result));
    if (ndim < 2 || !model || model->view.ndim != ndim || (*result)->count == 0)
        return FR_OK;
    /* Axes that say nothing about the order keep their places among the others. */
    int places[FR_MAX_DIMS], order[FR_MAX_DIMS], count = 0;
    const int64_t *strides = model->view.strides;
    for (int axis = 0; axis < ndim; axis++) {
        if (model->view.shape[axis] < 2 || strides[axis] == 0)
            continue;
        int at = count;
        for (; at > 0 && llabs(strides[order[at - 1]]) < llabs(strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = places[count++] = axis;
    }
    int64_t stride = fr_dtypes[dtype].size;
    for (int place = ndim - 1; place >= 0; place--) {
        int axis = count > 0 && places[count - 1] == place ? order[--count] : place;
        (*result)->dimensions[ndim + axis] = stride;
        stride *= shape->values[axis];
    }
    return FR_OK;
}

fr_status fr_astype(const fr_tensor *x, fr_dtype dtype, fr_tensor **result) {
    FR_REQUIRE("astype", x);
    FR_REQUIRE("astype", result);
    fr_integers shape;
    fr_shape_of(x, &shape);
    FR_MAKE(made, fr_empty_after, x, x->queue, dtype ? dtype : x->view.dtype, &shape);
    FR_TRY(fr_tensor_copy(x, made));
    return fr_give(&made, result);
}

fr_status fr_in_dtype(const fr_tensor *x, fr_dtype dtype, fr_tensor **result) {
    if (x->view.dtype != dtype || x->view.flags & FR_BYTE_SWAPPED)
        return fr_astype(x, dtype, result);
    *result = fr_tensor_retain((fr_tensor *)x);
    return FR_OK;
}

fr_status fr_tensor_of(fr_value value, fr_dtype dtype, fr_queue *queue, fr_tensor **result) {
    static const fr_integers no_axes;
    return value.tensor ? fr_in_dtype(value.tensor, dtype, result)
                        : fr_full(&no_axes, value, dtype, queue, result);
}
