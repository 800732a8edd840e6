/* ferrule check: runs the checks, and reports them. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "../commands.h"
#include "../json.h"
#include "../terminal.h"
#include "trial.h"

enum { MOST_FALLBACKS = 4096 };

/* The operations whose counts have grown since the last call. */
static void note_fallbacks(outcome *result) {
    static int64_t seen[MOST_FALLBACKS];
    fr_fallback found;
    for (size_t i = 0, noted = 0; i < MOST_FALLBACKS && fr_fallback_at(i, &found); i++) {
        if (found.calls > seen[i] && noted < MOST_OPERATIONS)
            result->fallbacks[noted++] = found.operation;
        seen[i] = found.calls;
    }
}

static void print_outcome(const outcome *own) {
    printf("%-4s  %s", own->has_passed ? "ok" : "FAIL",
           own->fallbacks[0] ? "fell back:" : "native");
    for (size_t i = 0; own->fallbacks[i]; i++)
        printf("%s %s", i ? ";" : "", own->fallbacks[i]);
    if (!own->has_passed) {
        fputs("\n    ", stdout);
        print_text(stdout, own->failure);
    }
    putchar('\n');
}

static void run_one(const check *own, fr_device *device, bool prints, outcome *result) {
    /* Before it runs, so that a crash in a plug-in shows where it was. */
    if (prints) {
        printf("  %-22s %-26s ", own->name, own->tolerance);
        fflush(stdout);
    }
    const char *failure = run_trial(own, fr_device_queue(device));
    *result = (outcome){device, own->name, own->tolerance, .has_passed = !failure};
    snprintf(result->failure, sizeof result->failure, "%s", failure ? failure : "");
    note_fallbacks(result);
    if (prints)
        print_outcome(result);
}

/* The chosen checks in order, then NULL. */
static const check *chosen_at(size_t index, const char *pattern) {
    for (const check *const *table = check_tables; *table; table++)
        for (const check *own = *table; own->name; own++)
            if ((!pattern || strstr(own->name, pattern) || fnmatch(pattern, own->name, 0) == 0) &&
                index-- == 0)
                return own;
    return NULL;
}

static int run_all(fr_device *const *devices, size_t device_count, size_t each,
                   const arguments *given, outcome *outcomes) {
    size_t count = 0, failed = 0, fell_back = 0;
    for (size_t d = 0; d < device_count; d++) {
        if (!given->json) {
            printf("%s: ", fr_device_string(devices[d]));
            print_text(stdout, fr_device_name(devices[d]));
            putchar('\n');
        }
        for (size_t i = 0; i < each; i++, count++) {
            run_one(chosen_at(i, given->only), devices[d], !given->json, &outcomes[count]);
            failed += !outcomes[count].has_passed;
            fell_back += outcomes[count].fallbacks[0] != NULL;
        }
    }
    if (given->json)
        return print_outcomes_as_json(outcomes, count) || failed > 0;
    printf("%zu passed, %zu failed; %zu used fallback\n", count - failed, failed, fell_back);
    return failed > 0;
}

int run_check(const arguments *given) {
    fr_device *devices[MOST_DEVICES];
    size_t count = 1, each = 0;
    if ((given->operand ? fr_device_parse(given->operand, devices)
                        : fr_devices(devices, MOST_DEVICES, &count)) != FR_OK)
        return report_failure();
    while (chosen_at(each, given->only))
        each++;
    if (each == 0) {
        fputs("ferrule: --only matches no check; run without it to see their names\n", stderr);
        return 2;
    }
    count = count < MOST_DEVICES ? count : MOST_DEVICES;
    outcome *outcomes = calloc(count * each, sizeof *outcomes);
    const int status = outcomes ? run_all(devices, count, each, given, outcomes) : 1;
    if (!outcomes)
        fputs("ferrule: out of memory\n", stderr);
    free(outcomes);
    return status;
}
