"""Proves what a module's method computes, where that is a fixed series of calls.

A tracer follows only the branch that it happens to take. So a method counts only if its bytecode
has no branch, and names nothing but its module's children and PyTorch's activations. One run on
stand-ins then shows all that it can ever do.
"""

import dis
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import torch
from torch import nn

from ferrule.torch._activations import FUNCTIONS, is_activation_function

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_NAMESPACES = (torch, nn, nn.functional)
_TORCH_NAMES = {"nn", "functional", *(function.__name__ for function in FUNCTIONS)}  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Call:
    """Values are numbered: first the method's arguments, then each call's result."""

    target: str | Callable[..., Any]
    """A function, or the name of one of the module's attributes."""
    inputs: tuple[int, ...]
    output: int
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class Trace:
    arity: int
    calls: list[Call] = field(default_factory=list)
    result: int = 0


class _NotProvenError(Exception):
    pass


class _Value:
    __slots__ = ("number", "trace")

    def __init__(self, trace: Trace, number: int) -> None:
        self.trace, self.number = trace, number

    def __add__(self, other: object) -> "_Value":
        return _record(self.trace, operator.add, (self, other), {})

    def __mul__(self, other: object) -> "_Value":
        return _record(self.trace, operator.mul, (self, other), {})

    def _refuse(self, *_: object) -> Any:
        raise _NotProvenError

    # Python would quietly stand something else in for these.
    __iadd__ = __imul__ = __bool__ = __eq__ = __ne__ = _refuse

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if len(args) != 1 or not is_activation_function(func):
            raise _NotProvenError
        return _record(args[0].trace, func, args, kwargs or {})


def _record(trace: Trace, target: Any, args: tuple[object, ...], options: dict[str, Any]) -> _Value:
    inputs = tuple(arg.number for arg in args if isinstance(arg, _Value))
    if len(inputs) < len(args) or not all(
        isinstance(v, str | int | float) for v in options.values()
    ):
        raise _NotProvenError
    trace.calls.append(Call(target, inputs, trace.arity + len(trace.calls), options))
    return _Value(trace, trace.calls[-1].output)


def _callables_of(module: nn.Module) -> set[str]:
    functions = {name for name, value in vars(module).items() if is_activation_function(value)}
    return functions | {name for name, child in module._modules.items() if child is not None}


def _is_straight(method: FunctionType, callables: set[str]) -> bool:
    code = method.__code__
    if code.co_freevars or code.co_cellvars or code.co_exceptiontable or code.co_kwonlyargcount:
        return False
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if instruction.opcode in _JUMPS:
            return False
        if instruction.opname == "LOAD_GLOBAL":
            if not any(method.__globals__.get(name) is space for space in _NAMESPACES):
                return False
        elif instruction.opcode in dis.hasname and not (
            instruction.opname.startswith("LOAD") and (name in callables or name in _TORCH_NAMES)
        ):
            return False
    return True


def trace(module: nn.Module, name: str) -> Trace | None:
    method = getattr(type(module), name)
    callables = _callables_of(module)
    if method is nn.Sequential.forward:
        if type(module).__iter__ is not nn.Sequential.__iter__:  # type: ignore[attr-defined]
            return None
        calls = [Call(child, (i,), i + 1) for i, child in enumerate(module._modules)]
        return Trace(1, calls, len(calls))
    if not isinstance(method, FunctionType) or not _is_straight(method, callables):
        return None

    found = Trace(method.__code__.co_argcount - 1)

    def recorder(child: str) -> Callable[..., _Value]:
        return lambda *args: _record(found, child, args, {})

    stand_in = type("StandIn", (), {child: staticmethod(recorder(child)) for child in callables})
    try:
        result = method(stand_in(), *(_Value(found, i) for i in range(found.arity)))
    except (_NotProvenError, TypeError, AttributeError, ValueError):
        return None
    if not isinstance(result, _Value):
        return None
    found.result = result.number
    return found
