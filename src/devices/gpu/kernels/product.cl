/* A tile of encoded rows times a panel of weights, and the epilogue.
 *
 * A group is SIDE x SIDE threads. Each sums ROWS rows by VECTORS vectors of LANES columns in
 * registers, from stages that the group loads into local memory together. A CPU's group is one
 * thread with wide vectors, which reads through its caches instead. IS_WIDE says that sums need 64
 * bits. */

#define TILE_ROWS (SIDE * ROWS)
/* The pitches spread a row's units over the banks. */
#define WEIGHTS_PITCH (PANEL + 2)
#define CODES_PITCH (TILE_ROWS + 1)

#if ARE_FLOATS
typedef fr_real sum;
#elif IS_WIDE
typedef fr_longs sum;
#else
typedef fr_ints sum;
#endif

FR_ELEMENT sum multiply_add(sum total, fr_bits weights, uint32_t first, uint32_t second) {
#if WEIGHTS == FR_FLOAT32
    return fr_fma(fr_from_bits(weights), fr_splat(fr_bits_float(first)), total);
#elif WEIGHTS == FR_BFLOAT16
    total = fr_fma(fr_from_bits(weights << 16), fr_splat(fr_bits_float(first)), total);
    return fr_fma(fr_from_bits(weights & 0xffff0000U), fr_splat(fr_bits_float(second)), total);
#elif WEIGHTS == FR_INT16
    return total + TO_LONGS(field_of(weights, 0, 16) * (int32_t)(int16_t)first) +
           TO_LONGS(field_of(weights, 16, 16) * ((int32_t)first >> 16));
#elif WEIGHTS == FR_INT4
    return dot_nibbles(total, weights, first, second);
#elif IS_WIDE
    return total + TO_LONGS(DOT_BYTES((fr_ints)0, weights, first));
#else
    return DOT_BYTES(total, weights, first);
#endif
}

typedef struct work {
    panel layer;
    int64_t first_row;
    int32_t across, down; /* the thread's place in its group */
} work;

FR_ELEMENT int32_t lane_of(const work *own, int vector) {
    return (vector * SIDE + own->across) * LANES;
}

/* Past the last row, a tile repeats it. */
FR_ELEMENT int64_t row_of(const gpu_linear *p, const work *own, int in_tile) {
    return least(own->first_row + in_tile, p->rows - 1);
}

/* A row with fewer terms repeats its last, and the sums are dropped. */
FR_ELEMENT GLOBAL const uint32_t *term_of(const gpu_linear *p, GLOBAL const uint32_t *codes,
                                          GLOBAL const gpu_row *rows, int64_t row, int term) {
    return codes + row_of_term(rows, row, min(term, rows[row].terms - 1)) * p->shape.units * PARTS;
}

#define EACH_SUM(r, v) \
    UNROLL for (int r = 0; r < ROWS; r++) UNROLL for (int v = 0; v < VECTORS; v++)

FR_ELEMENT void add_term(const gpu_linear *p, const work *own, GLOBAL const uint32_t *codes,
                         GLOBAL const gpu_row *rows, int term, LOCAL uint32_t *staged,
                         fr_real totals[ROWS][VECTORS]) {
    sum sums[ROWS][VECTORS];
    fr_real scaled[ROWS][VECTORS];
    EACH_SUM(r, v) {
        sums[r][v] = 0;
        scaled[r][v] = 0;
    }
#if GROUP == 1
    GLOBAL const uint32_t *starts[ROWS];
    UNROLL
    for (int r = 0; r < ROWS; r++)
        starts[r] = term_of(p, codes, rows, row_of(p, own, r), term);
#define CODES(r, unit) starts[r][stage * PARTS + (unit)]
#define WEIGHTS_AT(unit, v) \
    LOAD_BITS(own->layer.weights + in_panel(PANEL, p->shape.units, lane_of(own, v), stage + (unit)))
#else
    LOCAL uint32_t *staged_codes = staged + GPU_STAGE * WEIGHTS_PITCH;
#define CODES(r, unit) staged_codes[(unit)*CODES_PITCH + (r)*SIDE + own->down]
#define WEIGHTS_AT(unit, v) staged[(unit)*WEIGHTS_PITCH + lane_of(own, v)]
#endif

    for (int64_t stage = 0; stage < p->shape.units; stage += GPU_STAGE) {
#if GROUP > 1
        BARRIER();
        for (int i = THREAD(); i < GPU_STAGE * PANEL; i += GROUP)
            staged[i % GPU_STAGE * WEIGHTS_PITCH + i / GPU_STAGE] =
                own->layer
                    .weights[in_panel(PANEL, p->shape.units, i / GPU_STAGE, stage + i % GPU_STAGE)];
        for (int i = THREAD(); i < TILE_ROWS * GPU_STAGE * PARTS; i += GROUP) {
            int in_tile = i / (GPU_STAGE * PARTS), unit = i % (GPU_STAGE * PARTS);
            staged_codes[unit * CODES_PITCH + in_tile] =
                term_of(p, codes, rows, row_of(p, own, in_tile), term)[stage * PARTS + unit];
        }
        BARRIER();
#endif
        for (int unit = 0; unit < GPU_STAGE; unit++) {
            EACH_SUM(r, v)
            sums[r][v] = multiply_add(sums[r][v], WEIGHTS_AT(unit, v), CODES(r, unit * PARTS),
                                      CODES(r, unit * PARTS + PARTS - 1));
#if WEIGHTS == FR_INT4
            if (unit % 2 == 1) {
                EACH_SUM(r, v) {
                    scaled[r][v] =
                        fr_fma(TO_REAL(sums[r][v] >> 4),
                               group_scales_at(p, &own->layer, lane_of(own, v),
                                               group_of_run(p, (int32_t)(stage + unit) / 2)),
                               scaled[r][v]);
                    sums[r][v] = 0;
                }
            }
#endif
        }
    }

    EACH_SUM(r, v) {
        GLOBAL const gpu_row *row = rows + row_of(p, own, r * SIDE + own->down);
        if (term < row->terms)
            totals[r][v] = fr_fma(WEIGHTS == FR_INT4 ? scaled[r][v] : TO_REAL(sums[r][v]),
                                  fr_splat(row->steps[term]), totals[r][v]);
    }
}

KERNEL_FOR(WEIGHTS == FR_BFLOAT16 ? 1 : 2)
void multiply(gpu_linear p, GLOBAL const uint32_t *codes, GLOBAL const gpu_row *rows,
              GLOBAL const uint32_t *weights, GLOBAL const uint32_t *group_scales,
              GLOBAL const uint32_t *columns, GLOBAL const char *addend, GLOBAL char *result,
              GLOBAL char *largest) {
    SHARED uint32_t staged[GROUP == 1 ? 1 : GPU_STAGE * (WEIGHTS_PITCH + PARTS * CODES_PITCH)];
    /* Neighbouring groups share a panel. */
    const int64_t tiles = (p.rows + TILE_ROWS - 1) / TILE_ROWS, index = GROUP_INDEX() / tiles;
    const work own = {panel_at(&p, index, weights, group_scales, columns),
                      GROUP_INDEX() % tiles * TILE_ROWS, THREAD() % SIDE, THREAD() / SIDE};
    int terms = 1;
    for (int i = 0; i < (ARE_FLOATS ? 1 : TILE_ROWS); i++)
        terms = max(terms, rows[row_of(&p, &own, i)].terms);
    fr_real totals[ROWS][VECTORS];
    EACH_SUM(r, v)
    totals[r][v] = 0;
    for (int term = 0; term < terms; term++)
        add_term(&p, &own, codes, rows, term, staged, totals);

    const int finished = VECTORS >> p.shape.is_gated;
    uint32_t own_largest = 0;
    for (int i = 0; i < ROWS * finished; i++) {
        int r = i / finished, v = i % finished;
        int64_t row = own.first_row + r * SIDE + own.down,
                output = index * (PANEL >> p.shape.is_gated) + lane_of(&own, v);
        if (row >= p.rows || output >= p.shape.outputs)
            continue;
        fr_real value = complete(&p, &own.layer, rows + row, lane_of(&own, v), totals[r][v]);
        fr_real partner = p.shape.is_gated
                              ? complete(&p, &own.layer, rows + row, lane_of(&own, v + finished),
                                         totals[r][v + finished])
                              : value;
        own_largest = max(own_largest, finish(&p, row, output, value, partner, addend, result));
    }
    report_largest(&p, largest, own_largest);
}
