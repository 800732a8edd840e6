/* What every product does with its sums. WEIGHTS is the weights' type, and a panel has VECTORS
 * vectors for each thread along a group's side. */

#define FIELD_BITS (32 / GPU_FEATURES_IN_UNIT(WEIGHTS))
#define PANEL (SIDE * VECTORS * LANES)
/* Units of a row that meet one unit of the weights. */
#define PARTS (WEIGHTS == FR_INT4 || WEIGHTS == FR_BFLOAT16 ? 2 : 1)

/* One panel of a layer. */
typedef struct panel {
    GLOBAL const uint32_t *weights, *group_scales, *columns;
} panel;

FR_ELEMENT panel panel_at(const gpu_linear *p, int64_t index, GLOBAL const uint32_t *weights,
                          GLOBAL const uint32_t *group_scales, GLOBAL const uint32_t *columns) {
    panel own = {weights + index * PANEL * p->shape.units,
                 group_scales + index * PANEL * p->scale_units, columns + index * PANEL};
    return own;
}

FR_ELEMENT int64_t row_of_term(ENCODED const gpu_row *rows, int64_t row, int term) {
    return term == 0 ? row : rows[row].further + term - 1;
}

FR_ELEMENT fr_ints field_of(fr_bits unit, int shift, int bits) {
    return AS_INTS(unit << (32 - bits - shift)) >> (32 - bits);
}

/* Adds 16 times the products of a unit's nibbles, since each is read as the top of a byte. */
FR_ELEMENT fr_ints dot_nibbles(fr_ints sums, fr_bits unit, uint32_t first, uint32_t second) {
    return DOT_BYTES(DOT_BYTES(sums, unit << 4 & 0xf0f0f0f0U, first), unit & 0xf0f0f0f0U, second);
}

/* A run is 16 features. */
FR_ELEMENT int32_t group_of_run(const gpu_linear *p, int32_t run) {
    return min(run / p->group_runs, (int32_t)p->groups - 1);
}

FR_ELEMENT fr_real group_scales_at(const gpu_linear *p, const panel *own, int32_t lane,
                                   int32_t group) {
    fr_bits pair = LOAD_BITS(own->group_scales + in_panel(PANEL, p->scale_units, lane, group / 2));
    return fr_from_bits(pair >> group % 2 * 16 << 16);
}

/* From a sum of terms to the product plus the bias. */
FR_ELEMENT fr_real complete(const gpu_linear *p, const panel *own, ENCODED const gpu_row *row,
                            int32_t lane, fr_real total) {
#if !ARE_FLOATS
    for (int i = 0; i < row->outliers; i++) {
        const int32_t feature = row->features[i], fields = GPU_FEATURES_IN_UNIT(WEIGHTS);
        fr_bits unit =
            LOAD_BITS(own->weights + in_panel(PANEL, p->shape.units, lane, feature / fields));
        fr_real weight =
            TO_REAL(field_of(unit, shift_of(feature % fields, FIELD_BITS), FIELD_BITS));
        if (WEIGHTS == FR_INT4)
            weight *= group_scales_at(p, own, lane, group_of_run(p, feature / 16));
        total = fr_fma(weight, fr_splat(row->values[i]), total);
    }
#endif
    const int64_t count = p->shape.panels * PANEL;
    GLOBAL const uint32_t *column = own->columns + lane;
    return ldexp(total * fr_from_bits(LOAD_BITS(column)),
                 AS_INTS(LOAD_BITS(column + count)) + row->exponent) +
           fr_from_bits(LOAD_BITS(column + 2 * count));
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
            if (p->largest_offset >= 0)
                lanes[i] = load_float(result, p->result.dtype);
        }
        largest = max(largest, fr_float_bits(lanes[i]) & MAGNITUDE);
    }
    return largest;
}

FR_ELEMENT void report_largest(const gpu_linear *p, GLOBAL char *largest, uint32_t own) {
    if (p->largest_offset >= 0 && own)
        ATOMIC_MAX(&AT(uint32_t, largest, p->largest_offset), own);
}
