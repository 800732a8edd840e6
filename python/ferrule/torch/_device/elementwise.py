"""Element-wise operators, with PyTorch's rules for types."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import ferrule as fr
from ferrule._core import Array, DType, tensor_array
from ferrule.torch._device.kernels import native
from ferrule.torch._device.tensors import (
    DTYPES,
    HALVES,
    INEXACT,
    cast,
    ferrule_dtype,
    operand,
    require,
    values_of,
    widened,
)

elementwise = partial(native, is_elementwise=True)


def promoted(a: Any, b: Any, is_inexact: bool = False) -> tuple[Any, Any]:
    """Two operands in the type that PyTorch computes in. A number stays one."""
    x, y = operand(a), operand(b)
    if type(x) is Array:
        dtype = x.dtype
        agree = (
            y.dtype is dtype if type(y) is Array else type(b) in (int, float) and dtype in INEXACT
        )
        if agree and (not is_inexact or dtype in INEXACT):
            return x, y
    dtype = DTYPES[torch.result_type(a, b)]
    dtype = ferrule_dtype(None) if is_inexact and dtype not in INEXACT else dtype
    return _as(x, dtype), _as(y, dtype)


def _as(value: Any, dtype: DType) -> Any:
    if type(value) is Array:
        return cast(value, dtype)
    return bool(value) if dtype is fr.bool else value


def _inexact(tensor: Tensor) -> Array:
    x = tensor_array(tensor)
    return x if x.dtype in INEXACT else fr.astype(x, ferrule_dtype(None))


def _unary(
    function: Callable[[Array], Array], read: Callable[[Tensor], Array]
) -> Callable[[Tensor], Array]:
    return lambda self: function(read(self))


def _binary(
    function: Callable[[Any, Any], Array], is_inexact: bool = False
) -> Callable[[Any, Any], Array]:
    return lambda self, other: function(*promoted(self, other, is_inexact))


def in_float32(function: Callable[..., Array]) -> Callable[..., Array]:
    """For a real function of several steps, so that a 16-bit result is rounded once."""

    def compute(*args: Any, **kwargs: Any) -> Array:
        require(args[0].is_floating_point())
        require(all(arg.dtype == args[0].dtype for arg in args if isinstance(arg, Tensor)))
        result = function(
            *(widened(arg) if isinstance(arg, Tensor) else arg for arg in args), **kwargs
        )
        return cast(result, DTYPES[args[0].dtype])

    return compute


def sigmoid(x: Array) -> Array:
    return fr.reciprocal(1 + fr.exp(-x))


_FUNCTIONS = """
    acos acosh asin asinh atan atanh cos cosh erf erfc exp expm1 log log10 log1p log2 reciprocal sin
    sinh sqrt tan tanh
"""
for _name in _FUNCTIONS.split():
    elementwise(_name)(_unary(getattr(fr, _name), _inexact))
elementwise("rsqrt")(_unary(lambda x: fr.reciprocal(fr.sqrt(x)), _inexact))
elementwise("exp2")(_unary(lambda x: fr.pow(2.0, x), _inexact))
elementwise("sigmoid")(
    _unary(
        lambda x: cast(sigmoid(cast(x, fr.float32) if x.dtype in HALVES else x), x.dtype), _inexact
    )
)

_KEEPING_TYPE: dict[str, Callable[[Array], Array]] = {
    "abs": fr.abs, "bitwise_not": fr.bitwise_invert, "ceil": fr.ceil,
    "floor": fr.floor, "isinf": fr.isinf, "isnan": fr.isnan, "logical_not": fr.logical_not,
    "neg": fr.negative, "round": fr.round, "signbit": fr.signbit, "trunc": fr.trunc,
    "relu": lambda x: fr.maximum(x, False), "isposinf": lambda x: x >= math.inf,
    "isneginf": lambda x: x <= -math.inf,
    "sign": lambda x: fr.where(x == x, fr.sign(x), False),
}  # fmt: skip
for _name, _function in _KEEPING_TYPE.items():
    elementwise(_name)(_unary(_function, tensor_array))
elementwise("_conj_physical")(_unary(fr.conj, values_of))
elementwise("sgn")(
    lambda self: (fr.sign if self.is_complex() else _KEEPING_TYPE["sign"])(tensor_array(self))
)


def _scaled(function: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Array]:
    """PyTorch does not round a number to a 16-bit type first."""

    def compute(x: Any, y: Any) -> Array:
        if type(y) is not Array and x.dtype in HALVES:
            return fr.astype(function(fr.astype(x, fr.float32), y), x.dtype)
        return function(x, y)

    return compute


def _dividing(function: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Array]:
    """Dividing integers by zero is an error in PyTorch."""

    def compute(x: Any, y: Any) -> Array:
        result = function(x, y)
        require(result.dtype in INEXACT or (fr.all(y) if type(y) is Array else y))
        return result

    return compute


@_dividing
def _floor_divide(x: Any, y: Any) -> Array:
    """Unlike the standard, PyTorch takes a finite number over infinity as Python does."""
    quotient = fr.floor_divide(x, y)
    if quotient.dtype not in INEXACT:
        return quotient
    is_under = fr.isinf(y + fr.zeros_like(quotient)) & fr.signbit(quotient) & (x != 0)
    return fr.where(
        (abs(x) == math.inf) & (y != fr.zeros_like(quotient)),
        math.nan,
        fr.where(is_under & (quotient == 0), -1, quotient),
    )


@_dividing
def _fmod(x: Any, y: Any) -> Array:
    rest = fr.remainder(abs(x), abs(y))
    if rest.dtype in INEXACT:
        return fr.copysign(rest, x)
    rest = fr.remainder(x, y)
    return fr.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


def _power(x: Any, y: Any) -> Array:
    require(type(y) is Array or x.dtype in INEXACT or y >= 0)
    return fr.sqrt(x) if type(y) is float and y == 0.5 else fr.pow(x, y)


_BINARY: dict[str, Callable[[Any, Any], Array]] = {
    "mul.Tensor": _scaled(fr.multiply), "maximum": fr.maximum, "minimum": fr.minimum,
    "fmax": lambda x, y: fr.where((x >= y) | (y != y), x, y),
    "fmin": lambda x, y: fr.where((x <= y) | (y != y), x, y),
    "remainder.Tensor remainder.Scalar_Tensor": _dividing(fr.remainder), "fmod.Tensor": _fmod,
    "floor_divide": _floor_divide, "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar": _power,
    "nextafter": fr.nextafter, "bitwise_and.Tensor": fr.bitwise_and,
    "bitwise_or.Tensor": fr.bitwise_or, "bitwise_xor.Tensor": fr.bitwise_xor,
    "bitwise_left_shift.Tensor __lshift__.Tensor __lshift__.Scalar": fr.bitwise_left_shift,
    "bitwise_right_shift.Tensor __rshift__.Tensor __rshift__.Scalar": fr.bitwise_right_shift,
    "logical_and": fr.logical_and, "logical_or": fr.logical_or, "logical_xor": fr.logical_xor,
    "eq.Tensor eq.Scalar": fr.equal, "ne.Tensor ne.Scalar": fr.not_equal,
    "lt.Tensor lt.Scalar": fr.less, "le.Tensor le.Scalar": fr.less_equal,
    "gt.Tensor gt.Scalar": fr.greater, "ge.Tensor ge.Scalar": fr.greater_equal,
    "clamp_min clamp_min.Tensor": fr.maximum, "clamp_max clamp_max.Tensor": fr.minimum,
}  # fmt: skip
for _name, _pairwise in _BINARY.items():
    elementwise(*_name.split())(_binary(_pairwise))
for _name in ("atan2", "copysign.Tensor", "hypot", "logaddexp"):
    elementwise(_name)(_binary(getattr(fr, _name.partition(".")[0]), is_inexact=True))

_true_divide = _scaled(fr.divide)


@elementwise("div.Tensor", "div.Tensor_mode")
def _div(self: Any, other: Any, *, rounding_mode: str | None = None) -> Array:
    x, y = promoted(self, other, rounding_mode is None)
    if rounding_mode is None:
        return _true_divide(x, y)
    if rounding_mode == "floor":
        return _floor_divide(x, y)
    require(rounding_mode == "trunc")
    return fr.trunc(x / y) if fr.result_type(x, y) in INEXACT else _floor_divide(x - _fmod(x, y), y)


def _times(factor: Any, x: Any, addend: Any) -> Array:
    result = fr.multiply_add(x, factor, addend)
    require(result.dtype is fr.result_type(x, addend))
    return result


@elementwise("add.Tensor")
def _add(self: Any, other: Any, *, alpha: Any = 1) -> Array:
    x, y = promoted(self, other)
    return fr.add(x, y) if alpha == 1 else _times(alpha, y, x)


@elementwise("sub.Tensor")
def _sub(self: Any, other: Any, *, alpha: Any = 1) -> Array:
    require(
        all(
            type(v) is not bool and getattr(v, "dtype", None) is not torch.bool
            for v in (self, other)
        )
    )
    x, y = promoted(self, other)
    return fr.subtract(x, y) if alpha == 1 else _times(-alpha, y, x)


def _alike(*tensors: Tensor) -> list[Array]:
    require(len({tensor.dtype for tensor in tensors}) == 1)
    return [tensor_array(tensor) for tensor in tensors]


@elementwise("addcmul")
def _addcmul(self: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Any = 1) -> Array:
    x, a, b = _alike(self, tensor1, tensor2)
    return _times(b, value * a, x)


@elementwise("addcdiv")
def _addcdiv(self: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Any = 1) -> Array:
    x, a, b = _alike(self, tensor1, tensor2)
    require(x.dtype in INEXACT)
    return _times(1, value * a / b, x)


@elementwise("where.self")
def _where(condition: Tensor, self: Tensor, other: Tensor) -> Array:
    require(condition.dtype == torch.bool)
    dtype, mask = DTYPES[torch.result_type(self, other)], operand(condition)
    result = fr.where(mask, *promoted(self, other))
    return cast(result, dtype)


@elementwise("masked_fill.Scalar", "masked_fill.Tensor")
def _masked_fill(self: Tensor, mask: Tensor, value: Any) -> Array:
    require(mask.dtype == torch.bool and getattr(value, "ndim", 0) == 0)
    x = tensor_array(self)
    return fr.where(operand(mask), fr.full((), operand(value), dtype=x.dtype, device=x.device), x)


@elementwise("clamp", "clamp.Tensor")
def _clamp(self: Tensor, min: Any = None, max: Any = None) -> Array:
    bounds = [bound for bound in (min, max) if bound is not None]
    require(bounds)
    dtype = torch.promote_types(
        torch.result_type(self, bounds[0]), torch.result_type(self, bounds[-1])
    )
    x: Array = _as(operand(self), DTYPES[dtype])
    if (
        len(bounds) == 2
        and x.dtype in INEXACT
        and not any(isinstance(own, Tensor) for own in bounds)
    ):
        return fr.clip(x, min, max)
    for limit, bound in ((fr.maximum, min), (fr.minimum, max)):
        x = x if bound is None else limit(x, _as(operand(bound), DTYPES[dtype]))
    return x


@elementwise("lerp.Scalar", "lerp.Tensor")
@in_float32
def _lerp(x: Array, end: Array, weight: Any) -> Array:
    is_near = abs(weight) < 0.5
    if type(weight) is not Array:
        return fr.multiply_add(end - x, weight if is_near else weight - 1, x if is_near else end)
    return fr.multiply_add(
        end - x, fr.where(is_near, weight, weight - 1), fr.where(is_near, x, end)
    )
