/* A tile of encoded rows times a panel of weights, and the epilogue.
 *
 * A group is SIDE x SIDE threads. Each sums ROWS rows by VECTORS vectors of LANES columns in
 * registers, from stages that the group loads into local memory together. A CPU's group is one
 * thread with wide vectors, which reads through its caches instead. WEIGHTS is the weights' type,
 * and IS_WIDE says that sums need 64 bits. */

/* Units of a row that meet one unit of the weights. */
#define PARTS (WEIGHTS == FR_INT4 || WEIGHTS == FR_BFLOAT16 ? 2 : 1)
#define FIELD_BITS (WEIGHTS == FR_INT4 ? 4 : WEIGHTS == FR_INT8 ? 8 : 16)
#define TILE_ROWS (SIDE * ROWS)
#define PANEL (SIDE * VECTORS * LANES)

#if ARE_FLOATS
typedef fr_real sum;
#elif IS_WIDE
typedef fr_longs sum;
#else
typedef fr_ints sum;
#endif

FR_ELEMENT fr_ints field_of(fr_bits unit, int shift, int bits) {
    return AS_INTS(unit << (32 - bits - shift)) >> (32 - bits);
}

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
    /* In the top of a byte, a nibble is its value times 16. */
    return DOT_BYTES(DOT_BYTES(total, weights << 4 & 0xf0f0f0f0U, first), weights & 0xf0f0f0f0U,
                     second);
#elif IS_WIDE
    return total + TO_LONGS(DOT_BYTES((fr_ints)0, weights, first));
#else
    return DOT_BYTES(total, weights, first);
#endif
}

typedef struct work {
    GLOBAL const uint32_t *weights, *group_scales; /* the panel's */
    int64_t panel, first_row;
    int32_t across, down; /* the thread's place in its group */
} work;

FR_ELEMENT int32_t lane_of(const work *own, int vector) {
    return (vector * SIDE + own->across) * LANES;
}

/* Past the last row, a tile repeats it. */
FR_ELEMENT int64_t row_of(const gpu_linear *p, const work *own, int in_tile) {
    return least(own->first_row + in_tile, p->rows - 1);
}

FR_ELEMENT fr_real group_scales_at(const gpu_linear *p, const work *own, int32_t feature,
                                   int vector) {
    int64_t group = least(feature / 16 / p->group_runs, p->groups - 1);
    return fr_from_bits(LOAD_BITS(own->group_scales + group * PANEL + lane_of(own, vector)));
}

/* A row with fewer terms repeats its last, and the sums are dropped. */
FR_ELEMENT GLOBAL const uint32_t *term_of(const gpu_linear *p, GLOBAL const uint32_t *codes,
                                          GLOBAL const gpu_row *rows, int64_t row, int term) {
    return codes + (min(term, rows[row].terms - 1) * p->rows + row) * p->shape.units * PARTS;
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
#define WEIGHTS_AT(unit, v) LOAD_BITS(own->weights + (stage + (unit)) * PANEL + lane_of(own, v))
#else
    /* The odd pitch spreads a row's units over the banks. */
    LOCAL uint32_t *staged_codes = staged + GPU_STAGE * PANEL;
#define CODES(r, unit) staged_codes[(unit) * (TILE_ROWS + 1) + (r)*SIDE + own->down]
#define WEIGHTS_AT(unit, v) staged[(unit)*PANEL + lane_of(own, v)]
#endif

    for (int64_t stage = 0; stage < p->shape.units; stage += GPU_STAGE) {
#if GROUP > 1
        BARRIER();
        for (int i = THREAD(); i < GPU_STAGE * PANEL; i += GROUP)
            staged[i] = own->weights[stage * PANEL + i];
        for (int i = THREAD(); i < TILE_ROWS * GPU_STAGE * PARTS; i += GROUP) {
            int in_tile = i / (GPU_STAGE * PARTS), unit = i % (GPU_STAGE * PARTS);
            staged_codes[unit * (TILE_ROWS + 1) + in_tile] =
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
                    scaled[r][v] = fr_fma(TO_REAL(sums[r][v] >> 4),
                                          group_scales_at(p, own, (int32_t)(stage + unit) * 8, v),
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

/* From a sum of terms to the product plus the bias. */
FR_ELEMENT fr_real complete(const gpu_linear *p, const work *own, GLOBAL const gpu_row *row,
                            GLOBAL const uint32_t *columns, int vector, fr_real total) {
    for (int i = 0; !ARE_FLOATS && i < row->outliers; i++) {
        int32_t feature = row->features[i], field = feature % (32 / FIELD_BITS);
        fr_bits unit = LOAD_BITS(own->weights + (int64_t)(feature / (32 / FIELD_BITS)) * PANEL +
                                 lane_of(own, vector));
        fr_real weight =
            TO_REAL(field_of(unit, shift_of(field, 32 / FIELD_BITS, FIELD_BITS), FIELD_BITS));
        if (WEIGHTS == FR_INT4)
            weight *= group_scales_at(p, own, feature, vector);
        total = fr_fma(weight, fr_splat(row->values[i]), total);
    }
    const int64_t count = p->shape.panels * PANEL;
    columns += own->panel * PANEL + lane_of(own, vector);
    return ldexp(total * fr_from_bits(LOAD_BITS(columns)),
                 AS_INTS(LOAD_BITS(columns + count)) + row->exponent) +
           fr_from_bits(LOAD_BITS(columns + 2 * count));
}

FR_ELEMENT fr_real activate(int activation, fr_real v, fr_real partner, fr_real alpha) {
#define CASE(id, name, default_alpha, value) \
    case FR_ACTIVATION_##id:                 \
        return value;
    switch (activation) { FR_ACTIVATIONS(CASE) }
    return v;
}

/* Returns the bits of the largest magnitude that it stored, or of a NaN. */
FR_ELEMENT uint32_t finish(const gpu_linear *p, int64_t row, int64_t output, fr_real v,
                           fr_real partner, GLOBAL const char *addend, GLOBAL char *result) {
    const int count = (int)least(LANES, p->shape.outputs - output);
    float lanes[LANES] = {0};
    fr_real other = 0;
    if (p->addend.dtype) {
        addend += place(&p->addend, p->first + row) + output * p->addend_stride;
        for (int i = 0; i < count; i++)
            lanes[i] = load_float(addend + i * p->addend_stride, p->addend.dtype);
        other = LOAD_LANES(lanes);
        if (!p->is_gate)
            v = fr_fma(other, fr_splat(p->addend_scale), v);
    }
    v = activate(p->activation, v, partner, fr_splat(p->alpha));
    if (p->is_gate)
        v *= other;

    result += place(&p->result, p->first + row) + output * p->result_stride;
    if (p->result.dtype == FR_FLOAT32 && p->result_stride == 4 && count == LANES &&
        p->largest_offset < 0) {
        STORE_LANES(v, &AT(float, result, 0));
        return 0;
    }
    STORE_LANES(v, lanes);
    uint32_t largest = 0;
    for (int i = 0; i < count; i++, result += p->result_stride) {
        if (p->result.dtype == FR_INT8) {
            AT(int8_t, result, 0) = (int8_t)quantize_value(lanes[i], p->result_max, 127);
        } else {
            store_float(result, p->result.dtype, lanes[i]);
            lanes[i] = load_float(result, p->result.dtype);
        }
        largest = max(largest, fr_float_bits(lanes[i]) & MAGNITUDE);
    }
    return largest;
}

KERNEL void multiply(gpu_linear p, GLOBAL const uint32_t *codes, GLOBAL const gpu_row *rows,
                     GLOBAL const uint32_t *weights, GLOBAL const uint32_t *group_scales,
                     GLOBAL const uint32_t *columns, GLOBAL const char *addend, GLOBAL char *result,
                     GLOBAL char *largest) {
    SHARED uint32_t staged[GROUP == 1 ? 1 : GPU_STAGE * (PANEL + PARTS * (TILE_ROWS + 1))];
    /* Neighbouring groups share a panel. */
    const int64_t tiles = (p.rows + TILE_ROWS - 1) / TILE_ROWS, panel = GROUP_INDEX() / tiles;
    const work own = {weights + panel * p.shape.units * PANEL,
                      group_scales + panel * p.groups * PANEL,
                      panel,
                      GROUP_INDEX() % tiles * TILE_ROWS,
                      THREAD() % SIDE,
                      THREAD() / SIDE};
    int terms = 1;
    for (int i = 0; !ARE_FLOATS && i < TILE_ROWS; i++)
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
                output = panel * (PANEL >> p.shape.is_gated) + lane_of(&own, v);
        if (row >= p.rows || output >= p.shape.outputs)
            continue;
        fr_real value = complete(&p, &own, rows + row, columns, v, totals[r][v]);
        fr_real partner = p.shape.is_gated ? complete(&p, &own, rows + row, columns, v + finished,
                                                      totals[r][v + finished])
                                           : value;
        own_largest = max(own_largest, finish(&p, row, output, value, partner, addend, result));
    }
    if (p.largest_offset >= 0 && own_largest)
        ATOMIC_MAX(&AT(uint32_t, largest, p.largest_offset), own_largest);
}
