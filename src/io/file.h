/* An open safetensors file, from the inside. */
#ifndef FR_IO_FILE_H
#define FR_IO_FILE_H

#include "base/error.h"
#include "io/header.h"

struct fr_file {
    int descriptor;
    fr_phrase path; /* quoted, for messages */
    int64_t data_start;
    fr_stored *tensors; /* in order of name */
    size_t count;
};

/* NULL if there is none. */
const fr_stored *fr_find_stored(const fr_file *file, const char *name);

/* Fails with what errno says. */
fr_status fr_fail_to(const char *verb, const fr_phrase *path);

#endif
