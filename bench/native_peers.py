"""Contenders that are called from C, through the library that native/ builds."""

import ctypes
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ferrule as fr
from harness import Contender, checked
from problems import Problem

Array = np.ndarray[Any, Any]


def aligned(values: Array) -> Array:
    """A copy that starts on a cache line."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


class Operands(ctypes.Structure):
    """As in native.h."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in "mkn"),
        *((f"{name}_type", ctypes.c_char_p) for name in ("x", "weight", "result")),
        ("has_gelu", ctypes.c_int32),
        *((name, ctypes.c_void_p) for name in ("x", "weight", "scales", "bias", "result")),
    )


def as_type(values: Array, dtype: str) -> Array:
    """NumPy has no bfloat16, so that is held as its bits."""
    if dtype != "bfloat16":
        return aligned(values.astype(dtype))
    return aligned((fr.asnumpy(fr.asarray(values, dtype=dtype)).view(np.uint32) >> 16).astype("u2"))


class Native:
    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path))

    def function(self, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        function = self.library[name]
        function.restype, function.argtypes = result, arguments
        return function

    def onednn_version(self) -> str:
        return str(self.function("onednn_version", ctypes.c_char_p)().decode())

    def _contender(
        self,
        name: str,
        problem: Problem,
        types: tuple[str, str],
        x: Array,
        weight: Array,
        scales: Array | None,
        bias: Array,
    ) -> Contender:
        """`types` are those of x and the weight."""
        create = self.function(f"{name}_create", ctypes.c_void_p, ctypes.POINTER(Operands))
        run = self.function(f"{name}_repeat", ctypes.c_int, ctypes.c_void_p, ctypes.c_int64)
        (m, k), n = x.shape, len(bias)
        result_type = "bfloat16" if types[0] == "bfloat16" else "float32"
        result = as_type(np.zeros((m, n), np.float32), result_type)
        arrays = [as_type(x, types[0]), as_type(weight, types[1]), scales, aligned(bias), result]
        names = (dtype.encode() for dtype in (*types, result_type))
        addresses = (None if array is None else array.ctypes.data for array in arrays)
        call = create(Operands(m, k, n, *names, problem.gelu, *addresses))

        def repeat(times: int) -> object:
            if not call or run(call, times) != 0:
                raise RuntimeError(f"{name} failed")
            return arrays

        repeat(1)
        values = result if result_type == "float32" else (result.astype("u4") << 16).view("f4")
        weakref.finalize(repeat, self.function(f"{name}_destroy", None, ctypes.c_void_p), call)
        return checked(repeat, values, problem.truth())

    def contenders(self, problem: Problem) -> dict[str, Contender]:
        """oneDNN gets unsigned input, with its scale and zero point folded into the constants."""
        codes, maxima = problem.quantized_weight()
        step = np.abs(problem.x).max() / 127
        x_bytes = np.rint(problem.x / step) + 128
        scales = maxima / 127 * step
        bias = (problem.bias - 128 * codes.sum(axis=1) * scales).astype(np.float32)
        return {
            "Ferrule": self._contender(
                "ferrule", problem, ("float32", "int8"), problem.x, codes, maxima, problem.bias
            ),
            "oneDNN": self._contender(
                "onednn", problem, ("uint8", "int8"), x_bytes, codes, scales, bias
            ),
        }

    def float_contenders(self, problem: Problem, dtype: str) -> dict[str, Contender]:
        """int16 meets oneDNN's float32. oneDNN has no bfloat16 on some processors."""
        floats = "bfloat16" if dtype == "bfloat16" and "bf16" in fr.cpu_isa() else "float32"
        x, weight, bias = problem.x, problem.weight, problem.bias
        own, maxima = fr.quantize(weight, dtype, axis=0) if dtype == "int16" else (weight, None)
        return {
            "Ferrule": self._contender("ferrule", problem, (floats, dtype), x, own, maxima, bias),
            "oneDNN": self._contender("onednn", problem, (floats, floats), x, weight, None, bias),
        }

    def reading(self, size: int) -> Contender:
        """Only reading so many bytes."""
        number, count = ctypes.c_int, ctypes.c_int64
        read = self.function("read_memory", ctypes.c_uint64, ctypes.c_void_p, count, number, count)
        words, threads = aligned(np.ones(size // 8, np.uint64)), fr.get_num_threads()
        return Contender(lambda n: read(words.ctypes.data, len(words), threads, n))

    def opencl_contender(self, name: str, problem: Problem) -> Contender:
        types = ("float32", "float32")
        return self._contender(name, problem, types, problem.x, problem.weight, None, problem.bias)

    def limits(self, problem: Problem) -> dict[str, Contender]:
        """Doing only the layer's multiplications, and only its reading of the weights."""
        number, size = ctypes.c_int, ctypes.c_int64
        peak = self.function("multiply_at_peak", ctypes.c_double, ctypes.c_char_p, number, size)
        isa, threads = fr.cpu_isa().encode(), fr.get_num_threads()
        limits = {"memory": self.reading(problem.weight.size)}
        if per_round := peak(isa, threads, 1) * threads:
            rounds = max(1, round(len(problem.x) * problem.weight.size / per_round))
            limits["instructions"] = Contender(lambda n: peak(isa, threads, n * rounds))
        return limits
