/* Each command returns its exit status. */
#ifndef FERRULE_CLI_COMMANDS_H
#define FERRULE_CLI_COMMANDS_H

#include <stdbool.h>

enum { MOST_DEVICES = 1024 };

typedef struct arguments {
    const char *operand; /* or NULL */
    const char *only;    /* or NULL */
    bool json;
} arguments;

int run_devices(const arguments *given);
int run_check(const arguments *given);
int run_inspect(const arguments *given);

#endif
