/* The epilogue of a product that a vendor's library has summed. A thread keeps to one column, so
 * that its scale, its bias and the weights that meet outliers stay in the cache. */

/* Rows whose sums a thread asks for at once. */
#define AHEAD 4

FR_ELEMENT float total_of(const gpu_linear *p, GLOBAL const gpu_row *row, int32_t first,
                          GLOBAL const int32_t *column) {
    float total = fr_fma((float)first, row->steps[0], 0.0F);
    for (int term = 1; term < row->terms; term++)
        total = fr_fma((float)column[row_of_term(row, 0, term) * p->shape.panels * PANEL],
                       row->steps[term], total);
    return total;
}

KERNEL_FOR(3)
void finish_sums(gpu_linear p, GLOBAL const int32_t *sums, GLOBAL const gpu_row *rows,
                 GLOBAL const uint32_t *weights, GLOBAL const uint32_t *columns,
                 GLOBAL const char *addend, GLOBAL char *result, GLOBAL char *largest) {
    const uint32_t across = (uint32_t)((p.shape.outputs + GROUP - 1) / GROUP),
                   group = (uint32_t)GROUP_INDEX();
    const int64_t output = (int64_t)(group % across) * GROUP + THREAD(),
                  pitch = p.shape.panels * PANEL;
    if (output >= p.shape.outputs)
        return;
    const int64_t index = (output << p.shape.is_gated) / PANEL;
    const int32_t lane = (int32_t)(output - index * (PANEL >> p.shape.is_gated));
    const panel own = panel_at(&p, index, weights, weights, columns);
    GLOBAL const int32_t *column = sums + index * PANEL + lane;
    const int64_t start = (int64_t)(group / across) * GPU_FINISHED_ROWS,
                  end = least(start + GPU_FINISHED_ROWS, p.rows);
    uint32_t own_largest = 0;
    for (int64_t first = start; first < end; first += AHEAD) {
        int32_t firsts[AHEAD];
        UNROLL
        for (int i = 0; i < AHEAD; i++)
            firsts[i] = column[least(first + i, end - 1) * pitch];
        UNROLL
        for (int i = 0; i < AHEAD; i++) {
            if (first + i >= end)
                break;
            GLOBAL const gpu_row *row = rows + first + i;
            float value = complete(&p, &own, row, lane, total_of(&p, row, firsts[i], column)),
                  partner = value;
            if (p.shape.is_gated) {
                GLOBAL const int32_t *other = column + PANEL / 2;
                partner = complete(&p, &own, row, lane + PANEL / 2,
                                   total_of(&p, row, other[(first + i) * pitch], other));
            }
            own_largest =
                max(own_largest, finish(&p, first + i, output, value, partner, addend, result));
        }
    }
    report_largest(&p, largest, own_largest);
}
