/* The element-wise operations. The enumerators, the type rules, every device's loops and the Python
 * functions all follow from this table. It only grows, at its end.
 *
 *   X(enumerator, name, operands, result, meanings)
 *
 * A result is of the SAME type as the operands, a TRUTH, or a PART: real where they are complex.
 * Meanings are expressions of the operands a, b and c. Whoever expands them defines these, and
 * includes element/arithmetic.h for the rest:
 *
 *   ON_BOOL(e), ON_INT(e), ON_FLOAT(e), ON_COMPLEX(e)   the value for that kind of type
 *   ON_COSTLY(e)                                        for floats, where it takes many steps
 *   ON_LIBM1(f), ON_LIBM2(f)                            for floats, a function of <math.h>
 *
 * An operation that has a meaning for floats and none for integers takes those as float64. */
#ifndef FERRULE_OPERATIONS_H
#define FERRULE_OPERATIONS_H

#define FR_EXACT(e) ON_BOOL(e) ON_INT(e)
#define FR_ORDERED(e) FR_EXACT(e) ON_FLOAT(e)
#define FR_SIGNED(e) ON_INT(e) ON_FLOAT(e) ON_COMPLEX(e)
#define FR_ANY(e) ON_BOOL(e) FR_SIGNED(e)
#define FR_ANALYTIC(f) ON_LIBM1(f) ON_COMPLEX(OF(f##_of)(a))
#define FR_ROUNDING(f) FR_EXACT(a) ON_FLOAT(f(a))

/* clang-format off */
#define FR_OPERATIONS(X) \
    X(ABS, abs, 1, PART, ON_BOOL(a) ON_INT(a > 0 || !IS_SIGNED ? a : OF(subtract)(0, a)) \
      ON_FLOAT(fabs(a)) ON_COMPLEX(OF(length)(a))) \
    X(ACOS, acos, 1, SAME, FR_ANALYTIC(acos)) \
    X(ACOSH, acosh, 1, SAME, FR_ANALYTIC(acosh)) \
    X(ADD, add, 2, SAME, FR_ANY(OF(add)(a, b))) \
    X(ASIN, asin, 1, SAME, FR_ANALYTIC(asin)) \
    X(ASINH, asinh, 1, SAME, FR_ANALYTIC(asinh)) \
    X(ATAN, atan, 1, SAME, FR_ANALYTIC(atan)) \
    X(ATAN2, atan2, 2, SAME, ON_LIBM2(atan2)) \
    X(ATANH, atanh, 1, SAME, FR_ANALYTIC(atanh)) \
    X(BITWISE_AND, bitwise_and, 2, SAME, FR_EXACT(a & b)) \
    X(BITWISE_INVERT, bitwise_invert, 1, SAME, ON_BOOL(!a) ON_INT(~a)) \
    X(BITWISE_LEFT_SHIFT, bitwise_left_shift, 2, SAME, ON_INT(OF(shift_left)(a, b))) \
    X(BITWISE_OR, bitwise_or, 2, SAME, FR_EXACT(a | b)) \
    X(BITWISE_RIGHT_SHIFT, bitwise_right_shift, 2, SAME, ON_INT(OF(shift_right)(a, b))) \
    X(BITWISE_XOR, bitwise_xor, 2, SAME, FR_EXACT(a ^ b)) \
    X(CEIL, ceil, 1, SAME, FR_ROUNDING(ceil)) \
    X(CLIP, clip, 3, SAME, FR_ORDERED(OF(minimum)(OF(maximum)(a, b), c))) \
    X(CONJ, conj, 1, SAME, FR_ORDERED(a) ON_COMPLEX(OF(pair)(a.re, -a.im))) \
    X(COPYSIGN, copysign, 2, SAME, ON_FLOAT(copysign(a, b))) \
    X(COS, cos, 1, SAME, FR_ANALYTIC(cos)) \
    X(COSH, cosh, 1, SAME, FR_ANALYTIC(cosh)) \
    X(DIVIDE, divide, 2, SAME, ON_FLOAT(a / b) ON_COMPLEX(OF(divide)(a, b))) \
    X(EQUAL, equal, 2, TRUTH, FR_ANY(OF(equal)(a, b))) \
    X(ERF, erf, 1, SAME, ON_LIBM1(erf)) \
    X(ERFC, erfc, 1, SAME, ON_LIBM1(erfc)) \
    X(EXP, exp, 1, SAME, FR_ANALYTIC(exp)) \
    X(EXPM1, expm1, 1, SAME, FR_ANALYTIC(expm1)) \
    X(FLOOR, floor, 1, SAME, FR_ROUNDING(floor)) \
    X(FLOOR_DIVIDE, floor_divide, 2, SAME, ON_INT(OF(quotient)(a, b)) ON_COSTLY(OF(quotient)(a, b))) \
    X(GREATER, greater, 2, TRUTH, FR_ORDERED(a > b)) \
    X(GREATER_EQUAL, greater_equal, 2, TRUTH, FR_ORDERED(a >= b)) \
    X(HYPOT, hypot, 2, SAME, ON_LIBM2(hypot)) \
    X(IMAG, imag, 1, PART, FR_ORDERED(0) ON_COMPLEX(a.im)) \
    X(ISFINITE, isfinite, 1, TRUTH, FR_EXACT(1) ON_FLOAT(fabs(a) < INFINITY) \
      ON_COMPLEX((int)(fabs(a.re) < INFINITY) & (fabs(a.im) < INFINITY))) \
    X(ISINF, isinf, 1, TRUTH, FR_EXACT(0) ON_FLOAT(fabs(a) == INFINITY) \
      ON_COMPLEX((int)(fabs(a.re) == INFINITY) | (fabs(a.im) == INFINITY))) \
    X(ISNAN, isnan, 1, TRUTH, FR_ANY(!OF(equal)(a, a))) \
    X(LESS, less, 2, TRUTH, FR_ORDERED(a < b)) \
    X(LESS_EQUAL, less_equal, 2, TRUTH, FR_ORDERED(a <= b)) \
    X(LOG, log, 1, SAME, FR_ANALYTIC(log)) \
    X(LOG10, log10, 1, SAME, ON_LIBM1(log10) ON_COMPLEX(OF(scale)(OF(log_of)(a), 1 / log((T)10)))) \
    X(LOG1P, log1p, 1, SAME, FR_ANALYTIC(log1p)) \
    X(LOG2, log2, 1, SAME, ON_LIBM1(log2) ON_COMPLEX(OF(scale)(OF(log_of)(a), 1 / log((T)2)))) \
    X(LOGADDEXP, logaddexp, 2, SAME, \
      ON_COSTLY(OF(maximum)(a, b) + log1p(exp(a == b ? 0 : -fabs(a - b))))) \
    X(LOGICAL_AND, logical_and, 2, TRUTH, FR_ANY(OF(truth)(a) & OF(truth)(b))) \
    X(LOGICAL_NOT, logical_not, 1, TRUTH, FR_ANY(!OF(truth)(a))) \
    X(LOGICAL_OR, logical_or, 2, TRUTH, FR_ANY(OF(truth)(a) | OF(truth)(b))) \
    X(LOGICAL_XOR, logical_xor, 2, TRUTH, FR_ANY(OF(truth)(a) ^ OF(truth)(b))) \
    X(MAXIMUM, maximum, 2, SAME, FR_ORDERED(OF(maximum)(a, b))) \
    X(MINIMUM, minimum, 2, SAME, FR_ORDERED(OF(minimum)(a, b))) \
    X(MULTIPLY, multiply, 2, SAME, FR_ANY(OF(multiply)(a, b))) \
    X(MULTIPLY_ADD, multiply_add, 3, SAME, FR_ANY(OF(add)(OF(multiply)(a, b), c))) \
    X(NEGATIVE, negative, 1, SAME, ON_INT(OF(subtract)(0, a)) ON_FLOAT(-a) \
      ON_COMPLEX(OF(pair)(-a.re, -a.im))) \
    X(NEXTAFTER, nextafter, 2, SAME, ON_COSTLY(nextafter(a, b))) \
    X(NOT_EQUAL, not_equal, 2, TRUTH, FR_ANY(!OF(equal)(a, b))) \
    X(POSITIVE, positive, 1, SAME, FR_ANY(a)) \
    X(POW, pow, 2, SAME, ON_INT(OF(power)(a, b)) ON_LIBM2(pow) ON_COMPLEX(OF(power)(a, b))) \
    X(RAMP, ramp, 2, SAME, FR_SIGNED(OF(add)(a, OF(scale)(b, (T)position)))) \
    X(REAL, real, 1, PART, FR_ORDERED(a) ON_COMPLEX(a.re)) \
    X(RECIPROCAL, reciprocal, 1, SAME, ON_FLOAT(1 / a) ON_COMPLEX(OF(divide)(OF(pair)(1, 0), a))) \
    X(REMAINDER, remainder, 2, SAME, ON_INT(OF(modulo)(a, b)) ON_COSTLY(OF(modulo)(a, b))) \
    X(ROUND, round, 1, SAME, FR_ROUNDING(rint) ON_COMPLEX(OF(pair)(rint(a.re), rint(a.im)))) \
    X(SIGN, sign, 1, SAME, ON_BOOL(a) ON_INT(a > 0 ? 1 : a == 0 ? 0 : -1) \
      ON_FLOAT(a > 0 ? 1 : a < 0 ? -1 : a + 0) ON_COMPLEX(OF(direction)(a))) \
    X(SIGNBIT, signbit, 1, TRUTH, FR_EXACT(!(a > 0) & (a != 0)) ON_FLOAT(copysign((T)1, a) < 0)) \
    X(SIN, sin, 1, SAME, FR_ANALYTIC(sin)) \
    X(SINH, sinh, 1, SAME, FR_ANALYTIC(sinh)) \
    X(SQRT, sqrt, 1, SAME, ON_FLOAT(sqrt(a)) ON_COMPLEX(OF(sqrt_of)(a))) \
    X(SQUARE, square, 1, SAME, FR_ANY(OF(multiply)(a, a))) \
    X(SUBTRACT, subtract, 2, SAME, FR_SIGNED(OF(subtract)(a, b))) \
    X(TAN, tan, 1, SAME, FR_ANALYTIC(tan)) \
    X(TANH, tanh, 1, SAME, FR_ANALYTIC(tanh)) \
    X(TRUNC, trunc, 1, SAME, FR_ROUNDING(trunc)) \
    X(WHERE, where, 3, SAME, FR_ANY(OF(truth)(a) ? b : c)) \
    X(HALF_POWER, half_power, 1, SAME, ON_FLOAT(a == -INFINITY ? -a : sqrt(a) + 0))
/* clang-format on */

/* RAMP is a + b * the element's row-major position, for a result that is row-major. WHERE's first
 * operand is bool, whatever the others are. HALF_POWER is pow(a, 0.5), which is not sqrt(a) for -0
 * and -infinity. */
typedef enum fr_operation {
#define FR_ENUMERATE(id, name, operands, result, meanings) FR_OP_##id,
    FR_OPERATIONS(FR_ENUMERATE)
#undef FR_ENUMERATE
        FR_OP_END
} fr_operation;

/* ALL and ANY are the MIN and MAX of bools. ARGMIN and ARGMAX give the first position, and count
 * NaN as the extreme. */
typedef enum fr_reduction { FR_SUM, FR_PROD, FR_MIN, FR_MAX, FR_ARGMIN, FR_ARGMAX } fr_reduction;

typedef enum fr_normalization { FR_SOFTMAX, FR_LOG_SOFTMAX, FR_LAYER_NORM } fr_normalization;

#endif
