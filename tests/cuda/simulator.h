/* A CUDA machine on the CPU, for testing the plug-in without a GPU.
 *
 * It is as awkward as the documentation allows. A stream does nothing until something waits for it,
 * host memory is read as late as if it were pinned, new memory holds junk, and an allocation ends
 * at a page that faults. A call that breaks a rule aborts. */
#ifndef SIMULATOR_H
#define SIMULATOR_H

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RULE(condition)    \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "simulator: %s needs %s\n", __func__, #condition), abort()))

/* SIMULATED_<name>, or the default. */
long setting(const char *name, long fallback);

/* The device of the calling thread's context. */
int current_device(void);

/* Adds work to a stream. `arguments` is copied. */
void enqueue(CUstream stream, void (*run)(void *), const void *arguments, size_t bytes);

/* What a kernel's library and the simulator share. */
typedef struct grid {
    unsigned thread, block, blocks;
    void (*barrier)(void);
    unsigned long long (*swap)(unsigned long long value, int distance);
} grid;

typedef struct kernel {
    int arguments;
    size_t first_bytes; /* the others are pointers */
    void (*call)(void **arguments);
    char *(*room)(void);
    grid *place;
    int most_room;
} kernel;

void run_grid(const kernel *own, unsigned blocks, unsigned count, unsigned room_bytes,
              void **arguments);

#endif
