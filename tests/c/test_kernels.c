/* The kernel harness: every variant that can run here against the portable one, on random sizes.
 * A new kernel gets a test here, and a new instruction set is picked up from processor.c. */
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
        struct {
            int8_t *codes;
            float *energies;
            int32_t *peaks;
        } both[2];
        for (int i = 0; i < 2; i++) {
            const fr_kernels *kernels = i ? PORTABLE : TESTED;
            both[i].codes = fenced((size_t)count);
            both[i].energies = fenced(depth * sizeof(float));
            both[i].peaks = fenced(2 * sizeof(int32_t) * (size_t)groups);
            kernels->quantize_exactly(x, count, 2, both[i].codes);
            kernels->survey_weights(weights, groups, both[i].energies, both[i].peaks);
        }
        assert_memory_equal(both[0].codes, both[1].codes, (size_t)count);
        assert_memory_equal(both[0].energies, both[1].energies, depth * sizeof(float));
        assert_memory_equal(both[0].peaks, both[1].peaks, 2 * sizeof(int32_t) * (size_t)groups);
        assert_true(TESTED->largest(x, count) == PORTABLE->largest(x, count));
        x[random_in(0, count - 1)] = -NAN;
        assert_true(isnan(TESTED->largest(x, count)));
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
        PORTABLE->subtract(x, count, got, 1.0 / 16, residue);
        TESTED->subtract(x, count, got, 1.0 / 16, x);
        expect_near(x, residue, count, 0);
    }
}

/* Random values, or long runs of the extremes, which are what overflow. */
static void fill_codes(int8_t *codes, int64_t count, int lowest) {
    int style = (int)random_in(0, 3);
    int run = 0;
    for (int64_t k = 0; k < count; k++) {
        if (k == 0 || (style == 2 && random_in(0, 7) == 0))
            run = random_in(0, 1) ? 127 : lowest;
        float normal = fmaxf(fminf(random_normal() * 40, 127), -127);
        codes[k] = (int8_t)(style == 0 ? random_in(lowest, 127) : style == 1 ? (int)normal : run);
    }
}

/* Packs a strip, and finds its bounds, straight from kernels.h's description. */
static fr_weights pack_weights(const int8_t *codes, int32_t panels, int32_t groups,
                               uint16_t *bounds) {
    int64_t depth = (int64_t)groups * FR_GROUP;
    uint8_t *packed = fenced((size_t)(panels * depth * FR_PANEL));
    float *energies = fenced((size_t)depth * sizeof *energies);
    int32_t *peaks = fenced(2 * sizeof *peaks * (size_t)groups);
    for (int64_t n = 0; n < (int64_t)panels * FR_PANEL; n++) {
        for (int64_t k = 0; k < depth; k++)
            packed[(n / FR_PANEL * depth + k / 4 * 4) * FR_PANEL + n % FR_PANEL * 4 + k % 4] =
                (uint8_t)(codes[n * depth + k] + FR_WEIGHT_OFFSET);
        PORTABLE->survey_weights(codes + n * depth, groups, energies, peaks);
    }
    for (int32_t lane = 0; lane < 2 * groups; lane++)
        bounds[lane] = (uint16_t)fr_min(32767LL * 32767 / fr_max(peaks[lane], 1), 65534);
    return (fr_weights){packed, depth * FR_PANEL, panels, groups};
}

static void make_safe(int8_t *codes, int32_t groups, const uint16_t *bounds) {
    int32_t depth = groups * FR_GROUP;
    int8_t *before = memcpy(malloc((size_t)depth + 1), codes, (size_t)depth);
    int32_t *features = malloc(((size_t)depth + 1) * sizeof *features);
    int32_t count = TESTED->product->make_safe(codes, groups, bounds, features, depth);
    assert_in_range(count, 0, depth);
    if (count > 0) {
        int8_t *again = calloc((size_t)fr_round_up(depth, FR_CODE_PADDING), 1);
        memcpy(again, before, (size_t)depth);
        assert_int_equal(TESTED->product->make_safe(again, groups, bounds, features, count - 1),
                         -1);
        free(again);
    }
    for (int32_t i = 0; i < count; i++)
        before[features[i]] = 0;
    assert_memory_equal(before, codes, (size_t)depth);
    free(before);
    free(features);
}

static void check_product(int32_t panels, int32_t groups, int32_t terms, bool safe_level) {
    const fr_product_kernels *product = TESTED->product;
    int64_t depth = (int64_t)groups * FR_GROUP;
    int64_t padded = fr_round_up(depth, FR_CODE_PADDING);
    int64_t columns = (int64_t)panels * FR_PANEL;
    int8_t *w = fenced((size_t)(columns * depth));
    fill_codes(w, columns * depth, -128);
    uint16_t *bounds = fenced((size_t)padded / FR_GROUP * 2 * sizeof *bounds);
    fr_weights weights = pack_weights(w, panels, groups, bounds);

    fr_tile tile = {.slots = (int32_t)random_in(terms, product->tile_terms), .terms = terms};
    tile.data =
        fenced((size_t)tile.slots * (size_t)(product->term_bytes + groups * product->group_bytes));
    int8_t *x = fenced((size_t)(terms * padded));
    for (int32_t t = 0; t < terms; t++) {
        int8_t *term = x + t * padded;
        fill_codes(term, depth, -127);
        for (int64_t k = 0; k < depth && safe_level; k++)
            term[k] = (int8_t)(term[k] * FR_SAFE_LEVEL / 127);
        if (product->make_safe && !safe_level)
            make_safe(term, groups, bounds);
        product->pack_term(term, groups, &tile, t);
    }
    int32_t *sums = random_bytes((int64_t)terms * FR_STRIP * (int64_t)sizeof *sums);
    product->dot(&tile, &weights, sums);
    for (int64_t t = 0; t < terms; t++) {
        for (int64_t n = 0; n < columns; n++) {
            int64_t exact = 0;
            for (int64_t k = 0; k < depth; k++)
                exact += (int64_t)x[t * padded + k] * w[n * depth + k];
            assert_int_equal(sums[t * FR_STRIP + n], exact);
        }
    }
    free_fenced();
}

/* Against 64-bit arithmetic, which checks the portable kernel too. */
TEST(product_is_exact) {
    for (int32_t panels = 1; panels <= FR_STRIP_PANELS; panels++)
        for (int32_t terms = 1; terms <= TESTED->product->tile_terms; terms++)
            for (int trial = 0; trial < 4; trial++)
                check_product(panels, (int32_t)random_in(0, 20), terms, trial == 0);
    for (int trial = 0; trial < 3; trial++)
        check_product(1, FR_SLICE_GROUPS, 2, false);
}

TEST(float_product) {
    EACH_TRIAL {
        int32_t rows = (int32_t)random_in(1, FR_MOST_TILE_TERMS);
        int64_t depth = random_in(1, 70), stride = fr_round_up(depth, FR_GROUP);
        float *x = fenced_normals(rows * depth), *staged = fenced_normals(rows * stride);
        float *panel = fenced_normals(depth * FR_PANEL), *bias = fenced_normals(FR_PANEL);
        x[depth - 1] = trial % 2 ? NAN : -10;
        float *values[] = {fenced_normals((int64_t)rows * FR_STRIP),
                           fenced_normals((int64_t)rows * FR_STRIP)};
        for (int i = 0; i < 2; i++) {
            const fr_kernels *kernels = i ? PORTABLE : TESTED;
            for (int64_t row = 0; row < rows; row++)
                assert_int_equal(
                    kernels->stage_floats(x + row * depth, depth, 9, staged + row * stride),
                    row == 0);
            kernels->dot_floats(staged, stride, rows, depth, panel, bias, values[i]);
        }
        for (int64_t at = 0; at < (int64_t)rows * FR_STRIP; at += FR_STRIP)
            expect_near(values[0] + at, values[1] + at, FR_PANEL, 10);
    }
}

TEST(scale_and_add) {
    EACH_TRIAL {
        enum { ROWS = 3, EXCEPTIONS = 5, VALUES = ROWS * FR_STRIP };
        int32_t groups = (int32_t)random_in(1, 9), panels = (int32_t)random_in(1, FR_STRIP_PANELS);
        int64_t stride = (int64_t)groups * FR_GROUP_BYTES;
        fr_weights weights = {random_bytes(panels * stride), stride, panels, groups};
        fr_exception exceptions[EXCEPTIONS];
        for (int e = 0; e < EXCEPTIONS; e++)
            exceptions[e] =
                (fr_exception){(int32_t)random_in(0, groups * FR_GROUP - 1), random_normal()};
        fr_encoded_row rows[ROWS];
        for (int r = 0; r < ROWS; r++)
            rows[r] = (fr_encoded_row){{1, 0.01, 0.0001},
                                       exceptions,
                                       (int32_t)random_in(0, EXCEPTIONS),
                                       (int16_t)random_in(1, FR_MOST_TERMS),
                                       false};
        int32_t *sums = fenced(sizeof *sums * FR_MOST_TERMS * VALUES);
        for (int i = 0; i < FR_MOST_TERMS * VALUES; i++)
            sums[i] = (int32_t)random_in(-500, 500);
        float *scales = fenced_normals(FR_STRIP), *bias = fenced_normals(FR_STRIP);
        int32_t columns = (int32_t)random_in(1, FR_STRIP);
        float *addend = fenced_normals(columns);
        float *values[] = {fenced_normals(VALUES), fenced_normals(VALUES)};
        for (int i = 0; i < 2; i++) {
            const fr_kernels *kernels = i ? PORTABLE : TESTED;
            kernels->scale(rows, ROWS, sums, &weights, scales, bias, values[i]);
            kernels->add(values[i], addend, columns);
        }
        for (int64_t at = 0; at < VALUES; at += FR_STRIP)
            expect_near(values[0] + at, values[1] + at, (int64_t)panels * FR_PANEL, 1000);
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
        cmocka_unit_test(product_is_exact),
        cmocka_unit_test(float_product),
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
