/* Writing to a terminal. */
#ifndef FERRULE_CLI_TERMINAL_H
#define FERRULE_CLI_TERMINAL_H

#include <jansson.h>
#include <stdio.h>

/* Escapes the control characters, which a terminal would obey. Returns how many characters that
 * came to. With no stream, it only counts. */
int print_text(FILE *stream, const char *text);
/* A JSON string. Bytes that are not ASCII become '?' if they are not UTF-8. */
json_t *json_text(const char *text);
/* Consumes the value, which is NULL if memory ran out. Returns an exit status. */
int print_json(json_t *value);
/* Reports Ferrule's last error, and returns an exit status. */
int report_failure(void);

#endif
