/* Each command returns its exit status. */
#ifndef FERRULE_CLI_COMMANDS_H
#define FERRULE_CLI_COMMANDS_H

#include <stdbool.h>

typedef struct arguments {
    const char *operand; /* or NULL */
    bool json;
} arguments;

int run_inspect(const arguments *given);

#endif
