/* A thread sums a small tile in registers. Neighbouring threads take neighbouring columns, and
 * share what they read through the cache. */

#define SPAN (GROUP == 1 ? GPU_MATMUL_CPU_COLUMNS : GPU_MATMUL_ROWS)
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)

FR_ELEMENT T multiply_add(T a, T b, T c) {
#if KIND == 2
    return HAS_FMA ? fma(a, b, c) : a * b + c;
#else
    return OF(add)(OF(multiply)(a, b), c);
#endif
}

#if KIND == 2
#define ELEMENT(at) AT(T, at, 0)
#else
#define ELEMENT(at) load_integer(at, p.a.dtype)
#endif

KERNEL_FOR(2)
void matmul(gpu_matmul p, GLOBAL const char *left, GLOBAL const char *right, GLOBAL char *result) {
    const int64_t across = (p.columns + SPAN - 1) / SPAN,
                  down = (p.rows + GPU_MATMUL_ROWS - 1) / GPU_MATMUL_ROWS;
    const int64_t gap = GROUP == 1 ? 1 : across;
    FOR_OWN(task, p.batches * down * across) {
        const int64_t batch = task / across / down, row = task / across % down * GPU_MATMUL_ROWS,
                      column = task % across * (GROUP == 1 ? SPAN : 1);
        GLOBAL const char *a = left + place(&p.a, batch), *b = right + place(&p.b, batch);
        T sums[GPU_MATMUL_ROWS][SPAN];
        EACH(r, GPU_MATMUL_ROWS) EACH(c, SPAN) sums[r][c] = 0;
        for (int64_t k = 0; k < p.depth; k++, a += p.a_depth, b += p.b_depth) {
            T columns[SPAN];
            EACH(c, SPAN)
            columns[c] = ELEMENT(b + least(column + c * gap, p.columns - 1) * p.b_row);
            EACH(r, GPU_MATMUL_ROWS) {
                const T own = ELEMENT(a + least(row + r, p.rows - 1) * p.a_row);
                EACH(c, SPAN) sums[r][c] = multiply_add(own, columns[c], sums[r][c]);
            }
        }
        for (int i = 0; i < GPU_MATMUL_ROWS * SPAN; i++) {
            const int64_t m = row + i / SPAN, n = column + i % SPAN * gap;
            if (m < p.rows && n < p.columns)
                store_part(result + p.result_offset +
                               ((batch * p.rows + m) * p.columns + n) * SIZE_OF(p.a.dtype),
                           p.a.dtype, sums[i / SPAN][i % SPAN]);
        }
    }
}
