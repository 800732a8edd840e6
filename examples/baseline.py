"""The same encoder in NumPy float32, to compare with."""

from collections.abc import Callable

import numpy as np

from bert import Array, Backend


def gelu(v: Array) -> Array:
    """NumPy has no erf. This is Abramowitz and Stegun's 7.1.26, good to float32's precision."""
    size = np.abs(v)
    t = 1 / (1 + size * (0.3275911 / 2**0.5))
    tail = t * (1.061405429 / 2)
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        tail += coefficient / 2
        tail *= t
    tail *= np.exp(-0.5 * v * v)
    result: Array = np.maximum(v, 0) - size * tail
    return result


ACTIVATIONS: dict[str | None, Callable[[Array], Array]] = {
    None: lambda v: v,
    "relu": lambda v: np.maximum(v, 0),
    "gelu": gelu,
    "gelu_tanh": lambda v: 0.5 * v * (1 + np.tanh(0.7978845608 * (v + 0.044715 * v * v * v))),
}


class FloatLinear:
    """The float32 counterpart of ferrule.Linear."""

    def __init__(self, weight: Array, bias: Array, *, activation: str | None = None) -> None:
        self.weight, self.bias = np.ascontiguousarray(weight.T), bias
        self.activate = ACTIVATIONS[activation]

    def __call__(self, x: Array, *, residual: Array | None = None) -> Array:
        value = x @ self.weight
        value += self.bias
        if residual is not None:
            value += residual
        return self.activate(value)


def softmax(x: Array) -> Array:
    x -= x.max(axis=-1, keepdims=True)
    np.exp(x, out=x)
    x /= np.einsum("...i->...", x)[..., None]  # quicker than sum, on a short axis
    return x


def layer_norm(x: Array, weight: Array, bias: Array, *, eps: float) -> Array:
    width = x.shape[1]
    x -= np.einsum("ij->i", x)[:, None] / width
    x *= (np.einsum("ij,ij->i", x, x)[:, None] / width + eps) ** -0.5
    x *= weight
    x += bias
    return x


NUMPY = Backend(np, "cpu", FloatLinear, softmax, layer_norm)
