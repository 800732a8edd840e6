#include "core/interrupt.h"

#include <ferrule/ferrule.h>
#include <stdatomic.h>
#include <time.h>

enum { MILLISECONDS_BETWEEN_CHECKS = 50 };

static _Atomic(fr_interrupt_check) installed;
static _Thread_local struct watch {
    enum { FORBIDDEN, ALLOWED, INTERRUPTED } state;
    int64_t due; /* 0 until it is first asked */
} watch;

void fr_set_interrupt_check(fr_interrupt_check check) {
    atomic_store(&installed, check);
}

void fr_allow_interrupts(void) {
    watch = (struct watch){ALLOWED, 0};
}

bool fr_end_interrupts(void) {
    const bool was_interrupted = watch.state == INTERRUPTED;
    watch.state = FORBIDDEN;
    return was_interrupted;
}

bool fr_is_interrupted(void) {
    const fr_interrupt_check check = watch.state == ALLOWED ? atomic_load(&installed) : NULL;
    if (!check)
        return watch.state == INTERRUPTED;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    const int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1000000;
    if (watch.due != 0 && now < watch.due)
        return false;
    /* The check may itself call Ferrule. */
    watch.state = FORBIDDEN;
    const bool stops = watch.due != 0 && check();
    watch = (struct watch){stops ? INTERRUPTED : ALLOWED, now + MILLISECONDS_BETWEEN_CHECKS};
    return stops;
}
