/* The products of one type T. matrices.c includes this once for each. */
typedef T OF(vector) __attribute__((vector_size(FR_VECTOR_BYTES)));
#define VECTOR OF(vector)
#define LANES ((int64_t)(FR_VECTOR_BYTES / sizeof(T)))

FR_INLINE void OF(store)(char *place, VECTOR sums, int64_t count, bool adds) {
    if (count >= LANES) {
        fr_store_ints(place, (fr_ints)(adds ? sums + (VECTOR)fr_load_ints(place) : sums));
    } else if (count > 0) {
        const int words = (int)(count * (int64_t)sizeof(T) / 4);
        fr_store_part((float *)place,
                      (fr_real)(adds ? sums + (VECTOR)fr_load_part((float *)place, words) : sums),
                      words);
    }
}

FR_INLINE void OF(block)(const fr_matrix_tile *tile, int64_t column, int rows, int vectors) {
    VECTOR sums[ROWS][VECTORS];
    EACH_SUM(r, v) sums[r][v] = (VECTOR){0};
    const int64_t a_row = tile->a_row, a_depth = tile->a_depth, b_depth = tile->b_depth,
                  b_panel = tile->b_panel;
    const char *a = tile->a, *b = tile->b + column / (PANEL_VECTORS * LANES) * b_panel;
    char *c = tile->c + column * (int64_t)sizeof(T);
    FR_UNROLL
    for (int r = 0; r < rows; r++)
        __builtin_prefetch(c + r * tile->c_row, 1);
    _Pragma("GCC unroll 2") for (int64_t left = tile->depth; left > 0;
                                 left--, a += a_depth, b += b_depth) {
        VECTOR right[VECTORS];
        EACH_SUM(r, v) {
            if (r == 0)
                right[v] = (VECTOR)fr_load_ints(b + v / PANEL_VECTORS * b_panel +
                                                (int64_t)(v % PANEL_VECTORS) * FR_VECTOR_BYTES);
            sums[r][v] =
                MULTIPLY_ADD(*(const T *)(a + r * a_row) - (VECTOR){0}, right[v], sums[r][v]);
        }
    }
    const int64_t c_row = tile->c_row, left = tile->columns - column;
    const bool adds = tile->adds;
    EACH_SUM(r, v)
    OF(store)(c + r * c_row + (int64_t)v * FR_VECTOR_BYTES, sums[r][v], left - v * LANES, adds);
}

FR_INLINE void OF(rows)(const fr_matrix_tile *tile, int rows) {
    int64_t column = 0;
    for (; column + (VECTORS - PANEL_VECTORS) * LANES < tile->columns; column += VECTORS * LANES)
        OF(block)(tile, column, rows, VECTORS);
    for (; (int)VECTORS > (int)PANEL_VECTORS && column < tile->columns;
         column += PANEL_VECTORS * LANES)
        OF(block)(tile, column, rows, PANEL_VECTORS);
}

static void OF(multiply)(const fr_matrix_tile *tile) {
    FR_UNROLL
    for (int rows = 1; rows <= ROWS; rows++)
        if (tile->rows == rows)
            OF(rows)(tile, rows);
}

FR_INLINE void OF(some_dots)(const T *x, const char *first, int64_t stride, int64_t depth,
                             T *results, int rows) {
    const int vectors = rows == 1 ? 4 : 2;
    VECTOR sums[DOT_ROWS][4];
    EACH_SUM(r, v) sums[r][v] = (VECTOR){0};
    int64_t at = 0;
    for (; at + vectors * LANES <= depth; at += vectors * LANES)
        EACH_SUM(r, v)
    sums[r][v] = MULTIPLY_ADD(
        (VECTOR)fr_load_ints(x + at + v * LANES),
        (VECTOR)fr_load_ints((const T *)(first + r * stride) + at + v * LANES), sums[r][v]);
    FR_UNROLL
    for (int r = 0; r < rows; r++) {
        VECTOR all = sums[r][0] + sums[r][1];
        if (vectors == 4)
            all += sums[r][2] + sums[r][3];
        for (int64_t rest = at, words = (int64_t)sizeof(T) / 4; rest < depth; rest += LANES)
            all = MULTIPLY_ADD((VECTOR)fr_load_some((const float *)x, rest * words, depth * words),
                               (VECTOR)fr_load_some((const float *)(first + r * stride),
                                                    rest * words, depth * words),
                               all);
        FR_UNROLL
        for (int distance = FR_LANES / 2; distance >= (int)sizeof(T) / 4; distance /= 2)
            all += (VECTOR)fr_swap_lanes((fr_ints)all, distance);
        results[r] = all[0];
    }
}

/* Long rows are summed in halves. */
static void OF(few_dots)(const T *x, const char *first, int64_t stride, int64_t depth, T *results,
                         int rows) {
    if (depth > DOT_STRETCH) {
        const int64_t half = fr_round_up(depth / 2, FR_CACHE_LINE);
        T later[DOT_ROWS];
        OF(few_dots)(x, first, stride, half, results, rows);
        OF(few_dots)
        (x + half, first + half * (int64_t)sizeof(T), stride, depth - half, later, rows);
        for (int r = 0; r < rows; r++)
            results[r] += later[r];
    } else if (rows == 1) {
        OF(some_dots)(x, first, stride, depth, results, 1);
    } else {
        OF(some_dots)(x, first, stride, depth, results, DOT_ROWS);
    }
}

static void OF(dots)(const void *x, const char *rows, int64_t stride, int64_t count, int64_t depth,
                     void *sums) {
    for (int64_t row = 0, step; row < count; row += step) {
        step = count - row >= DOT_ROWS ? DOT_ROWS : 1;
        OF(few_dots)(x, rows + row * stride, stride, depth, (T *)sums + row, (int)step);
    }
}

#undef VECTOR
#undef LANES
#undef T
