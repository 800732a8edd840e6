#include "devices/cpu/processor.h"

#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/size.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    AVX2 = 1 << 0, /* with FMA */
    AVX_VNNI = 1 << 1,
    AVX512 = 1 << 2, /* F, BW, DQ and VL */
    AVX512_VNNI = 1 << 3,
    AVX512_BF16 = 1 << 4,
    AMX = 1 << 5,
    NEON = 1 << 6,
    NEON_DOT = 1 << 7,
    NEON_I8MM = 1 << 8
};

extern const fr_kernels fr_kernels_portable, fr_kernels_avx2, fr_kernels_avx512,
    fr_kernels_avx512_vnni;

#ifdef FR_HAS_X86_KERNELS
#define X86(kernels) &(kernels)
#else
#define X86(kernels) NULL
#endif

/* Best first. A set with no kernels of its own uses those of its best subset. */
static const struct {
    const char *name;
    unsigned features;
    const fr_kernels *kernels;
} instruction_sets[] = {
    {"amx", AVX2 | AVX512 | AVX512_VNNI | AVX512_BF16 | AMX, NULL},
    {"avx512_bf16", AVX2 | AVX512 | AVX512_VNNI | AVX512_BF16, NULL},
    {"avx512_vnni", AVX2 | AVX512 | AVX512_VNNI, X86(fr_kernels_avx512_vnni)},
    {"avx512", AVX2 | AVX512, X86(fr_kernels_avx512)},
    {"avx_vnni", AVX2 | AVX_VNNI, NULL},
    {"avx2", AVX2, X86(fr_kernels_avx2)},
    {"neon_i8mm", NEON | NEON_DOT | NEON_I8MM, NULL},
    {"neon_dot", NEON | NEON_DOT, NULL},
    {"neon", NEON, NULL},
    {"portable", 0, &fr_kernels_portable},
};

/* Only the features that some kernel needs. The built-ins also check that the operating system
 * saves the registers. */
static unsigned detect_features(void) {
    unsigned features = 0;
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        features |= AVX2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        features |= AVX512;
    if (__builtin_cpu_supports("avx512vnni"))
        features |= AVX512_VNNI;
#endif
    return features;
}

static const fr_kernels *kernels_within(unsigned features, int index) {
    for (size_t i = 0; i < FR_COUNT_OF(instruction_sets); i++)
        if (instruction_sets[i].kernels && !(instruction_sets[i].features & ~features) &&
            index-- == 0)
            return instruction_sets[i].kernels;
    return NULL;
}

const fr_kernels *fr_runnable_kernels(int index) {
    return kernels_within(detect_features(), index);
}

fr_status fr_pick_kernels(const char *limit, const fr_kernels **kernels) {
    if (!limit || !*limit) {
        *kernels = fr_runnable_kernels(0);
        return FR_OK;
    }
    fr_phrase names = {""};
    for (size_t i = 0; i < FR_COUNT_OF(instruction_sets); i++) {
        if (strcmp(limit, instruction_sets[i].name) == 0) {
            *kernels = kernels_within(detect_features() & instruction_sets[i].features, 0);
            return FR_OK;
        }
        fr_phrase_list(&names, instruction_sets[i].name);
    }
    return fr_fail(FR_ERROR_VALUE, "FERRULE_ISA is %s, but must be one of %s", fr_quote(limit).text,
                   names.text);
}

void fr_name_processor(char *name, size_t capacity) {
#ifdef __x86_64__
    unsigned words[13] = {0};
    for (unsigned *part = words, leaf = 0x80000002; part < words + 12; part += 4, leaf++)
        if (!__get_cpuid(leaf, &part[0], &part[1], &part[2], &part[3]))
            return;
    const char *brand = (const char *)words;
    brand += strspn(brand, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ')
        length--;
    if (length > 0)
        snprintf(name, capacity, "%.*s", length, brand);
#else
    (void)name;
    (void)capacity;
#endif
}

int64_t fr_l2_cache_bytes(void) {
    long bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return bytes > 0 ? bytes : 512 << 10;
}
