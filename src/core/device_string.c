#include "core/device_string.h"

#include <stdbool.h>
#include <string.h>

#include "base/error.h"

#define DIGITS "0123456789"

size_t fr_type_length(const char *text) {
    if (strspn(text, DIGITS) > 0)
        return 0;
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS);
}

static bool is_index(const char *text) {
    size_t digits = strspn(text, DIGITS);
    return digits > 0 && !text[digits] && (text[0] != '0' || digits == 1);
}

fr_status fr_split_device_string(const char *text, size_t *type_length, int64_t *index) {
    if (!*text)
        return fr_fail(FR_ERROR_VALUE, "the device string must not be empty");
    *type_length = fr_type_length(text);
    *index = 0;
    const char *rest = text + *type_length;
    if (*type_length == 0 || (*rest && (*rest != ':' || !is_index(rest + 1))))
        return fr_fail(FR_ERROR_VALUE,
                       "invalid device string %s: expected a type such as 'cpu', or a type and an "
                       "index such as 'cuda:1'",
                       fr_quote(text).text);
    for (const char *digit = *rest ? rest + 1 : rest; *digit; digit++) {
        *index = *index * 10 + (*digit - '0');
        if (*index > INT32_MAX)
            return fr_fail(FR_ERROR_VALUE,
                           "the index in device string %s cannot be parsed: it is over %d",
                           fr_quote(text).text, INT32_MAX);
    }
    return FR_OK;
}
