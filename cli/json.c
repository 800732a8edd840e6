#include "json.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Bytes that are not ASCII become '?' if they are not UTF-8. */
static json_t *json_text(const char *text) {
    json_t *string = json_string(text);
    char *copy = string ? NULL : strdup(text);
    for (char *at = copy; at && *at; at++)
        *at = (char)(*at & 0x80 ? '?' : *at);
    string = copy ? json_string(copy) : string;
    free(copy);
    return string;
}

int print_json(json_t *value) {
    int status =
        json_dumpf(value, stdout, JSON_INDENT(1) | JSON_ENSURE_ASCII) != 0 || putchar('\n') < 0;
    if (!value)
        fputs("ferrule: out of memory\n", stderr);
    json_decref(value);
    return status;
}

int print_devices_as_json(fr_device *const *devices, size_t count, const char *isa) {
    json_t *present = json_array(), *absent = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(present,
                              json_pack("{s:s, s:o, s:s*}", "device", fr_device_string(devices[i]),
                                        "name", json_text(fr_device_name(devices[i])),
                                        "instruction_set", i == 0 ? isa : NULL));
    fr_absence absence;
    for (size_t i = 0; fr_absence_at(i, &absence); i++)
        json_array_append_new(absent, json_pack("{s:s, s:o}", "name", absence.name, "reason",
                                                json_text(absence.reason)));
    return print_json(json_pack("{s:o, s:o}", "devices", present, "unavailable", absent));
}

static json_t *describe(const outcome *own) {
    json_t *operations = json_array();
    for (const char *const *operation = own->fallbacks; *operation; operation++)
        json_array_append_new(operations, json_string(*operation));
    return json_pack("{s:s, s:s, s:b, s:o?, s:o}", "name", own->name, "tolerance", own->tolerance,
                     "passed", own->has_passed, "failure",
                     own->has_passed ? NULL : json_text(own->failure), "fallbacks", operations);
}

int print_outcomes_as_json(const outcome *outcomes, size_t count) {
    json_t *devices = json_array();
    int passed = 0;
    for (const outcome *own = outcomes; own < outcomes + count;) {
        json_t *checks = json_array();
        const fr_device *device = own->device;
        for (; own < outcomes + count && own->device == device; own++) {
            json_array_append_new(checks, describe(own));
            passed += own->has_passed;
        }
        json_array_append_new(
            devices, json_pack("{s:s, s:o}", "device", fr_device_string(device), "checks", checks));
    }
    return print_json(json_pack("{s:o, s:i, s:i}", "devices", devices, "passed", passed, "failed",
                                (int)count - passed));
}
