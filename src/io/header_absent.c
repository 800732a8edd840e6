/* Stands in for header.c where there is no Jansson. */
#include "io/header.h"

#include "base/error.h"

static fr_status decline(void) {
    return fr_fail(FR_UNSUPPORTED, "this Ferrule was built without Jansson, which files need; "
                                   "install it (libjansson-dev on Debian) and build again");
}

fr_status fr_parse_header(const char *text, size_t length, fr_stored **tensors, size_t *count) {
    (void)text, (void)length, (void)tensors, (void)count;
    return decline();
}

fr_status fr_format_header(const fr_stored *tensors, size_t count, size_t layers, char **text,
                           size_t *length) {
    (void)tensors, (void)count, (void)layers, (void)text, (void)length;
    return decline();
}
