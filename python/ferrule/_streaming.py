"""A histogram that is filled a chunk at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ferrule._columns import entries, is_scalar, prepare, split_columns
from ferrule._core import Device, HistogramState, Queue, stored_device
from ferrule._histograms import for_each_dimension
from ferrule._pieces import Pieces

Numbers = np.ndarray[Any, Any]

PICKLE_VERSION = 1
# As fr_histogram_part numbers them.
VALUES, VARIANCES, COUNTS = range(3)


class Traits(NamedTuple):
    circular: bool = False
    discrete: bool = False
    underflow: bool = True
    overflow: bool = True


class Axis:
    """A sequence of bins, each a pair of edges, as the UHI plotting protocol has it."""

    traits = Traits()

    def __init__(self, edges: Numbers) -> None:
        self.edges = edges

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, index: int) -> tuple[float, float]:
        return float(self.edges[:-1][index]), float(self.edges[1:][index])

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return zip(self.edges[:-1].tolist(), self.edges[1:].tolist(), strict=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axis) and np.array_equal(self.edges, other.edges)

    def __repr__(self) -> str:
        return f"<{len(self)} bins from {self.edges[0]:g} to {self.edges[-1]:g}>"


def _for_each_axis(bins: Any, range: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """With no samples to say how many axes there are, `bins` and `range` have to."""
    listed, ranges = entries(bins), entries(range)
    if ranges and ranges[0] is not None and is_scalar(ranges[0]):
        return (bins if listed is None or len(listed) != 1 else listed[0],), (range,)
    if ranges is None and (listed is None or all(map(is_scalar, listed))):
        return (bins,), (range,)
    return for_each_dimension(bins, range, len(ranges if listed is None else listed))  # type: ignore[arg-type]


class Histogram:
    """A histogram with fixed float64 edges, to which samples and other histograms can be added.

    `bins` and `range` are as for `histogramdd`. Those of a single axis may be given bare, as in
    `Histogram(100, (0, 1))` or `Histogram([0, 1, 10])`. Many threads may fill one at once.
    """

    __module__ = "ferrule"  # pickles name it, and must outlive this file
    __slots__ = ("_state",)
    __array_ufunc__ = None
    kind = "COUNT"

    def __init__(
        self, bins: object, range: object = None, *, device: Device | Queue | str | None = None
    ) -> None:
        self._state = HistogramState(*_for_each_axis(bins, range), device)

    def _holding(self, state: HistogramState) -> Self:
        made = object.__new__(type(self))
        made._state = state
        return made

    def fill(self, *columns: object, weights: object = None) -> Self:
        """Adds samples: a column for each axis, or one array [..., D] or table of them all.

        `weights` is one number, or has the columns' shape. If this fails, nothing is added.
        """
        if len(columns) == 1 and self._state.ndim > 1:
            columns = split_columns(columns[0])
        if whole := prepare(columns, weights):
            self._state.fill(*whole)
            return self
        if weights is None or is_scalar(weights):
            common = None if weights is None else np.asarray(weights)
            pieces, fill = Pieces(columns), partial(_filled, self.edges, self.device, common, False)
        else:
            pieces, fill = (
                Pieces((*columns, weights)),
                partial(_filled, self.edges, self.device, None, True),
            )
        self._state.merge(pieces.reduce(fill, Histogram.__add__)._state)
        return self

    def __iadd__(self, other: "Histogram") -> Self:
        if not isinstance(other, Histogram):
            return NotImplemented
        self._state.merge(other._state)
        return self

    def __add__(self, other: "Histogram") -> Self:
        return self.__copy__().__iadd__(other) if isinstance(other, Histogram) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """`sum` starts from 0."""
        return self.__copy__() if isinstance(other, int) and other == 0 else NotImplemented

    def project(self, *axes: int) -> Self:
        """These axes, in this order, summed over the others and their flow bins."""
        return self._holding(self._state.project(axes))

    def values(self, flow: bool = False) -> Numbers:
        """Each bin's sum of weights: int64 until a weight is a float.

        With `flow`, each axis starts with what fell below it, and ends with what fell above.
        """
        return self._state.read(VALUES, flow)

    def variances(self, flow: bool = False) -> Numbers:
        """Each bin's sum of squared weights."""
        return self._state.read(VARIANCES, flow)

    def counts(self, flow: bool = False) -> Numbers:
        """Each bin's number of samples; with weights, the effective one, values² / variances."""
        return self._state.read(COUNTS, flow)

    @property
    def nan_count(self) -> int:
        """How many samples were NaN on some axis."""
        return self._state.nan_count

    @property
    def edges(self) -> list[Numbers]:
        """The edges of each axis."""
        return [self._state.edges(axis) for axis in range(self._state.ndim)]

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(map(Axis, self.edges))

    @property
    def ndim(self) -> int:
        return self._state.ndim

    @property
    def device(self) -> Device:
        return self._state.device

    def quantile(self, q: object, *, flow: bool = True) -> Any:
        """The values below which the fractions `q` of the weight lie, interpolated within bins.

        Samples outside the range count too, and a quantile that lies among them is infinite. With
        `flow=False` they are ignored.
        """
        return self._state.quantiles(q, flow)[()]

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draws one axis as steps, or two as a mesh, with matplotlib. Returns the Axes."""
        from ferrule._plot import plot

        return plot(self.edges, self.values(), self.variances(), ax, style)

    def _to_boost_histogram_(self) -> Any:
        """What `hist.Hist(h)` and `boost_histogram.Histogram(h)` call."""
        import boost_histogram as boost

        still = self.__copy__()
        made = boost.Histogram(
            *map(boost.axis.Variable, still.edges), storage=boost.storage.Weight()
        )
        made[...] = np.stack([still.values(flow=True), still.variances(flow=True)], axis=-1)
        return made

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Histogram):
            return NotImplemented
        return (self.axes, self.nan_count) == (other.axes, other.nan_count) and all(
            np.array_equal(
                self._state.read(part, True), other._state.read(part, True), equal_nan=True
            )
            for part in (VALUES, VARIANCES)
        )

    def __repr__(self) -> str:
        total = self.values().sum(dtype=np.float64)
        axes = " x ".join(repr(axis)[1:-1] for axis in self.axes)
        return f"<ferrule.Histogram of {axes}, holding {total:.15g}, on {self.device}>"

    def __copy__(self) -> Self:
        return self._holding(self._state.project(None))

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        still = self.__copy__()  # so that another thread's fill is wholly in or out
        return {
            "version": PICKLE_VERSION,
            "edges": still.edges,
            "values": still.values(flow=True),
            "variances": still.variances(flow=True),
            "nan_count": still.nan_count,
            "device": str(still.device),
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        damaged = ValueError("this pickled Histogram is damaged: some of its state is missing")
        if not isinstance(stored, dict) or "version" not in stored:
            raise damaged
        if not isinstance(stored["version"], int) or stored["version"] != PICKLE_VERSION:
            raise ValueError(
                f"this Histogram was pickled in format {stored['version']!r}, but this Ferrule "
                f"reads format {PICKLE_VERSION}; upgrade it"
            )
        if not stored.keys() >= {"device", "edges", "values", "variances", "nan_count"}:
            raise damaged
        device = stored_device(stored["device"])
        edges = tuple(stored["edges"])
        state = HistogramState(edges, (None,) * len(edges), device)
        state.load(stored["values"], stored["variances"], stored["nan_count"])
        self._state = state


def _filled(
    edges: list[Numbers], device: Device, common: object, ends_with_weights: bool, *piece: object
) -> Histogram:
    made = Histogram(edges, device=device)
    return (
        made.fill(*piece[:-1], weights=piece[-1])
        if ends_with_weights
        else made.fill(*piece, weights=common)
    )
