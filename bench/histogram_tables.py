"""The histogram tables. Every case is timed on four kinds of data."""

import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import boost_histogram as bh
import fast_histogram
import ihist
import numpy as np
import pandas as pd
import torch

import ferrule as fr
from harness import Contender, from_call
from native_peers import Native
from table import Page, Table

Array = np.ndarray[Any, Any]
Calls = dict[str, Callable[[], Any]]

MANY = 20_000_000
RANGE = (-4.0, 4.0)
KINDS = ["normal", "uniform", "sorted", "constant"]

METHOD = """\
All calls are from Python. Peers are NumPy, PyTorch (`histc`, `histogram`, `histogramdd`),
fast-histogram, boost-histogram (on one thread and on all) and, for images, ihist. Each is tried
once, and those within twice the quickest's time are raced. Ferrule's counts must equal NumPy's over
the same edges. Unless a case says otherwise, it has 20 million float32 samples, and 256 even bins
from -4 to 4. Sorted data is normal. The limit is the time to read the input once, or twice where
the range is found.
"""


class Case(NamedTuple):
    name: str
    kind: str
    dtype: str = "float32"
    size: int = MANY
    bins: tuple[int, ...] = (256,)
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.name}, {self.kind}"


@lru_cache(maxsize=4)
def samples(kind: str, dtype: str, count: int, seed: int = 0) -> Array:
    random = np.random.default_rng(seed)
    if kind == "constant":
        x = np.full(count, 0.3)
    else:
        x = random.uniform(*RANGE, count) if kind == "uniform" else random.standard_normal(count)
    if kind == "sorted":
        x.sort()
    if np.dtype(dtype).kind == "u":
        x = (x.clip(-4, 3.9999) + 4) / 8 * (np.iinfo(dtype).max + 1)
    return x.astype(dtype)


def racers(subject: Callable[[], Any], truth: Array, peers: Calls) -> dict[str, Contender]:
    torch.set_num_threads(fr.get_num_threads())
    np.testing.assert_allclose(subject(), truth, rtol=1e-9 if truth.dtype.kind == "f" else 0)
    return {name: from_call(call, truth) for name, call in ({"Ferrule": subject} | peers).items()}


def boost(axes: Callable[[], Iterable[Any]], columns: list[Any], weights: Any = None) -> Calls:
    storage = bh.storage.Int64() if weights is None else bh.storage.Double()

    def fill(threads: int | None) -> Any:
        made = bh.Histogram(*axes(), storage=storage)
        return made.fill(*columns, weight=weights, threads=threads).values()

    return {
        "boost-histogram": lambda: fill(None),
        "boost-histogram, threaded": lambda: fill(fr.get_num_threads()),
    }


def even_peers(x: Any, bins: int, limits: Any, weights: Any = None) -> Calls:
    tensor = torch.from_numpy(np.array(x) if isinstance(x, pd.Series) else x)

    def found() -> Any:
        if limits:
            return limits
        low, high = float(x.min()), float(x.max())
        return (low, high + (high - low) * 1e-7) if low < high else (low - 0.5, high + 0.5)

    peers: Calls = {
        "NumPy": lambda: np.histogram(x, bins, limits, weights=weights)[0],
        "fast-histogram": lambda: fast_histogram.histogram1d(x, bins, found(), weights),
        **boost(lambda: [bh.axis.Regular(bins, *found())], [x], weights),
    }
    if weights is not None:
        weight = torch.from_numpy(weights)
        peers["PyTorch"] = lambda: torch.histogram(tensor, bins, range=limits, weight=weight)[0]
    elif tensor.is_floating_point():
        peers["PyTorch"] = lambda: torch.histc(tensor, bins, *(limits or ()))
    return peers


def even(case: Case) -> dict[str, Contender]:
    x: Any = samples(case.kind, case.dtype, case.size)
    if case.variant == "strided":
        x = np.repeat(x, 2)[::2]
    elif case.variant == "pandas":
        x = pd.Series(x)
    weights = (
        samples("uniform", case.dtype, case.size, 1) + 5 if case.variant == "weighted" else None
    )
    (bins,), limits = case.bins, None if case.variant == "found" else RANGE
    edges = fr.histogram_bin_edges(x, bins, limits)
    truth = np.bincount(np.searchsorted(edges, x, "right") - (x == edges[-1]), weights, bins + 2)[
        1:-1
    ]
    peers = even_peers(x, bins, limits, weights)
    if case.variant == "found" and case.kind == "constant":
        # The value lies on the middle edge, and peers may put it on either side.
        peers = {name: (lambda call=call: (call(), truth)[1]) for name, call in peers.items()}  # type: ignore[misc]
    return racers(lambda: fr.histogram(x, bins, limits, weights=weights)[0], truth, peers)


def several(case: Case) -> dict[str, Contender]:
    dimensions = len(case.bins)
    columns = [samples(case.kind, case.dtype, case.size, seed) for seed in range(dimensions)]
    stacked, limits = np.stack(columns, axis=1), [RANGE] * dimensions
    tensor = torch.from_numpy(stacked)
    peers: Calls = {
        "NumPy": lambda: np.histogramdd(columns, case.bins, limits)[0],
        "PyTorch": lambda: torch.histogramdd(tensor, case.bins, range=RANGE * dimensions)[0],
        "fast-histogram": lambda: (
            fast_histogram.histogram2d(*columns, case.bins, limits)
            if dimensions == 2
            else fast_histogram.histogramdd(columns, case.bins, limits)
        ),
        **boost(lambda: [bh.axis.Regular(bins, *RANGE) for bins in case.bins], columns),
    }
    return racers(lambda: fr.histogramdd(columns, case.bins, limits)[0], peers["NumPy"](), peers)


def uneven(case: Case) -> dict[str, Contender]:
    x = samples(case.kind, case.dtype, case.size)
    if case.variant == "logarithmic":
        x, edges = np.exp(2 * x), np.geomspace(np.exp(-8), np.exp(8), 257).astype(x.dtype)
    else:
        edges = np.sort(np.random.default_rng(0).uniform(*RANGE, 257)).astype(x.dtype)
    tensors = torch.from_numpy(x), torch.from_numpy(edges)
    peers: Calls = {
        "NumPy": lambda: np.histogram(x, edges)[0],
        "PyTorch": lambda: torch.histogram(*tensors)[0],
        **boost(lambda: [bh.axis.Variable(edges)], [x]),
    }
    return racers(lambda: fr.histogram(x, edges)[0], peers["NumPy"](), peers)


def image(case: Case) -> dict[str, Contender]:
    side, (bins,) = round(case.size**0.5), case.bins
    x = samples(case.kind, case.dtype, case.size).reshape(side, side)
    peers: Calls = {
        "ihist": lambda: ihist.histogram(x),
        "ihist, one thread": lambda: ihist.histogram(x, parallel=False),
        "NumPy's bincount": lambda: np.bincount(x.ravel(), minlength=bins),
        "fast-histogram": lambda: fast_histogram.histogram1d(x, bins, (0, bins)),
    }
    return racers(lambda: fr.histogram(x, bins, (0, bins))[0], peers["NumPy's bincount"](), peers)


def rows(case: Case) -> dict[str, Contender]:
    x = samples("normal" if case.kind == "sorted" else case.kind, case.dtype, case.size).reshape(
        1000, -1
    )
    x = np.sort(x) if case.kind == "sorted" else x
    each = [even_peers(row, 256, RANGE) for row in x]

    def loop(name: str) -> Callable[[], Any]:
        return lambda: [peers[name]() for peers in each]

    truth = np.array(loop("NumPy")())
    return racers(
        lambda: fr.histogram(x, 256, RANGE, axis=1)[0], truth, {n: loop(n) for n in each[0]}
    )


def ten_times_as_many(case: Case) -> dict[str, Contender]:
    x = samples(case.kind, case.dtype, case.size)
    large = np.repeat(x, 10) if case.kind == "sorted" else np.tile(x, 10)
    parts, truth = np.split(large, 10), np.histogram(x, 256, RANGE)[0] * 10
    return {
        "200M": from_call(lambda: fr.histogram(large, 256, RANGE)[0], truth),
        "10 x 20M": from_call(lambda: sum(fr.histogram(p, 256, RANGE)[0] for p in parts), truth),
    }


def describe_memory() -> str:
    code = """
import resource, numpy as np, ferrule as fr
x = np.random.default_rng(0).random(200_000_000, np.float32)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
fr.histogram(x, 256), fr.histogram(x[::2], 65536, weights=x[1::2])
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024)
"""
    megabytes = float(subprocess.check_output([sys.executable, "-c", code]))
    return (
        f"Binning 200 million samples raises peak memory by {megabytes:.1f} MB (target: under 16)."
    )


def cases(*models: Case) -> list[Case]:
    return [model._replace(kind=kind) for model in models for kind in KINDS]


def page(seed: int, native: Native) -> Page:
    random = np.random.default_rng(seed)

    def fresh(low: float, high: float) -> Case:
        count, bins = int(10 ** random.uniform(low, high)) | 1, int(10 ** random.uniform(1, 3)) | 1
        return Case(f"{count:,} samples in {bins} bins (fresh)", "", size=count, bins=(bins,))

    def limits(case: Case) -> dict[str, Contender]:
        reads = len(case.bins) * (2 if case.variant in ("found", "weighted", "strided") else 1)
        return {"memory": native.reading(case.size * np.dtype(case.dtype).itemsize * reads)}

    def table(key: str, title: str, target: float, timed: Any, *models: Case) -> Table:
        is_large = models[0].size >= MANY // 2
        return Table(
            key, title, "", cases(*models), timed, None, target, limits if is_large else None, True
        )

    found = Case("Range found", "", variant="found")
    others = [
        Case("float64", "", "float64"),
        Case("Weighted", "", variant="weighted"),
        Case("65,536 bins", "", bins=(65536,)),
        Case("Strided", "", variant="strided"),
        Case("pandas", "", variant="pandas"),
    ]
    dimensions = [Case("128²", "", bins=(128, 128)), Case("32³", "", bins=(32, 32, 32))]
    edges = [Case("Random", ""), Case("Logarithmic", "", variant="logarithmic")]
    images = [
        Case(f"{dtype} {side}²", "", dtype, side * side, (bins,))
        for dtype, bins in (("uint8", 256), ("uint16", 65536))
        for side in (1024, 4096)
    ]
    scale = "One call, against ten on a tenth of the same samples each."
    tables = [
        table("even", "Even bins", 3, even, Case("Range given", ""), found),
        table("other", "Other input", 2, even, *others),
        table("dimensions", "Two and three dimensions", 2, several, *dimensions),
        table("uneven", "256 uneven bins", 5, uneven, *edges),
        table("medium", "Fewer samples", 2, even, Case("100,000", "", size=100_000), fresh(5, 7)),
        table("small", "Few samples", 1.5, even, Case("1,000", "", size=1000), fresh(3.3, 5)),
        table("images", "Images, with a bin for each value", 1, image, *images),
        table("axis", "axis=, against a loop", 3, rows, Case("1,000 x 10,000", "", size=10**7)),
        Table("scale", "200 million samples", scale, cases(Case("200M", "")), ten_times_as_many),
    ]
    peers = ["numpy", "torch", "fast-histogram", "boost-histogram", "ihist"]
    return Page(
        "histogram-speed", "Histograms: speed", "Case", peers, METHOD, tables, describe_memory, True
    )
