"""The Array API's tables: the same expression, on Ferrule's arrays and on NumPy's."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

import checkpoint
import ferrule as fr
import models
from bert import Encoder, ferrule_on
from harness import Contender, from_call
from native_peers import Native
from table import Page, Table

METHOD = """\
`x` and `y` are matrices of about so many elements, `row` and `column` broadcast against them,
`flat` is a vector, `mask` is half true, and `picks` are random indices. NumPy uses one thread, but
for `matmul`. Its sorts are its quickest, which are not stable, as Ferrule's are.
"""

FAMILIES = {
    "element-wise": [
        "x + y", "x.T + y.T", "square + square.T", "x * row", "x - column", "x * 2.5", "x > y",
        "n & 7", "n // 7", "xp.where(mask, x, y)", "xp.exp(x)", "xp.tanh(x)", "xp.sqrt(xp.abs(x))",
        "xp.sin(wide)",
    ],
    "reductions": [
        "xp.sum(x)", "xp.sum(x, axis=0)", "xp.sum(x, axis=1)", "xp.sum(wide.T, axis=0)",
        "xp.max(x)", "xp.min(x.T, axis=1)", "xp.argmax(x)", "xp.argmax(x, axis=1)", "xp.mean(wide)",
        "xp.std(x, axis=0)", "xp.cumulative_sum(flat)",
    ],
    "casts and copies": [
        "xp.astype(x, xp.float64)", "xp.astype(wide.T, xp.float32)", "xp.astype(x, xp.int32)",
        "xp.astype(n, xp.float32)", "xp.astype(x, xp.float16)", "xp.reshape(x.T, (-1,))",
        "xp.concat([x, y], axis=1)",
    ],
    "indexing": [
        "x[1:, ::2]", "x[mask]", "flat[picks]", "x[rows]", "xp.take(x, rows, axis=1)",
        "xp.nonzero(mask)[1]",
    ],
    "sorting": [
        "xp.sort(flat)", "xp.sort(wide, axis=1)", "xp.sort(x.T, axis=1)", "xp.argsort(flat)",
        "xp.argsort(wide, axis=1)",
    ],
    "matmul": [
        "square @ other", "square @ other.T", "x.T @ y", "wide @ wide[:64].T", "x @ row",
        "flat @ flat", "stack @ stack[0]",
    ],
}  # fmt: skip


@dataclass(frozen=True)
class Case:
    expression: str
    size: int

    def __str__(self) -> str:
        return f"`{self.expression}`, {self.size:,}"


def operands(size: int) -> dict[str, Any]:
    random, side = np.random.default_rng(size), math.isqrt(size)
    shape = side, size // side
    x, y = random.standard_normal((2, *shape), np.float32)
    width = min(side, 32)
    return {
        "x": x,
        "y": y,
        "square": x[:, :side].copy(),
        "other": y[:, :side].copy(),
        "wide": random.standard_normal(shape),
        "n": random.integers(-(10**6), 10**6, shape, np.int32),
        "row": y[0],
        "column": y[:, :1].copy(),
        "flat": x.ravel(),
        "mask": y > 0,
        "picks": random.integers(x.size, size=x.size),
        "rows": random.integers(side, size=side),
        "stack": x.ravel()[: x.size // width**2 * width**2].reshape(-1, width, width),
    }


def evaluating(expression: str, names: dict[str, Any]) -> Contender:
    scope = dict(names)
    exec(f"def repeat(times):\n for _ in range(times): {expression}", scope)
    return Contender(scope["repeat"])


def against_numpy(case: Case) -> dict[str, Contender]:
    theirs = operands(case.size)
    ours = {name: fr.asarray(array) for name, array in theirs.items()} | {"xp": fr}
    theirs["xp"] = np
    got, truth = (
        np.asarray(eval(case.expression, dict(names)), np.float64) for names in (ours, theirs)
    )
    if "argsort" in case.expression:  # NumPy's ties come in any order
        truth = np.asarray(eval(case.expression[:-1] + ", stable=True)", dict(theirs)))
    if not np.linalg.norm(got - truth) <= 1e-3 * np.linalg.norm(truth):
        raise RuntimeError(f"{case} differs from NumPy")
    return {
        "Ferrule": evaluating(case.expression, ours),
        "NumPy": evaluating(case.expression, theirs),
    }


def against_torch(name: str, shape: tuple[int, ...]) -> dict[str, Contender]:
    x, weight, bias = torch.randn(shape), torch.randn(shape[-1]), torch.randn(shape[-1])
    own = [fr.asarray(tensor) for tensor in (x, weight, bias)]
    calls: dict[str, partial[Any]]
    if name == "softmax":
        calls = {"Ferrule": partial(fr.softmax, own[0]), "PyTorch": partial(torch.softmax, x, -1)}
    else:
        calls = {
            "Ferrule": partial(fr.layer_norm, *own),
            "PyTorch": partial(torch.layer_norm, x, shape[-1:], weight, bias),
        }
    return {who: from_call(call, calls["PyTorch"]().numpy()) for who, call in calls.items()}


def embedders(count: int) -> dict[str, Contender]:
    model, tokenize = checkpoint.load(models.MINILM.name)
    sentences = models.sentences()[8 : 8 + count]
    encoder, texts = Encoder(model, ferrule_on()), tokenize(sentences)
    batch, onnx = models.encode(models.MINILM, sentences), models.onnx_int8(models.MINILM)
    pooled = (
        models.runner(models.load(models.MINILM))(batch) * batch["attention_mask"][..., None]
    ).sum(1)
    truth = torch.nn.functional.normalize(pooled).numpy()
    theirs = torch.nn.functional.normalize(
        (onnx(batch) * batch["attention_mask"][..., None]).sum(1)
    )
    if not (theirs.numpy() * truth).sum(1).min() > 0.95:
        raise RuntimeError("ONNX Runtime's embeddings are not the model's")
    return {
        "Ferrule": from_call(partial(encoder, texts), truth),
        "ONNX Runtime int8": evaluating("onnx(batch)", {"onnx": onnx, "batch": batch}),
    }


def page(seed: int, native: Native) -> Page:
    torch.set_num_threads(fr.get_num_threads())
    random = np.random.default_rng(seed)
    sizes = [100, 100_000, 10_000_000]
    tables = [
        Table(
            family.split()[0],
            family.capitalize(),
            "",
            [Case(expression, size) for expression in expressions for size in sizes]
            + [
                Case(str(expression), int(10 ** random.uniform(2.5, 6.5)))
                for expression in random.choice(expressions, 2)
            ],
            against_numpy,
            1.3,
            0.7,
            plotted=True,
        )
        for family, expressions in FAMILIES.items()
    ]
    shapes = [
        (1, 100),
        (12, 24, 24),
        (260, 384),
        (32, 12, 128, 128),
        (2500, 4000),
        tuple(random.integers(3, 999, 2).tolist()),
    ]
    for name in ("softmax", "layer_norm"):
        tables.append(
            Table(
                name,
                f"`{name}`, against PyTorch",
                "",
                shapes,
                partial(against_torch, name),
                1,
                1,
                plotted=True,
            )
        )
    about = "examples/bert.py on so many sentences. It does not pad them, as ONNX Runtime must."
    tables.append(
        Table(
            "minilm",
            "MiniLM, against ONNX Runtime",
            about,
            [1, 32],
            embedders,
            1.3,
            1.3,
            plotted=True,
        )
    )
    return Page(
        "array-speed",
        "Array operations: speed",
        "Case",
        ["numpy", "torch", "onnxruntime"],
        METHOD,
        tables,
        str,
        only_best_peer=True,
        most_rounds=3,
    )
