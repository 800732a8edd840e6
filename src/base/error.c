#include "base/error.h"

#include <ferrule/ferrule.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_message[FR_MESSAGE_BYTES];

const char *fr_last_error(void) {
    return last_message;
}

fr_status fr_set_error(fr_status status, const char *format, ...) {
    char message[FR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_message, message, strlen(message) + 1);
    return status;
}

static FR_PRINTF(2, 3) void append(fr_phrase *phrase, const char *format, ...) {
    size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

fr_phrase fr_quote(const char *text) {
    fr_phrase phrase = {"'"};
    int i = 0;
    for (; text[i] && i < FR_LONGEST_QUOTE; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c == '\n')
            append(&phrase, "\\n");
        else if (c == '\'' || c == '\\')
            append(&phrase, "\\%c", c);
        else
            append(&phrase, c >= ' ' && c <= '~' ? "%c" : "\\x%02x", c);
    }
    append(&phrase, text[i] ? "'..." : "'");
    return phrase;
}

fr_phrase fr_path_phrase(const char *path) {
    size_t skipped = strlen(path) > FR_LONGEST_QUOTE ? strlen(path) - FR_LONGEST_QUOTE : 0;
    fr_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s%.250s", skipped ? "..." : "",
             fr_quote(path + skipped).text);
    return phrase;
}

fr_phrase fr_shape_phrase(int ndim, const int64_t *shape) {
    fr_phrase phrase = {"["};
    for (int axis = 0; axis < ndim; axis++)
        append(&phrase, "%s%" PRId64, axis ? ", " : "", shape[axis]);
    append(&phrase, "]");
    return phrase;
}

void fr_phrase_list(fr_phrase *list, const char *item) {
    append(list, "%s%s", list->text[0] ? ", " : "", item);
}
