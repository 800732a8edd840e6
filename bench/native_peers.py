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


class Native:
    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path))

    def function(self, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
        function = self.library[name]
        function.restype, function.argtypes = result, arguments
        return function

    def onednn_version(self) -> str:
        return str(self.function("onednn_version", ctypes.c_char_p)().decode())

    def _contender(self, name: str, problem: Problem, *operands: Array) -> Contender:
        size, pointer = ctypes.c_int64, ctypes.c_void_p
        create = self.function(f"{name}_create", pointer, *[size] * 3, *[pointer] * 5)
        run = self.function(f"{name}_repeat", ctypes.c_int, pointer, size)
        (m, k), n = problem.x.shape, len(problem.bias)
        arrays = [aligned(array) for array in (*operands, np.zeros((m, n), np.float32))]
        call = create(m, k, n, *(array.ctypes.data for array in arrays))

        def repeat(times: int) -> Array:
            if not call or run(call, times) != 0:
                raise RuntimeError(f"{name} failed")
            return arrays[-1]

        contender = checked(repeat, repeat(1), problem.truth())
        weakref.finalize(repeat, self.function(f"{name}_destroy", None, pointer), call)
        return contender

    def contenders(self, problem: Problem) -> dict[str, Contender]:
        """oneDNN gets unsigned input, with its scale and zero point folded into the constants."""
        codes, maxima = problem.quantized_weight()
        step = np.abs(problem.x).max() / 127
        x_bytes = (np.rint(problem.x / step) + 128).astype(np.uint8)
        scales = maxima / 127 * step
        bias = (problem.bias - 128 * codes.sum(axis=1) * scales).astype(np.float32)
        return {
            "Ferrule": self._contender("ferrule", problem, problem.x, codes, maxima, problem.bias),
            "oneDNN": self._contender("onednn", problem, x_bytes, codes, scales, bias),
        }

    def reading(self, size: int) -> Contender:
        """Only reading so many bytes."""
        number, count = ctypes.c_int, ctypes.c_int64
        read = self.function("read_memory", ctypes.c_uint64, ctypes.c_void_p, count, number, count)
        words, threads = aligned(np.ones(size // 8, np.uint64)), fr.get_num_threads()
        return Contender(lambda n: read(words.ctypes.data, len(words), threads, n))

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
