"""Arrays of every type and layout, as a NumPy array and as the same view on a device."""

import numpy as np

import ferrule as fr

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEXES]
SPECIALS = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 0.5, 2.5, 1e-40]


def values(random, shape, dtype, specials=False):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        wide = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return np.asarray(wide >> random.integers(0, limits.bits, shape).astype(dtype))
    x = 2 * random.standard_normal(shape)
    if dtype.kind == "c":
        x = x + 2j * random.standard_normal(shape)
    elif specials:
        x = np.where(random.random(shape) < 0.2, random.choice(SPECIALS, shape), x)
    return np.asarray(x).astype(dtype)


def laid_out(random, x, device):
    """x's values on a device, in memory that is permuted, reversed and spaced out at random."""
    order = random.permutation(x.ndim) if random.random() < 0.5 else np.arange(x.ndim)
    steps = random.choice([1, 1, 1, 1, -1, 2, -3], x.ndim)
    stored = x.transpose(order)
    room = np.zeros(
        [n * abs(step) + (step == 2) for n, step in zip(stored.shape, steps, strict=True)], x.dtype
    )
    if device == "cpu" and random.random() < 0.15:
        room = np.zeros(room.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(room.shape)
    key = (*(slice(1 if step == 2 else None, None, int(step)) for step in steps), ...)
    room[key] = stored
    return fr.permute_dims(fr.asarray(room, device=device)[key], np.argsort(order).tolist())


def assert_matches(got, expected, ulps=0, scale=0.0):
    """The same type and shape, and values within so many ulps of themselves, or of `scale`."""
    got, expected = fr.asnumpy(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if ulps and got.dtype.kind in "fc":
        limits = np.finfo(got.dtype)
        tolerance = ulps * float(limits.eps)
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(
                got, expected, tolerance, tolerance * scale + float(limits.tiny)
            )
    else:
        np.testing.assert_array_equal(got, expected)
