"""Runs the benchmarks. A page whose rows have all been run is rewritten under docs/."""

import argparse
import os
import secrets
from importlib.metadata import version
from pathlib import Path

import array_tables
import ferrule as fr
import histogram_tables
import linear_tables
import model_tables
import opencl_tables
import report
import torch_device_tables
from native_peers import Native
from runner import run_page
from table import Page

DOCS = Path(__file__).parent.parent / "docs"

METHOD = """\
`make bench FILTER={name}` writes this page. A narrower pattern, such as `{example}`, only
prints the rows that match.

Contenders take turns, with the same inputs and number of threads, and each waits until the process
is idle. A time is the median of {rounds} turns, and covers all that a caller pays for, the call and
allocating the result included. Every result is checked first. A ratio is the fastest peer's time
over Ferrule's. Fresh sizes are drawn anew on each run (here, `--seed {seed}`).
"""


def describe_machine(page: Page) -> str:
    peers = ", ".join(f"{name} {version(name)}" for name in page.peers)
    return (
        f"Measured on {fr.Device('cpu').name} with `{fr.cpu_isa()}` and {fr.get_num_threads()} "
        f"threads: Ferrule {fr.__version__}, {peers}."
    )


def write_page(page: Page, results: list[report.Result], method: str) -> None:
    report.plot([result for result in results if result.table.plotted], DOCS / f"{page.name}.png")
    lines = [f"# {page.title}", "", describe_machine(page), "", *report.summaries(results), ""]
    lines += [page.remarks(), "", f"![Ratios by table]({page.name}.png)", ""]
    lines += ["## Method", "", method, page.method]
    for result in results:
        lines += result.section()
    (DOCS / f"{page.name}.md").write_text("\n".join(lines), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("native", type=Path, help="the library built from bench/native")
    parser.add_argument("--filter", default="", help="a pattern, matched to 'page table case'")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()

    native = Native(arguments.native)
    # oneDNN takes OpenMP's count.
    native.library.omp_set_num_threads(fr.get_num_threads())
    found_rows = False
    for module in (
        linear_tables,
        histogram_tables,
        array_tables,
        model_tables,
        opencl_tables,
        torch_device_tables,
    ):
        page = module.page(arguments.seed, native)
        rounds = min(arguments.rounds, page.most_rounds or arguments.rounds)
        results = run_page(page, arguments.filter, rounds)
        if results:
            found_rows = True
            print("", describe_machine(page), *report.summaries(results), sep="\n")
        is_whole = [len(r.rows) for r in results] == [len(table.cases) for table in page.tables]
        if is_whole and "FERRULE_ISA" not in os.environ:
            example = f"{page.tables[0].key} {page.tables[0].cases[0]}"
            write_page(
                page,
                results,
                METHOD.format(name=page.name, example=example, rounds=rounds, seed=arguments.seed),
            )
    if not found_rows:
        parser.error(f"no row matches {arguments.filter!r}")


if __name__ == "__main__":
    main()
