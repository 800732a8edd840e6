"""Reductions, running totals and sorting."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

import ferrule as fr
from ferrule._core import Array, tensor_array
from ferrule.torch._device.kernels import direct, native
from ferrule.torch._device.tensors import DTYPES, INEXACT, at_least_1d, cast, require, widened

Dims = int | Sequence[int] | None


def _axes(self: Tensor, dim: Dims) -> Dims:
    """In PyTorch an empty list means all, and a tensor with no axes has an axis 0."""
    return None if dim in ([], ()) or (self.ndim == 0 and dim in (0, -1, [0], [-1])) else dim


def _total_input(x: Array, dtype: torch.dtype | None) -> Array:
    return cast(x, DTYPES[dtype]) if dtype else x


def _total_dtype(x: Array, dtype: torch.dtype | None) -> fr.DType:
    return x.dtype if dtype or x.dtype in INEXACT else fr.int64


def _total(
    function: Callable[..., Array],
    self: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Array:
    x = _total_input(tensor_array(self), dtype)
    return function(x, axis=_axes(self, dim), keepdims=keepdim, dtype=_total_dtype(x, dtype))


def _running(function: Callable[..., Array], self: Tensor, dim: int, *, dtype: Any = None) -> Array:
    x = _total_input(at_least_1d(self), dtype)
    return fr.reshape(function(x, axis=dim, dtype=_total_dtype(x, dtype)), self.shape)


def _plain(
    function: Callable[..., Array], self: Tensor, dim: Dims = None, keepdim: bool = False
) -> Array:
    return function(tensor_array(self), axis=_axes(self, dim), keepdims=keepdim)


def _logical(
    function: Callable[..., Array], self: Tensor, dim: Dims = None, keepdim: bool = False
) -> Array:
    result = function(
        tensor_array(self), axis=() if dim == [] else _axes(self, dim), keepdims=keepdim
    )
    return cast(result, fr.uint8 if self.dtype == torch.uint8 else fr.bool)


native("sum.dim_IntList")(partial(_total, fr.sum))
native("prod", "prod.dim_int")(partial(_total, fr.prod))
native("nansum")(
    partial(_total, lambda x, **options: fr.sum(fr.where(fr.isnan(x), False, x), **options))
)
native("cumsum")(partial(_running, fr.cumulative_sum))
native("cumprod")(partial(_running, fr.cumulative_prod))
native("amax", "max")(partial(_plain, fr.max))
native("amin", "min")(partial(_plain, fr.min))
native("argmax")(partial(_plain, fr.argmax))
native("argmin")(partial(_plain, fr.argmin))
native("count_nonzero.dim_IntList")(partial(_plain, fr.count_nonzero))
native("all", "all.dim", "all.dims")(partial(_logical, fr.all))
native("any", "any.dim", "any.dims")(partial(_logical, fr.any))
native("max.dim")(lambda *args: (_plain(fr.max, *args), _plain(fr.argmax, *args)))
native("min.dim")(lambda *args: (_plain(fr.min, *args), _plain(fr.argmin, *args)))
native("aminmax")(
    lambda self, **options: (_plain(fr.min, self, **options), _plain(fr.max, self, **options))
)


@native("mean.dim")
def _mean(self: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Array:
    x = _total_input(tensor_array(self), dtype)
    require(x.dtype in INEXACT)
    return fr.mean(x, axis=_axes(self, dim), keepdims=keepdim)


def _spread(
    function: Callable[..., Array],
    self: Tensor,
    dim: Dims = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
) -> Array:
    x, axes, correction = (
        tensor_array(self),
        _axes(self, dim),
        1 if correction is None else correction,
    )
    result = function(x, axis=axes, keepdims=keepdim, correction=correction)
    # With no degrees of freedom, PyTorch warns, and may give infinity.
    require(x.dtype in INEXACT and x.size > correction * result.size)
    return result


for _name, _function in (("var", fr.var), ("std", fr.std)):
    native(f"{_name}.correction")(partial(_spread, _function))
    native(f"{_name}_mean.correction")(
        lambda self, dim=None, *, _own=_function, **options: (
            _spread(_own, self, dim, **options),
            _mean(self, dim, options.get("keepdim", False)),
        )
    )


@native("linalg_vector_norm")
def _norm(
    self: Tensor, ord: Any = 2, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Array:
    require(self.is_floating_point() and dtype in (None, self.dtype))
    x, options = (
        widened(self) if ord == 2 else abs(widened(self)),
        {"axis": _axes(self, dim), "keepdims": keepdim},
    )
    if abs(ord) == math.inf:
        result = (fr.max if ord > 0 else fr.min)(x, **options)  # type: ignore[arg-type]
    else:
        require(ord >= 0 or x.size)
        total = fr.sum(x != 0 if ord == 0 else x**ord, dtype=x.dtype, **options)  # type: ignore[arg-type]
        result = total if ord in (0, 1) else fr.sqrt(total) if ord == 2 else total ** (1 / ord)
    return cast(result, DTYPES[self.dtype])


@direct("equal")
def _equal(self: Tensor, other: Tensor) -> bool:
    require(self.dtype == other.dtype)
    return self.shape == other.shape and bool(fr.all(tensor_array(self) == tensor_array(other)))


@native("sort.stable")
def _sort(
    self: Tensor, *, stable: bool | None = None, dim: int = -1, descending: bool = False
) -> tuple[Array, Array]:
    x = at_least_1d(self)
    order = fr.argsort(x, axis=dim, descending=descending)
    return fr.reshape(fr.take_along_axis(x, order, axis=dim), self.shape), fr.reshape(
        order, self.shape
    )


@native("topk")
def _topk(
    self: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Array, ...]:
    require(0 <= k <= at_least_1d(self).shape[dim])
    parts = _sort(self, dim=dim, descending=largest)
    return (
        tuple(part[(slice(None),) * (dim % self.ndim) + (slice(k),)] for part in parts)
        if self.ndim
        else parts
    )


@native("isin.Tensor_Tensor")
def _isin(
    elements: Tensor, test_elements: Tensor, *, assume_unique: bool = False, invert: bool = False
) -> Array:
    require(elements.dtype == test_elements.dtype != torch.bool)
    return fr.isin(tensor_array(elements), tensor_array(test_elements), invert=invert)


@native("bucketize.Tensor")
def _bucketize(
    self: Tensor, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Array:
    require(self.dtype == boundaries.dtype)
    places = fr.searchsorted(
        tensor_array(boundaries), tensor_array(self), side="right" if right else "left"
    )
    return cast(places, fr.int32 if out_int32 else fr.int64)
