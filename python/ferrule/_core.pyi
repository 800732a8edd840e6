import builtins
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar, final, overload

import numpy as np

__version__: str

_Place: TypeAlias = Device | Queue | str
# A DType, its name, or NumPy's or PyTorch's type of that name.
_DTypeLike: TypeAlias = object

class _TorchTensor(Protocol):
    def resolve_neg(self) -> Any: ...

_SameKind = TypeVar("_SameKind", bound=Array | _TorchTensor)
_Out = TypeVar("_Out", bound=Array | _TorchTensor | np.ndarray[Any, Any])

class DeviceError(RuntimeError): ...

@final
class DType:
    @property
    def name(self) -> str: ...
    @property
    def itemsize(self) -> int: ...

bool: DType
int8: DType
int16: DType
int32: DType
int64: DType
uint8: DType
uint16: DType
uint32: DType
uint64: DType
float16: DType
bfloat16: DType
float32: DType
float64: DType
complex64: DType
complex128: DType

@final
class Device:
    def __new__(cls, device: _Place, index: int | None = None) -> Self: ...
    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def queue(self) -> Queue: ...
    def synchronize(self) -> None: ...
    def __eq__(self, other: object, /) -> builtins.bool: ...
    def __hash__(self) -> int: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object, /) -> Self: ...

@final
class Queue:
    def __new__(cls, device: _Place) -> Self: ...
    @property
    def device(self) -> Device: ...
    def synchronize(self) -> None: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object, /) -> Self: ...

@final
class Array:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def device(self) -> Device: ...
    def to_device(self, device: _Place, /, *, stream: None = None) -> Array: ...
    def __array__(
        self, dtype: Any = None, copy: builtins.bool | None = None
    ) -> np.ndarray[Any, Any]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: builtins.bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Linear:
    def __new__(
        cls,
        weight: object,
        bias: object = None,
        *,
        weight_dtype: _DTypeLike = "int8",
        activation: str | int | None = None,
        activation_alpha: float | None = None,
        input_max: object = None,
        weight_max: object = None,
        group_size: int | None = None,
        input_scales: object = None,
        device: _Place | None = None,
    ) -> Self: ...
    @overload
    def __call__(
        self,
        x: object,
        *,
        residual: object = None,
        gate: object = None,
        out_dtype: _DTypeLike = None,
        out_max: object = None,
        out: _Out,
    ) -> _Out: ...
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self,
        x: _SameKind,
        *,
        residual: object = None,
        gate: object = None,
        out_dtype: _DTypeLike = None,
        out_max: object = None,
        out: None = None,
    ) -> _SameKind: ...
    @overload
    def __call__(
        self,
        x: object,
        *,
        residual: object = None,
        gate: object = None,
        out_dtype: _DTypeLike = None,
        out_max: object = None,
        out: None = None,
    ) -> np.ndarray[Any, Any]: ...
    @property
    def in_features(self) -> int: ...
    @property
    def out_features(self) -> int: ...
    @property
    def weight_dtype(self) -> str: ...
    @property
    def activation(self) -> str | None: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def device(self) -> Device: ...
    @property
    def input_max(self) -> float | None: ...
    @property
    def group_size(self) -> int | None: ...
    def dequantize(self) -> Any: ...
    def with_activation(
        self, activation: str | int | None, activation_alpha: float | None = None
    ) -> Linear: ...
    def to_device(self, device: _Place) -> Linear: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: object, /) -> Self: ...

LAYER_PARTS: tuple[str, ...]

def layer_parts(layer: Linear, /) -> dict[str, np.ndarray[Any, Any]]: ...
def layer_from_parts(parts: dict[str, Any], device: _Place | None, /) -> Linear: ...
def balance(weight: object, input_rms: object = None) -> Any: ...

@final
class Observer:
    def __new__(cls, *, device: _Place | None = None) -> Self: ...
    def update(self, x: object) -> None: ...
    def max(
        self, method: str = "mse", *, percentile: float | None = None, dtype: _DTypeLike = "int8"
    ) -> float: ...
    def histogram(self) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]: ...

@final
class HistogramState:
    def __new__(
        cls, bins: tuple[object, ...], ranges: tuple[object, ...], device: _Place | None, /
    ) -> Self: ...
    @property
    def nan_count(self) -> int: ...
    @property
    def ndim(self) -> int: ...
    @property
    def device(self) -> Device: ...
    def fill(self, columns: tuple[object, ...], weights: object, /) -> None: ...
    def merge(self, other: HistogramState, /) -> None: ...
    def project(self, axes: tuple[int, ...] | None, /) -> HistogramState: ...
    def read(self, part: int, flow: builtins.bool, /) -> np.ndarray[Any, Any]: ...
    def edges(self, axis: int, /) -> np.ndarray[Any, Any]: ...
    def quantiles(self, q: object, flow: builtins.bool, /) -> np.ndarray[Any, Any]: ...
    def load(self, values: object, variances: object, nan_count: int, /) -> None: ...

class FcResult(NamedTuple):
    out: Any
    out_max: Any

class Quantized(NamedTuple):
    values: Any
    max: Any

def fc(
    x: object,
    w: object,
    bias: object = None,
    *,
    x_max: object = None,
    w_max: object = None,
    scale_max: object = None,
    out_max: object = None,
    in_num_col_dims: int | None = None,
    transpose_x: builtins.bool = False,
    alpha: float = 1.0,
    beta: float = 0.0,
    activation: str | int | None = None,
    activation_alpha: float | None = None,
    out_dtype: _DTypeLike = None,
    out: object = None,
) -> FcResult: ...
def quantize(
    x: object, dtype: _DTypeLike = "int8", *, axis: int | None = None, max: object = None
) -> Quantized: ...
def dequantize(values: object, max: object, *, axis: int | None = None) -> Any: ...
def bin_samples(
    function: int,
    columns: tuple[object, ...],
    bins: tuple[object, ...],
    ranges: tuple[object, ...],
    weights: object,
    density: object,
    axis: object,
    out: object,
    /,
) -> tuple[Any, ...]: ...
def extremes(columns: tuple[object], /) -> np.ndarray[Any, Any]: ...
def finish_sums(
    sums: object,
    edges: tuple[object, ...],
    density: object,
    keeps_integers: builtins.bool,
    out: object,
    /,
) -> Any: ...
def unstack(x: Array, axis: int, /) -> tuple[Array, ...]: ...
def use_threads(n: int, /) -> int: ...
def asarray(
    obj: object,
    /,
    *,
    dtype: _DTypeLike = None,
    device: _Place | None = None,
    copy: builtins.bool | None = None,
) -> Array: ...
def from_dlpack(
    x: object, /, *, device: _Place | None = None, copy: builtins.bool | None = None
) -> Array: ...
def devices() -> list[Device]: ...
def get_num_threads() -> int: ...
def set_num_threads(n: int) -> None: ...
def cpu_isa() -> str: ...
