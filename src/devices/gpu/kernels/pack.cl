/* Packs a weight, and its columns' scales. */

/* The weight row in a packed column, or -1 for padding. */
FR_ELEMENT int64_t row_in(const gpu_packed *shape, int64_t panel, int32_t lane) {
    int32_t width = shape->panel >> shape->is_gated;
    int64_t output = panel * width + lane % width;
    return output < shape->outputs ? output + lane / width * shape->outputs : -1;
}

KERNEL void pack(gpu_packing p, GLOBAL char *rows, GLOBAL uint32_t *packed) {
    const int dtype = p.size == 1 ? FR_UINT8 : p.size == 2 ? FR_UINT16 : FR_UINT32;
    FOR_OWN(line, p.shape.panels * p.shape.units * (GROUP == 1 ? 1 : p.shape.panel)) {
        /* A CPU's thread takes all of a unit's columns, to save dividing for each. */
        int64_t place_ = GROUP == 1 ? line : line / p.shape.panel;
        int64_t panel = place_ / p.shape.units, first = place_ % p.shape.units * p.fields;
        int32_t start = GROUP == 1 ? 0 : (int32_t)(line % p.shape.panel),
                end = GROUP == 1 ? p.shape.panel : start + 1;
        for (int32_t lane = start; lane < end; lane++) {
            int64_t row = row_in(&p.shape, panel, lane);
            uint32_t unit = p.unpacks ? packed[place_ * p.shape.panel + lane] : 0;
            for (int field = 0; row >= 0 && field < p.fields && first + field < p.shape.depth;
                 field++) {
                GLOBAL char *at = rows + p.offset + row * p.row_stride + (first + field) * p.size;
                int32_t stored =
                    (int32_t)(unit << (32 - p.bits - shift_of(field, p.fields, p.bits))) >>
                    (32 - p.bits);
                if (!p.unpacks)
                    unit |= ((uint32_t)load_integer(at, dtype) & ~0U >> (32 - p.bits))
                            << shift_of(field, p.fields, p.bits);
                else if (p.size == 1)
                    AT(int8_t, at, 0) = (int8_t)stored;
                else if (p.size == 2)
                    AT(int16_t, at, 0) = (int16_t)stored;
                else
                    AT(int32_t, at, 0) = stored;
            }
            if (!p.unpacks)
                packed[place_ * p.shape.panel + lane] = unit;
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
