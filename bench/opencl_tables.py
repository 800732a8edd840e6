"""The opencl device's tables."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace

import numpy as np

import ferrule as fr
from harness import Contender, Floats, from_call
from native_peers import Native
from problems import Problem, Shape, shapes
from table import Page, Table

METHOD = """\
Ferrule is called from Python, on arrays that are already on the device, and each call is followed
by a wait. CLBlast and the bare kernel are called from C in the same way. CLBlast has its default
tuning.
"""

FIRST_CALL = """\
import time, numpy as np, ferrule as fr
x = fr.asarray(np.ones((8, 256), np.float32), device="opencl")
start = time.perf_counter()
fr.asnumpy(fr.Linear(np.ones((64, 256)), device="opencl")(x))
print(time.perf_counter() - start)
"""


def awaited(call: Callable[[], object], truth: Floats) -> Contender:
    wait = fr.Device("opencl").queue.synchronize

    def call_and_wait() -> object:
        result = call()
        wait()
        return result

    return from_call(call_and_wait, truth)


def histograms(count: int) -> dict[str, Contender]:
    x = np.random.default_rng(count).standard_normal(count, np.float32)
    placed, truth = fr.asarray(x, device="opencl"), np.histogram(x, 256, (-4, 4))[0].astype(float)
    return {
        "Ferrule": awaited(lambda: fr.histogram(placed, 256, (-4, 4))[0], truth),
        "NumPy on the host": from_call(lambda: np.histogram(x, 256, (-4, 4))[0], truth),
    }


def describe() -> str:
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"FERRULE_CACHE_DIR": folder, "POCL_KERNEL_CACHE": "0"}
        first, second = (
            float(subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=variables))
            for _ in range(2)
        )
    return (
        f"**These are CPU timings.** The device is `{fr.Device('opencl').name}`, through PoCL.\n"
        "No GPU has run these kernels.\n\n"
        f"Making and calling a first layer takes {first:.2f} s while the kernels compile, and\n"
        f"{second:.2f} s in a second process, with PoCL's own cache off."
    )


def page(seed: int, native: Native) -> Page:
    def layers(dtype: str) -> Callable[[Shape], dict[str, Contender]]:
        def contenders(shape: Shape) -> dict[str, Contender]:
            problem = Problem.normal(shape)
            problem = replace(problem, bias=0 * problem.bias)
            layer = fr.Linear(problem.weight, weight_dtype=dtype, device="opencl")
            x = fr.asarray(problem.x, device="opencl")
            return {
                "Ferrule": awaited(lambda: layer(x), problem.truth()),
                "CLBlast": native.opencl_contender("clblast", problem),
            }

        return contenders

    def small(operation: str) -> dict[str, Contender]:
        values = np.arange(1, 65, dtype=np.float32)[None]
        problem = Problem(values, np.eye(64, dtype=np.float32), np.zeros(64, np.float32))
        x, dtype = fr.asarray(values, device="opencl"), "float16" if operation == "cast" else None
        return {
            "Ferrule": awaited(lambda: fr.asarray(x, dtype=dtype, copy=True), problem.truth()),
            "Bare launch": native.opencl_contender("launch", problem),
        }

    sizes = [shape for shape in shapes(seed) if shape.k != 4096 or shape.m <= 16]
    fresh = int(np.random.default_rng(seed).integers(10_000, 3_000_000)) | 1
    tables = [
        Table(
            "float32",
            "float32 Linear",
            "Against CLBlast's GEMM.",
            sizes,
            layers("float32"),
            1,
            1,
            plotted=True,
        ),
        Table(
            "int8",
            "int8 Linear",
            "Against the same float32 GEMM.",
            [s for s in sizes if s.k == 768],
            layers("int8"),
            plotted=True,
        ),
        Table(
            "histogram",
            "256-bin histogram",
            "Of so many float32 samples, on a given range.",
            [1000, 100_000, 20_000_000, fresh],
            histograms,
            1,
            1,
            plotted=True,
        ),
        Table(
            "small",
            "A small operation",
            "On 64 values. A ratio of 0.67 is 1.5 times as long.",
            ["cast", "copy"],
            small,
            row_target=1 / 1.5,
            plotted=True,
        ),
    ]
    return Page(
        "opencl-speed", "OpenCL: speed", "Case", ["numpy"], METHOD, tables, describe, most_rounds=5
    )
