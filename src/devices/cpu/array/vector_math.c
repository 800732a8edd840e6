/* They are looked up, not linked, since each release of glibc has more of them. */
#include "devices/cpu/array/vector_math.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "base/operation_facts.h"
#include "devices/cpu/state.h"

static void *functions[FR_OP_END][2];

static void look_up(void) {
    const fr_array_kernels *kernels = fr_cpu.kernels->arrays;
    void *library = kernels->vector_abi ? dlopen("libmvec.so.1", RTLD_NOW | RTLD_LOCAL) : NULL;
    for (int operation = 0; library && operation < FR_OP_END; operation++) {
        const fr_operation_facts *own = &fr_operations[operation];
        for (int is_double = 0; is_double < 2 && own->function; is_double++) {
            char name[48];
            snprintf(name, sizeof name, "_ZGV%cN%d%s_%s%s", kernels->vector_abi,
                     kernels->vector_bytes / (4 << is_double), own->operands == 1 ? "v" : "vv",
                     own->function, is_double ? "" : "f");
            functions[operation][is_double] = dlsym(library, name);
        }
    }
}

void *fr_vector_function(fr_operation operation, fr_dtype dtype) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!fr_operations[operation].function || (dtype != FR_FLOAT32 && dtype != FR_FLOAT64))
        return NULL;
    pthread_once(&once, look_up);
    return functions[operation][dtype == FR_FLOAT64];
}
