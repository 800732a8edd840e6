#include "base/memory.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/size.h"

enum { HUGE_PAGE = 2 << 20, MOST_SCRATCH_KEPT = 64 << 20 };

/* Streaming through megabytes misses the TLB less on huge pages. Only whole ones are asked for, so
 * the block costs no more memory. */
static void prefer_huge_pages(char *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    size_t lead = -(uintptr_t)memory % HUGE_PAGE;
    if (bytes >= lead + HUGE_PAGE)
        madvise(memory + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#else
    (void)memory;
    (void)bytes;
#endif
}

/* Aligned by hand, since glibc's aligned_alloc bypasses its per-thread cache. The byte before the
 * result says how far back the block starts. */
void *fr_allocate(size_t bytes, const char *purpose) {
    if (bytes > PTRDIFF_MAX - FR_CACHE_LINE) {
        fr_set_error(FR_ERROR_MEMORY, "%s needs more memory than can be addressed", purpose);
        return NULL;
    }
    char *block = malloc(bytes + FR_CACHE_LINE);
    if (!block) {
        fr_set_error(FR_ERROR_MEMORY, "out of memory: %s needs %zu bytes", purpose, bytes);
        return NULL;
    }
    size_t lead = FR_CACHE_LINE - (uintptr_t)block % FR_CACHE_LINE;
    block[lead - 1] = (char)lead;
    prefer_huge_pages(block + lead, bytes);
    return block + lead;
}

void fr_free(void *memory) {
    char *aligned = memory;
    if (aligned)
        free(aligned - aligned[-1]);
}

/* Each thread keeps one block between calls. A loan takes it out of the thread's slot, so a nested
 * loan simply allocates. */
typedef struct scratch {
    size_t capacity;
    _Alignas(FR_CACHE_LINE) char memory[];
} scratch;

static pthread_key_t kept_scratch;
static bool can_keep_scratch;

__attribute__((constructor)) static void create_scratch_slot(void) {
    can_keep_scratch = pthread_key_create(&kept_scratch, fr_free) == 0;
}

static scratch *take_kept_scratch(void) {
    scratch *block = can_keep_scratch ? pthread_getspecific(kept_scratch) : NULL;
    if (block)
        pthread_setspecific(kept_scratch, NULL);
    return block;
}

fr_status fr_borrow_scratch(size_t bytes, void **memory) {
    scratch *block = take_kept_scratch();
    if (!block || block->capacity < bytes) {
        fr_free(block);
        block = fr_allocate(fr_size_add(sizeof *block, bytes), "working space");
        if (!block)
            return FR_ERROR_MEMORY;
        block->capacity = bytes;
    }
    *memory = block->memory;
    return FR_OK;
}

void fr_return_scratch(void *memory) {
    scratch *block = (scratch *)((char *)memory - offsetof(scratch, memory));
    fr_free(take_kept_scratch());
    if (block->capacity > MOST_SCRATCH_KEPT || !can_keep_scratch ||
        pthread_setspecific(kept_scratch, block) != 0)
        fr_free(block);
}
