"""Runs an operator on PyTorch's CPU, through copies."""

import os
import warnings
from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from ferrule import _core
from ferrule.torch._device.tensors import NAME, is_ours

_counts: Counter[str] = Counter()
# Their schemas do not say that they update these.
_STATISTICS = ("running_mean", "running_var")
_OWN_FILES = (os.path.dirname(os.path.dirname(__file__)), os.path.dirname(torch.__file__))


def fallbacks() -> dict[str, int]:
    """How many calls of each operator PyTorch's CPU has served for the ferrule device."""
    return dict(_counts)


def _permit(name: str) -> None:
    problem = f"{name} has no kernel for this case on the {NAME} device"
    if _core.get_fallback() == "error":
        raise NotImplementedError(f"{problem}, and fallback is set to 'error'")
    if name not in _counts:
        warnings.warn(
            f"{problem}, so PyTorch's CPU computes it through copies",
            _core.FallbackWarning,
            stacklevel=2,
        )
    _counts[name] += 1


class _Crossing:
    """One call's tensors, on their way to the CPU and back."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.device: torch.device | None = None
        self.copies: dict[int, Tensor] = {}
        self.written: dict[int, tuple[Tensor, Tensor]] = {}

    def _meet(self, device: torch.device) -> None:
        self.device = self.device or device
        if device != self.device:
            raise RuntimeError(
                f"{self.name}: Expected all tensors to be on the same device, "
                f"but found {self.device} and {device}"
            )

    def send(self, value: Any, is_written: bool) -> Any:
        if isinstance(value, list | tuple):
            return [self.send(item, is_written) for item in value]
        if isinstance(value, torch.device) and value.type == NAME:
            self._meet(torch.device(NAME, value.index or 0))
            return torch.device("cpu")
        if not isinstance(value, Tensor):
            return value
        if not is_ours(value):
            # Numbers may stay on the CPU, and so may indices and lengths.
            if (
                is_written
                or not value.is_cpu
                or (value.ndim and value.dtype not in (torch.int64, torch.int32, torch.bool))
            ):
                self._meet(value.device)
            return value
        self._meet(value.device)
        if id(value) not in self.copies:
            self.copies[id(value)] = value.cpu()
        copy = self.copies[id(value)]
        if is_written:
            self.written[id(copy)] = value, copy
        return copy

    def fetch(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self.fetch, value))
        if not isinstance(value, Tensor):
            return value
        return self.written[id(value)][0] if id(value) in self.written else value.to(self.device)


def on_cpu(operator: OpOverload, *args: Any, **kwargs: Any) -> Any:
    """It runs before it asks, so that bad input gets PyTorch's own error."""
    crossing = _Crossing(operator.name())
    formals = operator._schema.arguments
    writes = {formal.name: formal.is_write or formal.name in _STATISTICS for formal in formals}
    sent = [
        crossing.send(value, writes[formal.name])
        for value, formal in zip(args, formals, strict=False)
    ]
    named = {name: crossing.send(value, writes[name]) for name, value in kwargs.items()}
    if crossing.device is None or crossing.device.type != NAME:
        raise NotImplementedError(f"{crossing.name} cannot run on the {NAME} device")
    results = operator(*sent, **named)
    _permit(crossing.name)
    for own, copy in crossing.written.values():
        if own.shape != copy.shape:
            own.resize_(copy.shape)
        own.copy_(copy)
    return crossing.fetch(results)
