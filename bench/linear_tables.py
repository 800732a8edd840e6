"""The linear layer's tables."""

from dataclasses import replace

import numpy as np
import torch

import ferrule as fr
import python_peers
from harness import Contender, from_call
from native_peers import Native
from problems import Problem, Shape, shapes
from table import Page, Table

METHOD = """\
Every contender has the same weight codes. Times include quantising the input. ONNX Runtime runs
`DynamicQuantizeMatMul` and `com.microsoft.Gelu` in one session. PyTorch runs the operator behind
its dynamic int8 `Linear`. Both have packed weights. oneDNN {onednn} runs `matmul`, with the weights
reordered once into the layout that it asks for.

The limit is the longer of two times: reading the weights, and running the instruction set's usual
int8 sequence on registers alone. Without VNNI, Ferrule uses a shorter sequence, and can beat that.
"""


def with_outliers(shape: Shape) -> dict[str, Contender]:
    plain = Problem.normal(shape, gelu=True)
    spiked = replace(plain, x=plain.x.copy())
    spiked.x[:, np.random.default_rng(shape.k).choice(shape.k, 4, replace=False)] *= 100
    layer = python_peers.ferrule_layer(plain)
    return {
        "Outliers": from_call(lambda: layer(spiked.x), spiked.truth()),
        "Ordinary": from_call(lambda: layer(plain.x), plain.truth()),
    }


def tiny_numpy(shape: Shape) -> dict[str, Contender]:
    problem = Problem.normal(shape)
    x, w, b, layer = problem.x, problem.weight, problem.bias, python_peers.ferrule_layer(problem)
    return {
        "Ferrule": from_call(lambda: layer(x), problem.truth()),
        "NumPy": from_call(lambda: x @ w.T + b, problem.truth()),
    }


def from_torch(shape: Shape) -> dict[str, Contender]:
    problem = Problem.normal(shape, gelu=True)
    layer, x = python_peers.ferrule_layer(problem), torch.from_numpy(problem.x)
    peers = python_peers.contenders(problem)
    return {"Ferrule": from_call(lambda: layer(x), problem.truth()), "PyTorch": peers["PyTorch"]}


def describe_memory() -> str:
    weight = Problem.normal(Shape(1, 768, 3072)).weight
    size = fr.Linear(weight).nbytes / weight.size
    return f"A 768 x 3072 layer holds {size:.3f} bytes a weight (target: at most 1.05)."


def page(seed: int, native: Native) -> Page:
    sizes = shapes(seed)

    def limits(shape: Shape) -> dict[str, Contender]:
        return native.limits(Problem.normal(shape))

    tables = [
        Table(
            "gelu",
            "From Python, with bias and GELU",
            "NumPy arrays in and out, against the faster of ONNX Runtime and PyTorch.",
            sizes,
            lambda shape: python_peers.contenders(Problem.normal(shape, gelu=True)),
            mean_target=1.5,
            row_target=1.1,
            limits=limits,
            plotted=True,
        ),
        Table(
            "plain",
            "From Python, with bias and no activation",
            "The same peers.",
            sizes,
            lambda shape: python_peers.contenders(Problem.normal(shape)),
            mean_target=1.25,
            row_target=1.0,
            limits=limits,
            plotted=True,
        ),
        Table(
            "c",
            "From C, against oneDNN",
            "Ferrule quantises its input; oneDNN is given it already quantised.",
            sizes,
            lambda shape: native.contenders(Problem.normal(shape)),
            mean_target=1.0,
            limits=limits,
            plotted=True,
        ),
        Table(
            "outliers",
            "Input with outliers",
            "Four features are 100 times the rest, against ordinary input on the same GELU layer. "
            "A ratio of 0.87 is 15% slower.",
            sizes,
            with_outliers,
            row_target=1 / 1.15,
        ),
        Table(
            "torch",
            "PyTorch tensors in and out",
            "With bias and GELU.",
            [shape for shape in sizes if shape.k == 768 or shape.fresh],
            from_torch,
        ),
        Table(
            "tiny",
            "The cost of a call",
            "Against `x @ w.T + b` in float32.",
            [Shape(m, 16, 16) for m in (1, 4, 16)],
            tiny_numpy,
            row_target=1.0,
        ),
    ]
    method = METHOD.format(onednn=native.onednn_version())
    peers = ["onnxruntime", "torch", "numpy"]
    return Page(
        "linear-speed", "Linear layers: speed", "M x K x N", peers, method, tables, describe_memory
    )
