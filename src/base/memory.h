/* Host memory. Every allocation in the library goes through here. */
#ifndef FR_BASE_MEMORY_H
#define FR_BASE_MEMORY_H

#include <ferrule/plugin.h>

/* Uninitialised and aligned to a cache line. Returns NULL after recording an FR_ERROR_MEMORY
 * message that says what it was for. */
void *fr_allocate(size_t bytes, const char *purpose);
void fr_free(void *memory);

/* As fr_host describes them. */
fr_status fr_borrow_scratch(size_t bytes, void **memory);
void fr_return_scratch(void *memory);

#endif
