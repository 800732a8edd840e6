/* The element types of safetensors. */
#ifndef FR_IO_TYPES_H
#define FR_IO_TYPES_H

#include <ferrule/ferrule.h>

/* Which of a small float's codes are not finite. */
typedef enum fr_specials {
    FR_NO_SPECIALS,
    FR_IEEE_SPECIALS,
    FR_ALL_ONES_IS_NAN,
    FR_MINUS_ZERO_IS_NAN
} fr_specials;

typedef struct fr_file_type {
    const char *name;
    fr_dtype dtype; /* as in fr_file_entry */
    int bits;
    /* Only for floats that are widened. */
    int exponent_bits, bias;
    fr_specials specials;
} fr_file_type;

/* NULL if there is none. */
const fr_file_type *fr_file_type_named(const char *name);
const fr_file_type *fr_file_type_of(fr_dtype dtype);

/* Widens `count` small floats, from the one at index `first` of `bytes`. */
void fr_widen_floats(const fr_file_type *type, const uint8_t *bytes, int64_t first, int64_t count,
                     float *values);

#endif
