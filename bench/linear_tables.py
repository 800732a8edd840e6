"""The linear layer's tables."""

from collections.abc import Callable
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
For int8, every contender has the same codes. Times include quantising the input. ONNX Runtime runs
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


def unpacked(shape: Shape) -> dict[str, Contender]:
    problem = Problem.normal(shape)
    x, bias, layer = problem.x, problem.bias, python_peers.ferrule_layer(problem)
    codes, maxima = problem.quantized_weight()
    calls = {"fc": lambda: fr.fc(x, codes, bias, w_max=maxima).out, "Linear": lambda: layer(x)}
    return python_peers.race_of(problem.truth(), calls)


def other_tables(sizes: list[Shape], native: Native) -> list[Table]:
    def from_c(dtype: str, target: float, about: str) -> Table:
        def contenders(shape: Shape) -> dict[str, Contender]:
            return native.float_contenders(Problem.normal(shape, gelu=dtype != "int16"), dtype)

        return Table(
            f"c-{dtype}",
            f"{dtype} from C, against oneDNN",
            about,
            sizes,
            contenders,
            target,
            plotted=True,
        )

    def from_python(dtype: str) -> Table:
        def contenders(shape: Shape) -> dict[str, Contender]:
            return python_peers.float_contenders(Problem.normal(shape, gelu=True), dtype)

        about = "PyTorch tensors of that type in and out, against `linear` and then `gelu`."
        return Table(
            f"torch-{dtype}",
            f"{dtype} from Python, against PyTorch",
            about,
            sizes,
            contenders,
            1.3,
            plotted=True,
        )

    def plain(
        contenders: Callable[[Problem], dict[str, Contender]],
    ) -> Callable[[Shape], dict[str, Contender]]:
        return lambda shape: contenders(Problem.normal(shape))

    def fc(m: int) -> Table:
        about = "`fc` on int8 codes as they are, with `out_max`. 0.67 is 1.5 times as long."
        return Table(
            f"fc-{m}",
            f"fc against Linear, M = {m}",
            about,
            [s for s in sizes if s.m == m],
            unpacked,
            1 / 1.5,
        )

    return [
        Table(
            "int4",
            "int4 from Python",
            "In groups of 32, against `MatMulNBits` with `accuracy_level=4`. "
            "Each has its own quantiser.",
            sizes,
            plain(python_peers.int4_contenders),
            2,
            1.1,
            plotted=True,
        ),
        from_c("int16", 1.3, "Against oneDNN's float32."),
        from_c("float32", 1, "With bias and GELU, as a post-op."),
        from_c("bfloat16", 1, "The same, with bfloat16 in and out."),
        from_python("float32"),
        from_python("bfloat16"),
        Table(
            "glu",
            "swish_glu from Python",
            "int8, with N results, against two layers and their product.",
            sizes,
            plain(python_peers.gated_contenders),
            1.5,
            plotted=True,
        ),
        fc(1),
        fc(512),
        Table(
            "making",
            "Making an int8 layer",
            "From float32, against PyTorch's quantising and packing.",
            [Shape(4, 4096, 4096)],
            plain(python_peers.making_contenders),
            2,
        ),
    ]


def describe_memory() -> str:
    weight = Problem.normal(Shape(1, 768, 3072)).weight
    int8, int4 = (fr.Linear(weight, weight_dtype=t).nbytes / weight.size for t in ("int8", "int4"))
    return (
        f"A 768 x 3072 layer holds {int8:.3f} bytes a weight as int8 (target: at most 1.05), and "
        f"{int4:.3f} as int4 (target: at most 0.6)."
    )


def page(seed: int, native: Native) -> Page:
    sizes = shapes(seed)

    def limits(shape: Shape) -> dict[str, Contender]:
        return native.limits(Problem.normal(shape))

    tables = [
        Table(
            "gelu",
            "int8 from Python, with bias and GELU",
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
            "int8 from Python, with bias and no activation",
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
            "int8 from C, against oneDNN",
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
        *other_tables(sizes, native),
    ]
    method = METHOD.format(onednn=native.onednn_version())
    peers = ["onnxruntime", "torch", "numpy"]
    return Page(
        "linear-speed", "Linear layers: speed", "M x K x N", peers, method, tables, describe_memory
    )
