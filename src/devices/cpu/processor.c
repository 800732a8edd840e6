#include "devices/cpu/processor.h"

#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/size.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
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

extern const fr_kernels fr_kernels_portable, fr_kernels_avx2, fr_kernels_avx_vnni,
    fr_kernels_avx512, fr_kernels_avx512_vnni, fr_kernels_avx512_bf16, fr_kernels_amx,
    fr_kernels_neon, fr_kernels_neon_dot, fr_kernels_neon_i8mm;

#ifdef FR_HAS_X86_KERNELS
#define X86(kernels) &(kernels)
#else
#define X86(kernels) NULL
#endif
#ifdef FR_HAS_ARM_KERNELS
#define ARM(kernels) &(kernels)
#else
#define ARM(kernels) NULL
#endif

/* Best first. */
static const struct {
    const char *name;
    unsigned features;
    const fr_kernels *kernels;
} instruction_sets[] = {
    {"amx", AVX2 | AVX512 | AVX512_VNNI | AVX512_BF16 | AMX, X86(fr_kernels_amx)},
    {"avx512_bf16", AVX2 | AVX512 | AVX512_VNNI | AVX512_BF16, X86(fr_kernels_avx512_bf16)},
    {"avx512_vnni", AVX2 | AVX512 | AVX512_VNNI, X86(fr_kernels_avx512_vnni)},
    {"avx512", AVX2 | AVX512, X86(fr_kernels_avx512)},
    {"avx_vnni", AVX2 | AVX_VNNI, X86(fr_kernels_avx_vnni)},
    {"avx2", AVX2, X86(fr_kernels_avx2)},
    {"neon_i8mm", NEON | NEON_DOT | NEON_I8MM, ARM(fr_kernels_neon_i8mm)},
    {"neon_dot", NEON | NEON_DOT, ARM(fr_kernels_neon_dot)},
    {"neon", NEON, ARM(fr_kernels_neon)},
    {"portable", 0, &fr_kernels_portable},
};

/* Their instructions have never run, so they are used only where they are asked for by name. */
enum { UNPROVEN = AMX };

#ifdef __x86_64__
/* Linux gives a process room for the tiles only on request. */
static bool may_use_amx(void) {
    unsigned a, b, c, d;
    const unsigned bf16_tile_and_int8 = 1U << 22 | 1U << 24 | 1U << 25;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (d & bf16_tile_and_int8) != bf16_tile_and_int8)
        return false;
#ifdef __linux__
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    return false;
#endif
}
#endif

/* Those of `wanted` that the processor has. The built-ins also check that the operating system
 * saves the registers. */
static unsigned detect_features(unsigned wanted) {
    unsigned features = 0;
#ifdef __x86_64__
    __builtin_cpu_init();
    unsigned a, b, c, d;
    const bool has_f16c = __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c)
        features |= AVX2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        features |= AVX512;
    if (__builtin_cpu_supports("avx512vnni"))
        features |= AVX512_VNNI;
    if (__get_cpuid_count(7, 0, &a, &b, &c, &d) && a >= 1 &&
        __get_cpuid_count(7, 1, &a, &b, &c, &d))
        features |= (a & 1U << 4 ? AVX_VNNI : 0) | (a & 1U << 5 ? AVX512_BF16 : 0);
    if (wanted & AMX && may_use_amx())
        features |= AMX;
#elif defined(__aarch64__)
    features |= NEON;
#ifdef __linux__
    features |= getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? NEON_DOT : 0;
    features |= getauxval(AT_HWCAP2) & HWCAP2_I8MM ? NEON_I8MM : 0;
#endif
#endif
    return features & wanted;
}

static const fr_kernels *kernels_within(unsigned features, int index) {
    for (size_t i = 0; i < FR_COUNT_OF(instruction_sets); i++)
        if (instruction_sets[i].kernels && !(instruction_sets[i].features & ~features) &&
            index-- == 0)
            return instruction_sets[i].kernels;
    return NULL;
}

const fr_kernels *fr_runnable_kernels(int index) {
    return kernels_within(detect_features(~0U), index);
}

fr_status fr_pick_kernels(const char *limit, const fr_kernels **kernels) {
    if (!limit || !*limit) {
        *kernels = kernels_within(detect_features(~(unsigned)UNPROVEN), 0);
        return FR_OK;
    }
    fr_phrase names = {""};
    for (size_t i = 0; i < FR_COUNT_OF(instruction_sets); i++) {
        if (strcmp(limit, instruction_sets[i].name) == 0) {
            *kernels = kernels_within(detect_features(instruction_sets[i].features), 0);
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
