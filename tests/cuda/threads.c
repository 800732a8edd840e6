/* Runs a block's threads as coroutines. A warp runs alone until it reaches a barrier, and warps go
 * in either order by turns, so a missing barrier shows. */
#include <setjmp.h>
#include <ucontext.h>

#include "simulator.h"

enum { WARP = 32, MOST_THREADS = 256, STACK_BYTES = 1 << 17, FENCE = 256, JUNK = 0xa5 };
typedef enum state { RUNNABLE, AT_BARRIER, FINISHED } state;

static struct thread {
    jmp_buf resume;
    state state;
    unsigned long long offered;
} threads[MOST_THREADS], *running;
static jmp_buf scheduler;
static const kernel *current;
static void **current_arguments;

static void yield(state next) {
    running->state = next;
    if (!_setjmp(running->resume))
        _longjmp(scheduler, 1);
}

static void barrier(void) {
    yield(AT_BARRIER);
}

static unsigned long long swap(unsigned long long value, int distance) {
    running->offered = value;
    yield(RUNNABLE);
    RULE(distance < WARP && threads[(running - threads) ^ distance].state == RUNNABLE);
    value = threads[(running - threads) ^ distance].offered;
    yield(RUNNABLE);
    return value;
}

static void live(void) {
    for (;;) {
        yield(FINISHED);
        current->call(current_arguments);
    }
}

static void start_thread(void) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    makecontext(&context, live, 0);
    if (!_setjmp(scheduler))
        setcontext(&context);
}

__attribute__((noinline)) static void resume(unsigned index) {
    running = &threads[index];
    current->place->thread = index;
    if (!_setjmp(scheduler))
        _longjmp(running->resume, 1);
}

static void run_warp(unsigned first) {
    for (bool is_busy = true; is_busy;) {
        is_busy = false;
        for (unsigned i = first; i < first + WARP; i++) {
            if (threads[i].state == RUNNABLE)
                resume(i);
            is_busy |= threads[i].state == RUNNABLE;
        }
    }
}

static void run_block(unsigned count, unsigned turn) {
    for (unsigned waiting = count; waiting > 0; turn++) {
        RULE(waiting == count);
        for (unsigned i = 0; i < count; i++)
            threads[i].state = RUNNABLE;
        for (unsigned first = 0; first < count; first += WARP)
            run_warp(turn / 3 % 2 ? count - WARP - first : first);
        waiting = 0;
        for (unsigned i = 0; i < count; i++)
            waiting += threads[i].state == AT_BARRIER;
    }
}

void run_grid(const kernel *own, unsigned blocks, unsigned count, unsigned room_bytes,
              void **arguments) {
    RULE(count == MOST_THREADS);
    if (!current)
        for (running = threads; running < threads + MOST_THREADS; running++)
            start_thread();
    current = own;
    current_arguments = arguments;
    for (unsigned block = blocks; block-- > 0;) {
        *own->place = (grid){0, block, blocks, barrier, swap};
        memset(own->room(), JUNK, room_bytes + FENCE);
        run_block(count, block);
        for (int i = 0; i < FENCE; i++)
            RULE((unsigned char)own->room()[room_bytes + i] == JUNK);
    }
}
