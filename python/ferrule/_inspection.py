"""What the Array API lets a program ask about types and devices."""

import builtins
from typing import NamedTuple, TypeAlias

from ferrule import _core
from ferrule._core import Array, Device, DType

Kind: TypeAlias = DType | str | tuple[DType | str, ...]

__array_api_version__ = "2025.12"
_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", __array_api_version__)

_SIGNED = (_core.int8, _core.int16, _core.int32, _core.int64)
_UNSIGNED = (_core.uint8, _core.uint16, _core.uint32, _core.uint64)
_HALVES = (_core.float16, _core.bfloat16)
_REAL = (*_HALVES, _core.float32, _core.float64)
_COMPLEX = (_core.complex64, _core.complex128)
_KINDS = {
    "bool": (_core.bool,),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": (*_SIGNED, *_UNSIGNED),
    "real floating": _REAL,
    "complex floating": _COMPLEX,
    "numeric": (*_SIGNED, *_UNSIGNED, *_REAL, *_COMPLEX),
}
# The bits of the fraction, and the greatest exponent.
_FORMATS = dict(zip(_REAL, [(10, 15), (7, 127), (23, 127), (52, 1023)], strict=True))


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DType | Array | str, /) -> FloatInfo:
    """The limits of a float type, or of a complex type's parts."""
    dtype = _core.result_type(type)
    dtype = {_core.complex64: _core.float32, _core.complex128: _core.float64}.get(dtype, dtype)
    if dtype not in _FORMATS:
        raise ValueError(f"finfo: {dtype} is not a float type")
    fraction, exponent = _FORMATS[dtype]
    most = (2 - 2.0**-fraction) * 2.0**exponent
    return FloatInfo(8 * dtype.itemsize, 2.0**-fraction, most, -most, 2.0 ** (1 - exponent), dtype)


def iinfo(type: DType | Array | str, /) -> IntegerInfo:
    """The limits of an integer type."""
    dtype = _core.result_type(type)
    if dtype not in _KINDS["integral"]:
        raise ValueError(f"iinfo: {dtype} is not an integer type")
    bits = 8 * dtype.itemsize
    least = -(1 << bits - 1) if dtype in _SIGNED else 0
    return IntegerInfo(bits, least + (1 << bits) - 1, least, dtype)


def isdtype(dtype: DType, kind: Kind) -> builtins.bool:
    """Whether a type is of a kind, such as "real floating", or of any of several."""
    if not isinstance(dtype, DType):
        raise TypeError(f"isdtype: dtype must be one of Ferrule's, not {dtype!r}")
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if isinstance(kind, DType):
        return dtype is kind
    if kind not in _KINDS:
        raise ValueError(f"isdtype: kind must be a dtype or one of {list(_KINDS)}, not {kind!r}")
    return dtype in _KINDS[kind]


class Info:
    """Every device has every type, if need be by fallback."""

    def capabilities(self) -> dict[str, builtins.bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        return Device("cpu")

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        Device(device or "cpu")
        return {
            "real floating": _core.float64,
            "complex floating": _core.complex128,
            "integral": _core.int64,
            "indexing": _core.int64,
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: Kind | None = None
    ) -> dict[str, DType]:
        """Those of the standard, which has no 16-bit floats."""
        Device(device or "cpu")
        return {
            dtype.name: dtype
            for dtype in (_core.bool, *_KINDS["numeric"])
            if dtype not in _HALVES and (kind is None or isdtype(dtype, kind))
        }

    def devices(self) -> tuple[Device, ...]:
        return tuple(_core.devices())


def __array_namespace_info__() -> Info:
    return Info()


def check_version(api_version: str | None) -> None:
    """Array.__array_namespace__ calls this."""
    if api_version is not None and api_version not in _VERSIONS:
        raise ValueError(f"api_version must be one of {list(_VERSIONS)}, not {api_version!r}")
