#include "support.h"

#include "devices/cpu/processor.h"
#include "devices/cpu/state.h"

extern const fr_kernels fr_kernels_emulated_avx512, fr_kernels_emulated_avx512_vnni,
    fr_kernels_emulated_amx, fr_kernels_avx_vnni_as_avx512;

const fr_kernels *variant(int index) {
#ifdef FR_TEST_EMULATED
    const fr_kernels *extras[] = {&fr_kernels_emulated_amx, &fr_kernels_emulated_avx512_vnni,
                                  &fr_kernels_emulated_avx512, &fr_kernels_avx_vnni_as_avx512};
    int count = __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vl") ? 4 : 3;
    if (index < count)
        return extras[index];
    index -= count;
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
    /* So that a run under an emulator cannot pass by testing less than it is meant to. */
    const char *expected = getenv("EXPECTED_ISA");
    int failures = expected && strcmp(expected, name) != 0;
    if (failures)
        print_error("The instruction set is %s, not %s\n", name, expected);
    for (int i = 0; variant(i); i++) {
        fr_cpu.kernels = variant(i);
        print_message("Kernels: %s\n", fr_cpu.kernels->name);
        failures += run_group();
    }
    return failures;
}
