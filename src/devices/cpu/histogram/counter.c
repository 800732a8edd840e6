#include "devices/cpu/histogram/counter.h"

#include "base/dtype.h"

typedef struct column_readers {
    fr_reader values, missing;
} column_readers;

struct fr_counter {
    _Alignas(FR_CACHE_LINE) uint32_t cells[FR_SAMPLE_BLOCK + FR_MOST_LANES];
    _Alignas(FR_CACHE_LINE) uint32_t slots[FR_SAMPLE_BLOCK + FR_MOST_LANES];
    _Alignas(FR_CACHE_LINE) double spare[FR_SAMPLE_BLOCK];
    _Alignas(FR_CACHE_LINE) double second_spare[FR_SAMPLE_BLOCK];
    const fr_histogram_args *args;
    const fr_locator *locators;
    const fr_view *row_view;
    bool has_masks;
    bool in_a_run; /* the last block's samples seemed to share a cell */
    fr_reader rows;
    column_readers weights;
    column_readers axes[];
};

/* Samples on their way to a table. */
typedef struct block {
    int64_t position;
    int32_t count;
    bool only_extremes; /* two stand-ins, each axis's least and greatest, take the samples' place */
    bool is_plain;      /* set to false if they cannot */
} block;

fr_counter *fr_counter_lay_out(const fr_histogram_args *args, const fr_locator *locators,
                               const fr_view *rows, fr_arena *arena) {
    fr_counter *counter =
        fr_arena_take(arena, 1, sizeof *counter + (size_t)args->axis_count * sizeof *counter->axes);
    if (counter) {
        counter->args = args;
        counter->locators = locators;
        counter->row_view = rows;
        counter->in_a_run = false;
    }
    return counter;
}

static bool start_column(column_readers *column, const fr_view *values, const fr_view *missing,
                         const fr_region *region) {
    column->missing.view = NULL;
    if (values)
        fr_reader_start(&column->values, values, region);
    if (missing)
        fr_reader_start(&column->missing, missing, region);
    return missing != NULL;
}

int64_t fr_counter_start(fr_counter *counter, const fr_region *region) {
    const fr_histogram_args *args = counter->args;
    counter->has_masks =
        start_column(&counter->weights, args->weights, args->missing_weights, region);
    for (int32_t a = 0; a < args->axis_count; a++)
        counter->has_masks |= start_column(&counter->axes[a], args->axes[a]->samples,
                                           args->axes[a]->missing, region);
    if (counter->row_view)
        fr_reader_start(&counter->rows, counter->row_view, region);
    return counter->axes[0].values.walk.count;
}

static void locate(fr_counter *counter, int32_t axis, block *samples, uint32_t *slots) {
    const fr_histogram_kernels *kernels = fr_cpu.kernels->histogram;
    const fr_locator *locator = &counter->locators[axis];
    int32_t count = samples->count;
    const void *exact = fr_read(&counter->axes[axis].values, samples->position, count,
                                locator->compared, counter->spare);
    if (samples->only_extremes) {
        fr_extremes found = FR_NO_EXTREMES;
        kernels->extend(exact, locator->compared, count, &found);
        samples->is_plain &= !found.has_nan;
        fr_number_put(counter->spare, locator->compared, 0, found.low);
        fr_number_put(counter->spare, locator->compared, 1, found.high);
        exact = counter->spare;
        count = 2;
    }
    const void *x = exact;
    if (locator->ruler.dtype != locator->compared) {
        x = counter->second_spare;
        fr_cpu.kernels->cast(fr_span_of_array(x, locator->ruler.dtype),
                             fr_span_of_array(exact, locator->compared), count);
    }
    kernels->locate(locator, x, exact, count, slots);
}

/* The row that all of a block is in, or -1. */
static int64_t row_of(const fr_counter *counter, const block *samples) {
    if (!counter->row_view)
        return 0;
    fr_run run =
        fr_walk_run(&counter->rows.walk, samples->position, samples->position + samples->count);
    return run.length == samples->count && run.strides[0] == 0 ? run.offsets[0] : -1;
}

static void number_rows(fr_counter *counter, const block *samples) {
    uint32_t *cells = counter->cells;
    for (int64_t done = 0; done < samples->count;) {
        fr_patch patch = fr_walk_patch(&counter->rows.walk, samples->position + done,
                                       samples->position + samples->count);
        uint32_t stride = (uint32_t)patch.run.strides[0];
        int64_t length = patch.run.length;
        /* Runs that all have the same rows, as columns do, are copied in doubling lengths. */
        int64_t written = patch.steps[0] == 0 ? 1 : patch.repeats;
        for (int64_t run = 0; run < written; run++) {
            uint32_t row = (uint32_t)(patch.run.offsets[0] + run * patch.steps[0]);
            for (int64_t i = 0; i < length; i++, row += stride)
                cells[done + run * length + i] = row;
        }
        for (; written < patch.repeats; written *= 2)
            memcpy(cells + done + written * length, cells + done,
                   (size_t)(fr_min(written, patch.repeats - written) * length) * sizeof *cells);
        done += patch.repeats * length;
    }
}

/* Fills `cells`. Returns the layout by which to aim them. */
static fr_table_layout find_cells(fr_counter *counter, const fr_table *table, block *samples) {
    const fr_histogram_args *args = counter->args;
    fr_table_layout layout = table->layout;
    bool has_flow = args->nan_count != NULL;
    int64_t row = row_of(counter, samples);
    samples->is_plain = row >= 0;
    if (samples->only_extremes && row < 0)
        return layout;

    /* Where a table lies within the row, slots can stand for cells: `aim` drops the other slots. */
    int64_t start = (int64_t)layout.first - row * args->axes[0]->bins;
    if (args->axis_count == 1 && !has_flow && row >= 0 && start >= 0 &&
        start + layout.span <= args->axes[0]->bins) {
        locate(counter, 0, samples, counter->cells);
        layout.first = (uint32_t)start + 1;
        return layout;
    }

    int32_t count = samples->only_extremes ? 2 : samples->count;
    if (row < 0)
        number_rows(counter, samples);
    for (int32_t a = 0; a < args->axis_count; a++) {
        locate(counter, a, samples, counter->slots);
        fr_cpu.kernels->histogram->combine(counter->cells, a == 0 ? row : -1, counter->slots, count,
                                           !has_flow,
                                           (uint32_t)args->axes[a]->bins + (has_flow ? 2 : 0));
    }
    return layout;
}

static void drop_missing(fr_counter *counter, const column_readers *column, const block *samples) {
    if (column->missing.view)
        fr_cpu.kernels->histogram->drop_masked(
            counter->cells,
            fr_read(&column->missing, samples->position, samples->count, FR_BOOL, counter->spare),
            samples->count);
}

/* Sorted data and flat images have whole blocks in one cell. If the extremes are, so is the rest. */
static bool count_as_a_run(fr_counter *counter, const fr_table *table, block samples) {
    samples.only_extremes = true;
    fr_table_layout layout = find_cells(counter, table, &samples);
    if (!samples.is_plain || counter->cells[0] != counter->cells[1] ||
        counter->cells[0] == FR_OUTSIDE)
        return false;
    fr_cpu.kernels->histogram->aim(counter->cells, 1, layout);
    fr_table_add_count(table, counter->cells[0], samples.count);
    return true;
}

static int32_t count_block(fr_counter *counter, const fr_table *table, block samples) {
    const fr_histogram_args *args = counter->args;
    const fr_histogram_kernels *kernels = fr_cpu.kernels->histogram;
    int32_t count = samples.count;
    uint32_t *cells = counter->cells;
    fr_table_layout layout = find_cells(counter, table, &samples);
    counter->in_a_run = !args->weights && !counter->has_masks && cells[0] != FR_OUTSIDE;
    for (int32_t probe = 1; probe <= 8 && counter->in_a_run; probe++)
        counter->in_a_run = cells[(count - 1) * probe / 8] == cells[0];

    for (int32_t a = 0; a < args->axis_count && counter->has_masks; a++)
        drop_missing(counter, &counter->axes[a], &samples);
    drop_missing(counter, &counter->weights, &samples);
    const fr_reader *reader = &counter->weights.values;
    const void *weights =
        args->weights ? fr_read(reader, samples.position, count, args->sums->dtype, counter->spare)
                      : NULL;
    bool are_doubles = args->sums->dtype == FR_FLOAT64;
    if (args->skips_nan_weights && are_doubles)
        kernels->drop_nans(cells, weights, count);
    int32_t nans = args->nan_count ? kernels->count_outside(cells, count) : 0;

    kernels->aim(cells, count, layout);
    fr_table_add(table, cells, weights, count);
    if (args->squares) {
        if (!are_doubles)
            weights = fr_read(reader, samples.position, count, FR_FLOAT64, counter->spare);
        fr_table_add_squares(table, cells, weights, count);
    }
    return nans;
}

int64_t fr_count(fr_counter *counter, const fr_table *table, int64_t position, int64_t end) {
    int64_t nans = 0;
    for (; position < end; position += FR_SAMPLE_BLOCK) {
        block samples = {.position = position,
                         .count = (int32_t)fr_min(FR_SAMPLE_BLOCK, end - position)};
        if (!counter->in_a_run || !count_as_a_run(counter, table, samples))
            nans += count_block(counter, table, samples);
    }
    return nans;
}
