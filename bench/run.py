"""Runs the benchmarks. A run with no filter rewrites docs/benchmarks.md and its plot."""

import argparse
import os
import re
import secrets
from importlib.metadata import version
from pathlib import Path

import ferrule as fr
import report
from harness import race
from native_peers import Native
from problems import Problem, Shape
from tables import Table, all_tables

DOCS = Path(__file__).parent.parent / "docs"

METHOD = """\
`make bench` writes this page. `make bench FILTER='gelu 1 x'` prints only the rows whose table and
shape match a pattern, and writes nothing.

Contenders take turns, with the same inputs, weight codes and number of threads, and each waits
until the process is idle. A time is the median of {rounds} turns, and covers all that a caller pays
for: quantising the input, and from Python, the call and allocating the result. Every result is
checked against float64 first. A ratio is the fastest peer's time over Ferrule's. Fresh sizes are
drawn anew on each run (here, `--seed {seed}`).

ONNX Runtime runs `DynamicQuantizeMatMul` and `com.microsoft.Gelu` in one session. PyTorch runs the
operator behind its dynamic int8 `Linear`. Both have packed weights. oneDNN runs `matmul`, with the
weights reordered once into the layout that it asks for.

The limit is the longer of two times: reading the weights, and running the instruction set's usual
int8 sequence on registers alone. Without VNNI, Ferrule uses a shorter sequence, and can beat that.
"""


def measure(table: Table, shape: Shape, rounds: int) -> report.Row:
    contenders = table.contenders(shape)
    limits = table.limits(shape) if table.limits else {}
    seconds = race(contenders | limits, rounds)
    return report.Row(
        shape,
        {name: seconds[name] for name in contenders},
        {name: contender.error for name, contender in contenders.items()},
        max((seconds[name] for name in limits), default=None),
    )


def describe_machine(native: Native) -> str:
    peers = ", ".join(f"{name} {version(name)}" for name in ("onnxruntime", "torch", "numpy"))
    return (
        f"Measured on {fr.Device('cpu').name} with `{fr.cpu_isa()}` and {fr.get_num_threads()} "
        f"threads: Ferrule {fr.__version__}, {peers}, oneDNN {native.onednn_version()}."
    )


def describe_memory() -> str:
    weight = Problem.normal(Shape(1, 768, 3072)).weight
    size = fr.Linear(weight).nbytes / weight.size
    return f"A 768 x 3072 layer holds {size:.3f} bytes a weight (target: at most 1.05)."


def write_page(results: list[report.Result], machine: str, method: str) -> None:
    peers = [result for result in results if result.table.mean_target]
    report.plot(peers, DOCS / "benchmarks.png")
    page = ["# Benchmarks", "", machine, "", *report.summaries(results), "", describe_memory(), ""]
    page += ["![Ratios by shape](benchmarks.png)", "", "## Method", "", method]
    for result in results:
        page += result.section()
    (DOCS / "benchmarks.md").write_text("\n".join(page), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("native", type=Path, help="the library built from bench/native")
    parser.add_argument("--filter", default="", help="a pattern, matched to 'table M x K x N'")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()

    native = Native(arguments.native)
    # oneDNN takes OpenMP's count.
    native.library.omp_set_num_threads(fr.get_num_threads())
    print(machine := describe_machine(native))
    results = []
    for table in all_tables(arguments.seed, native):
        result = report.Result(table)
        for shape in table.shapes:
            if re.search(arguments.filter, f"{table.key} {shape}"):
                result.rows.append(row := measure(table, shape, arguments.rounds))
                if len(result.rows) == 1:
                    print("", table.title, *result.header(), sep="\n")
                    results.append(result)
                print(report.line(row.cells()), flush=True)
    if not results:
        parser.error(f"no row matches {arguments.filter!r}")
    print("", *report.summaries(results), describe_memory(), sep="\n")
    if not arguments.filter and "FERRULE_ISA" not in os.environ:
        write_page(results, machine, METHOD.format(rounds=arguments.rounds, seed=arguments.seed))


if __name__ == "__main__":
    main()
