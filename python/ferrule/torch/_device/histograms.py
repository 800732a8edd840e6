"""PyTorch's histograms, with its edges and its types, counted exactly and rounded once.

The edges, and any error, are what PyTorch's CPU gives for the samples' extremes alone.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import ferrule as fr
from ferrule._core import Array, tensor_array
from ferrule.torch._device.kernels import direct, native
from ferrule.torch._device.tensors import DTYPES, cast, require

aten = torch.ops.aten


def _points(self: Tensor) -> Array:
    require(self.ndim >= 2)
    return fr.reshape(tensor_array(self), (math.prod(self.shape[:-1]), self.shape[-1]))


def _extremes(points: Array, are_needed: bool) -> Tensor:
    ends = (
        fr.stack([fr.min(points, axis=0), fr.max(points, axis=0)])
        if are_needed and points.size
        else points[:0]
    )
    return from_dlpack(ends.to_device("cpu")).clone()


def _even_edges(points: Array, bins: Sequence[int], range: Sequence[float] | None) -> list[Tensor]:
    return aten._histogramdd_bin_edges(_extremes(points, range is None), bins, range=range)  # type: ignore[no-any-return]


def _count(
    points: Array,
    edges: Sequence[Tensor],
    shape: Sequence[int],
    weight: Tensor | None,
    density: bool,
) -> Array:
    on_host = [own.detach().cpu() for own in edges]
    require(len(edges) == points.shape[1] and fr.isdtype(points.dtype, "real floating"))
    require(all(own.ndim == 1 and DTYPES[own.dtype] is points.dtype for own in on_host))
    weights = None
    if weight is not None:
        require(
            DTYPES[weight.dtype] is points.dtype
            and (weight.shape or (1,)) == (tuple(shape) or (1,))
        )
        weights = fr.reshape(tensor_array(weight), -1)
    bins = [own.double().numpy() for own in on_host]
    return cast(fr.histogramdd(points, bins, density=density, weights=weights)[0], points.dtype)


@direct("_histogramdd_bin_edges")
def _bin_edges(
    self: Tensor, bins: Sequence[int], *, range: Any = None, **options: Any
) -> list[Tensor]:
    return [edges.to(self.device) for edges in _even_edges(_points(self), bins, range)]


@native("_histogramdd_from_bin_cts")
def _from_counts(
    self: Tensor,
    bins: Sequence[int],
    *,
    range: Any = None,
    weight: Any = None,
    density: bool = False,
) -> Array:
    return _from_edges(
        self, _even_edges(_points(self), bins, range), weight=weight, density=density
    )


@native("_histogramdd_from_bin_tensors")
def _from_edges(
    self: Tensor, bins: Sequence[Tensor], *, weight: Any = None, density: bool = False
) -> Array:
    return _count(_points(self), bins, self.shape[:-1], weight, density)


@native("histogram.bin_ct", "histogram.bins_tensor")
def _histogram(
    self: Tensor, bins: Any = 100, *, range: Any = None, weight: Any = None, density: bool = False
) -> tuple[Array, Array]:
    points = fr.reshape(tensor_array(self), (self.numel(), 1))
    edges = bins if isinstance(bins, Tensor) else _even_edges(points, [bins], range)[0]
    counts = _count(points, [edges], self.shape, weight, density)
    return counts, tensor_array(edges) if edges is bins else fr.asarray(
        edges, device=points.device, copy=True
    )


@native("histc")
def _histc(self: Tensor, bins: int = 100, min: Any = 0, max: Any = 0) -> Array:
    x = tensor_array(self)
    torch.histc(_extremes(fr.reshape(x, -1), min == max), bins, min, max)
    return cast(fr.histc(x, bins, min, max), x.dtype)


@native("bincount")
def _bincount(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Array:
    require(self.dtype != torch.bool and self.numel())
    counts = fr.bincount(
        tensor_array(self), None if weights is None else tensor_array(weights), minlength
    )
    return (
        cast(counts, fr.float32)
        if weights is not None and weights.dtype == torch.float32
        else counts
    )
