/* ferrule devices */
#include <ferrule/ferrule.h>

#include "commands.h"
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
    json_t *present = json_array(), *absent = json_array();
    for (size_t i = 0; i < count && i < MOST_DEVICES; i++) {
        const char *string = fr_device_string(devices[i]), *name = fr_device_name(devices[i]);
        json_array_append_new(present,
                              json_pack("{s:s, s:o, s:s*}", "device", string, "name",
                                        json_text(name), "instruction_set", i == 0 ? isa : NULL));
        if (!given->json) {
            print_row(string, "", name);
            printf(i == 0 ? " (%s)\n" : "\n", isa);
        }
    }
    fr_absence absence;
    for (size_t i = 0; fr_absence_at(i, &absence); i++) {
        json_array_append_new(absent, json_pack("{s:s, s:o}", "name", absence.name, "reason",
                                                json_text(absence.reason)));
        if (!given->json) {
            print_row(absence.is_plugin ? "plug-in" : absence.name,
                      "unavailable: ", absence.reason);
            putchar('\n');
        }
    }
    json_t *all = json_pack("{s:o, s:o}", "devices", present, "unavailable", absent);
    if (given->json)
        return print_json(all);
    json_decref(all);
    return 0;
}
