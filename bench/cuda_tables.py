"""The cuda device's tables. It needs a GPU, so scripts/check-cuda runs it apart from the rest."""

import argparse
import ctypes
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.dlpack import from_dlpack

import ferrule as fr
import report
from harness import Contender, Floats, checked
from runner import run_page
from table import Page, Table

SAMPLES, SIDE, REACH = 1 << 30, 8192, 4.0
Contenders = dict[str, Contender]


def queued(call: Callable[[], Any], truth: Floats | None) -> Contender:
    """Calls follow each other without a wait, as a model's do."""

    def repeat(times: int) -> None:
        for _ in range(times):
            call()
        torch.cuda.synchronize()

    if truth is None:
        return Contender(repeat)
    return checked(repeat, from_dlpack(call()).double().cpu(), truth)


def cub_call(function: Any, x: Tensor, bins: int, *levels: object) -> Callable[[], Tensor]:
    size, pointer = ctypes.c_size_t(), ctypes.c_void_p

    def call(workspace: int | None) -> Tensor:
        counts = torch.empty(bins, dtype=torch.int32, device=x.device)
        samples = pointer(x.data_ptr()), ctypes.c_longlong(len(x))
        if code := function(
            pointer(workspace),
            ctypes.byref(size),
            *samples,
            pointer(counts.data_ptr()),
            bins,
            *levels,
        ):
            raise RuntimeError(f"CUB failed with CUDA error {code}")
        return counts

    call(None)
    workspace = torch.empty(size.value, dtype=torch.uint8, device=x.device)
    return lambda: call(workspace.data_ptr())


def histograms(cub: ctypes.CDLL | None, case: tuple[str, int, int]) -> Contenders:
    kind, bins, count = case
    x, ends = torch.randn(count, device="cuda"), (-REACH, REACH)
    same = cupy.from_dlpack(x)
    calls: dict[str, Callable[[], Any]]
    if kind == "even":
        calls = {
            "Ferrule": lambda: fr.histogram(x, bins, ends)[0],
            "torch.histc": lambda: torch.histc(x, bins, *ends),
            "CuPy": lambda: cupy.histogram(same, bins, ends)[0],
        }
        if cub:
            calls["CUB"] = cub_call(cub.cub_even, x, bins, *map(ctypes.c_float, ends))
    elif kind == "uneven":
        edges = np.sinh(np.linspace(-2, 2, bins + 1)).astype(np.float32)
        placed = cupy.asarray(edges)
        calls = {
            "Ferrule": lambda: fr.histogram(x, edges)[0],
            "CuPy": lambda: cupy.histogram(same, placed)[0],
        }
        if cub:
            calls["CUB"] = cub_call(cub.cub_uneven, x, bins, ctypes.c_void_p(placed.data.ptr))
    else:
        y = torch.randn_like(x)
        calls = {
            "Ferrule": lambda: fr.histogram2d(x, y, bins, [ends, ends])[0],
            "CuPy": lambda: cupy.histogram2d(same, cupy.from_dlpack(y), bins, [ends, ends])[0],
        }
    truth = cupy.asnumpy(calls["CuPy"]()).astype(np.float64)
    return {name: queued(call, truth) for name, call in calls.items()}


def reading(case: tuple[str, int, int]) -> Contenders:
    """The limit: one pass over as many bytes."""
    return {"sum": queued(torch.zeros(case[2] << (case[0] == "2-D"), device="cuda").sum, None)}


def layers(dtype: str, rows: int) -> Contenders:
    weight, bias, x = (
        torch.randn(shape, device="cuda").mul_(scale).bfloat16()
        for shape, scale in [((SIDE, SIDE), SIDE**-0.5), ((SIDE,), 1), ((rows, SIDE), 1)]
    )
    layer = fr.Linear(weight, bias, weight_dtype=dtype, activation="gelu")
    truth = (
        functional.gelu(functional.linear(x.double(), weight.double(), bias.double())).cpu().numpy()
    )
    return {
        "Ferrule": queued(lambda: layer(x), truth),
        "PyTorch bfloat16": queued(
            lambda: functional.gelu(functional.linear(x, weight, bias)), truth
        ),
    }


def page(seed: int, cub: ctypes.CDLL | None) -> Page:
    random = np.random.default_rng(seed)
    counting = partial(histograms, cub)
    even = [("even", 256, SAMPLES), ("even", 256, int(random.integers(10**7, 10**8)) | 1)]
    others = [("even", 4096, SAMPLES), ("uneven", 256, SAMPLES), ("2-D", 128, SAMPLES // 4)]
    thin = [1, 2, 4, 16, int(random.integers(5, 16))]
    tables = [
        *(
            Table(
                peer,
                f"256 even bins, against {peer}",
                "",
                even,
                counting,
                target,
                target,
                reading,
                peer=peer,
            )
            for peer, target in [("torch.histc", 2), ("CuPy", 2), ("CUB", 1)][: 3 if cub else 2]
        ),
        *(
            Table(case[0], f"{case[1]} bins, {case[0]}", "", [case], counting, 2, 2, reading)
            for case in others
        ),
        Table("int8", "int8, few rows", "", thin, partial(layers, "int8"), 1.7, 1.7),
        Table("int4", "int4, few rows", "", thin, partial(layers, "int4"), 2.5, 2.5),
        Table("large", "int8, many rows", "", [4096], partial(layers, "int8"), 1.3, 1.3),
    ]
    return Page("cuda-speed", "CUDA: speed", "Case", [], "", tables, str)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cub", type=ctypes.CDLL, help="the library built from cub_histogram.cu")
    parser.add_argument("--filter", default="")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    print(
        f"{fr.Device('cuda').name}; PyTorch {torch.__version__}, CuPy {cupy.__version__}; "
        f"seed {arguments.seed}"
    )
    results = run_page(page(arguments.seed, arguments.cub), arguments.filter, rounds=5)
    print("", *report.summaries(results), sep="\n")


if __name__ == "__main__":
    main()
