/* Keeps fallback visible: the mode, the counts and the warnings. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "core/fallback.h"

typedef enum mode { UNKNOWN, WARN, ERROR } mode;

/* The list only grows, at its end, so it needs no lock. */
typedef struct record {
    const char *operation;
    const fr_device *device;
    atomic_int_fast64_t calls;
    atomic_bool has_warned;
    _Atomic(struct record *) next;
} record;

static _Atomic mode current;
static _Atomic(fr_fallback_warner) warn;
static _Atomic(record *) first;

static fr_status parse(const char *name, const char *text, mode *parsed) {
    *parsed = strcmp(text, "warn") == 0 ? WARN : strcmp(text, "error") == 0 ? ERROR : UNKNOWN;
    return *parsed ? FR_OK
                   : fr_fail(FR_ERROR_VALUE, "%s must be 'warn' or 'error', not %s", name,
                             fr_quote(text).text);
}

fr_status fr_set_fallback(const char *name) {
    FR_REQUIRE("set_fallback", name);
    mode parsed;
    FR_TRY(parse("set_fallback: mode", name, &parsed));
    atomic_store(&current, parsed);
    return FR_OK;
}

void fr_set_fallback_warner(fr_fallback_warner warner) {
    atomic_store(&warn, warner);
}

static fr_status find_mode(mode *known) {
    *known = atomic_load(&current);
    const char *setting = *known ? NULL : getenv("FERRULE_FALLBACK");
    return setting && *setting ? parse("FERRULE_FALLBACK", setting, known) : FR_OK;
}

fr_status fr_get_fallback(const char **mode_name) {
    FR_REQUIRE("get_fallback", mode_name);
    mode known;
    FR_TRY(find_mode(&known));
    *mode_name = known == ERROR ? "error" : "warn";
    return FR_OK;
}

fr_status fr_allow_fallback(const fr_device *device) {
    mode known;
    FR_TRY(find_mode(&known));
    if (known == ERROR)
        return fr_fail(FR_UNSUPPORTED,
                       "%s has no kernel for this case, and fallback to the CPU is set to 'error'",
                       device->string);
    return FR_OK;
}

static record *find_record(const char *operation, const fr_device *device) {
    record *fresh = NULL;
    for (_Atomic(record *) *link = &first;;) {
        record *found = atomic_load(link);
        if (!found) {
            if (!fresh && !(fresh = fr_allocate(sizeof *fresh, "a fallback")))
                return NULL;
            *fresh = (record){.operation = operation, .device = device};
            if (atomic_compare_exchange_strong(link, &found, fresh))
                return fresh;
        }
        if (found->device == device && strcmp(found->operation, operation) == 0) {
            fr_free(fresh);
            return found;
        }
        link = &found->next;
    }
}

fr_status fr_log_fallback(const char *operation, const fr_device *device) {
    record *own = find_record(operation, device);
    if (!own)
        return FR_ERROR_MEMORY;
    fr_fallback_warner warner = atomic_load(&warn);
    if (warner && !atomic_exchange(&own->has_warned, true)) {
        char message[256];
        snprintf(message, sizeof message,
                 "%s: %s has no kernel for this case, so the CPU computes it, through copies",
                 operation, device->string);
        if (!warner(message)) {
            atomic_store(&own->has_warned, false);
            return fr_fail(FR_UNSUPPORTED,
                           "%s has no kernel for this case, and fallback was refused",
                           device->string);
        }
    }
    atomic_fetch_add(&own->calls, 1);
    return FR_OK;
}

bool fr_fallback_at(size_t index, fr_fallback *fallback) {
    for (record *own = atomic_load(&first); own; own = atomic_load(&own->next)) {
        *fallback = (fr_fallback){own->operation, own->device, atomic_load(&own->calls)};
        if (fallback->calls > 0 && index-- == 0)
            return true;
    }
    return false;
}
