#include "devices/cpu/histogram/counter.h"

#include "base/dtype.h"

enum { LONGEST_RUN = 16 * FR_SAMPLE_BLOCK, MOST_STREAMS = 8, ADDS_BETWEEN_PREFETCHES = 128 };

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
    int32_t run_length; /* to try next, or 0 if the last samples were not in a run */
    /* Where the latest block of some columns started, for prefetching. */
    int stream_count;
    struct {
        const char *start;
        int64_t stride;
    } streams[MOST_STREAMS];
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
        counter->run_length = 0;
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
        counter->has_masks |=
            start_column(&counter->axes[a], args->axes[a]->samples, args->axes[a]->missing, region);
    if (counter->row_view)
        fr_reader_start(&counter->rows, counter->row_view, region);
    return counter->axes[0].values.walk.count;
}

static const void *read_extremes(fr_counter *counter, const fr_reader *reader, fr_dtype dtype,
                                 block *samples) {
    fr_extremes found = FR_NO_EXTREMES;
    for (int64_t done = 0, count; done < samples->count; done += count) {
        count = samples->count - done;
        const void *x = fr_read_in_place(reader, samples->position + done, count, dtype);
        if (!x) {
            count = fr_min(count, FR_SAMPLE_BLOCK);
            x = fr_read(reader, samples->position + done, count, dtype, counter->spare);
        }
        fr_cpu.kernels->histogram->extend(x, dtype, count, &found);
    }
    samples->is_plain &= !found.has_nan;
    fr_number_put(counter->spare, dtype, 0, found.low);
    fr_number_put(counter->spare, dtype, 1, found.high);
    return counter->spare;
}

/* Also notes where the column goes on. */
static const void *read_block(fr_counter *counter, const fr_reader *reader, fr_dtype dtype,
                              const block *samples) {
    int64_t next = samples->position + (int64_t)2 * FR_SAMPLE_BLOCK;
    if (next < reader->walk.count && counter->stream_count < MOST_STREAMS) {
        fr_run run = fr_walk_run(&reader->walk, next, reader->walk.count);
        if (run.length >= FR_SAMPLE_BLOCK && run.strides[0] > 0 &&
            run.strides[0] <= FR_CACHE_LINE / 2) {
            counter->streams[counter->stream_count].start =
                (char *)reader->view->memory + run.offsets[0];
            counter->streams[counter->stream_count++].stride = run.strides[0];
        }
    }
    return fr_read(reader, samples->position, samples->count, dtype, counter->spare);
}

static void locate(fr_counter *counter, int32_t axis, block *samples, uint32_t *slots) {
    const fr_histogram_kernels *kernels = fr_cpu.kernels->histogram;
    const fr_locator *locator = &counter->locators[axis];
    const fr_reader *reader = &counter->axes[axis].values;
    int32_t count = samples->only_extremes ? 2 : samples->count;
    const void *exact = samples->only_extremes
                            ? read_extremes(counter, reader, locator->compared, samples)
                            : read_block(counter, reader, locator->compared, samples);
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

/* Sorted data and flat images have whole blocks in one cell. If the extremes are, so is the rest.
 */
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

/* Memory would lie idle while the adds go on, so they take turns with prefetching. */
static void add(fr_counter *counter, const fr_table *table, const double *weights, int32_t count) {
    int64_t length = counter->stream_count ? ADDS_BETWEEN_PREFETCHES : count;
    for (int64_t done = 0; done < count; done += length) {
        for (int s = 0; s < counter->stream_count; s++) {
            int64_t stride = counter->streams[s].stride;
            for (int64_t at = done * stride; at < (done + length) * stride; at += FR_CACHE_LINE)
                __builtin_prefetch(counter->streams[s].start + at, 0, 2);
        }
        fr_table_add(table, counter->cells + done, weights ? weights + done : NULL,
                     (int32_t)fr_min(length, count - done));
    }
}

static bool seem_to_repeat(const uint32_t *cells, int32_t count) {
    int repeats = 0;
    for (int32_t i = 1; i < count; i += FR_SAMPLE_BLOCK / 8)
        repeats += cells[i] == cells[i - 1];
    return repeats > 1;
}

static int32_t count_block(fr_counter *counter, const fr_table *table, block samples) {
    const fr_histogram_args *args = counter->args;
    const fr_histogram_kernels *kernels = fr_cpu.kernels->histogram;
    int32_t count = samples.count;
    uint32_t *cells = counter->cells;
    counter->stream_count = 0;
    fr_table_layout layout = find_cells(counter, table, &samples);
    bool in_a_run = !args->weights && !counter->has_masks && cells[0] != FR_OUTSIDE;
    for (int32_t probe = 8; probe > 0 && in_a_run; probe--)
        in_a_run = cells[(count - 1) * probe / 8] == cells[0];
    counter->run_length = in_a_run ? FR_SAMPLE_BLOCK : 0;

    for (int32_t a = 0; a < args->axis_count && counter->has_masks; a++)
        drop_missing(counter, &counter->axes[a], &samples);
    drop_missing(counter, &counter->weights, &samples);
    const fr_reader *reader = &counter->weights.values;
    const void *weights =
        args->weights ? read_block(counter, reader, args->sums->dtype, &samples) : NULL;
    bool are_doubles = args->sums->dtype == FR_FLOAT64;
    if (args->skips_nan_weights && are_doubles)
        kernels->drop_nans(cells, weights, count);
    int32_t nans = args->nan_count ? kernels->count_outside(cells, count) : 0;

    if (table->is_roomy && !seem_to_repeat(cells, count))
        layout.copies = 1;
    kernels->aim(cells, count, layout);
    add(counter, table, weights, count);
    if (args->squares) {
        if (!are_doubles)
            weights = fr_read(reader, samples.position, count, FR_FLOAT64, counter->spare);
        fr_table_add_squares(table, cells, weights, count);
    }
    return nans;
}

int64_t fr_count(fr_counter *counter, const fr_table *table, int64_t position, int64_t end) {
    int64_t nans = 0;
    while (position < end) {
        int32_t length = counter->run_length ? counter->run_length : FR_SAMPLE_BLOCK;
        block samples = {.position = position, .count = (int32_t)fr_min(length, end - position)};
        if (!counter->run_length) {
            nans += count_block(counter, table, samples);
        } else if (count_as_a_run(counter, table, samples)) {
            counter->run_length = (int32_t)fr_min(2 * (int64_t)length, LONGEST_RUN);
        } else {
            counter->run_length = length > 2 * FR_SAMPLE_BLOCK ? FR_SAMPLE_BLOCK : 0;
            continue;
        }
        position += samples.count;
    }
    return nans;
}
