"""Recognises the activations that a layer can apply itself."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from ferrule.torch._packed import Activation

Reader = Callable[..., Activation]


def _always(name: str, alpha: float | None = None) -> Reader:
    return lambda *_, **__: (name, alpha)


def _gelu(approximate: str = "none") -> Activation:
    return {"none": "gelu", "tanh": "gelu_tanh"}[approximate], None


# Each reader takes the function's arguments after the first.
FUNCTIONS: dict[object, Reader] = {
    functional.elu: lambda alpha=1.0, inplace=False: ("elu", float(alpha)),
    functional.gelu: _gelu,
    functional.hardsigmoid: _always("hard_sigmoid", 1 / 6),
    functional.hardswish: _always("hard_swish"),
    functional.leaky_relu: lambda negative_slope=0.01, inplace=False: (
        "leaky_relu",
        float(negative_slope),
    ),
    functional.mish: _always("mish"),
    functional.relu: _always("relu"),
    functional.relu6: _always("relu6"),
    functional.silu: _always("swish"),
    torch.relu: _always("relu"),
    torch.sigmoid: _always("sigmoid"),
    torch.tanh: _always("tanh"),
}

# By exact type, since a subclass may compute anything.
_MODULES: dict[type, Reader] = {
    nn.ELU: lambda module: ("elu", float(module.alpha)),
    nn.GELU: lambda module: _gelu(module.approximate),
    nn.Hardsigmoid: _always("hard_sigmoid", 1 / 6),
    nn.Hardswish: _always("hard_swish"),
    nn.LeakyReLU: lambda module: ("leaky_relu", float(module.negative_slope)),
    nn.Mish: _always("mish"),
    nn.ReLU: _always("relu"),
    nn.ReLU6: _always("relu6"),
    nn.Sigmoid: _always("sigmoid"),
    nn.SiLU: _always("swish"),
    nn.Tanh: _always("tanh"),
}

_HUGGING_FACE = {
    "AccurateGELUActivation": "gelu_tanh",
    "FastGELUActivation": "gelu_tanh",
    "GELUActivation": "gelu",
    "GELUTanh": "gelu_tanh",
    "MishActivation": "mish",
    "NewGELUActivation": "gelu_tanh",
    "PytorchGELUTanh": "gelu_tanh",
    "QuickGELUActivation": "quick_gelu",
    "SiLUActivation": "swish",
}


def activation_of(target: Any, options: dict[str, Any]) -> Activation | None:
    """What calling a module or a function computes, if a layer can."""
    kind = type(target)
    if kind in _MODULES:
        return _MODULES[kind](target)
    if kind.__module__ == "transformers.activations" and kind.__name__ in _HUGGING_FACE:
        return _HUGGING_FACE[kind.__name__], None
    return FUNCTIONS[target](**options) if is_activation_function(target) else None


def is_activation_function(target: object) -> bool:
    return any(target is function for function in FUNCTIONS)
