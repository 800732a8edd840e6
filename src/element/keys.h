/* Floats as unsigned integers in the same order, with both zeros equal. `sign` is the type's sign
 * bit. The including file defines FR_ELEMENT and uint64_t. */
#ifndef FR_ELEMENT_KEYS_H
#define FR_ELEMENT_KEYS_H

FR_ELEMENT uint64_t fr_key_of_float(uint64_t bits, uint64_t sign) {
    uint64_t negative = 0 - (uint64_t)((bits & sign) != 0); /* a branch would be a coin toss */
    return sign + (((bits & ~sign) ^ negative) - negative);
}

FR_ELEMENT uint64_t fr_float_of_key(uint64_t key, uint64_t sign) {
    return key < sign ? (sign - key) | sign : key - sign;
}

#endif
