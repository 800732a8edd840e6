#include "draw.h"

#define X draw_tensor()
#define N draw_integer()
#define AXES draw_integers()
#define AXIS draw_optional_integer()
#define TYPE draw_dtype()
#define VALUE draw_value()
#define FLAG (draw(2) == 1)
#define SEVERAL                               \
    (size_t) draw(4), (const fr_tensor *[]) { \
        X, X, X                               \
    }
#define REDUCTION (fr_reduction)(draw(FR_ARGMAX + 3) - 1)

static fr_index draw_index(void) {
    const fr_index_kind kind = (fr_index_kind)draw(FR_INDEX_TENSOR + 2);
    return (fr_index){kind, N, N, N, kind == FR_INDEX_TENSOR ? X : NULL};
}
#define KEY                                      \
    draw(5) - 1, (fr_index[]) {                  \
        draw_index(), draw_index(), draw_index() \
    }

/* One call to a line. */
/* clang-format off */
static fr_status make_or_view(fr_tensor **made) {
    switch (draw(22)) {
    case 0: return fr_astype(X, TYPE, made);
    case 1: return fr_full(AXES, VALUE, TYPE, NULL, made);
    case 2: return fr_arange(VALUE, VALUE, VALUE, TYPE, NULL, made);
    case 3: return fr_linspace(VALUE, VALUE, N, FLAG, TYPE, NULL, made);
    case 4: return fr_eye(N, N, N, TYPE, NULL, made);
    case 5: return fr_triangle(X, FLAG, N, made);
    case 6: return fr_meshgrid(SEVERAL, (size_t)draw(4), FLAG, made);
    case 7: return fr_reshape(X, AXES, (fr_copying)draw(4), made);
    case 8: return fr_permute_dims(X, AXES, made);
    case 9: return fr_moveaxis(X, AXES, AXES, made);
    case 10: return fr_matrix_transpose(X, made);
    case 11: return fr_expand_dims(X, AXES, made);
    case 12: return fr_squeeze(X, AXES, made);
    case 13: return fr_flip(X, AXES, made);
    case 14: return fr_broadcast_to(X, AXES, made);
    case 15: return fr_as_strided(X, TYPE, AXES, (int64_t[FR_MAX_DIMS]){N, N, N}, N, made);
    case 16: return fr_tensor_select(X, draw(8) - 4, N, made);
    case 17: return fr_tensor_convert(X, TYPE, NULL, made);
    case 18: return fr_tensor_copy(X, X);
    case 19: return fr_tensor_item(X, &(fr_number){0});
    case 20: return fr_item(X, &(fr_value){0});
    default: return fr_broadcast_shapes(&(fr_integers){2, {N, N}}, draw(5) - 1, (int64_t[]){N, N, N});
    }
}

static fr_status rearrange(fr_tensor **made) {
    switch (draw(11)) {
    case 0: return fr_concat(SEVERAL, AXIS, made);
    case 1: return fr_stack(SEVERAL, N, made);
    case 2: return fr_roll(X, AXES, AXES, made);
    case 3: return fr_tile(X, AXES, made);
    case 4: return fr_repeat(X, VALUE, AXIS, made);
    case 5: return fr_get(X, KEY, made);
    case 6: return fr_set(X, KEY, VALUE, FLAG);
    case 7: return fr_take(X, X, AXIS, made);
    case 8: return fr_take_along_axis(X, X, N, made);
    case 9: return fr_put_along_axis(X, X, N, VALUE, FLAG);
    default: return fr_nonzero(X, made);
    }
}

static fr_status compute(fr_tensor **made) {
    switch (draw(20)) {
    case 0: return fr_clip(X, FLAG ? NULL : (fr_value[]){VALUE}, FLAG ? NULL : (fr_value[]){VALUE}, made);
    case 1: return fr_reduce(REDUCTION, X, AXES, FLAG, TYPE, made);
    case 2: return fr_count_nonzero(X, AXES, FLAG, made);
    case 3: return fr_mean(X, AXES, FLAG, made);
    case 4: return fr_variance(X, AXES, FLAG, draw_real(), FLAG, made);
    case 5: return fr_cumulative(REDUCTION, X, AXIS, TYPE, FLAG, made);
    case 6: return fr_diff(X, N, N, draw_rare_tensor(), draw_rare_tensor(), made);
    case 7: return fr_sort(X, N, FLAG, FLAG ? NULL : made, FLAG ? NULL : made + 1);
    case 8: return fr_searchsorted(X, VALUE, FLAG, draw_rare_tensor(), made);
    case 9: return fr_unique(X, made, FLAG ? NULL : made + 1, FLAG ? NULL : made + 2, made + 3);
    case 10: return fr_isin(VALUE, VALUE, FLAG, made);
    case 11: return fr_matmul(X, X, made);
    case 12: return fr_tensordot(X, X, AXES, AXES, made);
    case 13: return fr_vecdot(X, X, N, made);
    case 14: return fr_softmax(X, N, FLAG, made);
    case 15: return fr_layer_norm(X, draw_rare_tensor(), draw_rare_tensor(), draw_real(), made);
    default: return fr_map((fr_operation)(draw(FR_OP_END + 2) - 1), (fr_value[]){VALUE, VALUE, VALUE}, draw_rare_tensor(), made);
    }
}
/* clang-format on */

fr_status call_array_function(fr_tensor **results) {
    const int family = draw(3);
    fr_tensor **made = draw(64) == 63 && family == 0 ? NULL : results;
    return family == 0 ? make_or_view(made) : family == 1 ? rearrange(made) : compute(made);
}
