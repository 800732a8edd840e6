#include "base/float_mode.h"

#if defined(__x86_64__)
#define MODE_BITS 0xe040U /* of MXCSR: flush to zero, rounding, denormals are zero */
#define READ_CONTROL(word) ((word) = __builtin_ia32_stmxcsr())
#define WRITE_CONTROL(word) __builtin_ia32_ldmxcsr((unsigned)(word))
#elif defined(__aarch64__)
#define MODE_BITS 0x1c80000U /* of FPCR: flush to zero, rounding, flush halves */
#define READ_CONTROL(word) __asm__ volatile("mrs %0, fpcr" : "=r"(word))
#define WRITE_CONTROL(word) __asm__ volatile("msr fpcr, %0" : : "r"(word))
#else
#define MODE_BITS 0U
#define READ_CONTROL(word) ((word) = 0)
#define WRITE_CONTROL(word) ((void)(word))
#endif

fr_float_mode fr_get_float_mode(void) {
    uint64_t control;
    READ_CONTROL(control);
    return control & MODE_BITS;
}

fr_float_mode fr_set_float_mode(fr_float_mode mode) {
    uint64_t control;
    READ_CONTROL(control);
    fr_float_mode earlier = control & MODE_BITS;
    if (earlier != mode)
        WRITE_CONTROL(control ^ earlier ^ mode);
    return earlier;
}
