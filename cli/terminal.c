#include "terminal.h"

#include <ferrule/ferrule.h>
#include <stdbool.h>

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

int report_failure(void) {
    fflush(stdout);
    fputs("ferrule: ", stderr);
    print_text(stderr, fr_last_error());
    fputc('\n', stderr);
    return 1;
}
