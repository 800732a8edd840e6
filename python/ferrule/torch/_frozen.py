"""What a module gets when it reads a quantised child's `.weight` or `.bias`."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from ferrule.torch._packed import Packed

_FACTS = {
    "device", "dim", "dtype", "element_size", "grad", "grad_fn", "is_complex", "is_cpu", "is_cuda",
    "is_floating_point", "is_leaf", "is_meta", "is_nested", "is_sparse", "layout", "__len__",
    "ndim", "numel", "requires_grad", "shape", "size",
}  # fmt: skip
_WRITERS = {
    "__setitem__",
    "__iadd__",
    "__isub__",
    "__imul__",
    "__idiv__",
    "__itruediv__",
    "__ipow__",
}
_PRODUCTS = {"matmul", "__matmul__", "mm"}


def _name_of(func: Any) -> str:
    """A property's accessors go by its name."""
    if func.__name__ not in ("__get__", "__set__"):
        return str(func.__name__)
    name = getattr(func.__self__, "__name__", "")
    return name if func.__name__ == "__get__" else f"set {name}"


class Frozen(Tensor):
    """A tensor with a shape and a type, and no memory. Using its values computes them afresh.

    A product with it runs the packed layer instead, and writing to it is an error.
    """

    compute: Callable[[], Tensor]

    def __new__(
        cls,
        shape: Sequence[int],
        dtype: torch.dtype,
        device: torch.device,
        compute: Callable[[], Tensor],
    ) -> Self:
        self: Self = Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=device)
        self.compute = compute
        return self

    def thaw(self) -> Tensor:
        return self.compute().to(self.dtype)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = _name_of(func)
        if name in _FACTS:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        first = args[0] if args else next(iter(kwargs.values()))
        if name in ("requires_grad_", "set requires_grad") and False in (
            *args[1:],
            *kwargs.values(),
        ):
            return first  # freezing it changes nothing
        writes = (
            name.startswith("set ")
            or name in _WRITERS
            or (name.endswith("_") and not name.endswith("__"))
        )
        if (writes and isinstance(first, Frozen)) or isinstance(kwargs.get("out"), Frozen):
            raise RuntimeError(
                "a quantised layer's weight and bias cannot be changed or trained; assign a new "
                "tensor to the layer's attribute, or change the float model"
            )
        if name in ("data", "detach"):
            return first
        if not kwargs and (result := _shortcut(func, name, *args)) is not None:
            return result
        return cls.__torch_dispatch__(func, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        args, kwargs = tree_map_only(Frozen, Frozen.thaw, (args, kwargs or {}))
        return func(*args, **kwargs)


class Bias(Frozen):
    packed: Packed

    @classmethod
    def of(cls, packed: Packed, values: Tensor, dtype: torch.dtype) -> Self:
        self = cls(packed.shape[:1], dtype, packed.device, values.clone)
        self.packed = packed
        return self


class Weight(Frozen):
    packed: Packed
    bias: Tensor | None
    is_transposed: bool

    @classmethod
    def of(
        cls, packed: Packed, bias: Tensor | None, dtype: torch.dtype, is_transposed: bool
    ) -> Self:
        if is_transposed:
            self = cls(packed.shape[::-1], dtype, packed.device, lambda: packed.weight().T)
        else:
            self = cls(packed.shape, dtype, packed.device, packed.weight)
        self.packed, self.bias, self.is_transposed = packed, bias, is_transposed
        return self

    def product(self, x: Tensor, bias: Tensor | None) -> Tensor:
        y = self.packed(x)
        if isinstance(bias, Bias) and bias.packed is self.packed:
            return y
        if self.bias is not None:
            y = y - self.bias.to(y.dtype)
        return y if bias is None else y + bias


def _shortcut(
    func: object, name: str, x: Any, weight: Any = None, bias: Any = None, *_: Any
) -> Tensor | None:
    if isinstance(x, Weight) and name in ("T", "t", "mT"):
        return Weight.of(x.packed, x.bias, x.dtype, not x.is_transposed)
    if not isinstance(weight, Weight) or isinstance(x, Frozen):
        return None
    if (name in _PRODUCTS) if weight.is_transposed else (func is functional.linear):
        return weight.product(x, bias)
    return None
