/* Writing to a terminal. */
#ifndef FERRULE_CLI_TERMINAL_H
#define FERRULE_CLI_TERMINAL_H

#include <stdio.h>

/* Escapes the control characters, which a terminal would obey. Returns how many characters that
 * came to. With no stream, it only counts. */
int print_text(FILE *stream, const char *text);
/* Reports Ferrule's last error, and returns an exit status. */
int report_failure(void);

#endif
