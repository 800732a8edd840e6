/* Reads a caller's options, which may be NULL, or from an older or newer header. */
#ifndef FR_OPS_OPTIONS_H
#define FR_OPS_OPTIONS_H

#include "base/error.h"
#include "base/size.h"

static inline fr_status fr_read_options(const char *operation, const void *given, void *known,
                                        size_t size) {
    if (given && *(const size_t *)given == 0)
        return fr_fail(FR_ERROR_VALUE, "%s: options must start from FR_OPTIONS", operation);
    fr_read_sized(known, size, given ? given : &(size_t){0});
    return FR_OK;
}

#define FR_READ_OPTIONS(operation, given, known) \
    fr_read_options(operation, given, known, sizeof *(known))

#endif
