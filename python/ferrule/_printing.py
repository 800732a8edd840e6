"""An Array as text, following NumPy's print options."""

import numpy as np

from ferrule._core import Array, concat
from ferrule._numpy import asnumpy


def _values(x: Array, prefix: str) -> tuple[str, bool]:
    """The text, and whether it leaves elements out. Those are not fetched from the device."""
    options = np.get_printoptions()
    is_cut, edge = x.size > options["threshold"], options["edgeitems"]
    for axis, length in enumerate(x.shape if is_cut else ()):
        if length > 2 * edge + 1:
            before = (slice(None),) * axis
            x = concat([x[*before, : edge + 1], x[*before, length - edge :]], axis=axis)
    threshold = 0 if is_cut else None
    return np.array2string(asnumpy(x), separator=", ", prefix=prefix, threshold=threshold), is_cut


def as_str(x: Array) -> str:
    return _values(x, "")[0]


def as_repr(x: Array) -> str:
    values, is_cut = _values(x, "Array(")
    shape = f", shape={x.shape}" if is_cut or (x.size == 0 and x.ndim > 1) else ""
    device = "" if x.device.type == "cpu" else f", device='{x.device}'"
    return f"Array({values}{shape}, dtype={x.dtype}{device})"
