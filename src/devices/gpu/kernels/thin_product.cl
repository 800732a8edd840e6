/* A few rows times int8 or int4 weights on a GPU, where reading the weights is all the cost.
 *
 * A group takes half a panel and up to ROWS rows. Each of its teams reads four columns along their
 * whole depth, 16 bytes to a thread, and meets ROWS terms with them in one pass. The order of an
 * int4 row's float sums depends on the depth alone. */

#define TEAM (2 * SIDE)
#define COLUMNS 4
#define SPAN (PANEL / 2)
/* Terms whose partial sums pass through local memory together. */
#define BATCH 4
#define RESIDENT (WEIGHTS == FR_INT4 && (ROWS > BATCH || !SHARES_SCALES) ? 1 : 2)
#define PITCH (GROUP + 1)

#if WEIGHTS == FR_INT4
typedef float partial;
#else
typedef int32_t partial;
#endif

#define EACH_COLUMN(c) UNROLL for (int c = 0; c < COLUMNS; c++)

/* Half of a gated panel is a quarter of each of its halves. */
FR_ELEMENT int32_t lane_in_span(const gpu_linear *p, int side, int column) {
    const int width = SPAN >> p->shape.is_gated;
    return side * width + (column < width ? column : column - width + SPAN);
}

/* A thread's 16 bytes of each of its columns, and for int4 their runs' scales. */
typedef struct slice {
    uint4 weights[COLUMNS];
    float scales[COLUMNS][2];
} slice;

FR_ELEMENT slice load_slice(const gpu_linear *p, const panel *own, int side, int32_t index) {
    slice loaded;
    EACH_COLUMN(c) {
        int32_t lane = lane_in_span(p, side, THREAD() / TEAM * COLUMNS + c);
        loaded.weights[c] = ((GLOBAL const uint4 *)(own->weights + lane * p->shape.units))[index];
#if WEIGHTS == FR_INT4
        loaded.scales[c][0] = group_scales_at(p, own, lane, group_of_run(p, 2 * index));
        loaded.scales[c][1] =
            SHARES_SCALES ? 0 : group_scales_at(p, own, lane, group_of_run(p, 2 * index + 1));
#endif
    }
    return loaded;
}

FR_ELEMENT void add_slice(const slice *own, ENCODED const uint4 *codes, partial sums[COLUMNS]) {
    const uint4 first = codes[0];
#if WEIGHTS == FR_INT4
    const uint4 second = codes[1];
    EACH_COLUMN(c) {
        const uint4 w = own->weights[c];
        int32_t run = dot_nibbles(dot_nibbles(0, w.x, first.x, first.y), w.y, first.z, first.w);
        if (!SHARES_SCALES) {
            sums[c] = fr_fma((float)run, own->scales[c][0], sums[c]);
            run = 0;
        }
        run = dot_nibbles(dot_nibbles(run, w.z, second.x, second.y), w.w, second.z, second.w);
        sums[c] = fr_fma((float)run, own->scales[c][!SHARES_SCALES], sums[c]);
    }
#else
    EACH_COLUMN(c) {
        const uint4 w = own->weights[c];
        sums[c] = DOT_BYTES(DOT_BYTES(sums[c], w.x, first.x), w.y, first.y);
        sums[c] = DOT_BYTES(DOT_BYTES(sums[c], w.z, first.z), w.w, first.w);
    }
#endif
}

/* Sets values[term][column] for the `count` terms whose codes start at `starts`. */
FR_ELEMENT void multiply_terms(const gpu_linear *p, const panel *own, int side,
                               ENCODED const uint4 *codes, LOCAL const int32_t *starts, int count,
                               LOCAL partial *partials, LOCAL float *values) {
    partial sums[ROWS][COLUMNS];
    UNROLL
    for (int r = 0; r < ROWS; r++)
        EACH_COLUMN(c) sums[r][c] = 0;
    const int32_t slices = (int32_t)p->shape.units / 4;
    int32_t index = THREAD() % TEAM;
    if (index < slices) {
        /* The next slice is on its way while this one is multiplied. */
        for (slice next = load_slice(p, own, side, index); index < slices; index += TEAM) {
            const slice current = next;
            if (index + TEAM < slices)
                next = load_slice(p, own, side, index + TEAM);
            UNROLL
            for (int r = 0; r < ROWS; r++)
                if (r < count)
                    add_slice(&current, codes + starts[r] + index * PARTS, sums[r]);
        }
    }

    UNROLL
    for (int first = 0; first < ROWS; first += BATCH) {
        UNROLL
        for (int r = 0; r < BATCH; r++)
            EACH_COLUMN(c) partials[(r * COLUMNS + c) * PITCH + THREAD()] = sums[first + r][c];
        BARRIER();
        for (int i = THREAD(); i < BATCH * SPAN; i += GROUP) {
            const int line = i % (BATCH * COLUMNS), team = i / (BATCH * COLUMNS),
                      term = first + line / COLUMNS;
            if (term >= count)
                continue;
            partial total = 0;
            for (int member = 0; member < TEAM; member++)
                total += partials[line * PITCH + team * TEAM + member];
            values[term * SPAN + team * COLUMNS + line % COLUMNS] =
                (float)total * (WEIGHTS == FR_INT4 ? 0.0625F : 1);
        }
        BARRIER();
    }
}

FR_ELEMENT float total_of(ENCODED const gpu_row *row, LOCAL const float *values) {
    float total = 0;
    for (int term = 0; term < row->terms; term++)
        total = fr_fma(values[term * SPAN], row->steps[term], total);
    return total;
}

#if IS_FUSED
KERNEL_FOR(RESIDENT)
void multiply_thin(gpu_linear p, GLOBAL const char *x, GLOBAL const char *x_max,
                   GLOBAL const float *input_scales, GLOBAL const float *importance,
                   GLOBAL const uint32_t *weights, GLOBAL const uint32_t *group_scales,
                   GLOBAL const uint32_t *columns, GLOBAL const char *addend, GLOBAL char *result,
                   GLOBAL char *largest AND_ROOM) {
    SHARED uint64_t room[GROUP];
    SHARED float float_room[GROUP];
    SHARED gpu_row rows[ROWS];
    LOCAL uint4 *codes = (LOCAL uint4 *)ROOM();
    const inputs in = {x, x_max, input_scales, importance, 0};
    for (int row = 0; row < p.rows; row++)
        encode_row(&p, &in, row, (LOCAL code *)codes, rows, room, float_room);
#else
KERNEL_FOR(RESIDENT)
void multiply_thin(gpu_linear p, GLOBAL const uint4 *codes, GLOBAL const gpu_row *rows,
                   GLOBAL const uint32_t *weights, GLOBAL const uint32_t *group_scales,
                   GLOBAL const uint32_t *columns, GLOBAL const char *addend, GLOBAL char *result,
                   GLOBAL char *largest) {
#endif
    SHARED partial partials[BATCH * COLUMNS * PITCH];
    SHARED float values[GPU_MOST_TERMS * ROWS * SPAN];
    SHARED int32_t starts[GPU_MOST_TERMS * ROWS], first_terms[ROWS + 1];
    const int64_t tiles = (p.rows + ROWS - 1) / ROWS;
    uint32_t own_largest = 0;

    for (int64_t task = GROUP_INDEX(); task < 2 * p.shape.panels * tiles; task += GROUPS()) {
        const int64_t first_row = task % tiles * ROWS, index = task / tiles / 2;
        const int count = (int)least(ROWS, p.rows - first_row), side = (int)(task / tiles % 2);
        const panel own = panel_at(&p, index, weights, group_scales, columns);
        BARRIER();
        for (int r = THREAD(); r < count; r += GROUP) {
            int listed = 0;
            for (int earlier = 0; earlier < r; earlier++)
                listed += rows[first_row + earlier].terms;
            first_terms[r] = listed;
            for (int term = 0; term < rows[first_row + r].terms; term++)
                starts[listed++] =
                    (int32_t)(row_of_term(rows, first_row + r, term) * (p.shape.units / 4 * PARTS));
            if (r == count - 1)
                first_terms[ROWS] = listed;
        }
        BARRIER();
        for (int done = 0; done < first_terms[ROWS]; done += ROWS)
            multiply_terms(&p, &own, side, codes, starts + done, first_terms[ROWS] - done, partials,
                           values + done * SPAN);

        const int width = SPAN >> p.shape.is_gated;
        for (int i = THREAD(); i < count * width; i += GROUP) {
            const int r = i / width, column = i % width, lane = lane_in_span(&p, side, column);
            const int64_t output = index * 2 * width + lane;
            if (output >= p.shape.outputs)
                continue;
            ENCODED const gpu_row *row = rows + first_row + r;
            LOCAL const float *at = values + first_terms[r] * SPAN + column;
            float value = complete(&p, &own, row, lane, total_of(row, at));
            float partner = p.shape.is_gated
                                ? complete(&p, &own, row, lane + SPAN, total_of(row, at + width))
                                : value;
            own_largest =
                max(own_largest, finish(&p, first_row + r, output, value, partner, addend, result));
        }
    }
    report_largest(&p, largest, own_largest);
}
