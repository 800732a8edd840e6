/* Stands in for json.c and inspect.c where there is no Jansson. */
#include <stdio.h>

#include "commands.h"
#include "json.h"

static int decline(const char *what) {
    fprintf(stderr,
            "ferrule: %s needs Jansson. Install it (libjansson-dev on Debian), and build or "
            "install Ferrule again.\n",
            what);
    return 1;
}

int print_devices_as_json(fr_device *const *devices, size_t count, const char *isa) {
    (void)devices, (void)count, (void)isa;
    return decline("--json");
}

int print_outcomes_as_json(const outcome *outcomes, size_t count) {
    (void)outcomes, (void)count;
    return decline("--json");
}

int run_inspect(const arguments *given) {
    (void)given;
    return decline("inspect");
}
