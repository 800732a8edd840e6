/* ferrule devices */
#include <ferrule/ferrule.h>

#include "commands.h"
#include "json.h"
#include "terminal.h"

static void print_row(const char *name, const char *prefix, const char *about) {
    int width = print_text(stdout, name);
    printf("%*s%s", width < 10 ? 12 - width : 2, "", prefix);
    print_text(stdout, about);
}

int run_devices(const arguments *given) {
    fr_device *devices[MOST_DEVICES];
    size_t count;
    const char *isa;
    if (fr_devices(devices, MOST_DEVICES, &count) != FR_OK || fr_cpu_isa(&isa) != FR_OK)
        return report_failure();
    count = count < MOST_DEVICES ? count : MOST_DEVICES;
    if (given->json)
        return print_devices_as_json(devices, count, isa);
    for (size_t i = 0; i < count; i++) {
        print_row(fr_device_string(devices[i]), "", fr_device_name(devices[i]));
        printf(i == 0 ? " (%s)\n" : "\n", isa);
    }
    fr_absence absence;
    for (size_t i = 0; fr_absence_at(i, &absence); i++) {
        print_row(absence.is_plugin ? "plug-in" : absence.name, "unavailable: ", absence.reason);
        putchar('\n');
    }
    return 0;
}
