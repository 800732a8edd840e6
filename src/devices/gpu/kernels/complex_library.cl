/* What C's <complex.h> gives the CPU. The inverse functions follow Kahan's "Branch cuts for complex
 * elementary functions". */
#if KIND == 3

/* A zero keeps its sign, even beside an infinity. */
FR_ELEMENT T times(T factor, T other) {
    return factor == 0 ? factor * copysign((T)1, other) : factor * other;
}

FR_ELEMENT V turned_left(V a) {
    return OF(pair)(-a.im, a.re);
}

FR_ELEMENT V turned_right(V a) {
    return OF(pair)(a.im, -a.re);
}

OUT_OF_LINE V OF(exp_of)(V a) {
    const T size = exp(a.re), angle = a.re == -INFINITY && !(fabs(a.im) < INFINITY) ? 0 : a.im;
    return OF(pair)(size * cos(angle), times(sin(angle), size));
}

OUT_OF_LINE V OF(log_of)(V a) {
    const T x = fmax(fabs(a.re), fabs(a.im)), y = fmin(fabs(a.re), fabs(a.im)),
            length = OF(length)(a);
    const T size = 2 * length > 1 && length < 2 ? log1p((x - 1) * (x + 1) + y * y) / 2
                   : length == INFINITY         ? log(OF(length)(OF(scale)(a, (T)0.5F))) + log((T)2)
                                                : log(length);
    return OF(pair)(size, atan2(a.im, a.re));
}

OUT_OF_LINE V OF(sqrt_of)(V a) {
    if (fabs(a.im) == INFINITY || !OF(truth)(a))
        return OF(pair)(fabs(a.im), a.im);
    const T root = OF(length)(a) > 1
                       ? 2 * sqrt((fabs(a.re) / 4 + OF(length)(OF(scale)(a, (T)0.25F))) / 2)
                       : sqrt(2 * (fabs(a.re) + OF(length)(a))) / 2;
    const T other = fabs(a.im) / (2 * root);
    return a.re < 0 ? OF(pair)(other, copysign(root, a.im)) : OF(pair)(root, copysign(other, a.im));
}

OUT_OF_LINE V hyperbolic(V a, bool is_cosine) {
    const T odd = sinh(a.re), even = cosh(a.re), sine = sin(a.im), cosine = cos(a.im);
    return is_cosine ? OF(pair)(even * cosine, sine == 0 ? times(sine, odd) : times(odd, sine))
                     : OF(pair)(times(odd, cosine), times(sine, even));
}

OUT_OF_LINE V OF(tanh_of)(V a) {
    const T tangent = tan(a.im), slope = 1 + tangent * tangent, odd = sinh(a.re),
            even = sqrt(1 + odd * odd);
    if (fabs(a.re) > 22)
        return OF(pair)(copysign((T)1, a.re),
                        fabs(a.im) < INFINITY ? 4 * tangent / slope * exp(-2 * fabs(a.re)) : 0);
    const T divisor = 1 + slope * odd * odd;
    return OF(pair)(odd == 0 ? odd : slope * even * odd / divisor,
                    tangent == 0 ? tangent : tangent / divisor);
}

OUT_OF_LINE V arc(V a, bool is_cosine) {
    const V under = OF(sqrt_of)(OF(pair)(1 - a.re, -a.im)),
            over = OF(sqrt_of)(OF(pair)(1 + a.re, a.im));
    const T height = asinh(times(over.im, under.re) - times(under.im, over.re));
    return is_cosine ? OF(pair)(2 * atan2(under.re, over.re), -height)
                     : OF(pair)(atan2(a.re, times(under.re, over.re) - under.im * over.im), height);
}

OUT_OF_LINE V OF(atanh_of)(V a) {
    const T x = fabs(a.re), distance = OF(length)(OF(pair)(1 - x, a.im));
    const T size = distance == INFINITY ? 0 : log1p(x / distance / distance * 4) / 4;
    const T shrink = fmax(distance, (T)1);
    const T angle =
        distance == INFINITY
            ? copysign(acos((T)0), a.im)
            : atan2(a.im / shrink * 2, (1 - x) / shrink * (1 + x) - a.im / shrink * a.im) / 2;
    return OF(pair)(copysign(size, a.re), angle);
}

FR_ELEMENT V OF(acosh_of)(V a) {
    const V angle = arc(a, true);
    return OF(pair)(fabs(angle.im), copysign(angle.re, a.im));
}

#define acos_of_of_value(a) arc(a, true)
#define asin_of_of_value(a) arc(a, false)
#define asinh_of_of_value(a) turned_right(arc(turned_left(a), false))
#define atan_of_of_value(a) turned_right(OF(atanh_of)(turned_left(a)))
#define cosh_of_of_value(a) hyperbolic(a, true)
#define sinh_of_of_value(a) hyperbolic(a, false)
#define cos_of_of_value(a) hyperbolic(turned_left(a), true)
#define sin_of_of_value(a) turned_right(hyperbolic(turned_left(a), false))
#define tan_of_of_value(a) turned_right(OF(tanh_of)(turned_left(a)))
#endif
