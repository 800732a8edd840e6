/* The rest of the vocabulary of src/element, which reads the same in both languages. */

FR_ELEMENT fr_real fr_if_less(fr_real a, fr_real b, fr_real yes, fr_real no) {
    return a < b ? yes : no;
}

FR_ELEMENT fr_real fr_lesser(fr_real a, fr_real b) {
    return a < b ? a : b;
}

FR_ELEMENT fr_real fr_greater(fr_real a, fr_real b) {
    return a > b ? a : b;
}
