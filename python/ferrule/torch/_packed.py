"""Calls a packed layer so that autograd, tracers and the compiler all see it."""

import secrets
from collections.abc import Callable
from typing import Any, Self
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils.dlpack import from_dlpack

from ferrule import _core
from ferrule.torch._device import device as device_of
from ferrule.torch._device.tensors import NAME, ferrule_device

Activation = tuple[str, float | None]
"""A name, and its alpha."""

# An operator takes only tensors and numbers, so a graph finds its layer by a key. Keys are random,
# so that a graph from another process finds none.
_by_key: "WeakValueDictionary[int, Packed]" = WeakValueDictionary()


def is_plain(x: object) -> bool:
    """Whether nothing needs to know what becomes of this tensor."""
    return (
        not _is_captured(x)
        and not (x.requires_grad and torch.is_grad_enabled())  # type: ignore[attr-defined]
        and forward_ad._current_level < 0
        and not torch._C._are_functorch_transforms_active()
    )


def _is_captured(x: object) -> bool:
    return (
        torch.compiler.is_compiling()
        or type(x) is not Tensor
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack() > 0
    )


def on_torch_threads(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    earlier = _core.use_threads(torch.get_num_threads())
    try:
        return function(*args, **kwargs)
    finally:
        _core.use_threads(earlier)


def _ferrule_device(device: torch.device) -> _core.Device:
    if device.type == NAME:
        return ferrule_device(device)
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"a quantised layer cannot be on {device}, only on cpu, cuda and {NAME}")
    return _core.Device(device.type, device.index or 0)


class Packed:
    """A layer with no activation. It never changes, so copies of a model share it."""

    def __init__(self, layer: _core.Linear, is_registered: bool = False) -> None:
        """With `is_registered`, it takes tensors of PyTorch's ferrule device."""
        self.layer = layer
        self.device = device_of(layer.device) if is_registered else torch.device(str(layer.device))
        self._moved: WeakValueDictionary[torch.device, Packed] = WeakValueDictionary()
        self.shape = layer.out_features, layer.in_features
        self._activated: dict[Activation | None, _core.Linear] = {None: layer}
        key = secrets.randbits(63)
        _by_key[key] = self
        # As a tensor, it is an input of a compiled graph, which then serves every layer of a shape.
        with torch.inference_mode(False):
            self.key = torch.tensor(key, device="cpu")

    def __reduce__(self) -> tuple[type[Self], tuple[_core.Linear, bool]]:
        return type(self), (self.layer, self.device.type == NAME)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __call__(self, x: Tensor) -> Tensor:
        if is_plain(x):
            return on_torch_threads(self.layer, x)  # type: ignore[no-any-return]
        if _is_captured(x):
            return _linear(x, self.key, self.shape[0])  # type: ignore[no-any-return]
        is_transformed = torch._C._are_functorch_transforms_active()
        return (_Transformable if is_transformed else _Differentiable).apply(x, self)  # type: ignore[no-any-return]

    def on(self, device: torch.device) -> "Packed":
        """Layers that share this one still share its copy."""
        if device == self.device:
            return self
        moved = self._moved.get(device) or Packed(
            self.layer.to_device(_ferrule_device(device)), device.type == NAME
        )
        self._moved[device] = moved
        return moved

    def activated(self, activation: Activation | None) -> _core.Linear:
        if activation not in self._activated and activation is not None:
            self._activated[activation] = self.layer.with_activation(*activation)
        return self._activated[activation]

    def weight(self) -> Tensor:
        return _weight(self.key, *self.shape, self.device)  # type: ignore[no-any-return]


def _find(key: Tensor) -> _core.Linear:
    packed = _by_key.get(int(key))
    if packed is None:
        raise RuntimeError(
            "this graph calls a Ferrule layer that no longer exists; it runs only in the process "
            "that made it, while the model lives"
        )
    return packed.layer


@torch.library.custom_op("ferrule::linear", mutates_args=())
def _linear(x: Tensor, key: Tensor, out_features: int) -> Tensor:
    return on_torch_threads(_find(key), x.detach())  # type: ignore[no-any-return]


@_linear.register_fake
def _(x: Tensor, key: Tensor, out_features: int) -> Tensor:
    return x.new_empty((*x.shape[:-1], out_features))


@torch.library.custom_op("ferrule::weight", mutates_args=())
def _weight(key: Tensor, out_features: int, in_features: int, device: torch.device) -> Tensor:
    weight = _find(key).dequantize()
    if device.type == NAME:
        return _core.new_tensor(_core.asarray(weight), True)  # type: ignore[no-any-return]
    return from_dlpack(_core.asarray(weight))


@_weight.register_fake
def _(key: Tensor, out_features: int, in_features: int, device: torch.device) -> Tensor:
    return key.new_empty((out_features, in_features), dtype=torch.float32, device=device)


def _remember(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: Tensor) -> None:
    x, key, out_features = inputs
    ctx.save_for_backward(key)
    ctx.shape = out_features, x.shape[-1]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
    return (
        gradient @ _weight(*ctx.saved_tensors, *ctx.shape, gradient.device).to(gradient.dtype),
        None,
        None,
    )


_linear.register_autograd(_backward, setup_context=_remember)


class _Differentiable(torch.autograd.Function):
    """Quicker than the operator, and has the forward mode that it lacks."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, packed: Packed) -> Tensor:
        ctx.packed = packed
        return _Transformable.forward(x, packed)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ ctx.packed.weight().to(gradient.dtype), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> Tensor:
        return tangent @ ctx.packed.weight().to(tangent.dtype).T  # type: ignore[no-any-return]


class _Transformable(_Differentiable):
    """The form that torch.func needs, which PyTorch is much slower to call."""

    @staticmethod
    def forward(x: Tensor, packed: Packed) -> Tensor:  # type: ignore[override]
        return on_torch_threads(packed.layer, x.detach())  # type: ignore[no-any-return]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Packed], output: Tensor) -> None:
        ctx.packed = inputs[1]

    @staticmethod
    def vmap(
        info: object, in_dims: tuple[int, None], x: Tensor, packed: Packed
    ) -> tuple[Tensor, int]:
        return packed(x.movedim(in_dims[0], 0)), 0
