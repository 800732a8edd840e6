/* The linker routes the library's allocations through here. */
#include <stdlib.h>

#include "draw.h"

enum { MOST_BYTES = 1 << 20 };

_Atomic int allocations_left = -1;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(malloc) __real_malloc, __wrap_malloc;

void *__wrap_malloc(size_t bytes) {
    const bool fails = allocations_left >= 0 && allocations_left-- == 0;
    return fails || bytes > MOST_BYTES ? NULL : __real_malloc(bytes);
}
/* NOLINTEND(bugprone-reserved-identifier) */
