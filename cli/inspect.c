/* ferrule inspect: a table, or JSON. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "commands.h"
#include "json.h"
#include "summary.h"
#include "terminal.h"

/* Longer entries push their own row out, and not the whole table. */
enum { WIDEST_COLUMN = 72 };

typedef struct shape_text {
    char text[FR_MAX_DIMS * 21 + 3];
} shape_text;

static shape_text format_shape(const fr_file_entry *entry) {
    shape_text shape = {"["};
    size_t used = 1;
    for (int axis = 0; axis < entry->ndim; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64,
                                 axis ? ", " : "", entry->shape[axis]);
    shape.text[used] = ']';
    return shape;
}

typedef struct widths {
    int name, type, shape;
} widths;

static void widen(int *width, const char *text) {
    int needed = print_text(NULL, text);
    *width = needed > *width && needed <= WIDEST_COLUMN ? needed : *width;
}

static void print_start(widths columns, const char *name, const char *type, const char *shape) {
    int spare = columns.name - print_text(stdout, name);
    printf("%*s  %-*s  %-*s", spare > 0 ? spare : 0, "", columns.type, type, columns.shape, shape);
}

/* On a logarithmic scale, since the tails are what matter to quantising. */
static void print_bars(const int64_t *counts) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double tallest = 2;
    for (int i = 0; i < SUMMARY_BINS; i++)
        tallest = fmax(tallest, (double)counts[i]);
    for (int i = 0; i < SUMMARY_BINS; i++)
        fputs(counts[i] ? bars[lround(7 * log((double)counts[i]) / log(tallest))] : " ", stdout);
}

static void print_row(widths columns, const fr_file_entry *entry, const summary *found) {
    print_start(columns, entry->name, entry->type, format_shape(entry).text);
    if (!isnan(found->low)) {
        printf("  %10.4g  %10.4g  ", found->low, found->high);
        print_bars(found->counts);
    }
    if (!isnan(found->int8_error))
        printf("  %5.2f%%  %5.2f%%", 100 * found->int8_error, 100 * found->int4_error);
    if (found->nans || found->infinities)
        printf("  %" PRId64 " NaN, %" PRId64 " infinite", found->nans, found->infinities);
    putchar('\n');
}

static int print_table(const fr_file *file) {
    widths columns = {6, 4, 5};
    const fr_file_entry *entry;
    size_t count = 0;
    int64_t values = 0, bytes = 0;
    for (; (entry = fr_file_entry_at(file, count)); count++) {
        widen(&columns.name, entry->name);
        widen(&columns.type, entry->type);
        widen(&columns.shape, format_shape(entry).text);
        values += entry->count;
        bytes += entry->bytes;
    }
    print_start(columns, "Tensor", "Type", "Shape");
    printf("  %10s  %10s  %-*s  %6s  %6s\n", "Least", "Greatest", SUMMARY_BINS, "Histogram (log)",
           "int8", "int4");
    for (size_t i = 0; (entry = fr_file_entry_at(file, i)); i++) {
        summary found;
        if (summarize(file, entry, &found) != FR_OK)
            return report_failure();
        print_row(columns, entry, &found);
    }
    printf("\n%zu tensor%s, %" PRId64 " values, %.1f MB\n", count, count == 1 ? "" : "s", values,
           (double)bytes / 1e6);
    return 0;
}

static json_t *list_of(const int64_t *numbers, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_integer(numbers[i]));
    return list;
}

/* json_real gives NULL for NaN, which "o?" makes null. */
static json_t *describe(const fr_file_entry *entry, const summary *found) {
    return json_pack(
        "{s:s, s:s, s:o, s:I, s:o?, s:o?, s:o?, s:I, s:I, s:o?, s:o?}", "name", entry->name,
        "dtype", entry->type, "shape", list_of(entry->shape, entry->ndim), "bytes",
        (json_int_t)entry->bytes, "min", json_real(found->low), "max", json_real(found->high),
        "histogram", isnan(found->low) ? NULL : list_of(found->counts, SUMMARY_BINS), "nan_count",
        (json_int_t)found->nans, "inf_count", (json_int_t)found->infinities, "int8_error",
        json_real(found->int8_error), "int4_error", json_real(found->int4_error));
}

static int print_descriptions(const fr_file *file) {
    json_t *tensors = json_array();
    const fr_file_entry *entry;
    for (size_t i = 0; (entry = fr_file_entry_at(file, i)); i++) {
        summary found;
        fr_status status = summarize(file, entry, &found);
        if (status != FR_OK || json_array_append_new(tensors, describe(entry, &found)) != 0) {
            json_decref(tensors);
            return status != FR_OK ? report_failure() : print_json(NULL);
        }
    }
    return print_json(json_pack("{s:o}", "tensors", tensors));
}

int run_inspect(const arguments *given) {
    fr_file *file;
    if (fr_file_open(given->operand, &file) != FR_OK)
        return report_failure();
    int status = given->json ? print_descriptions(file) : print_table(file);
    fr_file_close(file);
    return status;
}
