/* The grammar of device strings. */
#ifndef FR_CORE_DEVICE_STRING_H
#define FR_CORE_DEVICE_STRING_H

#include <ferrule/plugin.h>

/* How much of the start of `text` is a type: a letter or underscore, then those or digits. */
size_t fr_type_length(const char *text);

/* Splits "type" or "type:index". */
fr_status fr_split_device_string(const char *text, size_t *type_length, int64_t *index);

#endif
