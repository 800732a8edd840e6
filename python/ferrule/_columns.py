"""Finds the values, and which of them are missing, in other libraries' containers.

No library is imported here: an object can only be of a type from one that already has been.
"""

import sys
from collections.abc import Callable, Collection, Sized
from functools import lru_cache
from typing import Any

import numpy as np

from ferrule._core import Array, asarray

MOST_DIMENSIONS = 64


def _is_subclass(kind: type, module: str, *names: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and issubclass(kind, tuple(getattr(library, n) for n in names))


def _find_library(kind: type) -> str:
    """Which sort of container a type is, or "" for those that the extension reads as they are."""
    for name, module, *classes in (
        ("masked", "numpy.ma", "MaskedArray"),
        ("dask", "dask.array", "Array"),
        ("arrow", "pyarrow", "Array", "ChunkedArray"),
        ("arrow table", "pyarrow", "Table", "RecordBatch"),
        ("pandas", "pandas", "Series", "Index"),
        ("pandas arrow", "pandas.arrays", "ArrowExtensionArray"),
        ("pandas masked", "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"),
        ("pandas array", "pandas.api.extensions", "ExtensionArray"),
        ("pandas table", "pandas", "DataFrame"),
        ("torch", "torch", "Tensor"),
        ("tuple", "builtins", "tuple"),
    ):
        if _is_subclass(kind, module, *classes):
            return name
    return ""


library_of: Callable[[type], str] = lru_cache(maxsize=256)(_find_library)


def arrow_column(value: Any) -> Any:
    """An Arrow column of numbers as a ChunkedArray, or None for anything else."""
    if library_of(type(value)) == "pandas":
        value = value.array
    if library_of(type(value)) == "pandas arrow":
        value = value.__arrow_array__()
    if library_of(type(value)) != "arrow":
        return None
    arrow = sys.modules["pyarrow"]
    if arrow.types.is_dictionary(value.type):
        value = value.cast(value.type.value_type)
    kinds = (arrow.types.is_integer, arrow.types.is_floating, arrow.types.is_boolean)
    if not any(is_kind(value.type) for is_kind in kinds):
        return None
    return arrow.chunked_array([value]) if isinstance(value, arrow.Array) else value


def column(value: Any) -> object:
    """What the extension takes for a column, or None if it has to be read in pieces."""
    match library_of(type(value)):
        case "" | "torch":
            return value
        case "dask":
            return None
        case "masked":
            return value.data, None if value.mask is np.ma.nomask else value.mask, False
        case "pandas":
            is_plain = isinstance(value.dtype, np.dtype)
            return (value.values, None, True) if is_plain else column(value.array)
        case "pandas masked":
            # pandas has no public way to these two without copying them.
            return value._data, value._mask, False
        case "pandas table" if not all(isinstance(dtype, np.dtype) for dtype in value.dtypes):
            return column(np.ma.column_stack([masked(part) for part in split_columns(value)]))
        case "pandas table" | "pandas array":
            return np.asarray(value), None, True
    if (chunks := arrow_column(value)) is None:
        return value, None, False
    is_plain = chunks.num_chunks == 1 and not chunks.null_count and chunks.type.bit_width > 1
    return chunks.chunk(0).to_numpy() if is_plain else None


def prepare(columns: tuple[Any, ...], weights: object) -> tuple[tuple[object, ...], object] | None:
    """The columns and weights as the extension takes them, unless one has to be read in pieces."""
    prepared = tuple(map(column, columns))
    for part in prepared:
        if part is None:
            return None
    if weights is not None and (weights := column(weights)) is None:
        return None
    return prepared, weights


def _masked_arrow(chunks: Any) -> np.ndarray[Any, Any]:
    array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    validity, data = array.buffers()
    start, end = array.offset, array.offset + len(array)
    values = array.from_buffers(array.type, len(array), [None, data], 0, start)
    numbers: np.ndarray[Any, Any] = values.to_numpy(zero_copy_only=False)
    if not array.null_count:
        return numbers
    nulls = ~np.frombuffer(validity, np.uint8)[start // 8 : (end + 7) // 8]
    mask = np.unpackbits(nulls, bitorder="little")[start % 8 :][: len(array)]
    return np.ma.MaskedArray(numbers, mask.view(bool))


def masked(value: Any) -> np.ndarray[Any, Any]:
    """Any column that is in memory, as a NumPy array that is masked if need be."""
    if (chunks := arrow_column(value)) is not None:
        return _masked_arrow(chunks)
    parts = column(value)
    values, missing, nan_is_missing = parts if isinstance(parts, tuple) else (parts, None, False)
    array = values if isinstance(values, np.ndarray) else np.asarray(asarray(values, device="cpu"))
    if nan_is_missing and array.dtype.kind == "f":
        missing = np.isnan(array)
    return array if missing is None else np.ma.MaskedArray(array, missing)


def entries(value: Any) -> tuple[Any, ...] | None:
    """What a sequence or an array holds along its first axis, or None for a scalar."""
    if isinstance(value, tuple | list):
        return tuple(value)
    if isinstance(value, int | str) or getattr(value, "ndim", 1) == 0:
        return None
    return tuple(value) if isinstance(value, Collection | Array) else None


def is_scalar(value: Any) -> bool:
    ndim = getattr(value, "ndim", None)
    return not isinstance(value, Sized) if ndim is None else bool(ndim == 0)


def split_columns(sample: Any) -> tuple[Any, ...]:
    """The columns of an array [..., D], a table or a sequence of columns. A vector is one."""
    library = library_of(type(sample))
    if library == "pandas table":
        return tuple(series for _, series in sample.items())
    if library == "arrow table":
        return tuple(sample.columns)
    if isinstance(sample, list | tuple):
        return (sample,) if not sample or is_scalar(sample[0]) else tuple(sample)
    if not isinstance(sample, np.ndarray | Array) and library not in ("torch", "dask"):
        if len(getattr(sample, "shape", ())) == 1 or arrow_column(sample) is not None:
            return (sample,)
        sample = masked(sample)
    if isinstance(sample, np.matrix):
        sample = np.asarray(sample)
    if sample.ndim < 2:
        return (sample,)
    if not sample.shape[-1] <= MOST_DIMENSIONS:
        raise ValueError(
            f"histogram: a sample of shape {tuple(sample.shape)} has its dimensions along the last "
            f"axis, and there may be {MOST_DIMENSIONS} at most; should it be transposed?"
        )
    return tuple(sample[..., d] for d in range(sample.shape[-1]))
