/* NVRTC, which needs no driver. */
#ifndef FR_CUDA_COMPILER_H
#define FR_CUDA_COMPILER_H

#include "devices/cuda/libraries.h"

/* What every device has in common, and the kernels are compiled for. */
#define FR_CU_LIMITS \
    { .side = 16, .lanes = 1, .has_doubles = true, .has_wide_atomics = true }

typedef struct fr_cu_compiler {
    char architecture[48]; /* as an option */
    bool gives_ptx;        /* for a device that is newer than NVRTC, whose driver does the rest */
    char identity[192];    /* all that a binary depends on, but its text */
} fr_cu_compiler;

fr_status fr_cu_choose_compiler(int architecture, fr_cu_compiler *compiler);

typedef struct fr_cu_binary {
    char *image, *log; /* the caller frees both, even after a failure */
    size_t bytes;
} fr_cu_binary;

/* The log has each kernel's registers and spills. */
fr_status fr_cu_compile(const fr_cu_compiler *compiler, const char *name, const char *text,
                        fr_cu_binary *binary);

#endif
