"""Finds one layer's scales and type, from its weight alone or from its real inputs.

This is done on the CPU wherever the model is, so that every device gets the same layers.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ferrule import _core
from ferrule.torch._choices import Choice
from ferrule.torch._linear import Findings, pack
from ferrule.torch._modules import rows_of
from ferrule.torch._packed import on_torch_threads

Outcome = tuple[_core.Linear, Findings]
Watcher = Callable[[Tensor, Tensor], None]
"""Takes a batch of a layer's input rows, and the float model's results for them."""
Tuning = Generator[list[Watcher], None, Outcome]
"""Yields the watchers for each pass over the calibration data that it needs."""

_FINER = {"int4": "int8", "int8": "int16", "int16": "float32", "bfloat16": "float32"}
# Normal weights cost about 1%. Past this, a few huge ones are erasing the rest of their rows.
_MOST_UNCALIBRATED_ERROR = 0.05
# An outlier is a feature whose RMS is this many times the median's.
_OUTLIER = 6
# int16 has precision to spare for inputs beyond those that calibration saw.
_INT16_HEADROOM = 4
_PROBE_ROWS = 16
_PIECE = 1 << 20


@dataclass(frozen=True)
class Settings:
    group_size: int | None
    static: bool
    max_error: float


def _pack(choice: Choice, dtype: str, settings: Settings, **options: Any) -> _core.Linear:
    group_size = settings.group_size if dtype == "int4" else None
    bias = choice.module._parameters["bias"]
    return pack(rows_of(choice.module), bias, dtype, group_size=group_size, **options)


def _row_norms(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x.float(), dim=-1).double()  # type: ignore[no-any-return]


def _norm(x: Tensor) -> float:
    return float(_row_norms(x).norm())


def _row_weights(x: Tensor) -> Tensor:
    """Makes all rows count alike. A transformer's few huge ones would otherwise hide the rest."""
    sizes = _row_norms(x)
    if not sizes.isfinite().all():
        raise ValueError("its input on the calibration data is not finite")
    return torch.where(sizes > 0, 1 / sizes, 0)


def _ratio(error: float, size: float) -> float:
    return error / size if size else math.inf if error else 0.0


def _probe(layer: _core.Linear, weight: Tensor) -> float:
    """The product's relative error on normal noise."""
    noise = torch.Generator().manual_seed(0)
    x = torch.randn(
        _PROBE_ROWS, weight.shape[1], generator=noise, dtype=torch.float32, device="cpu"
    )
    # Without the bias, which is no part of the rounding.
    got = on_torch_threads(layer, x) - on_torch_threads(layer, torch.zeros_like(x[0]))
    with torch.autocast("cpu", enabled=False):
        truth = torch.cat(
            [x @ piece.float().T for piece in weight.split(_PIECE // max(weight.shape[1], 1) + 1)],
            1,
        )
    return _ratio(_norm(got - truth), _norm(truth))


def tune_blind(choice: Choice, settings: Settings) -> Outcome:
    weight = rows_of(choice.module).cpu()
    layer = _pack(choice, choice.weight_dtype, settings)
    error = _probe(layer, weight)
    if choice.weight_dtype != "int8" or choice.is_fixed or not error > _MOST_UNCALIBRATED_ERROR:
        return layer, Findings(error, choice.reason)
    del layer
    layer = _pack(choice, "int16", settings)
    return layer, Findings(_probe(layer, weight), f"int8 cost {error:.1%}")


class _Features:
    def __init__(self, count: int) -> None:
        self.rows = 0
        self.squares = torch.zeros(count, dtype=torch.float64, device="cpu")

    def __call__(self, x: Tensor, y: Tensor) -> None:
        self.rows += len(x)
        self.squares += _row_norms((x * _row_weights(x).float()[:, None]).T).square()

    def rms(self) -> Tensor:
        return (self.squares / self.rows).sqrt()


class _Meter:
    """The worse of two relative errors: over all the results, and with rows counting alike."""

    def __init__(self, layer: _core.Linear) -> None:
        self.layer = layer
        self.squares = torch.zeros(2, 2, dtype=torch.float64, device="cpu")

    def __call__(self, x: Tensor, y: Tensor) -> None:
        got = on_torch_threads(self.layer, x, out_dtype="float32")
        norms = torch.stack([_row_norms(got.sub_(y)), _row_norms(y)])
        self.squares += torch.stack([norms, norms * _row_weights(x)]).square().sum(-1)

    def error(self) -> float:
        return max(_ratio(*pair) for pair in self.squares.sqrt().tolist())


def _input_max(observer: _core.Observer, dtype: str) -> float | None:
    maximum = _INT16_HEADROOM * observer.max("absmax") if dtype == "int16" else observer.max("mse")
    return maximum or None  # A layer that saw only zeros has no range to fix.


def tune(choice: Choice, settings: Settings) -> Tuning:
    """Balances the features, then tries finer types until the error is low enough.

    It keeps no input, and one candidate at a time, so it needs a pass for each step.
    """
    weight = rows_of(choice.module)
    features = _Features(weight.shape[1])
    yield [features]
    if features.rows == 0 or weight.numel() == 0:
        return tune_blind(choice, settings)
    rms = features.rms()
    outliers = int((rms > _OUTLIER * rms.median()).sum())
    scales = on_torch_threads(_core.balance, weight.cpu(), rms)

    observer = _core.Observer()
    pending: list[Watcher] = [lambda x, y: on_torch_threads(observer.update, x * scales)]
    if settings.static:
        yield [pending.pop()]
    dtype, reason = choice.weight_dtype, choice.reason
    while True:
        input_max = _input_max(observer, dtype) if settings.static else None
        meter = _Meter(_pack(choice, dtype, settings, input_scales=scales, input_max=input_max))
        yield [meter, *pending]
        pending = []
        error = meter.error()
        if error <= settings.max_error or choice.is_fixed or dtype not in _FINER:
            return meter.layer, Findings(error, reason, outliers, observer.histogram())
        dtype, reason = _FINER[dtype], f"{dtype} cost {100 * error:.2g}%"
        del meter
