/* Floats as unsigned integers in the same order, with both zeros equal. `sign` is the type's sign
 * bit. The including file defines FR_ELEMENT and uint64_t. */
#ifndef FR_ELEMENT_KEYS_H
#define FR_ELEMENT_KEYS_H

FR_ELEMENT uint64_t fr_key_of_float(uint64_t bits, uint64_t sign) {
    return bits & sign ? sign - (bits ^ sign) : sign + bits;
}

FR_ELEMENT uint64_t fr_float_of_key(uint64_t key, uint64_t sign) {
    return key < sign ? (sign - key) | sign : key - sign;
}

#endif
