"""Finds the values, and which of them are missing, in other libraries' containers.

No library is imported here: an object can only be of a type from one that already has been.
"""

import sys
from collections.abc import Sized
from typing import Any

import numpy as np

from ferrule._core import Array, asarray, unstack

MOST_DIMENSIONS = 64


def is_instance(value: object, module: str, *names: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, n) for n in names))


def arrow_column(value: Any) -> Any:
    """An Arrow column of numbers as a ChunkedArray, or None for anything else."""
    if is_instance(value, "pandas", "Series", "Index"):
        value = value.array
    if is_instance(value, "pandas.arrays", "ArrowExtensionArray"):
        value = value.__arrow_array__()
    if not is_instance(value, "pyarrow", "Array", "ChunkedArray"):
        return None
    arrow = sys.modules["pyarrow"]
    if arrow.types.is_dictionary(value.type):
        value = value.cast(value.type.value_type)
    kinds = (arrow.types.is_integer, arrow.types.is_floating, arrow.types.is_boolean)
    if not any(is_kind(value.type) for is_kind in kinds):
        return None
    return arrow.chunked_array([value]) if isinstance(value, arrow.Array) else value


def _from_pandas(value: Any) -> tuple[object, object, bool]:
    array = getattr(value, "array", value)
    if is_instance(array, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"):
        # pandas has no public way to these two without copying them.
        return array._data, array._mask, False
    return np.asarray(array), None, True


def column(value: Any) -> object:
    """What the extension takes for a column, or None if it has to be read in pieces."""
    if type(value) is np.ndarray or type(value) is Array:
        return value
    if is_instance(value, "numpy.ma", "MaskedArray"):
        return value.data, None if value.mask is np.ma.nomask else value.mask, False
    if is_instance(value, "dask.array", "Array"):
        return None
    if (chunks := arrow_column(value)) is not None:
        is_plain = chunks.num_chunks == 1 and not chunks.null_count and chunks.type.bit_width > 1
        return chunks.chunk(0).to_numpy() if is_plain else None
    if is_instance(value, "pandas", "Series", "Index") or is_instance(
        value, "pandas.api.extensions", "ExtensionArray"
    ):
        return _from_pandas(value)
    if is_instance(value, "pandas", "DataFrame"):
        if all(isinstance(dtype, np.dtype) for dtype in value.dtypes):
            return value.to_numpy(), None, True
        return column(np.ma.column_stack([masked(part) for part in split_columns(value)]))
    return value, None, False


def _masked_arrow(chunks: Any) -> np.ndarray[Any, Any]:
    array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    values = array.from_buffers(array.type, len(array), [None, array.buffers()[1]], 0, array.offset)
    mask = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else np.ma.nomask
    return np.ma.MaskedArray(values.to_numpy(zero_copy_only=False), mask)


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
    if isinstance(value, str) or getattr(value, "ndim", 1) == 0:
        return None
    if isinstance(value, Array):
        return unstack(value, 0)
    return tuple(value) if isinstance(value, Sized) and hasattr(value, "__iter__") else None


def is_scalar(value: Any) -> bool:
    ndim = getattr(value, "ndim", None)
    return not isinstance(value, Sized) if ndim is None else bool(ndim == 0)


def split_columns(sample: Any) -> tuple[Any, ...]:
    """The columns of an array [..., D], a table or a sequence of columns. A vector is one."""
    if is_instance(sample, "pandas", "DataFrame"):
        return tuple(series for _, series in sample.items())
    if is_instance(sample, "pyarrow", "Table", "RecordBatch"):
        return tuple(sample.columns)
    if isinstance(sample, list | tuple):
        return (sample,) if not sample or is_scalar(sample[0]) else tuple(sample)
    if not isinstance(sample, np.ndarray | Array) and not (
        is_instance(sample, "torch", "Tensor") or is_instance(sample, "dask.array", "Array")
    ):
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
    if isinstance(sample, Array):
        return unstack(sample, sample.ndim - 1)
    return tuple(sample[..., d] for d in range(sample.shape[-1]))
