/* ferrule check: runs the checks, and reports them. */
#include <fnmatch.h>

#include "../commands.h"
#include "../terminal.h"
#include "trial.h"

enum { MOST_FALLBACKS = 4096 };

typedef struct tally {
    int passed, failed, fell_back;
} tally;

/* The operations whose counts have grown since the last call. */
static json_t *new_fallbacks(void) {
    static int64_t seen[MOST_FALLBACKS];
    json_t *operations = json_array();
    fr_fallback found;
    for (size_t i = 0; i < MOST_FALLBACKS && fr_fallback_at(i, &found); i++) {
        if (found.calls > seen[i])
            json_array_append_new(operations, json_string(found.operation));
        seen[i] = found.calls;
    }
    return operations;
}

static void print_outcome(const char *failure, const json_t *operations) {
    printf("%-4s  %s", failure ? "FAIL" : "ok",
           json_array_size(operations) ? "fell back:" : "native");
    for (size_t i = 0; i < json_array_size(operations); i++)
        printf("%s %s", i ? ";" : "", json_string_value(json_array_get(operations, i)));
    if (failure) {
        fputs("\n    ", stdout);
        print_text(stdout, failure);
    }
    putchar('\n');
}

static json_t *run_one(const check *own, fr_device *device, bool prints, tally *counts) {
    /* Before it runs, so that a crash in a plug-in shows where it was. */
    if (prints) {
        printf("  %-22s %-26s ", own->name, own->tolerance);
        fflush(stdout);
    }
    const char *failure = run_trial(own, fr_device_queue(device));
    json_t *operations = new_fallbacks();
    *(failure ? &counts->failed : &counts->passed) += 1;
    counts->fell_back += json_array_size(operations) > 0;
    if (prints)
        print_outcome(failure, operations);
    return json_pack("{s:s, s:s, s:b, s:o?, s:o}", "name", own->name, "tolerance", own->tolerance,
                     "passed", !failure, "failure", failure ? json_text(failure) : NULL,
                     "fallbacks", operations);
}

static bool is_chosen(const check *own, const char *pattern) {
    return !pattern || strstr(own->name, pattern) || fnmatch(pattern, own->name, 0) == 0;
}

static json_t *run_on(fr_device *device, const arguments *given, tally *counts) {
    if (!given->json) {
        printf("%s: ", fr_device_string(device));
        print_text(stdout, fr_device_name(device));
        putchar('\n');
    }
    json_t *results = json_array();
    for (const check *const *table = check_tables; *table; table++)
        for (const check *own = *table; own->name; own++)
            if (is_chosen(own, given->only))
                json_array_append_new(results, run_one(own, device, !given->json, counts));
    return json_pack("{s:s, s:o}", "device", fr_device_string(device), "checks", results);
}

int run_check(const arguments *given) {
    fr_device *devices[MOST_DEVICES];
    size_t count = 1;
    if ((given->operand ? fr_device_parse(given->operand, devices)
                        : fr_devices(devices, MOST_DEVICES, &count)) != FR_OK)
        return report_failure();
    tally counts = {0};
    json_t *results = json_array();
    for (size_t i = 0; i < count && i < MOST_DEVICES; i++)
        json_array_append_new(results, run_on(devices[i], given, &counts));
    json_t *all = json_pack("{s:o, s:i, s:i}", "devices", results, "passed", counts.passed,
                            "failed", counts.failed);
    if (counts.passed + counts.failed == 0) {
        json_decref(all);
        fputs("ferrule: --only matches no check; run without it to see their names\n", stderr);
        return 2;
    }
    if (given->json)
        return print_json(all) || counts.failed > 0;
    json_decref(all);
    printf("%d passed, %d failed; %d used fallback\n", counts.passed, counts.failed,
           counts.fell_back);
    return counts.failed > 0;
}
