"""Turns a function that computes Arrays into an operator's kernels."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._ops import OpOverload

from ferrule._core import Array, new_tensor, tensor_array
from ferrule.torch._device.fallback import on_cpu
from ferrule.torch._device.tensors import DTYPES, TORCH_DTYPES, DeclinedError, require
from ferrule.torch._device.updates import with_shortcut

Function = TypeVar("Function", bound=Callable[..., Any])

# What Ferrule refuses goes to the CPU, which either takes it or raises PyTorch's own error.
REFUSALS = (DeclinedError, ValueError, TypeError, IndexError, OverflowError, BufferError)

library = torch.library.Library("aten", "IMPL")


def find(name: str) -> OpOverload:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")  # type: ignore[no-any-return]


def out_names(operator: OpOverload) -> list[str]:
    return [formal.name for formal in operator._schema.arguments if formal.is_out]


def is_composite(operator: OpOverload) -> bool:
    return operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)


def install(operator: OpOverload, kernel: Callable[..., Any]) -> None:
    """One that PyTorch composes of others is left alone, since its gradient comes from those."""
    if not is_composite(operator):
        library.impl(operator, kernel, "PrivateUse1")


def direct(*names: str) -> Callable[[Function], Function]:
    """For a kernel that takes and gives tensors, and may decline before it writes anything."""

    def define(function: Function) -> Function:
        for operator in map(find, names):
            install(operator, declinable(operator, function))
        return function

    return define


def declinable(operator: OpOverload, function: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except REFUSALS:
            pass
        return on_cpu(operator, *args, **kwargs)

    return kernel


def _inputs(operator: OpOverload) -> list[tuple[str, str]]:
    return [
        (formal.name, str(formal.type))
        for formal in operator._schema.arguments
        if not formal.is_out
    ]


def siblings(operator: OpOverload, suffix: str) -> list[OpOverload]:
    """The overloads that take the same inputs: with no suffix those with `out`, and with "_" those
    in place."""
    packet = getattr(torch.ops.aten, operator.overloadpacket.__name__ + suffix, None)
    overloads = [getattr(packet, name) for name in packet.overloads()] if packet else []
    return [
        other
        for other in overloads
        if other._schema.is_mutable
        and _inputs(other) == _inputs(operator)
        and torch._C._dispatch_has_kernel(other.name())
    ]


def _functional(
    operator: OpOverload, compute: Callable[..., Any], is_contiguous: bool
) -> Callable[..., Any]:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        try:
            result = compute(*args, **kwargs)
        except REFUSALS:
            result = None
        if type(result) is Array:
            return new_tensor(result, is_contiguous)
        if result is None:
            return on_cpu(operator, *args, **kwargs)
        return tuple(None if part is None else new_tensor(part, True) for part in result)

    return kernel


def _check_fit(result: Array, tensor: Tensor, may_cast: bool) -> None:
    require(tensor_array(tensor).device == result.device and not tensor.is_conj())
    require(
        DTYPES[tensor.dtype] is result.dtype
        or (may_cast and torch.can_cast(TORCH_DTYPES[result.dtype], tensor.dtype))
    )


def _in_place(compute: Callable[..., Any], may_cast: bool) -> Callable[..., Any]:
    def kernel(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        result, place = compute(self, *args, **kwargs), tensor_array(self)
        if result.dtype is not place.dtype:
            _check_fit(result, self, may_cast)
        require(result.shape == place.shape)
        place[...] = result
        return self

    return kernel


def _with_out(
    operator: OpOverload, compute: Callable[..., Any], may_cast: bool
) -> Callable[..., Any]:
    names = out_names(operator)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        outs = tuple(map(kwargs.pop, names))
        results = compute(*args, **kwargs)
        pairs = list(zip(results if len(outs) > 1 else [results], outs, strict=True))
        for result, out in pairs:
            require(result is not None)
            _check_fit(result, out, may_cast)
        for result, out in pairs:
            tensor_array(out if out.shape == result.shape else out.resize_(result.shape))[...] = (
                result
            )
        return outs if len(outs) > 1 else outs[0]

    return kernel


def native(*names: str, is_elementwise: bool = False) -> Callable[[Function], Function]:
    """For a function that takes an operator's arguments, and gives an Array or a tuple of them. It
    also serves the overloads that work in place, or have `out`."""

    def define(compute: Function) -> Function:
        for operator in map(find, names):
            install(operator, _functional(operator, compute, not is_elementwise))
            for other in siblings(operator, "_"):
                install(
                    other,
                    declinable(
                        other, with_shortcut(other.name(), _in_place(compute, is_elementwise))
                    ),
                )
            for other in siblings(operator, ""):
                install(other, declinable(other, _with_out(other, compute, is_elementwise)))
        return compute

    return define
