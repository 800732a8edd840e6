"""Reduces columns that come in pieces: Dask's blocks, or slices of Arrow's arrays."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from ferrule import _columns
from ferrule._core import use_threads

Part = TypeVar("Part")

SLICE = 1 << 18
FAN_IN = 8
MOST_GATHERED = 1 << 28


def _is_dask(value: object) -> bool:
    return _columns.library_of(type(value)) == "dask"


def _on_one_thread(function: Callable[..., Part], *blocks: object) -> Part:
    """Dask already has a task on each core."""
    earlier = use_threads(1)
    try:
        return function(*blocks)
    finally:
        use_threads(earlier)


class Pieces:
    """Columns of one shape, cut at the same places."""

    def __init__(self, columns: Sequence[object]) -> None:
        model: Any = next(filter(_is_dask, columns), None)
        self.in_dask = model is not None
        self.columns: list[Any] = [self._sliceable(column) for column in columns]
        shapes = [c.shape if hasattr(c, "shape") else (len(c),) for c in self.columns]
        # Dask gives NaN for a length that it does not know.
        if len({repr(shape) for shape in shapes}) > 1:
            raise ValueError(
                "histogram: the columns and weights must have the same length and the same shape "
                f"as each other, not {', '.join(map(str, shapes))}"
            )
        self.shape = shapes[0]
        self.dtypes = [
            (c if hasattr(c, "dtype") else _columns.masked(c[:0])).dtype for c in self.columns
        ]
        if self.in_dask:
            self.columns = [self._chunked_like(column, model) for column in self.columns]

    def _sliceable(self, column: object) -> object:
        if _is_dask(column):
            return column
        arrow = None if self.in_dask else _columns.arrow_column(column)
        return _columns.masked(column) if arrow is None else arrow

    @staticmethod
    def _chunked_like(column: Any, model: Any) -> Any:
        import dask.array

        if not _is_dask(column):
            return dask.array.from_array(column, model.chunks, name=False, asarray=False)
        return column if repr(column.chunks) == repr(model.chunks) else column.rechunk(model.chunks)

    def gather(self, index: int) -> np.ndarray[Any, Any]:
        """One whole column, for what cannot be found piece by piece."""
        column = self.columns[index]
        if not self.in_dask:
            return _columns.masked(column)
        size = (
            column.size if column.size == column.size else column.copy().compute_chunk_sizes().size
        )
        if size > MOST_GATHERED:
            raise ValueError(
                f"histogram: a named rule needs all the samples in one place, and {size:,} are "
                "more than 2^28; pass a number of bins"
            )
        return _columns.masked(column.compute())

    def reduce(
        self,
        function: Callable[..., Part],
        combine: Callable[[Part, Part], Part],
        kept_axes: Sequence[int] = (),
    ) -> Part:
        """Combines `function` of each piece. Results are joined along `kept_axes` instead."""
        if self.in_dask:
            return self._reduce_blocks(function, combine, kept_axes)  # type: ignore[no-any-return]
        starts = range(0, max(self.shape[0], 1), SLICE)
        parts = (
            function(*(_columns.masked(column[start : start + SLICE]) for column in self.columns))
            for start in starts
        )
        return np.concatenate(list(parts)) if kept_axes else reduce(combine, parts)  # type: ignore[return-value]

    def _reduce_blocks(self, function: Any, combine: Any, kept_axes: Sequence[int]) -> Any:
        from dask.delayed import delayed

        # As one node, so that what `function` holds is sent to each worker only once.
        shared = delayed(partial(_on_one_thread, function), traverse=False)
        blocks = np.stack(
            [column.to_delayed().reshape(column.numblocks) for column in self.columns], axis=-1
        )

        def total(blocks: Any, depth: int) -> Any:
            if depth < len(kept_axes):
                parts = [total(blocks[i], depth + 1) for i in range(len(blocks))]
                return delayed(np.concatenate)(parts, depth)
            parts = [shared(*piece) for piece in blocks.reshape(-1, len(self.columns))]
            while len(parts) > 1:
                groups = [parts[i : i + FAN_IN] for i in range(0, len(parts), FAN_IN)]
                parts = [delayed(reduce)(combine, group) for group in groups]
            return parts[0]

        return total(np.moveaxis(blocks, list(kept_axes), range(len(kept_axes))), 0).compute()
