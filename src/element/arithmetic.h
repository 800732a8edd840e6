/* The functions that the table of operations uses. It is included once for each type, after these:
 *
 *   KIND       0 for bool, 1 for integers, 2 for floats, 3 for complex numbers
 *   T          the type, or that of a complex number's parts
 *   OF(name)   a name of this type's own
 *   IS_SIGNED, and for integers WRAPPING: an unsigned type at least as wide as T and as int
 *
 * It defines the type OF(value). <math.h>'s functions must take any float type. For complex
 * numbers, the including file goes on to define OF(exp_of) and the others that C's <complex.h> has,
 * and then includes complex_functions.h. */

/* NOLINTBEGIN(bugprone-narrowing-conversions): C widens small integers, and these narrow them back.
 */
#if KIND < 3
typedef T OF(value);

FR_ELEMENT int OF(truth)(T a) {
    return a != 0;
}

FR_ELEMENT int OF(equal)(T a, T b) {
    return a == b;
}

FR_ELEMENT int OF(is_nan)(T a) {
    return !OF(equal)(a, a);
}

FR_ELEMENT T OF(maximum)(T a, T b) {
    T larger = a > b ? a : b;
    return OF(is_nan)(a) ? a : larger;
}

FR_ELEMENT T OF(minimum)(T a, T b) {
    T smaller = a < b ? a : b;
    return OF(is_nan)(a) ? a : smaller;
}

/* In sorted order, which has NaN last. */
FR_ELEMENT int OF(precedes)(T a, T b) {
    return (a < b) | (OF(is_nan)(b) & !OF(is_nan)(a));
}

/* Whether `a` is a new extreme. */
FR_ELEMENT int OF(beats)(T a, T best, int wants_most) {
    return (wants_most ? a > best : a < best) | (OF(is_nan)(a) & !OF(is_nan)(best));
}
#endif

#if KIND == 0

FR_ELEMENT T OF(add)(T a, T b) {
    return a | b;
}

FR_ELEMENT T OF(multiply)(T a, T b) {
    return a & b;
}

#elif KIND < 3

#if KIND == 1
#define WIDENED(a) ((WRAPPING)(a))
#else
#define WIDENED(a) (a)
#endif

FR_ELEMENT T OF(add)(T a, T b) {
    return (T)(WIDENED(a) + WIDENED(b));
}

FR_ELEMENT T OF(subtract)(T a, T b) {
    return (T)(WIDENED(a) - WIDENED(b));
}

FR_ELEMENT T OF(multiply)(T a, T b) {
    return (T)(WIDENED(a) * WIDENED(b));
}

FR_ELEMENT T OF(scale)(T a, T b) {
    return OF(multiply)(a, b);
}
#undef WIDENED

#endif

#if KIND == 1

FR_ELEMENT int OF(is_negative)(T a) {
    return IS_SIGNED && !(a > 0) && a != 0;
}

FR_ELEMENT T OF(shift_left)(T a, T b) {
    return (WRAPPING)b < 8 * sizeof(T) ? (T)((WRAPPING)a << b) : 0;
}

FR_ELEMENT T OF(shift_right)(T a, T b) {
    return (WRAPPING)b < 8 * sizeof(T) ? (T)(a >> b) : (T)-OF(is_negative)(a);
}

/* Rounded down. Dividing by zero gives zero. */
FR_ELEMENT T OF(quotient)(T a, T b) {
#ifdef DIVIDES_IN
    /* A float type that holds these exactly is also exact here, and has vector instructions. */
    const int overflows = IS_SIGNED & (a == (T)((WRAPPING)1 << (8 * sizeof(T) - 1))) & (b == (T)-1);
    const T divisor = ((b == 0) | overflows) ? 1 : b;
    const T found = (T)(WHOLE_PART)floor((DIVIDES_IN)a / (DIVIDES_IN)divisor);
    return b == 0 ? 0 : found;
#else
    if (b == 0 || (IS_SIGNED && b == (T)-1))
        return b == 0 ? 0 : OF(subtract)(0, a);
    return (T)(a / b - ((a % b != 0) & OF(is_negative)(a ^ b)));
#endif
}

FR_ELEMENT T OF(modulo)(T a, T b) {
    T rest = OF(subtract)(a, OF(multiply)(OF(quotient)(a, b), b));
    return b == 0 ? 0 : rest;
}

/* A negative power is truncated. */
FR_ELEMENT T OF(power)(T a, T b) {
    if (OF(is_negative)(b) && a != 1 && a != (T)-1)
        return 0;
    T product = 1;
    for (WRAPPING left = (WRAPPING)b; left; left >>= 1, a = OF(multiply)(a, a))
        product = left & 1 ? OF(multiply)(product, a) : product;
    return product;
}

#elif KIND == 2

/* With the divisor's sign. */
FR_ELEMENT T OF(modulo)(T a, T b) {
    T rest = fmod(a, b);
    return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The floor of the exact quotient, which may lie under that of the rounded one. */
FR_ELEMENT T OF(quotient)(T a, T b) {
    T rounded = a / b, whole = floor(rounded);
    if (whole != rounded || !(fabs(rounded) < INFINITY) || !(fabs(b) < INFINITY))
        return whole;
    T rest = fma(-whole, b, a);
    return rest != 0 && (rest < 0) != (b < 0) ? whole - 1 : whole;
}

#elif KIND == 3

typedef struct OF(value) {
    T re, im;
} OF(value);

FR_ELEMENT OF(value) OF(pair)(T re, T im) {
    OF(value) made = {re, im};
    return made;
}

FR_ELEMENT int OF(truth)(OF(value) a) {
    return (a.re != 0) | (a.im != 0);
}

FR_ELEMENT int OF(equal)(OF(value) a, OF(value) b) {
    return (a.re == b.re) & (a.im == b.im);
}

FR_ELEMENT OF(value) OF(add)(OF(value) a, OF(value) b) {
    return OF(pair)(a.re + b.re, a.im + b.im);
}

FR_ELEMENT OF(value) OF(subtract)(OF(value) a, OF(value) b) {
    return OF(pair)(a.re - b.re, a.im - b.im);
}

FR_ELEMENT OF(value) OF(multiply)(OF(value) a, OF(value) b) {
    return OF(pair)(a.re * b.re + -a.im * b.im, a.re * b.im + a.im * b.re);
}

FR_ELEMENT OF(value) OF(scale)(OF(value) a, T factor) {
    return OF(pair)(a.re * factor, a.im * factor);
}

/* Smith's method, which squares nothing, and so does not overflow on its way. */
FR_ELEMENT OF(value) OF(divide)(OF(value) a, OF(value) b) {
    const int is_wide = fabs(b.re) >= fabs(b.im);
    const T major = is_wide ? b.re : b.im, minor = is_wide ? b.im : b.re;
    const T ratio = minor == 0 ? 0 : minor / major, size = major + minor * ratio;
    const T re = is_wide ? a.re + a.im * ratio : a.re * ratio + a.im;
    const T im = is_wide ? a.im - a.re * ratio : a.im * ratio - a.re;
    return OF(pair)(re / size, im / size);
}

FR_ELEMENT T OF(length)(OF(value) a) {
    const T x = fabs(a.re), y = fabs(a.im), major = x > y ? x : y, minor = x > y ? y : x;
    const T ratio = minor / (major == 0 ? 1 : major), length = major * sqrt(1 + ratio * ratio);
    return ((x == INFINITY) | (y == INFINITY)) ? INFINITY : length;
}

FR_ELEMENT OF(value) OF(direction)(OF(value) a) {
    const T length = OF(length)(a);
    return length == 0 ? OF(pair)(0, 0) : OF(pair)(a.re / length, a.im / length);
}

#endif
/* NOLINTEND(bugprone-narrowing-conversions) */
