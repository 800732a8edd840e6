"""Activations and losses, with their gradients. PyTorch's decompositions cost 100 µs a call."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import ferrule as fr
from ferrule._core import Array, put_along_axis, tensor_array
from ferrule.torch._device.elementwise import elementwise, in_float32, sigmoid
from ferrule.torch._device.kernels import native
from ferrule.torch._device.tensors import HALVES, require

_NONE, _MEAN, _SUM = range(3)
_ROOT_HALF, _TANH_SCALE, _TANH_CUBE = math.sqrt(0.5), math.sqrt(2 / math.pi), 0.044715


def _gelu(x: Array, *, approximate: str = "none") -> Array:
    require(approximate in ("none", "tanh"))
    curve = (
        fr.erf(x * _ROOT_HALF)
        if approximate == "none"
        else fr.tanh(_TANH_SCALE * (x + _TANH_CUBE * x * x * x))
    )
    curve += 1
    curve *= x
    curve *= 0.5
    return curve


def _gelu_backward(gradient: Array, x: Array, *, approximate: str = "none") -> Array:
    require(approximate in ("none", "tanh"))
    if approximate == "none":
        slope = fr.multiply_add(x, fr.exp(-0.5 * x * x) * _TANH_SCALE, fr.erf(x * _ROOT_HALF))
    else:
        curve = fr.tanh(_TANH_SCALE * (x + _TANH_CUBE * x * x * x))
        slope = curve + x * (1 - curve * curve) * _TANH_SCALE * (1 + 3 * _TANH_CUBE * x * x)
    return gradient * fr.multiply_add(slope, 0.5, 0.5)


def _silu_backward(gradient: Array, x: Array) -> Array:
    gate = sigmoid(x)
    return gradient * gate * (1 + x * (1 - gate))


def _leaky_relu_backward(gradient: Array, x: Array, slope: float, is_result: bool) -> Array:
    require(slope >= 0 or not is_result)
    return fr.where(x > 0, gradient, gradient * slope)


_ACTIVATIONS: dict[str, Callable[..., Array]] = {
    "gelu": _gelu,
    "gelu_backward": _gelu_backward,
    "silu": lambda x: x / (1 + fr.exp(-x)),
    "silu_backward": _silu_backward,
    "leaky_relu": lambda x, slope=0.01: fr.where(x > 0, x, x * slope),
    "leaky_relu_backward": _leaky_relu_backward,
    "threshold_backward": lambda gradient, x, threshold: fr.where(x <= threshold, 0, gradient),
    "sigmoid_backward": lambda gradient, y: gradient * (1 - y) * y,
    "tanh_backward": lambda gradient, y: gradient * (1 - y * y),
}
for _name, _steps in _ACTIVATIONS.items():
    elementwise(_name)(in_float32(_steps))


def _total(gradient: Array, y: Array, dim: int, input_dtype: torch.dtype) -> Array:
    require(gradient.shape == y.shape)
    return fr.sum(
        gradient, axis=None if gradient.ndim == 0 and dim in (0, -1) else dim, keepdims=True
    )


def _reduced(losses: Array, reduction: int) -> Array:
    return losses if reduction == _NONE else (fr.mean if reduction == _MEAN else fr.sum)(losses)


_OTHERS: dict[str, Callable[..., Array]] = {
    "_softmax_backward_data": lambda gradient, y, *rest: (
        y * (gradient - _total(gradient * y, y, *rest))
    ),
    "_log_softmax_backward_data": lambda gradient, y, *rest: (
        gradient - fr.exp(y) * _total(gradient, y, *rest)
    ),
    "mse_loss": lambda x, target, reduction=_MEAN: _reduced(fr.square(x - target), reduction),
    "mse_loss_backward": lambda gradient, x, target, reduction: (
        (x - target) * (gradient * (2 / max(x.size, 1) if reduction == _MEAN else 2))
    ),
}
for _name, _steps in _OTHERS.items():
    native(_name)(in_float32(_steps))


def _classes(
    self: Tensor, target: Tensor, weight: Tensor | None, ignored: int
) -> tuple[Array, Array, Array]:
    """For each row, as columns: whether it counts, its class, and its weight."""
    require(self.is_floating_point() and target.dtype == torch.int64)
    require(self.ndim in (1, 2) and target.shape == self.shape[:-1])
    require(weight is None or (weight.shape, weight.dtype) == (self.shape[-1:], self.dtype))
    given = tensor_array(target)[..., None]
    counts = given != ignored
    # A negative class is an error, and not counted from the end.
    classes = fr.where(counts, fr.where(given < 0, self.shape[-1], given), 0)
    if weight is None:
        return counts, classes, fr.astype(counts, tensor_array(self).dtype)
    return counts, classes, fr.where(counts, tensor_array(weight)[classes], 0)


def _summed(x: Array) -> Array:
    return fr.sum(x, dtype=fr.float32 if x.dtype in HALVES else None)


@native("nll_loss_forward")
def _nll_loss(
    self: Tensor, target: Tensor, weight: Any, reduction: int, ignored: int
) -> tuple[Array, Array]:
    x = tensor_array(self)
    counts, classes, weights = _classes(self, target, weight, ignored)
    losses = fr.where(counts, -fr.take_along_axis(x, classes, axis=-1) * weights, 0)
    if reduction == _NONE and x.ndim == 2:
        return losses[:, 0], fr.zeros((), dtype=x.dtype, device=x.device)
    loss, total = _summed(losses), _summed(weights)
    return fr.astype(loss / total if reduction == _MEAN else loss, x.dtype), fr.astype(
        total, x.dtype
    )


@native("nll_loss_backward")
def _nll_loss_backward(
    gradient: Tensor,
    self: Tensor,
    target: Tensor,
    weight: Any,
    reduction: int,
    ignored: int,
    total: Tensor,
) -> Array:
    counts, classes, weights = _classes(self, target, weight, ignored)
    each = fr.reshape(tensor_array(gradient), (-1, 1) if self.ndim == 2 else (1,))
    each = each / tensor_array(total) if reduction == _MEAN else each
    result = fr.zeros(self.shape, dtype=weights.dtype, device=weights.device)
    put_along_axis(result, classes, -1, fr.where(counts, -each * weights, 0), False)
    return result
