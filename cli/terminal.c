#include "terminal.h"

#include <ferrule/ferrule.h>
#include <stdlib.h>
#include <string.h>

int print_text(FILE *stream, const char *text) {
    int width = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        /* In UTF-8, the controls from 0x80 to 0x9f follow 0xc2. */
        bool is_high_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += is_high_control;
        bool is_control = is_high_control || *at < ' ' || *at == 0x7f;
        if (stream)
            fprintf(stream, is_control ? "\\x%02x" : "%c", *at);
        width += is_control ? 4 : (*at & 0xc0) != 0x80;
    }
    return width;
}

json_t *json_text(const char *text) {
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

int report_failure(void) {
    fflush(stdout);
    fputs("ferrule: ", stderr);
    print_text(stderr, fr_last_error());
    fputc('\n', stderr);
    return 1;
}
