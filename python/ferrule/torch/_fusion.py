"""Lets a layer do the calls that follow it: an activation, a gate or a residual.

Only the parent's method changes. Each child still computes what it did, for anyone who calls it,
and a run is fused only when nothing could tell: no hook, no gradient and no active dropout.
"""

import inspect
import operator
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules import module as all_modules

from ferrule.torch._activations import activation_of
from ferrule.torch._linear import Linear
from ferrule.torch._packed import is_plain, on_torch_threads
from ferrule.torch._tracing import Call, Trace, trace

_PASSING = (nn.Dropout, nn.Identity)


@dataclass
class Run:
    """Consecutive calls. If there are several, the first is a layer that can do them all."""

    calls: list[Call]
    passing: list[Call] = field(default_factory=list)
    activation: Call | None = None
    residual: int | None = None
    gate: int | None = None
    spent: list[int] = field(default_factory=list)
    """The values that nothing later needs."""


def _resolve(module: nn.Module, call: Call) -> Any:
    if not isinstance(call.target, str):
        return call.target
    return module._modules.get(call.target) or getattr(module, call.target)


def _extend(run: Run, call: Call, module: nn.Module) -> bool:
    """A layer's order is residual, activation, gate."""
    latest, target = run.calls[-1].output, _resolve(module, call)
    others = [value for value in call.inputs if value != latest]
    if latest not in call.inputs or run.gate is not None:
        return False
    if type(target) in _PASSING and not others:
        run.passing.append(call)
    elif target is operator.mul and run.residual is None:
        run.gate = others[0]
    elif run.activation is not None:
        return False
    elif target is operator.add and run.residual is None:
        run.residual = others[0]
    elif activation_of(target, call.options) and not others:
        run.activation = call
    else:
        return False
    run.calls.append(call)
    return True


def _plan(module: nn.Module, traced: Trace) -> list[Run]:
    uses = Counter([traced.result, *(value for call in traced.calls for value in call.inputs)])
    runs: list[Run] = []
    is_open = False
    for call in traced.calls:
        if not (
            is_open and uses[runs[-1].calls[-1].output] == 1 and _extend(runs[-1], call, module)
        ):
            runs.append(Run([call]))
            is_open = type(_resolve(module, call)) is Linear and len(call.inputs) == 1
    last_use = {value: run for run in runs for call in run.calls for value in call.inputs}
    for value, run in last_use.items():
        if value != traced.result:
            run.spent.append(value)
    return runs


def _is_unwatched(target: Any) -> bool:
    return not isinstance(target, nn.Module) or not (
        target._forward_hooks or target._forward_pre_hooks or "forward" in vars(target)
    )


def _is_like_result(other: Any, x: Tensor, layer: Linear) -> bool:
    return (
        is_plain(other)
        and other.dtype == x.dtype
        and other.shape == (*x.shape[:-1], layer.out_features)
    )


def _run_fused(module: nn.Module, run: Run, values: dict[int, Any]) -> Tensor | None:
    """The children are looked at afresh, since they may have been changed or replaced."""
    layer, x = _resolve(module, run.calls[0]), values[run.calls[0].inputs[0]]
    if type(layer) is not Linear or not _is_unwatched(layer) or not is_plain(x):
        return None
    for call in run.passing:
        child = _resolve(module, call)
        if (
            type(child) not in _PASSING
            or not _is_unwatched(child)
            or (child.training and getattr(child, "p", 0))
        ):
            return None
    activation = None
    if run.activation is not None:
        target = _resolve(module, run.activation)
        activation = activation_of(target, run.activation.options)
        if activation is None or not _is_unwatched(target):
            return None
    operands = {}
    for name, number in (("residual", run.residual), ("gate", run.gate)):
        if number is not None:
            operands[name] = values[number]
            if not _is_like_result(values[number], x, layer):
                return None
    return on_torch_threads(layer._packed.activated(activation), x, **operands)  # type: ignore[no-any-return]


class FusedMethod:
    """Stands in for one of a module's methods."""

    def __init__(self, module: nn.Module, name: str) -> None:
        self.module, self.name = module, name

    def __reduce__(self) -> tuple[type[Self], tuple[nn.Module, str]]:
        return type(self), (self.module, self.name)

    def __getattr__(self, name: str) -> Any:
        """For tools that take any method for a function."""
        if name not in ("__code__", "__name__", "__qualname__", "__globals__"):
            raise AttributeError(name)
        return getattr(getattr(type(self.module), self.name), name)

    @cached_property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(getattr(type(self.module), self.name).__get__(self.module))

    @cached_property
    def _program(self) -> tuple[object, Trace | None, list[Run]]:
        traced = trace(self.module, self.name)
        return self._basis(), traced, _plan(self.module, traced) if traced else []

    def _basis(self) -> object:
        return getattr(type(self.module), self.name), tuple(self.module._modules)

    def fusions(self) -> dict[nn.Module, str]:
        """What each layer does beside its product."""
        found = {}
        for run in self._program[2]:
            call = run.activation
            activation = call and activation_of(_resolve(self.module, call), call.options)
            extras = {
                "residual": run.residual is not None,
                activation[0] if activation else "": bool(activation),
                "gate": run.gate is not None,
            }
            if any(extras.values()):
                found[_resolve(self.module, run.calls[0])] = ", ".join(filter(extras.get, extras))
        return found

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        module = self.module
        if torch.compiler.is_compiling() or kwargs:
            return getattr(type(module), self.name)(module, *args, **kwargs)
        basis, traced, runs = self._program
        if (
            traced is None
            or len(args) != traced.arity
            or basis != self._basis()
            or all_modules._global_forward_hooks
            or all_modules._global_forward_pre_hooks
        ):
            return getattr(type(module), self.name)(module, *args)

        values = dict(enumerate(args))
        for run in runs:
            values[run.calls[-1].output] = (
                _run_fused(module, run, values) if len(run.calls) > 1 else None
            )
            for call in run.calls if values[run.calls[-1].output] is None else ():
                values[call.output] = _resolve(module, call)(
                    *[values[number] for number in call.inputs], **call.options
                )
            for number in run.spent:
                values.pop(number, None)
        return values[traced.result]


def fused_methods(module: nn.Module) -> list[FusedMethod]:
    return [value for value in vars(module).values() if isinstance(value, FusedMethod)]


def fuse(model: nn.Module) -> None:
    for module in model.modules():
        if not any(type(child) is Linear for child in module.children()):
            continue
        for method in fused_methods(module):
            delattr(module, method.name)
        # Not only `forward`: some blocks run their layers in a method of their own.
        own = [name for name, value in vars(type(module)).items() if inspect.isfunction(value)]
        for name in {"forward", *own} - vars(module).keys():
            method = FusedMethod(module, name)
            if not name.startswith("__") and method.fusions():
                setattr(module, name, method)
