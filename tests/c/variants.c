#include "support.h"

#include "devices/cpu/processor.h"
#include "devices/cpu/state.h"

extern const fr_kernels fr_kernels_emulated_avx512, fr_kernels_emulated_avx512_vnni;

const fr_kernels *variant(int index) {
#ifdef FR_TEST_EMULATED
    if (index < 2)
        return index ? &fr_kernels_emulated_avx512 : &fr_kernels_emulated_avx512_vnni;
    index -= 2;
#endif
    return fr_runnable_kernels(index);
}

const fr_kernels *portable_variant(void) {
    const fr_kernels *kernels = NULL;
    fr_pick_kernels("portable", &kernels);
    return kernels;
}

int for_each_variant(int (*run_group)(void)) {
    const char *name;
    if (fr_cpu_isa(&name) != FR_OK)
        return 1;
    int failures = 0;
    for (int i = 0; variant(i); i++) {
        fr_cpu.kernels = variant(i);
        print_message("Kernels: %s\n", fr_cpu.kernels->name);
        failures += run_group();
    }
    return failures;
}
