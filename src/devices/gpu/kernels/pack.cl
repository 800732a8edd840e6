/* Packs a weight, and its columns' scales. */

/* The weight row in a packed column, or -1 for padding. */
FR_ELEMENT int64_t row_in(const gpu_packed *shape, int64_t panel, int32_t lane) {
    int32_t width = shape->panel >> shape->is_gated;
    int64_t output = panel * width + lane % width;
    return output < shape->outputs ? output + lane / width * shape->outputs : -1;
}

KERNEL void pack(gpu_packing p, GLOBAL char *rows, GLOBAL uint32_t *packed) {
    FOR_OWN(line, p.shape.panels * p.shape.units * (GROUP == 1 ? 1 : p.shape.panel)) {
        /* A CPU's thread takes all of a unit's columns, to save dividing for each. */
        int64_t outer = line / p.shape.units, index = line % p.shape.units,
                first = index * p.fields;
        int64_t panel = GROUP == 1 ? outer : outer / p.shape.panel;
        int32_t start = GROUP == 1 ? 0 : (int32_t)(outer % p.shape.panel),
                end = GROUP == 1 ? p.shape.panel : start + 1;
        for (int32_t lane = start; lane < end; lane++) {
            int64_t row = row_in(&p.shape, panel, lane);
            GLOBAL uint32_t *place_ = packed + panel * p.shape.panel * p.shape.units +
                                      in_panel(p.shape.panel, p.shape.units, lane, index);
            uint32_t unit = p.unpacks ? *place_ : 0;
            for (int field = 0; row >= 0 && field < p.fields && first + field < p.shape.depth;
                 field++) {
                GLOBAL char *at = rows + p.offset + row * p.row_stride + (first + field) * p.size;
                int32_t stored =
                    (int32_t)(unit << (32 - p.bits - shift_of(field, p.bits))) >> (32 - p.bits);
                if (!p.unpacks)
                    unit |= ((uint32_t)load_bits(at, p.size) & ~0U >> (32 - p.bits))
                            << shift_of(field, p.bits);
                else if (p.size == 1)
                    AT(int8_t, at, 0) = (int8_t)stored;
                else if (p.size == 2)
                    AT(int16_t, at, 0) = (int16_t)stored;
                else
                    AT(int32_t, at, 0) = stored;
            }
            if (!p.unpacks)
                *place_ = unit;
        }
    }
}

/* `columns` is three vectors: the scales' fractions, their exponents, and the bias. A scale is in
 * two parts so that no product of scales can leave float32's range on its way. */
KERNEL void fold(gpu_folding p, GLOBAL const char *maxima, GLOBAL const char *factors,
                 GLOBAL const char *bias, GLOBAL float *columns) {
    const int64_t count = p.shape.panels * p.shape.panel;
    FOR_OWN(column, count) {
        int64_t row = row_in(&p.shape, column / p.shape.panel, (int32_t)(column % p.shape.panel));
        bool is_real = row >= 0;
        float maximum = is_real && p.maxima_offset >= 0
                            ? AT(float, maxima, p.maxima_offset + row * p.maxima_stride)
                            : 1;
        float factor =
            is_real && p.factors_offset >= 0 ? AT(float, factors, p.factors_offset + 4 * row) : 1;
        int first, second, third;
        columns[column] =
            frexp(maximum, &first) / p.range * frexp(factor, &second) * frexp(p.gain, &third) * 8;
        columns[count + column] = fr_bits_float((uint32_t)(first + second + third - 3));
        columns[2 * count + column] =
            is_real && p.bias_offset >= 0 ? AT(float, bias, p.bias_offset + 4 * row) : 0;
    }
}
