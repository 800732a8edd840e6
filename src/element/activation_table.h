/* One row per activation, from which the names, the defaults and every device's loops follow:
 *
 *   X(enumerator, name, default alpha or 0 if it takes none, value)
 *
 * The value is an expression of the fr_reals `v`, `alpha` and, for a gated one, `partner`. It
 * needs activation.h only where it is expanded. */
#ifndef FR_ELEMENT_ACTIVATION_TABLE_H
#define FR_ELEMENT_ACTIVATION_TABLE_H

#define FR_ACTIVATIONS(X)                                                                   \
    X(NONE, none, 0.0F, v)                                                                  \
    X(RELU, relu, 0.0F, fr_greater(fr_splat(0.0F), v))                                      \
    X(SIGMOID, sigmoid, 0.0F, fr_gated(fr_splat(1.0F), v))                                  \
    X(TANH, tanh, 0.0F, fr_tanh(v))                                                         \
    X(GELU, gelu, 0.0F, fr_gelu(v))                                                         \
    X(LEAKY_RELU, leaky_relu, 0.01F, fr_if_less(v, fr_splat(0.0F), (alpha * v), v))         \
    X(ELU, elu, 1.0F, fr_if_less(v, fr_splat(0.0F), (alpha * fr_expm1_of_negative(v)), v))  \
    X(EXP, exp, 0.0F, fr_exp(v))                                                            \
    X(HARD_SWISH, hard_swish, 0.0F, (v * (fr_clamp(v + 3.0F, 0.0F, 6.0F) * (1.0F / 6.0F)))) \
    X(HARD_SIGMOID, hard_sigmoid, 0.2F, fr_clamp(fr_horner(alpha, v, 0.5F), 0.0F, 1.0F))    \
    X(SWISH, swish, 0.0F, fr_gated(v, v))                                                   \
    X(RELU6, relu6, 0.0F, fr_clamp(v, 0.0F, 6.0F))                                          \
    X(GELU_TANH, gelu_tanh, 0.0F, fr_gelu_tanh(v))                                          \
    X(QUICK_GELU, quick_gelu, 0.0F, fr_gated(v, v * 1.702F))                                \
    X(MISH, mish, 0.0F, fr_mish(v))                                                         \
    X(SWISH_GLU, swish_glu, 0.0F, fr_swish_glu(v, partner))

#define FR_ACTIVATION_END (FR_ACTIVATION_SWISH_GLU + 1)
#define FR_IS_GATED(activation) ((activation) == FR_ACTIVATION_SWISH_GLU)

#endif
