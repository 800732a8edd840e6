"""One way into the extension for every histogram function, whether or not its data is in pieces."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ferrule._columns import column, is_scalar, prepare
from ferrule._core import bin_samples, extremes, finish_sums
from ferrule._pieces import Pieces

# As histogram.c numbers them.
HISTOGRAM, HISTOGRAMDD, HISTC, BINCOUNT, EDGES, EDGES_DD, SUMS_DD = range(7)

Numbers = np.ndarray[Any, Any]
Each = tuple[Any, ...]


def run(
    function: int,
    columns: Each,
    bins: Each,
    ranges: Each,
    weights: object = None,
    density: object = None,
    axis: Any = None,
    out: object = None,
) -> Each:
    """The counts, then each dimension's edges."""
    if whole := prepare(columns, weights):
        return bin_samples(function, whole[0], bins, ranges, whole[1], density, axis, out)

    pieces = Pieces(columns if weights is None else (*columns, weights))
    stand_ins = _stand_ins(pieces, function, bins, ranges, weights is not None)
    if function == HISTC:
        bin_samples(HISTC, stand_ins, bins, ranges, None, None, None, None)
        limits = stand_ins[0] if len(stand_ins[0]) else ranges[0]
        sums = pieces.reduce(partial(_count, HISTC, bins, (limits,), None), _add)
        return (finish_sums(sums, (sums,), None, True, out),)

    if function == BINCOUNT:
        if len(pieces.shape) != 1:
            raise ValueError(f"bincount: x must be a vector, but has shape {pieces.shape}")
        length = len(bin_samples(BINCOUNT, stand_ins, bins, ranges, None, None, None, None)[0])
        edges: Each = (np.arange(length + 1),)
    else:
        finder = EDGES_DD if function == HISTOGRAMDD else EDGES
        edges = bin_samples(
            finder, tuple(map(column, stand_ins)), bins, ranges, None, None, None, None
        )[1:]
        if function == EDGES:
            return (None, *edges)

    ndim = len(pieces.shape)
    counted = range(ndim) if axis is None else normalize_axis_tuple(axis, ndim)
    kept = [a for a in range(ndim) if a not in counted]
    sums = pieces.reduce(partial(_count, SUMS_DD, edges, (None,) * len(edges), axis), _add, kept)
    keeps_integers = function == HISTOGRAM or (function == BINCOUNT and weights is None)
    return (finish_sums(sums, edges, density, keeps_integers, out), *edges)


def _stand_ins(pieces: Pieces, function: int, bins: Each, ranges: Each, weighted: bool) -> Each:
    """Columns that give the same edges as the real ones. They hold only what is needed."""
    if any(isinstance(entry, str) for entry in bins):
        if weighted:
            raise TypeError("histogram: a rule for the number of bins takes no weighted data")
        return tuple(pieces.gather(d) for d in range(len(bins)))
    if function == HISTC:
        needs_range = ranges[0][0] == ranges[0][1]
    else:
        needs_range = any(is_scalar(b) and r is None for b, r in zip(bins, ranges, strict=True))
    if not needs_range:
        return tuple(np.empty(0, dtype) for dtype in pieces.dtypes[: len(bins)])
    found = pieces.reduce(partial(_find_extremes, len(bins)), _join_extremes)
    # The extension wants columns of one length, and one that is wholly missing has no extremes.
    if len({len(pair) for pair in found}) == 1:
        return found
    return tuple(
        pair if len(pair) else np.ma.MaskedArray(np.zeros(2, pair.dtype), True) for pair in found
    )


def _find_extremes(count: int, *piece: object) -> Each:
    return tuple(extremes((column(part),)) for part in piece[:count])


def _join_extremes(first: Each, second: Each) -> Each:
    return _find_extremes(len(first), *map(np.concatenate, zip(first, second, strict=True)))


def _count(function: int, bins: Each, ranges: Each, axis: object, *piece: object) -> Any:
    parts = tuple(map(column, piece))
    weights = parts[-1] if len(parts) > len(bins) else None
    return bin_samples(function, parts[: len(bins)], bins, ranges, weights, None, axis, None)[0]


def _add(first: Numbers, second: Numbers) -> Numbers:
    with np.errstate(all="ignore"):
        total: Numbers = first + second
    if total.dtype.kind in "iu" and np.any((total < first) != (second < 0)):
        raise ValueError(f"histogram: a bin's weights overflow {total.dtype}; pass them as floats")
    return total
