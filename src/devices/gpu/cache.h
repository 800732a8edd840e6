/* Compiled programs on disk. Any failure is only a miss. */
#ifndef FR_GPU_CACHE_H
#define FR_GPU_CACHE_H

#include <stddef.h>

/* A key is all that the binary depends on: the compiler, the device, the options and the text. */
typedef struct fr_cache_key {
    const char *compiler, *text;
} fr_cache_key;

/* The caller frees it. NULL on a miss. */
unsigned char *fr_cache_read(fr_cache_key key, size_t *bytes);
void fr_cache_write(fr_cache_key key, const unsigned char *binary, size_t bytes);

#endif
