/* `ferrule check DEVICE`, for a machine that lacks the Jansson which the command needs. After
 * a further argument, it runs only the checks of the array operations. */
#include <stdio.h>

#include "../../cli/check/trial.h"

int main(int argc, char **argv) {
    fr_device *device;
    if (fr_device_parse(argc > 1 ? argv[1] : "cpu", &device) != FR_OK ||
        fr_set_fallback("error") != FR_OK) {
        puts(fr_last_error());
        return 1;
    }
    int failures = 0;
    for (const check *const *table = check_tables; *table; table++) {
        for (const check *own = *table; own->name; own++) {
            if (argc > 2 && *table != operation_checks)
                continue;
            const char *failure = run_trial(own, fr_device_queue(device));
            printf("%-24s%s\n", own->name, failure ? failure : "ok");
            failures += failure != NULL;
        }
    }
    return failures > 0;
}
