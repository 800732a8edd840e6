/* A thread's rounding mode, and whether it flushes subnormals to zero. Other libraries change
 * these: torch.set_flush_denormal does, and so does loading code built with fast-math. */
#ifndef FR_BASE_FLOAT_MODE_H
#define FR_BASE_FLOAT_MODE_H

#include <stdint.h>

/* Zero is IEEE 754's default. */
typedef uint64_t fr_float_mode;

fr_float_mode fr_get_float_mode(void);
/* Returns the mode that it replaced. */
fr_float_mode fr_set_float_mode(fr_float_mode mode);

static inline void fr_restore_float_mode(const fr_float_mode *mode) {
    fr_set_float_mode(*mode);
}

/* Until the end of the enclosing block. */
#define FR_USE_FLOAT_MODE(mode)                                                                 \
    const fr_float_mode earlier_mode_ __attribute__((cleanup(fr_restore_float_mode), unused)) = \
        fr_set_float_mode(mode)
#define FR_USE_IEEE_FLOATS() FR_USE_FLOAT_MODE(0)

#endif
