/* The per-thread error message, and helpers that put values into one. */
#ifndef FR_BASE_ERROR_H
#define FR_BASE_ERROR_H

#include <ferrule/plugin.h>

enum { FR_MESSAGE_BYTES = 768, FR_LONGEST_QUOTE = 60 };

/* Records the message and returns `status`. The arguments may include the current message. */
fr_status fr_set_error(fr_status status, const char *format, ...) FR_PRINTF(2, 3);
/* The same, in a form that lets compilers and analysers see the result. */
#define fr_fail(status, ...) (fr_set_error(status, __VA_ARGS__), (status))

#define FR_TRY(call)               \
    do {                           \
        fr_status tried_ = (call); \
        if (tried_ != FR_OK)       \
            return tried_;         \
    } while (0)

#define FR_REQUIRE(operation, pointer)                                                      \
    do {                                                                                    \
        if (!(pointer))                                                                     \
            return fr_fail(FR_ERROR_VALUE, "%s: %s must not be NULL", operation, #pointer); \
    } while (0)

/* Part of a message. It is returned by value, so that `fr_quote(s).text` can be an argument. */
typedef struct fr_phrase {
    char text[256];
} fr_phrase;

/* A user's text in quotes, shortened, with everything but printable ASCII escaped. */
fr_phrase fr_quote(const char *text);
/* The same, but a long path keeps its end, which says the most. */
fr_phrase fr_path_phrase(const char *path);
/* "[3072, 768]" */
fr_phrase fr_shape_phrase(int ndim, const int64_t *shape);
/* Adds `item` to a list separated by commas. */
void fr_phrase_list(fr_phrase *list, const char *item);

#endif
