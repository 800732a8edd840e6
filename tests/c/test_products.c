/* The kernel harness's part for products: each format of each variant against 64-bit arithmetic,
 * which checks the portable kernels too. */
#include "support.h"

#include "devices/cpu/state.h"

#define TESTED (fr_cpu.kernels)

/* Random values, or long runs of the extremes, which are what overflow. */
static int32_t *random_codes(int64_t rows, int64_t depth, int32_t lowest, int32_t highest) {
    int32_t *codes = fenced((size_t)(rows * depth) * sizeof *codes), run = 0;
    int style = (int)random_in(0, 3);
    for (int64_t k = 0; k < rows * depth; k++) {
        if (k == 0 || (style == 2 && random_in(0, 7) == 0))
            run = random_in(0, 1) ? highest : lowest;
        float normal = fmaxf(fminf(random_normal() / 3, 1), -1) * (float)highest;
        codes[k] = style == 0   ? (int32_t)random_in(lowest, highest)
                   : style == 1 ? (int32_t)normal
                                : run;
    }
    return codes;
}

typedef struct trial {
    fr_format format;
    int32_t panels, groups, terms;
    int64_t depth, columns;
    int32_t *x, *w;
    fr_weights weights;
    uint16_t *bounds;
} trial;

static uint32_t field_for(fr_format format, int32_t code, int64_t feature) {
    if (format == FR_FLOATS)
        return fr_float_bits((float)code);
    if (format == FR_BFLOATS)
        return (uint32_t)fr_to_bfloat16((float)code) << feature % 2 * 16;
    uint32_t mask = format == FR_SHORTS ? 0xffff : format == FR_NIBBLES ? 0xf : 0xff;
    return ((uint32_t)code & mask) << fr_field_of(format, (uint32_t)feature);
}

/* Straight from kernels.h's description. `pack_panel` must give the same. */
static void pack_weights(trial *t) {
    fr_format_facts facts = fr_formats[t->format];
    int64_t units = fr_round_up(4 * (int64_t)t->groups, t->format == FR_UNPACKED ? 16 : 1);
    uint32_t *rows = fenced((size_t)(t->columns * units) * sizeof *rows);
    uint32_t *packed = fenced((size_t)(t->columns * units) * sizeof *packed);
    for (int64_t n = 0; n < t->columns; n++) {
        for (int64_t k = 0; k < t->depth; k++)
            rows[n * units + (k >> facts.unit_shift)] |=
                field_for(t->format, t->w[n * t->depth + k], k);
        for (int64_t unit = 0; unit < units; unit++)
            packed[(n / FR_PANEL * units + unit) * FR_PANEL + n % FR_PANEL] =
                rows[n * units + unit] ^ facts.flip;
    }
    t->weights = (fr_weights){(uint8_t *)packed, units * FR_QUAD_BYTES,  t->panels, t->groups,
                              t->format,         .row_stride = 4 * units};
    uint8_t *panel = fenced((size_t)units * FR_QUAD_BYTES);
    for (int64_t p = 0; p < t->panels; p++) {
        t->weights.rows[p] = (uint8_t *)(rows + p * FR_PANEL * units);
        TESTED->pack_panel(t->weights.rows[p], 4 * units, FR_PANEL, 4 * units, t->format, panel);
        assert_memory_equal(panel, packed + p * FR_PANEL * units, (size_t)units * FR_QUAD_BYTES);
    }
}

static void find_bounds(trial *t) {
    float *energies = fenced((size_t)t->depth * sizeof *energies);
    int32_t *peaks = fenced(2 * sizeof *peaks * (size_t)t->groups);
    t->bounds = fenced(2 * sizeof *t->bounds * (size_t)fr_round_up(t->groups, 4));
    for (int64_t n = 0; n < t->columns; n++)
        portable_variant()->survey_weights((const int8_t *)t->weights.rows[0] + n * t->depth,
                                           t->groups, energies, peaks);
    for (int32_t lane = 0; lane < 2 * t->groups; lane++)
        t->bounds[lane] = (uint16_t)fr_min(32767LL * 32767 / fr_max(peaks[lane], 1), 65534);
}

/* Powers of two, so that the sums stay exact. */
static void add_scales(trial *t) {
    fr_weights *weights = &t->weights;
    weights->scale_length = 16 * (int32_t)random_in(1, 4);
    int32_t unit = weights->scale_length % 32 ? 16 : 32;
    weights->scale_phase = unit * (int32_t)random_in(0, weights->scale_length / unit - 1);
    weights->scales_stride =
        fr_divide_up(t->depth + weights->scale_phase, weights->scale_length) * FR_PANEL;
    uint16_t *scales = fenced((size_t)(t->panels * weights->scales_stride) * sizeof *scales);
    for (int64_t i = 0; i < t->panels * weights->scales_stride; i++)
        scales[i] = fr_to_bfloat16(random_in(0, 1) ? -1 : 2);
    weights->scales = scales;
    for (int64_t n = 0; n < t->columns; n++)
        for (int64_t k = 0; k < t->depth; k++)
            t->w[n * t->depth + k] *= (int32_t)fr_from_bfloat16(
                scales[n / FR_PANEL * weights->scales_stride +
                       (k + weights->scale_phase) / weights->scale_length * FR_PANEL +
                       n % FR_PANEL]);
}

/* Zeroes in `x` what the kernel takes out of `codes`. */
static void make_safe(const trial *t, void *codes, int32_t *x) {
    __typeof__(TESTED->products[0]->make_safe) make = TESTED->products[t->format]->make_safe;
    size_t bytes = (size_t)fr_round_up(t->depth, FR_CODE_PADDING);
    void *again = memcpy(malloc(bytes + 1), codes, bytes);
    int32_t *features = malloc(((size_t)t->depth + 1) * sizeof *features);
    int32_t count = make(codes, t->groups, t->bounds, features, (int32_t)t->depth);
    assert_in_range(count, 0, t->depth);
    for (int32_t i = 0; i < count; i++)
        x[features[i]] = 0;
    if (count > 0)
        assert_int_equal(make(again, t->groups, t->bounds, features, count - 1), -1);
    free(again);
    free(features);
}

static void pack_terms(const trial *t, const fr_product_tile *tile, bool are_safe) {
    const fr_product_kernels *product = TESTED->products[t->format];
    fr_dtype dtype = fr_formats[t->format].codes;
    void *codes = fenced((size_t)(fr_round_up(t->depth, FR_CODE_PADDING) * fr_dtypes[dtype].size));
    for (int32_t slot = 0; slot < t->terms; slot++) {
        int32_t *x = t->x + slot * t->depth;
        TESTED->cast(fr_span_of_array(codes, dtype), fr_span_of_array(x, FR_INT32), t->depth);
        if (product->make_safe && !are_safe)
            make_safe(t, codes, x);
        product->pack_term(codes, t->groups, tile, slot);
    }
}

static void check_product(fr_format format, int32_t panels, int32_t groups, int32_t terms,
                          bool are_safe) {
    const fr_product_kernels *product = TESTED->products[format];
    trial t = {format,
               panels,
               groups,
               terms,
               groups * fr_group_length(format),
               (int64_t)panels * FR_PANEL,
               .x = NULL};
    int32_t w_size = format == FR_SHORTS ? 32768 : format == FR_NIBBLES ? 8 : 128;
    int32_t x_size = format == FR_SHORTS ? FR_SAFE_RUN_SUM / FR_SHORT_RUN
                     : are_safe          ? FR_SAFE_LEVEL
                                         : 128;
    t.w = random_codes(t.columns, t.depth, -w_size, w_size - 1);
    t.x = random_codes(terms, t.depth, -x_size, x_size - (x_size == 128));
    pack_weights(&t);
    if (format == FR_BYTES)
        find_bounds(&t);
    if (format == FR_NIBBLES)
        add_scales(&t);

    fr_product_tile tile = {.slots = (int32_t)random_in(terms, product->tile_terms),
                            .terms = terms};
    tile.data = fenced((size_t)(tile.slots * (product->term_bytes +
                                              fr_round_up(groups, 4) * product->group_bytes)));
    pack_terms(&t, &tile, are_safe);
    size_t bytes = (size_t)product->tile_terms * FR_STRIP * sizeof(int32_t);
    int32_t *sums = memset(fenced(bytes), 0x7f, bytes);
    if (product->enter)
        product->enter();
    product->dot(&tile, &t.weights, sums);
    if (product->leave)
        product->leave();

    for (int64_t i = 0; i < terms * t.columns; i++) {
        int64_t term = i / t.columns, n = i % t.columns, exact = 0;
        for (int64_t k = 0; k < t.depth; k++)
            exact += (int64_t)t.x[term * t.depth + k] * t.w[n * t.depth + k];
        int32_t bits = sums[term * FR_STRIP + n];
        double got = fr_formats[format].sums_floats ? (double)fr_bits_float((uint32_t)bits) : bits;
        /* A sum of shorts is exact until it is rounded to a float, which is twice in a long slice.
         */
        double slack = format == FR_SHORTS && groups > 1000 ? 0x1p-23 * fabs(got) : 0;
        EXPECT(fabs(got - (format == FR_SHORTS ? (double)(float)exact : (double)exact)) <= slack,
               "format %d: [%d][%d] is %.0f, not %.0f", format, (int)term, (int)n, got,
               (double)exact);
    }
    for (int64_t k = 0; fr_formats[format].codes != FR_FLOAT32 && k < fr_min(t.depth, 100); k++)
        assert_true(fr_weight_at(&t.weights, t.columns - 1, (uint32_t)k) ==
                    (float)t.w[(t.columns - 1) * t.depth + k]);
    free_fenced();
}

TEST(products_are_exact) {
    for (fr_format format = 0; format < FR_FORMATS; format++)
        for (int32_t panels = 1; panels <= FR_STRIP_PANELS; panels++)
            for (int32_t terms = 1; terms <= TESTED->products[format]->tile_terms; terms++)
                for (int i = 0; i < (format == FR_BYTES ? 3 : 1); i++)
                    check_product(format, panels, (int32_t)random_in(0, 20), terms, i == 1);
}

TEST(whole_slices_do_not_overflow) {
    const fr_format formats[] = {FR_BYTES,    FR_BYTES,  FR_BYTES, FR_UNPACKED,
                                 FR_UNPACKED, FR_SHORTS, FR_SHORTS};
    for (size_t i = 0; i < FR_COUNT_OF(formats); i++)
        check_product(formats[i], 1, FR_SLICE_GROUPS, 2, false);
}

static int run_group(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_are_exact),
        cmocka_unit_test(whole_slices_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void) {
    return for_each_variant(run_group);
}
