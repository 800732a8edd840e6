"""The in-place operators that optimisers spend their time in, with no copy of the result."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

import ferrule as fr
from ferrule._core import Array, multiply_add_into, tensor_array

_WIDE_FLOATS = (fr.float32, fr.float64)


def _lerp(x: Array, end: Array, weight: float) -> None:
    is_near = abs(weight) < 0.5
    multiply_add_into(x, end - x, weight if is_near else weight - 1, x if is_near else end)


_UPDATES: dict[str, Callable[..., object]] = {
    "aten::add_.Tensor": lambda x, y, alpha=1: multiply_add_into(x, y, alpha, x),
    "aten::sub_.Tensor": lambda x, y, alpha=1: multiply_add_into(x, y, -alpha, x),
    "aten::mul_.Tensor": Array.__imul__,
    "aten::div_.Tensor": Array.__itruediv__,
    "aten::addcmul_": lambda x, a, b, value=1: multiply_add_into(x, value * a, b, x),
    "aten::addcdiv_": lambda x, a, b, value=1: multiply_add_into(x, a / b, value, x),
    "aten::lerp_.Scalar": _lerp,
}


def with_shortcut(name: str, general: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The shortcut serves operands of one float type, which need none of PyTorch's rules."""
    update = _UPDATES.get(name)
    if update is None:
        return general

    def kernel(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        x, others = tensor_array(self), []
        for arg in args:
            if (
                isinstance(arg, Tensor)
                and not arg.is_cpu
                and (y := tensor_array(arg)).dtype is x.dtype
            ):
                others.append(y)
            elif type(arg) in (int, float):
                others.append(arg)
        if x.dtype not in _WIDE_FLOATS or len(others) < len(args):
            return general(self, *args, **kwargs)
        update(x, *others, **kwargs)
        return self

    return kernel
