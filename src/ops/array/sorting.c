/* Sorting, searching, and the sets that are made of them. */
#include "ops/array/common.h"

fr_status fr_sort(const fr_tensor *x, int64_t axis, bool descending, fr_tensor **values,
                  fr_tensor **indices) {
    const char *operation = values ? "sort" : "argsort";
    FR_REQUIRE(operation, x);
    FR_TRY(fr_check_real(values ? "sort: x" : "argsort: x", x));
    int along;
    FR_TRY(fr_find_axis(operation, axis, x->view.ndim, &along));
    fr_integers shape;
    fr_shape_of(x, &shape);
    FR_LOCAL(sorted);
    FR_LOCAL(order);
    if (values)
        FR_TRY(fr_empty_after(x, x->queue, x->view.dtype, &shape, &sorted));
    if (indices)
        FR_TRY(fr_empty_after(x, x->queue, FR_INT64, &shape, &order));
    FR_MAKE(rows, fr_axis_last, x, along);
    FR_MAKE(sorted_rows, fr_axis_last, sorted, along);
    FR_MAKE(order_rows, fr_axis_last, order, along);
    fr_sort_args args = {sizeof args, &rows->view, fr_view_of(sorted_rows), fr_view_of(order_rows),
                         descending};
    FR_TRY(fr_dispatch(&(fr_launch){
        operation, FR_PRIMITIVE_SORT, &args,
        FR_OPERANDS({"x", rows}, {"the values", sorted_rows}, {"the indices", order_rows}),
        .is_empty = x->count == 0 || (!values && !indices)}));
    fr_give(&sorted, values);
    return fr_give(&order, indices);
}

/* As fr_promote_values, but a whole number that the tensors' type cannot hold keeps its own. */
static fr_dtype compared_dtype(fr_value a, fr_value b) {
    fr_dtype dtype = fr_promote_values(2, (fr_value[]){a, b});
    const fr_value number = a.tensor ? b : a;
    if (number.tensor || !fr_is_integer(dtype) || fr_number_fits(number.number, dtype))
        return dtype;
    return fr_promote(dtype, fr_number_fits(number.number, FR_INT64) ? FR_INT64 : FR_FLOAT64);
}

static bool have_no_common_integer(fr_value a, fr_value b) {
    return a.tensor && b.tensor && fr_is_integer(a.tensor->view.dtype) &&
           fr_is_integer(b.tensor->view.dtype) && compared_dtype(a, b) == FR_FLOAT64;
}

/* int64 beside uint64: the values are taken into the range of the sorted ones, and those that were
 * outside it then go to its ends. */
static fr_status search_mixed(const fr_tensor *sorted, const fr_tensor *values, bool from_right,
                              fr_tensor **result) {
    const fr_value ends[] = {fr_value_of_int(0), fr_value_of_int(INT64_MAX)},
                   given = fr_value_of(values);
    const bool may_be_under = sorted->view.dtype == FR_UINT64;
    FR_MAKE(clipped, fr_clip, values, &ends[0], &ends[1]);
    FR_MAKE(within, fr_astype, clipped, may_be_under ? FR_UINT64 : FR_INT64);
    FR_MAKE(places, fr_searchsorted, sorted, fr_value_of(within), from_right, NULL);
    FR_MAP(is_within, EQUAL, given, fr_value_of(clipped));
    return fr_map(FR_OPERATION(WHERE, fr_value_of(is_within), fr_value_of(places),
                               fr_value_of_int(may_be_under ? 0 : sorted->count)),
                  NULL, result);
}

fr_status fr_searchsorted(const fr_tensor *sorted, fr_value values, bool from_right,
                          const fr_tensor *sorter, fr_tensor **result) {
    FR_REQUIRE("searchsorted", sorted);
    FR_REQUIRE("searchsorted", result);
    if (sorted->view.ndim != 1)
        return fr_fail(FR_ERROR_VALUE, "searchsorted: x1 must have one axis, not %d",
                       sorted->view.ndim);
    if (sorter && !fr_tensor_has_shape(sorter, 1, sorted->view.shape))
        return fr_fail(FR_ERROR_VALUE, "searchsorted: sorter has shape %s, but x1 has %s",
                       fr_shape_phrase(sorter->view.ndim, sorter->view.shape).text,
                       fr_shape_phrase(1, sorted->view.shape).text);
    FR_LOCAL(ordered);
    FR_TRY(sorter ? fr_take(sorted, sorter, NULL, &ordered) : fr_flatten(sorted, &ordered));
    if (have_no_common_integer(fr_value_of(sorted), values))
        return search_mixed(ordered, values.tensor, from_right, result);
    const fr_dtype dtype = compared_dtype(fr_value_of(sorted), values);
    FR_MAKE(table, fr_in_dtype, ordered, fr_working_dtype(dtype));
    FR_TRY(fr_check_real("searchsorted: the values", table));
    FR_MAKE(rounded, fr_tensor_of, values, dtype, sorted->queue);
    FR_MAKE(sought, fr_in_dtype, rounded, table->view.dtype);
    FR_MAKE(made, fr_tensor_empty, sorted->queue, FR_INT64, sought->view.ndim, sought->view.shape);
    fr_search_args args = {sizeof args, &table->view, &sought->view, &made->view, from_right};
    FR_TRY(
        fr_dispatch(&(fr_launch){"searchsorted", FR_PRIMITIVE_SEARCH, &args,
                                 FR_OPERANDS({"x1", table}, {"x2", sought}, {"the result", made}),
                                 .is_empty = made->count == 0}));
    return fr_give(&made, result);
}

/* Complex numbers go by their real parts, and then their imaginary ones. `order` may be NULL. */
static fr_status sort_vector(const fr_tensor *vector, fr_tensor **order, fr_tensor **sorted) {
    if (fr_kind_of(vector) != FR_KIND_COMPLEX)
        return fr_sort(vector, 0, false, sorted, order);
    FR_MAKE(reals, fr_complex_part, vector, false);
    FR_MAKE(imaginaries, fr_complex_part, vector, true);
    FR_MAKE(minor, fr_sort, imaginaries, 0, false, NULL);
    FR_MAKE(moved, fr_pick, reals, minor);
    FR_MAKE(major, fr_sort, moved, 0, false, NULL);
    FR_MAKE(both, fr_pick, minor, major);
    FR_TRY(fr_pick(vector, both, sorted));
    return fr_give(&both, order);
}

/* Whether each element of a sorted vector differs from the one before, and then one more true. */
static fr_status mark_starts(const fr_tensor *sorted, fr_tensor **marks) {
    const int64_t inner = fr_max(sorted->count - 1, 0);
    FR_MAKE(made, fr_full, FR_LIST(sorted->count + 1), fr_value_of_int(1), FR_BOOL, sorted->queue);
    FR_MAKE(middle, fr_narrow, made, 0, 1, inner);
    FR_MAKE(later, fr_narrow, sorted, 0, 1, inner);
    FR_MAKE(earlier, fr_narrow, sorted, 0, 0, inner);
    FR_MAP_INTO(middle, NOT_EQUAL, fr_value_of(later), fr_value_of(earlier));
    return fr_give(&made, marks);
}

static fr_status invert_order(const fr_tensor *x, const fr_tensor *marks, const fr_tensor *order,
                              fr_tensor **inverse) {
    FR_MAKE(later_marks, fr_narrow, marks, 0, 1, x->count);
    FR_MAKE(counted, fr_cumulative, FR_SUM, later_marks, NULL, FR_INT64, true);
    FR_MAKE(runs, fr_narrow, counted, 0, 0, x->count);
    FR_MAKE(flat, fr_tensor_empty, x->queue, FR_INT64, 1, &x->count);
    FR_TRY(fr_put_along_axis(flat, order, 0, fr_value_of(runs), false));
    return fr_tensor_reshape(flat, x->view.ndim, x->view.shape, inverse);
}

fr_status fr_unique(const fr_tensor *x, fr_tensor **values, fr_tensor **indices,
                    fr_tensor **inverse, fr_tensor **counts) {
    FR_REQUIRE("unique", x);
    FR_REQUIRE("unique", values);
    FR_MAKE(flat, fr_flatten, x);
    FR_LOCAL(order);
    FR_MAKE(sorted, sort_vector, flat, indices || inverse ? &order : NULL);
    FR_MAKE(marks, mark_starts, sorted);
    FR_MAKE(bounds, fr_positions, marks);
    FR_MAKE(starts, fr_narrow, bounds, 0, 0, bounds->count - 1);
    FR_MAKE(distinct, fr_pick, sorted, starts);
    FR_LOCAL(firsts);
    FR_LOCAL(places);
    if (indices)
        FR_TRY(fr_pick(order, starts, &firsts));
    if (inverse)
        FR_TRY(invert_order(x, marks, order, &places));
    if (counts)
        FR_TRY(fr_diff(bounds, 0, 1, NULL, NULL, counts));
    fr_give(&firsts, indices);
    fr_give(&places, inverse);
    return fr_give(&distinct, values);
}

/* Complex numbers cannot be searched for, but the numbers of their distinct values can. */
static fr_status find_complex(const fr_tensor *x, const fr_tensor *set, bool invert,
                              fr_tensor **result) {
    FR_MAKE(both, fr_concat, 2, ((const fr_tensor *[]){x, set}), NULL);
    FR_LOCAL(distinct);
    FR_LOCAL(numbers);
    FR_TRY(fr_unique(both, &distinct, NULL, &numbers, NULL));
    FR_MAKE(own, fr_tensor_reshape, numbers, x->view.ndim, x->view.shape);
    FR_MAKE(theirs, fr_narrow, numbers, 0, x->count, set->count);
    return fr_isin(fr_value_of(own), fr_value_of(theirs), invert, result);
}

static fr_status compare_with_each(fr_value x, const fr_tensor *members, bool invert,
                                   fr_tensor **result) {
    FR_LOCAL(found);
    for (int64_t i = 0; i < members->count; i++) {
        FR_MAKE(member, fr_tensor_select, members, 0, i);
        FR_MAKE(matches, fr_map, invert ? FR_OP_NOT_EQUAL : FR_OP_EQUAL,
                ((fr_value[]){x, fr_value_of(member)}), NULL);
        if (found)
            FR_TRY(fr_map(invert ? FR_OP_LOGICAL_AND : FR_OP_LOGICAL_OR,
                          (fr_value[]){fr_value_of(found), fr_value_of(matches)}, found, NULL));
        else
            found = fr_pass_on(&matches);
    }
    return fr_give(&found, result);
}

fr_status fr_isin(fr_value x, fr_value set, bool invert, fr_tensor **result) {
    if (!x.tensor || !set.tensor) {
        const fr_value pair[] = {x, set};
        if (!set.tensor)
            return fr_map(invert ? FR_OP_NOT_EQUAL : FR_OP_EQUAL, pair, NULL, result);
        FR_MAKE(each, fr_map, invert ? FR_OP_NOT_EQUAL : FR_OP_EQUAL, pair, NULL);
        return fr_reduce(invert ? FR_MIN : FR_MAX, each, NULL, false, FR_BOOL, result);
    }
    FR_TRY(fr_check_together("isin", x.tensor, set.tensor));
    if (set.tensor->count == 0) {
        fr_integers shape;
        fr_shape_of(x.tensor, &shape);
        return fr_full(&shape, fr_value_of_int(invert), FR_BOOL, x.tensor->queue, result);
    }
    if (fr_dtypes[compared_dtype(x, set)].kind == FR_KIND_COMPLEX)
        return find_complex(x.tensor, set.tensor, invert, result);
    FR_MAKE(flat, fr_flatten, set.tensor);
    enum { FEW_MEMBERS = 16 };
    FR_LOCAL(sorted);
    /* Dropping the repeats costs little beside the sort, and shortens every search. */
    FR_TRY(flat->count > FEW_MEMBERS ? fr_unique(flat, &sorted, NULL, NULL, NULL)
                                     : fr_flatten(flat, &sorted));
    if (sorted->count <= FEW_MEMBERS)
        return compare_with_each(x, sorted, invert, result);
    /* Without the last, every place that is found holds a member. */
    FR_MAKE(others, fr_narrow, sorted, 0, 0, sorted->count - 1);
    FR_MAKE(places, fr_searchsorted, others, x, false, NULL);
    FR_MAKE(nearest, fr_pick, sorted, places);
    return fr_map(invert ? FR_OP_NOT_EQUAL : FR_OP_EQUAL, (fr_value[]){x, fr_value_of(nearest)},
                  NULL, result);
}
