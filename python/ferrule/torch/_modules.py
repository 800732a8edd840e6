"""Finds a model's layers, and copies and restores models."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from torch import Tensor, nn

from ferrule.torch import _attention
from ferrule.torch._linear import is_conv1d

Model = TypeVar("Model", bound=nn.Module)


def check_model(operation: str, model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"{operation}: model must be a torch.nn.Module, not {type(model).__name__}")


def is_float_layer(module: nn.Module) -> bool:
    return isinstance(module, nn.Linear) or is_conv1d(module)


def rows_of(module: nn.Module) -> Tensor:
    """A float layer's weight, as [out, in]."""
    weight = module.get_parameter("weight").detach()
    return weight.T if is_conv1d(module) else weight


def obstacles(model: nn.Module) -> dict[nn.Module, str]:
    """The float layers that cannot be replaced, and why."""
    found: dict[nn.Module, str] = {}
    for module in model.modules():
        if (
            type(module) is not _attention.MultiheadAttention
            and isinstance(module, nn.MultiheadAttention)
            and not _attention.can_split(module)
        ):
            found[module.out_proj] = "its attention is not a plain one"
        if not is_float_layer(module):
            continue
        weight = module._parameters.get("weight")
        if type(weight) is not nn.Parameter or "bias" not in module._parameters:
            found[module] = "its weight is not a plain parameter"
        elif "forward" in vars(module) or not (is_conv1d(module) or _adds_nothing(type(module))):
            found[module] = "it has code of its own"
    return found


def _adds_nothing(kind: type[nn.Module]) -> bool:
    added = set(dir(kind)) - set(dir(nn.Linear))
    return (
        kind.forward is nn.Linear.forward
        and kind.__call__ is nn.Linear.__call__
        and all(name.startswith("__") for name in added)
    )


def tensor_attributes(module: nn.Module) -> dict[str, Tensor]:
    """Those that are neither parameters nor buffers."""
    return {name: value for name, value in vars(module).items() if isinstance(value, Tensor)}


def copy_of(model: Model, *, share_tensors: bool) -> Model:
    memo: dict[int, object] = {}
    for module in model.modules():
        for tensor in tensor_attributes(module).values():
            if not tensor.is_leaf:  # which deepcopy refuses
                memo[id(tensor)] = tensor.detach().clone()
    if share_tensors:
        memo |= {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    return copy.deepcopy(model, memo)


@contextmanager
def restored_on_failure(model: nn.Module) -> Iterator[None]:
    saved = [
        (
            module,
            type(module),
            vars(module)
            | {"_modules": dict(module._modules), "_parameters": dict(module._parameters)},
        )
        for module in model.modules()
    ]
    try:
        yield
    except BaseException:
        for module, kind, attributes in saved:
            object.__setattr__(module, "__class__", kind)
            vars(module).clear()
            vars(module).update(attributes)
        raise
