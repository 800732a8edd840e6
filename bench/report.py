"""Turns measurements into Markdown and a plot."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from problems import Shape
from tables import Table


@dataclass
class Row:
    shape: Shape
    seconds: dict[str, float]
    errors: dict[str, float]
    limit: float | None

    @property
    def ratio(self) -> float:
        subject, *others = self.seconds.values()
        return min(others) / subject

    def cells(self) -> list[str]:
        times = [*self.seconds.values(), *([self.limit] if self.limit else [])]
        micros = [f"{t * 1e6:,.{2 if t < 1e-5 else 1 if t < 1e-4 else 0}f}" for t in times]
        return [str(self.shape), *micros, f"{self.ratio:.2f}"]


def line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def against(figure: float, target: float | None) -> str:
    if target is None:
        return f"{figure:.2f}x"
    return f"{figure:.2f}x (target {target:.3g}x{'' if figure >= target else ', **missed**'})"


@dataclass
class Result:
    table: Table
    rows: list[Row] = field(default_factory=list)

    def header(self) -> list[str]:
        names = [*self.rows[0].seconds, *(["Limit"] if self.rows[0].limit else [])]
        titles = ["M x K x N", *(f"{name}, µs" for name in names), "Ratio"]
        return [line(titles), line(["---"] + ["---:"] * (len(titles) - 1))]

    def summary(self) -> str:
        mean = statistics.geometric_mean(row.ratio for row in self.rows)
        worst = min(self.rows, key=lambda row: row.ratio)
        verdict = against(worst.ratio, self.table.row_target)
        if worst.limit:
            verdict += f", at {worst.limit / next(iter(worst.seconds.values())):.0%} of the limit"
        return line([self.table.title, against(mean, self.table.mean_target), verdict])

    def section(self) -> list[str]:
        errors = ", ".join(
            f"{name} {statistics.median(row.errors[name] for row in self.rows):.2%}"
            for name in self.rows[0].errors
        )
        about = f"{self.table.about} Median error against float64: {errors}."
        rows = [line(row.cells()) for row in self.rows]
        return [f"## {self.table.title}", "", about, "", *self.header(), *rows, ""]


def summaries(results: list[Result]) -> list[str]:
    header = [line(["Table", "Geometric mean", "Worst row"]), line(["---"] * 3)]
    return header + [result.summary() for result in results]


def plot(results: list[Result], path: Path) -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    axes = figure.subplots()
    width = 0.8 / len(results)
    for i, result in enumerate(results):
        places = [j + (i + 0.5) * width - 0.4 for j in range(len(result.rows))]
        axes.bar(places, [row.ratio for row in result.rows], width, label=result.table.title)
    labels = [str(row.shape) for row in results[0].rows]
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xlabel="M x K x N", ylabel="Times faster than the best peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=90)
