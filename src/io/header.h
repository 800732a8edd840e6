/* A safetensors file is a length of eight bytes, a JSON header that long, and the tensors' bytes.
 * This is the header, and all that needs Jansson. */
#ifndef FR_IO_HEADER_H
#define FR_IO_HEADER_H

#include "io/types.h"

/* Parsed, it can take some tens of times as much. */
enum { FR_MOST_HEADER_BYTES = 16 << 20 };

typedef struct fr_stored {
    fr_file_entry entry;
    const fr_file_type *type;
    int64_t start; /* from the end of the header */
} fr_stored;

/* Gives one allocation, which also holds the names and shapes. Each entry is sound in itself. */
fr_status fr_parse_header(const char *text, size_t length, fr_stored **tensors, size_t *count);
/* Gives an allocation, padded to a multiple of eight bytes. */
fr_status fr_format_header(const fr_stored *tensors, size_t count, size_t layers, char **text,
                           size_t *length);

#endif
