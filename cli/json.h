/* The --json forms. Each returns an exit status. Without Jansson, absent.c stands in. */
#ifndef FERRULE_CLI_JSON_H
#define FERRULE_CLI_JSON_H

#include "check/outcome.h"

int print_devices_as_json(fr_device *const *devices, size_t count, const char *isa);
int print_outcomes_as_json(const outcome *outcomes, size_t count);

/* Consumes the value, which is NULL if memory ran out. */
struct json_t;
int print_json(struct json_t *value);

#endif
