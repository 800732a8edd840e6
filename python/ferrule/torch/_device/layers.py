"""Products, softmax and layer norm."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

import ferrule as fr
from ferrule._core import Array, tensor_array
from ferrule.torch._device.kernels import native
from ferrule.torch._device.tensors import (
    DTYPES,
    HALVES,
    at_least_1d,
    cast,
    require,
    values_of,
    widened,
)


def _product(axes: tuple[int, int], self: Tensor, other: Tensor, widens: bool = False) -> Array:
    a, b = values_of(self), values_of(other)
    require(
        (a.ndim, b.ndim) == axes
        and a.dtype is b.dtype is not fr.bool
        and a.shape[:-2] == b.shape[:-2]
    )
    return cast(a, fr.float32) @ b if widens and a.dtype in HALVES else a @ b


def _added_product(
    axes: tuple[int, int], self: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Array:
    require(self.dtype == a.dtype and not self.is_conj())
    result = _product(axes, a, b, widens=True)
    addend = fr.broadcast_to(tensor_array(self), result.shape)
    if alpha != 1:
        result *= fr.full((), alpha, dtype=result.dtype, device=result.device)
    if beta != 0:
        result += (
            addend
            if beta == 1
            else addend * fr.full((1,), beta, dtype=result.dtype, device=result.device)
        )
    return cast(result, addend.dtype)


for _plain, _added, _axes in [
    ("mm", "addmm", (2, 2)),
    ("bmm", "baddbmm", (3, 3)),
    ("mv", "addmv", (2, 1)),
]:
    native(_plain)(partial(_product, _axes))
    native(_added)(partial(_added_product, _axes))
native("dot")(partial(_product, (1, 1)))


def _softmax(
    function: Callable[[Array, int], Array], self: Tensor, dim: int, half_to_float: bool
) -> Array:
    require(not half_to_float)
    result = function(at_least_1d(self), dim)
    return result if self.ndim else result[0]


native("_softmax")(partial(_softmax, fr.softmax))
native("_log_softmax")(partial(_softmax, fr.log_softmax))


@native("_safe_softmax")
def _safe_softmax(self: Tensor, dim: int, dtype: torch.dtype | None = None) -> Array:
    """A row that is wholly masked gives zeros."""
    x = cast(tensor_array(self), DTYPES[dtype or self.dtype])
    result = fr.softmax(x, dim)
    if x.size:
        is_masked = fr.max(x, axis=dim, keepdims=True) == -math.inf
        result[fr.broadcast_to(is_masked, x.shape)] = 0
    return result


@native("native_layer_norm")
def _layer_norm(
    input: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Array, ...]:
    given = [part for part in (weight, bias) if part is not None]
    require(
        shape and all(part.shape == tuple(shape) and part.dtype == input.dtype for part in given)
    )
    outer = input.shape[: -len(shape)]
    require(input.shape == (*outer, *shape) and math.prod(shape))
    rows = fr.reshape(widened(input), (*outer, math.prod(shape)))
    vectors = [
        None if part is None else fr.reshape(tensor_array(part), -1) for part in (weight, bias)
    ]
    result = fr.layer_norm(rows, vectors[0], vectors[1], eps=eps)
    # For the backward pass.
    mean, kept = fr.mean(rows, axis=-1, keepdims=True), (*outer, *[1] * len(shape))
    centred = rows - mean
    scale = fr.reciprocal(fr.sqrt(fr.vecdot(centred, centred) / rows.shape[-1] + eps))
    parts = fr.reshape(result, input.shape), fr.reshape(mean, kept), fr.reshape(scale, kept)
    return tuple(cast(part, DTYPES[input.dtype]) for part in parts)
