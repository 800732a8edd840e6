"""Draws histograms. Importing this imports matplotlib."""

from typing import Any

import numpy as np

try:
    from matplotlib import pyplot
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("plot() needs matplotlib: pip install 'ferrule[plot]'") from error

Numbers = np.ndarray[Any, Any]


def new_figure(width: float, height: float) -> Figure:
    return pyplot.figure(figsize=(width, height), layout="constrained")


def plot(
    edges: list[Numbers], values: Numbers, variances: Numbers, ax: Any, style: dict[str, Any]
) -> Any:
    if len(edges) > 2:
        raise ValueError(f"plot: the histogram has {len(edges)} axes; project it onto one or two")
    # A bin that reaches to infinity cannot be drawn.
    finite = [np.isfinite(axis) for axis in edges]
    shown = np.ix_(*(ends[:-1] & ends[1:] for ends in finite))
    is_weighted = variances.dtype.kind == "f"
    values, errors = values[shown], np.sqrt(variances[shown])
    edges = [axis[ends] for axis, ends in zip(edges, finite, strict=True)]
    if values.size == 0:
        raise ValueError("plot: the histogram has no bin of finite width")

    ax = pyplot.gca() if ax is None else ax
    quantity = "Sum of weights" if is_weighted else "Count"
    if len(edges) == 2:
        mesh = ax.pcolormesh(*edges, values.T, **style)
        ax.figure.colorbar(mesh, ax=ax, label=quantity)
        return ax
    steps = ax.stairs(values, edges[0], **style)
    colour = steps.get_facecolor() if steps.get_fill() else steps.get_edgecolor()
    ax.stairs(
        values + errors,
        edges[0],
        baseline=values - errors,
        fill=True,
        color=colour,
        alpha=0.25,
        linewidth=0,
    )
    ax.set_ylabel(quantity)
    return ax
