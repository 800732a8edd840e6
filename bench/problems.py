"""The layers and inputs that are timed."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from harness import Floats


class Shape(NamedTuple):
    m: int
    k: int
    n: int
    fresh: bool = False

    def __str__(self) -> str:
        return f"{self.m} x {self.k} x {self.n}" + (" (fresh)" if self.fresh else "")


def shapes(seed: int) -> list[Shape]:
    """The fixed sizes, then odd ones drawn from `seed`, at each scale of M."""
    layers = [(384, 1536), (1536, 384), (768, 3072), (4096, 4096)]
    fixed = [Shape(m, k, n) for (k, n), m in itertools.product(layers, [1, 4, 16, 128, 512])]
    random = np.random.default_rng(seed)

    def odd(low: int, high: int) -> int:
        return int(np.exp(random.uniform(np.log(low), np.log(high)))) | 1

    batches = [(1, 6), (6, 40), (40, 200), (200, 600)]
    return fixed + [Shape(odd(*m), odd(256, 4096), odd(256, 4096), fresh=True) for m in batches]


@dataclass
class Problem:
    x: Floats
    weight: Floats
    bias: Floats
    gelu: bool = False

    @classmethod
    def normal(cls, shape: Shape, *, gelu: bool = False) -> "Problem":
        random = np.random.default_rng(shape[:3])
        x = random.standard_normal((shape.m, shape.k), np.float32)
        weight = random.standard_normal((shape.n, shape.k), np.float32) * np.float32(shape.k**-0.5)
        return cls(x, weight, random.standard_normal(shape.n, np.float32) / 10, gelu)

    def truth(self) -> Floats:
        value: Floats = self.x.astype(float) @ self.weight.astype(float).T + self.bias
        return value * ndtr(value) if self.gelu else value

    def quantized_weight(self) -> tuple[np.ndarray[Any, np.dtype[np.int8]], Floats]:
        """int8 codes and each row's maximum: the same weights for every contender."""
        maxima = np.abs(self.weight).max(axis=1)
        return np.rint(self.weight / maxima[:, None] * 127).astype(np.int8), maxima
