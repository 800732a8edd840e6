"""The operators that allocate, copy, resize or only view."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import ferrule as fr
from ferrule._core import new_tensor, tensor_array
from ferrule.torch._device.kernels import direct, find, install, library
from ferrule.torch._device.storages import grow
from ferrule.torch._device.tensors import (
    DTYPES,
    NAME,
    allocate,
    ferrule_device,
    ferrule_dtype,
    is_ours,
    operand,
    require,
    values_of,
)

_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_PLAIN_CASTS = {dtype for dtype in DTYPES if dtype != torch.uint8 and not dtype.is_complex}


def _on_metadata(name: str) -> Callable[..., Tensor]:
    """The CPU's kernel, which touches no element."""
    return partial(torch.library.get_kernel(find(name), "CPU").call_boxed, _CPU)


for _name in (
    "as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex",
    "is_set_to", "set_.source_Storage", "set_.source_Storage_storage_offset", "set_.source_Tensor",
):  # fmt: skip
    install(find(_name), _on_metadata(_name))


def _check_layout(layout: torch.layout | None, pin_memory: bool | None = None) -> None:
    if layout not in (None, torch.strided) or pin_memory:
        raise NotImplementedError(f"the {NAME} device has only dense tensors that are not pinned")


def _empty(size: Sequence[int], *, memory_format: Any = None, **options: Any) -> Tensor:
    if memory_format in (None, torch.contiguous_format):
        return _empty_strided(size, None, **options)
    return _empty_strided(
        size, torch.empty(size, device="meta", memory_format=memory_format).stride(), **options
    )


def _empty_strided(
    size: Sequence[int],
    stride: Sequence[int] | None,
    *,
    dtype: Any = None,
    layout: Any = None,
    device: Any = None,
    pin_memory: Any = None,
) -> Tensor:
    if layout or pin_memory:
        _check_layout(layout, pin_memory)
    return allocate(size, stride, dtype, device)


def _copy(self: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    _check_layout(src.layout)
    if src.dtype not in DTYPES or src.is_meta:
        src = torch.empty_like(src, dtype=self.dtype, device="cpu").copy_(src)
    values = values_of(src) if is_ours(src) else fr.asarray(src.detach().cpu())
    if src.is_complex() and not self.is_complex() and self.dtype != torch.bool:
        values = fr.real(values)
    if not (is_ours(self) or self.is_cpu) or self.dtype not in DTYPES:
        return self.copy_(from_dlpack(fr.asarray(values, device="cpu", copy=True)))
    values = fr.conj(values) if self.is_conj() else values
    values = -fr.astype(values, DTYPES[self.dtype]) if self.is_neg() else values
    try:
        place = tensor_array(self) if is_ours(self) else fr.from_dlpack(_plain(self), copy=False)
        if self.dtype == torch.uint8 and src.is_floating_point():  # PyTorch wraps negative values
            values = fr.astype(values, fr.int64)
        place[...] = values.to_device(place.device)
    except ValueError as error:
        raise RuntimeError(f"copy_: {error}") from None
    return self


def _plain(tensor: Tensor) -> Tensor:
    """The same memory, without a lazy negation or conjugation."""
    tensor = tensor.detach()
    tensor = tensor._neg_view() if tensor.is_neg() else tensor
    return tensor.conj() if tensor.is_conj() else tensor


_general_to_copy, _general_resize, _general_pin = map(
    _on_metadata, ("_to_copy", "resize_", "_pin_memory")
)


def _to_copy(self: Tensor, *, non_blocking: bool = False, **options: Any) -> Tensor:
    """Always blocking, since PyTorch would otherwise ask for pinned memory."""
    dtype = options.get("dtype")
    is_plain_cast = (
        dtype in _PLAIN_CASTS
        and self.dtype in _PLAIN_CASTS
        and options.get("device", self.device) == self.device
    )
    if is_plain_cast and options.keys() <= {"dtype", "device"} and self.is_contiguous():
        return new_tensor(fr.astype(values_of(self), DTYPES[dtype]), True)  # type: ignore[no-any-return, index]
    return _general_to_copy(self, **options)


def _pin(self: Tensor, device: torch.device | None = None) -> Tensor:
    """PyTorch now leaves pinning to this device, which needs none. A DataLoader may still ask."""
    return self.clone() if device is None or device.type == NAME else _general_pin(self, device)


def _can_swap_data(self: Tensor, other: Tensor) -> bool:
    """So that `Module.to` keeps its Parameters, and with them ties and optimisers."""
    return all(
        own.layout == torch.strided
        and not own.is_quantized
        and (own.is_cpu or own.is_cuda or is_ours(own))
        for own in (self, other)
    )


def _resize(self: Tensor, size: Sequence[int], *, memory_format: Any = None) -> Tensor:
    count = math.prod(size)
    if count > 0:
        grow(self.untyped_storage(), (int(self.storage_offset()) + count) * self.element_size())
    return _general_resize(self, size, memory_format=memory_format)


def _item(self: Tensor) -> Any:
    x = values_of(self)
    if x.size == 0:
        raise RuntimeError("a tensor with no elements is no number")
    kind = (
        float
        if self.is_floating_point()
        else complex
        if self.is_complex()
        else bool
        if x.dtype is fr.bool
        else int
    )
    return kind(x[(0,) * x.ndim] if x.ndim else x)


install(find("empty.memory_format"), _empty)
install(find("empty_strided"), _empty_strided)
install(find("copy_"), _copy)
install(find("_copy_from"), lambda self, dst, non_blocking=False: _copy(dst, self))
install(find("_to_copy"), _to_copy)
library.impl("_pin_memory", _pin, "CPU")
library.impl("_has_compatible_shallow_copy_type", _can_swap_data, "PrivateUse1")
install(find("resize_"), _resize)
install(find("set_"), lambda self: self.set_(self.new_empty(0)))
install(find("_local_scalar_dense"), _item)
install(find("record_stream"), lambda self, stream: None)


@direct("clone")
def _clone(self: Tensor, *, memory_format: Any = None) -> Any:
    if memory_format in (None, torch.preserve_format, torch.contiguous_format):
        return new_tensor(values_of(self), memory_format == torch.contiguous_format)
    return _copy(torch.empty_like(self, memory_format=memory_format), self)


@direct("fill_.Scalar", "fill_.Tensor", "zero_")
def _fill(self: Tensor, value: Any = 0) -> Tensor:
    require(getattr(value, "ndim", 0) == 0)
    tensor_array(self)[...] = operand(value)
    return self


@direct("arange.start_out")
def _arange(start: Any, end: Any, step: Any = 1, *, out: Tensor) -> Tensor:
    are_whole = all(isinstance(number, int) for number in (start, end, step))
    require(
        (are_whole or out.is_floating_point())
        and out.dtype != torch.bool
        and (end - start) * step >= 0
    )
    values = fr.arange(
        start, end, step, dtype=ferrule_dtype(out.dtype), device=ferrule_device(out.device)
    )
    if out.numel() != values.size:
        out.resize_(values.shape)
    tensor_array(out)[...] = fr.reshape(values, out.shape)
    return out


@direct("eye.m_out")
def _eye(n: int, m: int, *, out: Tensor) -> Tensor:
    values = fr.eye(n, m, dtype=ferrule_dtype(out.dtype), device=ferrule_device(out.device))
    tensor_array(out.resize_(n, m))[...] = values
    return out


install(find("eye.out"), lambda n, *, out: torch.eye(n, n, out=out))
