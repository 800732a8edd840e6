"""Between PyTorch's types and Ferrule's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import ferrule as fr
from ferrule._core import Array, DType, empty_tensor, tensor_array

NAME = "ferrule"

_NAMES = ["bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
_NAMES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES: dict[torch.dtype, DType] = {getattr(torch, name): getattr(fr, name) for name in _NAMES}
TORCH_DTYPES = {ours: theirs for theirs, ours in DTYPES.items()}
INEXACT = frozenset(
    ours for theirs, ours in DTYPES.items() if theirs.is_floating_point or theirs.is_complex
)
HALVES = (fr.float16, fr.bfloat16)

_devices: list[fr.Device] = []


class DeclinedError(Exception):
    """A kernel leaves this case to PyTorch's CPU."""


def require(condition: object) -> None:
    if not condition:
        raise DeclinedError


def ferrule_device(device: torch.device | None) -> fr.Device:
    index = 0 if device is None else device.index or 0
    if index >= len(_devices):
        _devices[:] = fr.devices()
    if index >= len(_devices):
        names = ", ".join(f"{NAME}:{i} is {own}" for i, own in enumerate(_devices))
        raise fr.DeviceError(f"there is no {device}; {names}")
    return _devices[index]


def ferrule_dtype(dtype: torch.dtype | None) -> DType:
    found = DTYPES.get(dtype or torch.get_default_dtype())
    if found is None:
        raise NotImplementedError(f"the {NAME} device has no {dtype}")
    return found


def is_ours(tensor: Tensor) -> bool:
    return tensor.device.type == NAME


def cast(x: Array, dtype: DType) -> Array:
    return x if x.dtype is dtype else fr.astype(x, dtype)


def widened(tensor: Tensor) -> Array:
    """In float32 if it is a 16-bit float, for work of several steps."""
    x = tensor_array(tensor)
    return fr.astype(x, fr.float32) if x.dtype in HALVES else x


def values_of(tensor: Tensor) -> Array:
    """With a lazy conjugation or negation applied. PyTorch leaves that to copies and products."""
    x = tensor_array(tensor)
    x = fr.conj(x) if tensor.is_conj() else x
    return -x if tensor.is_neg() else x


def at_least_1d(tensor: Tensor) -> Array:
    """PyTorch lets a tensor with no axes be worked along axis 0."""
    x = tensor_array(tensor)
    return x if x.ndim else x[None]


def operand(value: Any) -> Any:
    """An Array, or a number. A CPU tensor with no axes may stand beside any device's."""
    if not isinstance(value, Tensor):
        return value
    return value.item() if value.is_cpu and value.ndim == 0 else tensor_array(value)


def allocate(
    sizes: Sequence[int],
    strides: Sequence[int] | None,
    dtype: torch.dtype | None,
    device: torch.device | None,
) -> Tensor:
    """Contiguous, if there are no strides."""
    try:
        return empty_tensor(sizes, strides, ferrule_dtype(dtype), ferrule_device(device))  # type: ignore[no-any-return]
    except ValueError as error:
        raise RuntimeError(str(error)) from None
