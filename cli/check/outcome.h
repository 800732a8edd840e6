/* What came of one check, on one device. */
#ifndef FERRULE_CLI_OUTCOME_H
#define FERRULE_CLI_OUTCOME_H

#include <ferrule/ferrule.h>

enum { MOST_OPERATIONS = 64 };

typedef struct outcome {
    const fr_device *device;
    const char *name, *tolerance;
    bool has_passed;
    char failure[1024];
    const char *fallbacks[MOST_OPERATIONS + 1]; /* the operations, then NULL */
} outcome;

#endif
