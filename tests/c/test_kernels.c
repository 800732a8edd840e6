/* The kernel harness: every variant that can run here against the portable one, on random sizes.
 * test_products.c has the products. A new kernel gets a test here, and a new instruction set is
 * picked up from processor.c. */
#include "support.h"

#include "base/dtype.h"
#include "devices/cpu/state.h"

enum { TRIALS = 60 };

#define EACH_TRIAL for (int trial = 0; trial < TRIALS; trial++, free_fenced())
#define TESTED (fr_cpu.kernels)
#define PORTABLE (portable_variant())

/* Variants differ in fusing multiplications, and in the order of sums. */
static void expect_near(const float *got, const float *expected, int64_t count, float floor) {
    for (int64_t i = 0; i < count; i++)
        EXPECT(got[i] == expected[i] || (isnan(got[i]) && isnan(expected[i])) ||
                   fabsf(got[i] - expected[i]) <= 2e-6F * fmaxf(fabsf(expected[i]), floor),
               "[%d] is %.9g, not %.9g", (int)i, got[i], expected[i]);
}

static void *random_bytes(int64_t count) {
    uint8_t *bytes = fenced((size_t)count);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)random_in(0, 255);
    return bytes;
}

static fr_span random_span(fr_dtype dtype, int64_t count) {
    int64_t stride = fr_dtypes[dtype].size + random_in(0, 1) * random_in(1, 9);
    fr_span span = {random_bytes(count * stride), stride, dtype, random_in(0, 3) == 0};
    if (random_in(0, 3) == 0) {
        span.data += (count - 1) * stride;
        span.stride = -stride;
    }
    return span;
}

TEST(cast) {
    for (fr_dtype from = FR_BOOL; from <= FR_COMPLEX128; from++) {
        for (fr_dtype to = FR_BOOL; to <= FR_COMPLEX128; to++, free_fenced()) {
            if (from >= FR_COMPLEX64 && to < FR_COMPLEX64 && to != FR_BOOL)
                continue;
            int64_t count = random_in(1, 700);
            fr_span source = random_span(from, count);
            fr_span got = random_span(to, count);
            fr_span expected = got;
            expected.stride = fr_dtypes[to].size;
            expected.data = fenced((size_t)(count * expected.stride));
            TESTED->cast(got, source, count);
            PORTABLE->cast(expected, source, count);
            for (int64_t i = 0; i < count; i++)
                assert_memory_equal(got.data + i * got.stride, expected.data + i * expected.stride,
                                    (size_t)expected.stride);
        }
    }
}

TEST(weight_kernels) {
    EACH_TRIAL {
        int32_t groups = (int32_t)random_in(1, 20);
        int64_t count = random_in(1, 300);
        size_t depth = (size_t)groups * FR_GROUP;
        float *x = fenced_normals(count);
        int8_t *weights = random_bytes((int64_t)depth);
        fr_dtype dtype = trial % 2 ? FR_INT8 : FR_INT16;
        struct {
            int8_t *codes;
            float *energies;
            int32_t *peaks;
        } both[2];
        for (int i = 0; i < 2; i++) {
            const fr_kernels *kernels = i ? PORTABLE : TESTED;
            both[i].codes = fenced((size_t)(count * fr_dtypes[dtype].size));
            both[i].energies = fenced(depth * sizeof(float));
            both[i].peaks = fenced(2 * sizeof(int32_t) * (size_t)groups);
            kernels->quantize_exactly(x, count, 2, dtype, both[i].codes);
            kernels->survey_weights(weights, groups, both[i].energies, both[i].peaks);
        }
        assert_memory_equal(both[0].codes, both[1].codes, (size_t)(count * fr_dtypes[dtype].size));
        assert_memory_equal(both[0].energies, both[1].energies, depth * sizeof(float));
        assert_memory_equal(both[0].peaks, both[1].peaks, 2 * sizeof(int32_t) * (size_t)groups);
        assert_true(TESTED->largest(x, count) == PORTABLE->largest(x, count));
        x[random_in(0, count - 1)] = -NAN;
        assert_true(isnan(TESTED->largest(x, count)));
        assert_true(TESTED->quantize_exactly(x, count, 2, dtype, both[0].codes));
    }
}

TEST(survey_and_find_beyond) {
    EACH_TRIAL {
        int64_t count = random_in(0, 400);
        float *x = fenced_normals(count);
        float *importance = fenced_normals(fr_round_up(count, FR_CODE_PADDING));
        for (int64_t k = 0; k < count; k++)
            importance[k] = fabsf(importance[k]);
        float limit = trial % 2 ? 1.5F : INFINITY;
        float norm = trial % 3 ? 1 : 0.25F;
        fr_survey got, expected;
        TESTED->survey(x, count, importance, norm, limit, &got);
        PORTABLE->survey(x, count, importance, norm, limit, &expected);
        assert_true(got.largest == expected.largest);
        assert_int_equal(got.beyond, expected.beyond);
        expect_near(&got.energy, &expected.energy, 1, 0);
        expect_near(&got.signal, &expected.signal, 1, 0);
        expect_near(&(float){TESTED->sum(x, count, norm)}, &(float){PORTABLE->sum(x, count, norm)},
                    1, 20);

        int32_t capacity = (int32_t)random_in(0, got.beyond);
        int32_t *features = fenced((size_t)capacity * sizeof *features);
        assert_int_equal(TESTED->find_beyond(x, count, limit, features, capacity), capacity);
        for (int32_t k = 0, found = 0; found < capacity; k++)
            if (fabsf(x[k]) > limit)
                assert_int_equal(features[found++], k);
    }
}

TEST(quantize_and_subtract) {
    EACH_TRIAL {
        int64_t count = random_in(1, 400);
        int64_t padded = fr_round_up(count, FR_CODE_PADDING);
        float *x = fenced_normals(count);
        x[0] = 2.5F / 16; /* a tie */
        int8_t *got = random_bytes(padded), *expected = fenced((size_t)padded);
        TESTED->quantize(x, count, 0.5F, 32, got);
        PORTABLE->quantize(x, count, 0.5F, 32, expected);
        assert_memory_equal(got, expected, (size_t)padded);
        assert_int_equal(got[0], 2);

        float *residue = fenced_normals(count);
        PORTABLE->subtract(x, count, got, FR_INT8, 1.0 / 16, residue);
        TESTED->subtract(x, count, got, FR_INT8, 1.0 / 16, x);
        expect_near(x, residue, count, 0);
    }
}

TEST(shorts_and_floats) {
    EACH_TRIAL {
        int64_t count = random_in(1, 200), padded = fr_round_up(count, FR_CODE_PADDING);
        float *x = fenced_normals(count), *rows[2], *residues[2], runs[2], largest[2];
        int16_t *codes[2];
        for (int i = 0; i < 2; i++) {
            const fr_kernels *kernels = i ? PORTABLE : TESTED;
            kernels->quantize_shorts(x, count, 0.5F, 30000, codes[i] = random_bytes(2 * padded));
            kernels->subtract(x, count, codes[i], FR_INT16, 1 / 15000.0,
                              residues[i] = fenced_normals(count));
            runs[i] = kernels->largest_run(x, count, 0.5F, 2);
            largest[i] = kernels->stage_floats(x, count, 4,
                                               rows[i] = fenced_normals(fr_round_up(count, 16)));
        }
        assert_memory_equal(codes[0], codes[1], (size_t)(2 * padded));
        assert_memory_equal(rows[0], rows[1], (size_t)fr_round_up(count, 16) * sizeof(float));
        assert_true(largest[0] == largest[1]);
        expect_near(residues[0], residues[1], count, 0);
        expect_near(&runs[0], &runs[1], 1, 0);
    }
}

TEST(packing_and_scales) {
    EACH_TRIAL {
        int32_t rows = (int32_t)random_in(1, FR_PANEL);
        int64_t bytes = 4 * random_in(1, 50), packed = fr_round_up(bytes, FR_GROUP) * FR_PANEL;
        float *w = fenced_normals(rows * bytes / 4), *factors = fenced_normals(rows), *scales[2];
        w[random_in(0, rows * bytes / 4 - 1)] = trial % 3 ? 1 : -INFINITY;
        factors[rows - 1] = trial % 2 ? 0 : 1e-38F;
        uint8_t *panels[2];
        for (int i = 0; i < 2; i++) {
            const fr_kernels *kernels = i ? PORTABLE : TESTED;
            assert_int_equal(kernels->pack_panel(w, bytes, rows, bytes, FR_FLOATS,
                                                 panels[i] = random_bytes(packed)),
                             trial % 3 != 0);
            assert_int_equal(kernels->fold_scales(NULL, 127, factors, 2, rows,
                                                  scales[i] = fenced_normals(FR_PANEL)),
                             trial % 2);
        }
        assert_memory_equal(panels[0], panels[1], (size_t)packed);
        assert_memory_equal(scales[0], scales[1], FR_PANEL * sizeof(float));
    }
}

/* Scales of nearly equal merit may be ranked differently, so this compares their errors. */
TEST(quantize_nibbles) {
    EACH_TRIAL {
        int64_t count = random_in(1, 70);
        float *x = fenced_normals(count), errors[2] = {0};
        int8_t *codes = fenced((size_t)count);
        for (int i = 0; i < 2; i++) {
            float scale =
                fr_from_bfloat16((i ? PORTABLE : TESTED)->quantize_nibbles(x, count, 8, codes));
            for (int64_t k = 0; k < count; k++) {
                assert_true(codes[k] >= -8 && codes[k] <= 7);
                errors[i] += powf(x[k] - (float)codes[k] * scale * 8, 2);
            }
        }
        assert_true(fabsf(errors[0] - errors[1]) < 1e-4F && errors[0] < 0.03F * (float)count);
    }
}

static fr_weights random_weights(fr_format format, int32_t groups) {
    int32_t panels = (int32_t)random_in(1, FR_STRIP_PANELS);
    int64_t stride = (int64_t)groups * FR_GROUP_BYTES;
    fr_weights weights = {random_bytes(panels * stride),  stride, panels, groups, format,
                          .row_stride = stride / FR_PANEL};
    for (int64_t p = 0; p < panels; p++)
        weights.rows[p] = weights.codes + p * stride;
    if (format == FR_NIBBLES) {
        weights.scale_length = 32;
        weights.scales_stride = (int64_t)groups * FR_PANEL;
        uint16_t *scales = fenced((size_t)(panels * weights.scales_stride) * sizeof *scales);
        for (int64_t i = 0; i < panels * weights.scales_stride; i++)
            scales[i] = fr_to_bfloat16(random_normal());
        weights.scales = scales;
    }
    return weights;
}

TEST(scale_and_add) {
    EACH_TRIAL {
        enum { ROWS = 3, EXCEPTIONS = 5, VALUES = ROWS * FR_STRIP };
        fr_format format = (fr_format)(trial % FR_BFLOATS);
        fr_weights weights = random_weights(format, (int32_t)random_in(1, 9));
        fr_exception exceptions[EXCEPTIONS];
        for (int e = 0; e < EXCEPTIONS; e++)
            exceptions[e] =
                (fr_exception){(int32_t)random_in(0, weights.groups * fr_group_length(format) - 1),
                               random_normal() / (format == FR_SHORTS ? 256.0F : 1.0F)};
        fr_encoded_row rows[ROWS];
        for (int r = 0; r < ROWS; r++)
            rows[r] = (fr_encoded_row){{1, 0.01, 0.0001},
                                       exceptions,
                                       (int32_t)random_in(0, EXCEPTIONS),
                                       (int16_t)random_in(1, FR_MOST_TERMS),
                                       false};
        uint32_t *sums = fenced(sizeof *sums * FR_MOST_TERMS * VALUES);
        for (int i = 0; i < FR_MOST_TERMS * VALUES; i++)
            sums[i] = fr_formats[format].sums_floats ? fr_float_bits(200 * random_normal())
                                                     : (uint32_t)random_in(-500, 500);
        float *scales = fenced_normals(FR_STRIP), *bias = fenced_normals(FR_STRIP);
        int32_t columns = (int32_t)random_in(1, FR_STRIP);
        float *addend = fenced_normals(columns), *values[2][ROWS];
        for (int i = 0; i < 2; i++) {
            const fr_kernels *kernels = i ? PORTABLE : TESTED;
            for (int r = 0; r < ROWS; r++)
                values[i][r] = fenced_normals(1 + FR_STRIP);
            kernels->scale(rows, ROWS, sums, &weights, scales, bias, values[i], 1);
            kernels->add(values[i][0] + 1, addend, -3, columns);
        }
        for (int r = 0; r < ROWS; r++)
            expect_near(values[0][r] + 1, values[1][r] + 1, (int64_t)weights.panels * FR_PANEL,
                        1000);
    }
}

TEST(activate) {
    for (int id = 0; id < FR_ACTIVATION_END; id++) {
        assert_true(!TESTED->activate[id] == !fr_activation_name((fr_activation)id));
        for (int trial = 0; trial < 12 && TESTED->activate[id]; trial++, free_fenced()) {
            int32_t columns = (int32_t)random_in(1, FR_IS_GATED(id) ? FR_STRIP / 2 : FR_STRIP);
            int64_t start = random_in(0, 5);
            float *values = fenced_normals(2 * (int64_t)FR_STRIP);
            for (int i = 0; i < 2 * FR_STRIP; i++)
                values[i] *= powf(3, (float)(trial % 6));
            values[0] = NAN;
            float *got[] = {fenced_normals(start + columns), fenced_normals(start + columns)};
            float *expected[] = {fenced_normals(columns), fenced_normals(columns)};
            TESTED->activate[id](values, 2, columns, 0.3F, got, start);
            PORTABLE->activate[id](values, 2, columns, 0.3F, expected, 0);
            expect_near(got[0] + start, expected[0], columns, 1);
            expect_near(got[1] + start, expected[1], columns, 1);
            assert_true(isnan(got[0][start]));
        }
    }
}

TEST(extend) {
    for (fr_dtype dtype = FR_INT8; dtype <= FR_FLOAT64; dtype++) {
        if (dtype == FR_FLOAT16 || dtype == FR_BFLOAT16)
            continue;
        EACH_TRIAL {
            int64_t count = random_in(1, trial % 2 ? 20 : 700);
            const void *x = random_bytes(count * fr_dtypes[dtype].size);
            fr_extremes got = FR_NO_EXTREMES, expected = FR_NO_EXTREMES;
            TESTED->histogram->extend(x, dtype, count, &got);
            for (int64_t i = 0; i < count; i++)
                PORTABLE->histogram->extend((const char *)x + i * fr_dtypes[dtype].size, dtype, 1,
                                            &expected);
            assert_true(got.low.value == expected.low.value &&
                        got.low.excess == expected.low.excess);
            assert_true(got.high.value == expected.high.value &&
                        got.high.excess == expected.high.excess);
            assert_int_equal(got.has_nan, expected.has_nan);
        }
    }
}

/* `locate` needs a plan, so test_histogram.c checks it, on every variant. */
TEST(cell_kernels) {
    EACH_TRIAL {
        int32_t count = (int32_t)random_in(1, 200);
        size_t bytes = (size_t)fr_round_up(count, FR_MOST_LANES) * sizeof(uint32_t);
        uint32_t *slots = fenced(bytes), *cells[] = {fenced(bytes), fenced(bytes)};
        uint8_t *mask = fenced((size_t)count);
        double *weights = fenced((size_t)count * sizeof *weights);
        for (int32_t i = 0; i < count; i++) {
            slots[i] = (uint32_t)random_in(0, 9);
            mask[i] = random_in(0, 9) == 0 ? 128 : 0;
            weights[i] = random_in(0, 9) == 0 ? NAN : INFINITY;
        }
        fr_table_layout layout = {(uint32_t)random_in(0, 200), 100, 1U << random_in(0, 3), 128};
        int32_t outside[2];
        for (int i = 0; i < 2; i++) {
            const fr_histogram_kernels *kernels = (i ? PORTABLE : TESTED)->histogram;
            kernels->combine(cells[i], 2, slots, count, 1, 7);
            kernels->combine(cells[i], -1, slots, count, 0, 9);
            kernels->drop_masked(cells[i], mask, count);
            kernels->drop_nans(cells[i], weights, count);
            outside[i] = kernels->count_outside(cells[i], count);
            kernels->aim(cells[i], count, layout);
        }
        assert_int_equal(outside[0], outside[1]);
        /* Which of the places for other cells a lane takes is up to the kernel. */
        for (int32_t i = 0; i < count; i++) {
            assert_int_equal(cells[0][i] / 128, cells[1][i] / 128);
            assert_int_equal(fr_min(cells[0][i] % 128, 100), fr_min(cells[1][i] % 128, 100));
            assert_in_range(cells[0][i] % 128, 0, 100 + FR_MOST_LANES - 1);
        }
    }
}

static int run_group(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cast),
        cmocka_unit_test(weight_kernels),
        cmocka_unit_test(survey_and_find_beyond),
        cmocka_unit_test(quantize_and_subtract),
        cmocka_unit_test(shorts_and_floats),
        cmocka_unit_test(packing_and_scales),
        cmocka_unit_test(quantize_nibbles),
        cmocka_unit_test(scale_and_add),
        cmocka_unit_test(activate),
        cmocka_unit_test(extend),
        cmocka_unit_test(cell_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void) {
    return for_each_variant(run_group);
}
