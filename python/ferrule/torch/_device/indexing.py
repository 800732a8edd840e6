"""The operators that pick, place and join elements."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

import ferrule as fr
from ferrule._core import Array, add_at, put_along_axis, tensor_array
from ferrule.torch._device.kernels import declinable, direct, find, install, native
from ferrule.torch._device.tensors import DTYPES, at_least_1d, cast, is_ours, operand, require

_ALL = slice(None)


def _key(indices: Sequence[Tensor | None]) -> tuple[Any, ...]:
    require(
        all(
            index is None or index.dtype in (torch.int64, torch.int32, torch.bool)
            for index in indices
        )
    )
    return tuple(
        _ALL if index is None else tensor_array(index) if is_ours(index) else fr.asarray(index)
        for index in indices
    )


def _from_start(index: Tensor) -> Array:
    """Where PyTorch does not let an index count from the end."""
    x = at_least_1d(index)
    require(index.dtype in (torch.int64, torch.int32) and (x.size == 0 or fr.min(x) >= 0))
    return x


def _along(x: Array, dim: int, index: Array) -> tuple[Any, ...]:
    require(-x.ndim <= dim < x.ndim and index.ndim == 1)
    return (*[_ALL] * (dim % x.ndim), index)


def _cut_to(x: Array, index: Array, dim: int | None = None) -> Array:
    """Only as much of each other axis as the index has."""
    require(x.ndim == index.ndim)
    key = [_ALL if dim in (axis, axis - x.ndim) else slice(n) for axis, n in enumerate(index.shape)]
    part = x[tuple(key)]
    require(
        all(own is _ALL or n == m for own, n, m in zip(key, part.shape, index.shape, strict=True))
    )
    return part


@native("index.Tensor")
def _index(self: Tensor, indices: Sequence[Tensor | None]) -> Array:
    return tensor_array(self)[_key(indices)]


@direct("_index_put_impl_")
def _index_put(
    self: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:
    require(values.dtype == self.dtype)
    (add_at if accumulate else Array.__setitem__)(
        tensor_array(self), _key(indices), operand(values)
    )
    return self


@native("index_select")
def _index_select(self: Tensor, dim: int, index: Tensor) -> Array:
    x = at_least_1d(self)
    result = x[_along(x, dim, _from_start(index))]
    return result if self.ndim else fr.reshape(result, ())


@native("embedding")
def _embedding(weight: Tensor, indices: Tensor, *options: Any) -> Array:
    require(weight.ndim == 2)
    return fr.reshape(tensor_array(weight)[_from_start(indices)], (*indices.shape, weight.shape[1]))


@native("gather")
def _gather(self: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Array:
    x, places = at_least_1d(self), _from_start(index)
    if places.size == 0:
        return fr.empty(index.shape, dtype=x.dtype, device=x.device)
    return fr.reshape(fr.take_along_axis(_cut_to(x, places, dim), places, axis=dim), index.shape)


def _writing(name: str, write: Callable[..., None]) -> None:
    """An operator that changes a few elements, in a copy or in place."""

    def in_place(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        write(at_least_1d(self), *args, **kwargs)
        return self

    def copying(self: Tensor, *args: Any, **kwargs: Any) -> Array:
        x = fr.astype(at_least_1d(self), DTYPES[self.dtype])
        write(x, *args, **kwargs)
        return fr.reshape(x, self.shape)

    packet, dot, overload = name.partition(".")
    changing = find(f"{packet}_{dot}{overload}")
    install(changing, declinable(changing, in_place))
    native(name)(copying)


def _source(x: Array, source: Tensor) -> Array:
    require(DTYPES[source.dtype] is x.dtype)
    return at_least_1d(source)


def _scatter(x: Array, dim: int, index: Tensor, src: Any, accumulates: bool = False) -> None:
    if (places := _from_start(index)).size:
        value = _cut_to(_source(x, src), places) if isinstance(src, Tensor) else src
        put_along_axis(_cut_to(x, places, dim), places, dim, value, accumulates)


def _slices(x: Array, dim: int, index: Tensor, source: Tensor) -> tuple[tuple[Any, ...], Array]:
    key, values = _along(x, dim, _from_start(index)), _source(x, source)
    require(values.shape == (*x.shape[: len(key) - 1], index.numel(), *x.shape[len(key) :]))
    return key, values


def _index_add(x: Array, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> None:
    key, values = _slices(x, dim, index, source)
    add_at(
        x,
        key,
        values if alpha == 1 else values * fr.full((), alpha, dtype=x.dtype, device=x.device),
    )


def _index_fill(x: Array, dim: int, index: Tensor, value: Any) -> None:
    require(index.dtype == torch.int64 and getattr(value, "ndim", 0) == 0)
    x[_along(x, dim, at_least_1d(index))] = operand(value)


_writing("scatter.src", _scatter)
_writing("scatter.value", _scatter)
_writing("scatter_add", lambda *args: _scatter(*args, accumulates=True))  # type: ignore[misc]
_writing("index_add", _index_add)
_writing("index_copy", lambda x, *args: x.__setitem__(*_slices(x, *args)))
_writing("index_fill.int_Scalar", _index_fill)
_writing("index_fill.int_Tensor", _index_fill)


@native("cat")
def _cat(tensors: Sequence[Tensor], dim: int = 0) -> Array:
    dtype = DTYPES[reduce(torch.promote_types, (tensor.dtype for tensor in tensors))]
    arrays = [cast(tensor_array(tensor), dtype) for tensor in tensors]
    # An empty vector may stand beside any shape.
    return fr.concat([x for x in arrays if x.shape != (0,)] or arrays, axis=dim)


@native("masked_select")
def _masked_select(self: Tensor, mask: Tensor) -> Array:
    require(mask.dtype == torch.bool)
    x, chosen = fr.broadcast_arrays(tensor_array(self), tensor_array(mask))
    return x[chosen]


@native("nonzero")
def _nonzero(self: Tensor) -> Array:
    return fr.stack(fr.nonzero(at_least_1d(self)), axis=1)[:, : self.ndim]


@native("take")
def _take(self: Tensor, index: Tensor) -> Array:
    require(index.dtype == torch.int64)
    return fr.take(tensor_array(self), tensor_array(index))


@native("roll")
def _roll(self: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Array:
    require(len(shifts) == (len(dims) or 1))
    return fr.roll(tensor_array(self), shifts, axis=dims or None)


@native("repeat_interleave.Tensor")
def _repeat_interleave(repeats: Tensor, *, output_size: int | None = None) -> Array:
    counts = _from_start(repeats)
    result = fr.repeat(fr.arange(counts.size, dtype=counts.dtype, device=counts.device), counts)
    require(repeats.ndim == 1 and output_size in (None, result.size))
    return result


native("flip")(lambda self, dims: fr.reshape(fr.flip(at_least_1d(self), axis=dims), self.shape))
native("tril")(lambda self, diagonal=0: fr.tril(tensor_array(self), k=diagonal))
native("triu")(lambda self, diagonal=0: fr.triu(tensor_array(self), k=diagonal))
