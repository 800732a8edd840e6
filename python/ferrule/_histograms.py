"""NumPy's histogram functions, and PyTorch's histc."""

from typing import Any

from numpy import ndarray

from ferrule import _binning
from ferrule._binning import HISTOGRAM, run
from ferrule._columns import entries, split_columns
from ferrule._core import bin_samples


def histogram(
    a: object,
    bins: object = 10,
    range: object = None,
    density: bool | None = None,
    weights: object = None,
    *,
    axis: int | tuple[int, ...] | None = None,
    out: object = None,
) -> tuple[Any, Any]:
    """The counts in each bin, and the edges, as `numpy.histogram` gives them but exact.

    A sample is in bin i when `edges[i] <= x < edges[i + 1]`; the last bin holds its right edge too.
    `bins` is a number, the edges, or the name of one of NumPy's rules. With `axis`, there is a
    histogram for each index of the other axes, over shared edges. `out` receives the counts.
    """
    # Plain arrays skip the cost of looking for masks and pieces.
    route = (
        bin_samples if type(a) is ndarray and (weights is None or type(weights) is ndarray) else run
    )
    return route(HISTOGRAM, (a,), (bins,), (range,), weights, density, axis, out)


def histogram_bin_edges(
    a: object, bins: object = 10, range: object = None, weights: object = None
) -> Any:
    """The edges that `histogram` would use."""
    return run(_binning.EDGES, (a,), (bins,), (range,), weights)[1]


def for_each_dimension(
    bins: object, range: object, dimensions: int
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """`histogramdd`'s `bins` and `range`, with an entry for each dimension."""
    each_bins = entries(bins)
    if each_bins is not None and len(each_bins) != dimensions:
        raise ValueError(
            f"The dimension of bins must be equal to the dimension of the sample, {dimensions}, "
            f"but is {len(each_bins)}"
        )
    each_range = (None,) * dimensions if range is None else entries(range)
    if each_range is None or len(each_range) != dimensions:
        raise ValueError(f"range argument must have one entry per dimension, {dimensions} in all")
    return each_bins or (bins,) * dimensions, each_range


def histogramdd(
    sample: object,
    bins: object = 10,
    range: object = None,
    density: bool | None = None,
    weights: object = None,
    *,
    out: object = None,
) -> tuple[Any, list[Any]]:
    """The float64 counts in D dimensions, and a list of their edges, as `numpy.histogramdd`.

    `sample` is an array [..., D], a sequence of D columns of any types, or a DataFrame.
    """
    columns = split_columns(sample)
    each_bins, each_range = for_each_dimension(bins, range, len(columns))
    counts, *edges = run(
        _binning.HISTOGRAMDD, columns, each_bins, each_range, weights, density, None, out
    )
    return counts, edges


def histogram2d(
    x: object,
    y: object,
    bins: object = 10,
    range: object = None,
    density: bool | None = None,
    weights: object = None,
) -> tuple[Any, Any, Any]:
    """The float64 counts in two dimensions, and the edges of each, as `numpy.histogram2d`."""
    listed = entries(bins)
    if listed is not None and len(listed) not in (1, 2):
        bins = (bins, bins)
    each_bins, each_range = for_each_dimension(bins, range, 2)
    return run(_binning.HISTOGRAMDD, (x, y), each_bins, each_range, weights, density)


def histc(x: object, bins: int = 100, min: float = 0, max: float = 0, *, out: object = None) -> Any:
    """int64 counts in even bins from `min` to `max`, as `torch.histc` means them.

    If `min` equals `max`, the range is that of the data.
    """
    return run(_binning.HISTC, (x,), (bins,), ((min, max),), out=out)[0]


def bincount(x: object, weights: object = None, minlength: int = 0) -> Any:
    """How often each integer from 0 up occurs in a vector, as `numpy.bincount`."""
    route = bin_samples if type(x) is ndarray and weights is None else run
    return route(_binning.BINCOUNT, (x,), (minlength,), (None,), weights, None, None, None)[0]
