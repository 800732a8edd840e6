/* The activations, each within 2e-6 (absolute or relative) of its true value, with NaN passed on.
 *
 * They have no branches, so one text serves any vector width and any device. The including file
 * defines the vocabulary first:
 *
 *   FR_ELEMENT                  how a function is declared
 *   fr_real, fr_bits            floats, and their bits as unsigned integers; + - * / & | << work
 *   fr_splat(c)                 a float as an fr_real
 *   fr_fma(a, b, c)             a * b + c, fused if the device can
 *   fr_lesser(a, b)             a < b ? a : b   (so a NaN in b comes through)
 *   fr_greater(a, b)            a > b ? a : b   (likewise)
 *   fr_if_less(a, b, yes, no)   a < b ? yes : no
 *   fr_to_bits, fr_from_bits    bit casts */
#ifndef FR_ELEMENT_ACTIVATION_H
#define FR_ELEMENT_ACTIVATION_H

FR_ELEMENT fr_real fr_abs(fr_real v) {
    return fr_from_bits(fr_to_bits(v) & 0x7fffffffU);
}

FR_ELEMENT fr_real fr_clamp(fr_real v, float low, float high) {
    return fr_lesser(fr_splat(high), fr_greater(fr_splat(low), v));
}

FR_ELEMENT fr_real fr_horner(fr_real sum, fr_real v, float coefficient) {
    return fr_fma(sum, v, fr_splat(coefficient));
}

/* e^v = 2 * half_scale * (1 + excess), for v in [-86, 89]. Halving the scale keeps it finite at
 * the top of that range. */
typedef struct fr_exponential {
    fr_real half_scale;
    fr_real excess;
} fr_exponential;

FR_ELEMENT fr_exponential fr_split_exp(fr_real v) {
    /* Adding 1.5 * 2^23 rounds to an integer, left in the low bits; 126 is the exponent's bias. */
    const float rounder = 12582912.0F + 126.0F;
    fr_real shifted = fr_fma(v, fr_splat(1.44269504F), fr_splat(rounder));
    fr_real n = shifted - rounder;
    /* ln 2 in two parts; the first is short enough for its product to be exact. */
    fr_real r = fr_fma(n, fr_splat(2.12194440e-4F), fr_fma(n, fr_splat(-0.693359375F), v));
    fr_real p = fr_horner(fr_splat(0.00833807606F), r, 0.0418727174F);
    p = fr_horner(fr_horner(p, r, 0.166668311F), r, 0.49999401F);
    fr_exponential parts;
    parts.half_scale = fr_from_bits(fr_to_bits(shifted) << 23);
    parts.excess = fr_fma(p, r * r, r);
    return parts;
}

/* e^v / 2, which stops falling at v = -86. */
FR_ELEMENT fr_real fr_half_exp(fr_real v) {
    fr_exponential e = fr_split_exp(fr_clamp(v, -86.0F, 89.0F));
    return fr_fma(e.half_scale, e.excess, e.half_scale);
}

FR_ELEMENT fr_real fr_exp(fr_real v) {
    return fr_if_less(v, fr_splat(-86.0F), fr_splat(0.0F), fr_half_exp(v) * 2.0F);
}

/* e^v - 1 for v <= 0, keeping its relative accuracy near zero. */
FR_ELEMENT fr_real fr_expm1_of_negative(fr_real v) {
    fr_exponential e = fr_split_exp(fr_clamp(v, -20.0F, 0.0F));
    fr_real scale = e.half_scale * 2.0F;
    return fr_fma(scale, e.excess, scale - 1.0F);
}

/* v * sigmoid(gate) */
FR_ELEMENT fr_real fr_gated(fr_real v, fr_real gate) {
    return v / fr_fma(fr_half_exp(-gate), fr_splat(2.0F), fr_splat(1.0F));
}

FR_ELEMENT fr_real fr_tanh(fr_real v) {
    fr_real e = fr_expm1_of_negative(fr_abs(v) * -2.0F);
    fr_real magnitude = fr_abs(e / (e + 2.0F));
    return fr_from_bits(fr_to_bits(magnitude) | (fr_to_bits(v) & 0x80000000U));
}

/* gelu(v) = relu(v) - |v| * Phi(-|v|). The 16th root of that normal tail is so smooth that a
 * minimax quintic gives the result within 1e-6, with no exponential and no division. */
FR_ELEMENT fr_real fr_gelu(fr_real v) {
    fr_real a = fr_lesser(fr_splat(7.0F), fr_abs(v));
    fr_real tail = fr_horner(fr_splat(-4.46283884e-5F), a, 6.85470819e-4F);
    tail = fr_horner(fr_horner(tail, a, -1.37775182e-3F), a, -0.0177894514F);
    tail = fr_horner(fr_horner(tail, a, -0.0477683507F), a, 0.957603753F);
    tail = tail * tail;
    tail = tail * tail;
    tail = tail * tail;
    return fr_fma(-a, tail * tail, fr_greater(fr_splat(0.0F), v));
}

/* (1 + tanh(u)) / 2 = sigmoid(2u) */
FR_ELEMENT fr_real fr_gelu_tanh(fr_real v) {
    return fr_gated(v, v * fr_horner(v * v, fr_splat(0.0713548163F), 1.59576912F));
}

/* With e = e^v, tanh(log(1 + e)) = n / (n + 2), where n = e * (e + 2). */
FR_ELEMENT fr_real fr_mish(fr_real v) {
    fr_real e = fr_exp(fr_lesser(fr_splat(20.0F), v));
    fr_real n = e * (e + 2.0F);
    return v * (n / (n + 2.0F));
}

/* swish(gate) * value. For a negative gate, each factor takes a square root of e^gate, so that a
 * huge value still meets a swish too small for float32. */
FR_ELEMENT fr_real fr_swish_glu(fr_real gate, fr_real value) {
    fr_real root = fr_exp(fr_abs(gate) * -0.5F);
    fr_real share = fr_if_less(gate, fr_splat(0.0F), root, fr_splat(1.0F));
    return gate * share / fr_fma(root, root, fr_splat(1.0F)) * (value * share);
}

#endif
