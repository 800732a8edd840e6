/* Element-wise operations. */
#include "base/number.h"
#include "base/operation_facts.h"
#include "ops/array/common.h"

const char *fr_operation_name(fr_operation operation) {
    return (unsigned)operation < FR_OP_END ? fr_operations[operation].name : NULL;
}

int fr_operation_operands(fr_operation operation) {
    return (unsigned)operation < FR_OP_END ? fr_operations[operation].operands : 0;
}

static fr_status launch(const char *name, fr_map_args *args, const fr_value *operands, int count,
                        fr_tensor *out) {
    static const char *const names[] = {"x1", "x2", "x3"};
    fr_operand all[FR_MOST_OPERANDS + 1];
    int used = 0;
    for (int i = 0; i < count; i++) {
        args->inputs[i] = fr_view_of(operands[i].tensor);
        if (operands[i].tensor)
            all[used++] = (fr_operand){names[i], operands[i].tensor};
    }
    all[used++] = (fr_operand){"the result", out};
    args->result = &out->view;
    return fr_dispatch(&(fr_launch){name, FR_PRIMITIVE_MAP, args, .operands = all, used,
                                    .is_empty = out->count == 0});
}

fr_status fr_fill(const char *operation, fr_tensor *out, fr_value number) {
    fr_map_args args = {sizeof args, FR_OP_POSITIVE, 1, .dtype = fr_working_dtype(out->view.dtype)};
    FR_TRY(fr_constant_of(operation, number, out->view.dtype, args.constants));
    return launch(operation, &args, &number, 1, out);
}

static fr_status choose_dtype(fr_operation operation, const fr_value *operands, fr_dtype *dtype) {
    const fr_operation_facts *own = &fr_operations[operation];
    const int skipped = operation == FR_OP_WHERE;
    *dtype = fr_promote_values(own->operands - skipped, operands + skipped);
    if (*dtype < FR_FLOAT16 && !own->takes[FR_KIND_SIGNED])
        *dtype = FR_FLOAT64;
    if (!own->takes[fr_dtypes[*dtype].kind])
        return fr_fail(FR_ERROR_TYPE, "%s is not defined for %s; convert its operands with astype",
                       own->name, fr_dtypes[*dtype].name);
    return FR_OK;
}

static bool compares(fr_operation operation) {
    return fr_operations[operation].result == FR_GIVES_TRUTH &&
           fr_operations[operation].operands == 2;
}

/* No type holds both int64 and uint64. A negative value is on the same side of all of the other's
 * as -1 is of 0, and the rest compare as unsigned. */
static fr_status compare_mixed(fr_operation operation, const fr_value *operands, fr_tensor *out,
                               fr_tensor **result) {
    const int side = operands[0].tensor->view.dtype == FR_UINT64;
    fr_value pair[] = {operands[0], operands[1]};
    FR_MAP(is_negative, LESS, operands[side], fr_value_of_int(0));
    FR_MAKE(bits, fr_astype, operands[side].tensor, FR_UINT64);
    FR_MAKE(rounded, fr_astype, operands[side].tensor, FR_FLOAT64);
    pair[side] = fr_value_of(bits);
    FR_MAKE(exactly, fr_map, operation, pair, NULL);
    pair[side] = fr_value_of(rounded);
    FR_MAKE(roughly, fr_map, operation, pair, NULL);
    return fr_map(
        FR_OPERATION(WHERE, fr_value_of(is_negative), fr_value_of(roughly), fr_value_of(exactly)),
        out, result);
}

/* float32's neighbour would round back, so this steps the bits, as a magnitude and a sign. */
static fr_status step_halves(const fr_value *operands, fr_dtype dtype, fr_queue *queue,
                             fr_tensor *out, fr_tensor **result) {
    FR_MAKE(from, fr_tensor_of, operands[0], dtype, queue);
    FR_MAKE(to, fr_tensor_of, operands[1], dtype, queue);
    const fr_value a = fr_value_of(from), b = fr_value_of(to), zero = fr_value_of_int(0);
    FR_MAP(rises, LESS, a, b);
    FR_MAP(falls, GREATER, a, b);
    FR_MAP(is_zero, EQUAL, a, zero);
    FR_MAP(signed_zero, COPYSIGN, zero, b);
    FR_MAP(stepped, WHERE, fr_value_of(is_zero), fr_value_of(signed_zero), a);
    FR_MAP(is_negative, SIGNBIT, fr_value_of(stepped));
    FR_MAP(grows, NOT_EQUAL, fr_value_of(rises), fr_value_of(is_negative));
    fr_view layout = stepped->view;
    layout.dtype = FR_INT16;
    FR_MAKE(bits, fr_tensor_view, stepped, &layout);
    FR_MAP(step, WHERE, fr_value_of(grows), fr_value_of_int(1), fr_value_of_int(-1));
    FR_MAP_INTO(bits, ADD, fr_value_of(bits), fr_value_of(step));
    FR_MAP(differs, LOGICAL_OR, fr_value_of(rises), fr_value_of(falls));
    FR_MAP(kept, MAXIMUM, a, b);
    return fr_map(
        FR_OPERATION(WHERE, fr_value_of(differs), fr_value_of(stepped), fr_value_of(kept)), out,
        result);
}

static fr_status check_out(const char *name, const fr_tensor *out, fr_dtype dtype,
                           const fr_value *operands, int count) {
    if (fr_rank_of(dtype) > fr_rank_of(out->view.dtype))
        return fr_fail(FR_ERROR_TYPE,
                       "%s: the result is %s, which cannot be written to an array of %s", name,
                       fr_dtypes[dtype].name, fr_dtypes[out->view.dtype].name);
    for (int i = 0; i < count; i++)
        if (operands[i].tensor)
            FR_TRY(fr_check_broadcast(name, "an operand", operands[i].tensor, out->view.ndim,
                                      out->view.shape));
    if (fr_check_writable("the array", out) != FR_OK)
        return fr_fail(FR_ERROR_VALUE, "%s: %s", name, fr_last_error());
    return FR_OK;
}

static bool can_write_directly(const fr_tensor *out, fr_dtype dtype, const fr_value *operands,
                               int count) {
    bool can = fr_rank_of(dtype) == fr_rank_of(out->view.dtype);
    for (int i = 0; can && i < count; i++)
        can = !operands[i].tensor || !fr_tensors_may_overlap(operands[i].tensor, out) ||
              fr_tensors_coincide(operands[i].tensor, out);
    return can;
}

static fr_status compute(fr_operation operation, const fr_value *operands, fr_dtype dtype,
                         fr_queue *queue, fr_tensor *out, fr_tensor **result) {
    const fr_operation_facts *own = &fr_operations[operation];
    const fr_dtype gives = fr_result_dtype(operation, dtype);
    fr_map_args args = {sizeof args, (int32_t)operation, own->operands,
                        .dtype = fr_working_dtype(dtype)};
    const fr_tensor *largest = NULL;
    fr_integers shape;
    shape.count = 0;
    for (int i = 0; i < own->operands; i++) {
        const fr_tensor *x = operands[i].tensor;
        FR_TRY(x ? fr_join_shape(own->name, &shape, x->view.ndim, x->view.shape)
                 : fr_constant_of(own->name, operands[i], dtype, &args.constants[i]));
        largest = x && (!largest || x->count > largest->count) ? x : largest;
    }
    FR_LOCAL(made);
    if (out) {
        FR_TRY(check_out(own->name, out, gives, operands, own->operands));
        fr_shape_of(out, &shape);
    }
    if (out && can_write_directly(out, gives, operands, own->operands) &&
        (operation != FR_OP_RAMP || fr_tensor_is_plain(out)))
        made = fr_tensor_retain(out);
    else
        FR_TRY(
            fr_empty_after(operation == FR_OP_RAMP ? NULL : largest, queue, gives, &shape, &made));
    FR_TRY(launch(own->name, &args, operands, own->operands, made));
    if (out && made != out)
        FR_TRY(fr_tensor_copy(made, out));
    if (result)
        *result = out ? fr_tensor_retain(out) : fr_pass_on(&made);
    return FR_OK;
}

static fr_operation power_for(double exponent, fr_kind kind) {
    if (exponent == 2 && kind != FR_KIND_BOOL)
        return FR_OP_SQUARE;
    if (kind == FR_KIND_FLOAT && (exponent == 0.5 || exponent == -1))
        return exponent > 0 ? FR_OP_HALF_POWER : FR_OP_RECIPROCAL;
    return FR_OP_POW;
}

fr_status fr_map(fr_operation operation, const fr_value *operands, fr_tensor *out,
                 fr_tensor **result) {
    if (!fr_operation_name(operation))
        return fr_fail(FR_ERROR_VALUE, "map: %d is not an operation", (int)operation);
    const char *name = fr_operations[operation].name;
    FR_REQUIRE(name, operands);
    if (!out)
        FR_REQUIRE(name, result);
    fr_value own[FR_MOST_OPERANDS] = {0};
    fr_queue *queue = out ? out->queue : NULL;
    for (int i = fr_operations[operation].operands - 1; i >= 0; i--) {
        own[i] = operands[i];
        queue = own[i].tensor ? own[i].tensor->queue : queue;
    }
    fr_dtype dtype;
    FR_TRY(choose_dtype(operation, own, &dtype));
    FR_LOCAL(condition);
    if (operation == FR_OP_WHERE) {
        FR_TRY(fr_tensor_of(own[0], FR_BOOL, queue, &condition));
        own[0].tensor = condition;
    } else if (operation == FR_OP_POW && !own[1].tensor && own[1].imaginary == 0) {
        operation = power_for(own[1].number.value, fr_dtypes[dtype].kind);
    } else if (operation == FR_OP_NEXTAFTER && dtype != fr_working_dtype(dtype)) {
        return step_halves(own, dtype, queue, out, result);
    } else if (compares(operation)) {
        if (dtype == FR_FLOAT64 && own[0].tensor && own[1].tensor &&
            fr_is_integer(own[0].tensor->view.dtype) && fr_is_integer(own[1].tensor->view.dtype))
            return compare_mixed(operation, own, out, result);
        /* A number beyond the type's range is beyond all its values, as infinity is. */
        for (int i = 0; i < 2; i++) {
            if (!own[i].tensor && own[!i].tensor && fr_is_integer(dtype) &&
                !fr_number_fits(own[i].number, dtype)) {
                own[i] = fr_value_of_float(copysign(INFINITY, own[i].number.value));
                dtype = FR_FLOAT32;
            }
        }
    }
    return compute(operation, own, dtype, queue, out, result);
}

/* A bound of x's type. One beyond its range is taken to the end of that. */
static fr_status bound_for(const fr_tensor *x, const fr_value *given, bool is_upper,
                           fr_tensor **held, fr_value *bound) {
    const fr_dtype dtype = x->view.dtype;
    *bound = given ? *given : fr_value_of_float(is_upper ? INFINITY : -INFINITY);
    if (bound->tensor) {
        FR_TRY(fr_check_real("clip: a bound", bound->tensor));
        FR_LOCAL(within);
        if (fr_is_integer(dtype) && fr_is_integer(bound->tensor->view.dtype) &&
            !fr_can_cast(bound->tensor->view.dtype, dtype)) {
            fr_value ends[2];
            FR_TRY(bound_for(x, NULL, false, NULL, &ends[0]));
            FR_TRY(bound_for(x, NULL, true, NULL, &ends[1]));
            FR_TRY(fr_clip(bound->tensor, &ends[0], &ends[1], &within));
        }
        FR_TRY(fr_in_dtype(within ? within : bound->tensor, dtype, held));
        bound->tensor = *held;
    } else if (dtype == FR_BOOL) {
        bound->number = (fr_number){bound->number.value > 0, 0, FR_BOOL};
    } else if (fr_is_integer(dtype)) {
        if (isnan(bound->number.value))
            return fr_fail(FR_ERROR_VALUE, "clip: a bound for %s cannot be NaN",
                           fr_dtypes[dtype].name);
        bound->number.value = is_upper ? floor(bound->number.value) : ceil(bound->number.value);
        if (!fr_number_fits(bound->number, dtype))
            bound->number = fr_end_of_range(dtype, bound->number.value > 0);
        bound->number.dtype = FR_INT64;
    }
    return FR_OK;
}

fr_status fr_clip(const fr_tensor *x, const fr_value *least, const fr_value *most,
                  fr_tensor **result) {
    FR_REQUIRE("clip", x);
    fr_value operands[3] = {fr_value_of(x)};
    FR_LOCAL(low);
    FR_LOCAL(high);
    FR_TRY(bound_for(x, least, false, &low, &operands[1]));
    FR_TRY(bound_for(x, most, true, &high, &operands[2]));
    return fr_map(FR_OP_CLIP, operands, NULL, result);
}
