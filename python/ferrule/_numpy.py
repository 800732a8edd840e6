"""To and from NumPy."""

from typing import Any

import numpy as np

from ferrule._core import Array, Device, Queue, asarray


def asnumpy(x: object) -> np.ndarray[Any, Any]:
    """An independent NumPy copy of an array on any device. bfloat16 is widened to float32."""
    return np.asarray(asarray(x, device="cpu", copy=True))


def to_numpy(x: object) -> np.ndarray[Any, Any]:
    """The same as `asnumpy`."""
    return asnumpy(x)


def from_numpy(a: np.ndarray[Any, Any], device: Device | Queue | str | None = None) -> Array:
    """An Array with a NumPy array's values. On the CPU the two share memory where they can."""
    if not isinstance(a, np.ndarray | np.generic):
        raise TypeError(
            f"from_numpy: a must be a NumPy array, not {type(a).__name__}; asarray takes any array"
        )
    return asarray(a, device=device)
