/* The complex functions that C lacks, or rounds needlessly. arithmetic.h says how to include it. */
#if KIND == 3

FR_ELEMENT OF(value) OF(expm1_of)(OF(value) a) {
    if (!(fabs(a.re) < 1 && fabs(a.im) < INFINITY))
        return OF(subtract)(OF(exp_of)(a), OF(pair)(1, 0));
    const T sine = sin(a.im / 2);
    return OF(pair)(expm1(a.re) * cos(a.im) - 2 * sine * sine + 0, exp(a.re) * sin(a.im));
}

FR_ELEMENT OF(value) OF(log1p_of)(OF(value) a) {
    if (!(2 * fabs(a.re) < 1 && 2 * fabs(a.im) < 1))
        return OF(log_of)(OF(pair)(a.re + 1, a.im));
    return OF(pair)(log1p(a.re * (2 + a.re) + a.im * a.im) / 2, atan2(a.im, a.re + 1));
}

FR_ELEMENT OF(value) OF(power)(OF(value) a, OF(value) b) {
    if (b.im != 0 || b.re != floor(b.re) || fabs(b.re) > 100) {
        if (!OF(truth)(a) && b.re > 0)
            return OF(pair)(0, 0);
        return OF(exp_of)(OF(multiply)(b, OF(log_of)(a)));
    }
    OF(value) product = OF(pair)(1, 0);
    for (int left = (int)fabs(b.re); left; left >>= 1, a = OF(multiply)(a, a))
        product = left & 1 ? OF(multiply)(product, a) : product;
    return b.re < 0 ? OF(divide)(OF(pair)(1, 0), product) : product;
}

#endif
