"""Turns measurements into Markdown and a plot."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

from table import Page, Table


@dataclass
class Row:
    case: object
    seconds: dict[str, float]
    errors: dict[str, float]
    limit: float | None

    @property
    def ratio(self) -> float:
        subject, *others = self.seconds.values()
        return min(others) / subject

    def against(self, peer: str) -> "Row":
        names = next(iter(self.seconds)), peer
        seconds, errors = ({name: by[name] for name in names} for by in (self.seconds, self.errors))
        return Row(self.case, seconds, errors, self.limit)

    def cells(self, only_best_peer: bool) -> list[str]:
        subject, *others = self.seconds
        best = min(others, key=self.seconds.__getitem__)
        shown = [subject, best] if only_best_peer else self.seconds
        times = [*(self.seconds[name] for name in shown), *([self.limit] if self.limit else [])]
        micros = [f"{t * 1e6:,.{2 if t < 1e-5 else 1 if t < 1e-4 else 0}f}" for t in times]
        if only_best_peer:
            micros[1] = f"{best}: {micros[1]}"
        return [str(self.case), *micros, f"{self.ratio:.2f}"]


def line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def against(figure: float, target: float | None) -> str:
    if target is None:
        return f"{figure:.2f}x"
    return f"{figure:.2f}x (target {target:.3g}x{'' if figure >= target else ', **missed**'})"


@dataclass
class Result:
    page: Page
    table: Table
    rows: list[Row] = field(default_factory=list)

    def header(self) -> list[str]:
        names = list(self.rows[0].seconds)
        if self.page.only_best_peer:
            names[1:] = ["Best peer"]
        names += ["Limit"] if self.rows[0].limit else []
        titles = [self.page.case_title, *(f"{name}, µs" for name in names), "Ratio"]
        return [line(titles), line(["---"] + ["---:"] * (len(titles) - 1))]

    def summary(self) -> str:
        mean = statistics.geometric_mean(row.ratio for row in self.rows)
        worst = min(self.rows, key=lambda row: row.ratio)
        verdict = against(worst.ratio, self.table.row_target)
        if worst.limit:
            verdict += f", at {worst.limit / next(iter(worst.seconds.values())):.0%} of the limit"
        return line([self.table.title, against(mean, self.table.mean_target), verdict])

    def section(self) -> list[str]:
        about = self.table.about
        if not self.page.only_best_peer:
            errors = ", ".join(
                f"{name} {statistics.median(row.errors[name] for row in self.rows):.2%}"
                for name in self.rows[0].errors
            )
            about += f" Median relative error: {errors}."
        rows = [line(row.cells(self.page.only_best_peer)) for row in self.rows]
        return [
            f"## {self.table.title}",
            "",
            *([about, ""] if about else []),
            *self.header(),
            *rows,
            "",
        ]


def summaries(results: list[Result]) -> list[str]:
    header = [line(["Table", "Geometric mean", "Worst row"]), line(["---"] * 3)]
    return header + [result.summary() for result in results]


def plot(results: list[Result], path: Path) -> None:
    """A line for each table, with a dot for each row."""
    from matplotlib.figure import Figure  # which the GPU benchmark does without

    figure = Figure(figsize=(9, 1 + 0.4 * len(results)), layout="constrained")
    axes = figure.subplots()
    for place, result in enumerate(results):
        ratios = [row.ratio for row in result.rows]
        axes.plot(ratios, [place] * len(ratios), "o", color="C0", alpha=0.45)
        axes.plot(statistics.geometric_mean(ratios), place, "|", color="C3", markersize=18, mew=2)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(results)), [result.table.title for result in results])
    axes.set_ylim(len(results) - 0.5, -0.5)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Speed against the best peer: each row, and their geometric mean")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)
