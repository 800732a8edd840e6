import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import ferrule as fr

NAMES = ["bool", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))]
NAMES += ["float16", "float32", "float64", "complex64", "complex128"]


@pytest.mark.parametrize("name", NAMES)
def test_every_dtype_is_shared(name):
    a = np.arange(6).reshape(2, 3).astype(name).T
    x = fr.from_numpy(a)
    assert (x.shape, x.ndim, x.size, x.dtype) == ((3, 2), 2, 6, getattr(fr, name))
    assert (x.dtype.name, x.dtype.itemsize, x.device) == (name, a.itemsize, fr.Device("cpu"))
    assert np.asarray(x).__array_interface__ == a.__array_interface__
    assert pickle.loads(pickle.dumps(x.dtype)) is x.dtype
    for spelling in (name, np.dtype(name), np.dtype(name).type, getattr(torch, name)):
        assert fr.asarray([1], dtype=spelling).dtype is x.dtype


@pytest.mark.parametrize("function", [fr.asnumpy, fr.to_numpy])
def test_host_copies_are_independent(function):
    a = np.arange(3.0)
    a.flags.writeable = False
    copied = function(fr.asarray(a))
    copied += 1
    assert (a.tolist(), copied.tolist()) == ([0, 1, 2], [1, 2, 3])
    assert getattr(fr, function.__name__) is function
    widened = function(fr.asarray([1.5], dtype="bfloat16"))
    assert (widened.dtype, widened.tolist()) == (np.float32, [1.5])


def test_the_copy_argument():
    a = np.arange(3.0)
    x = fr.asarray(a, copy=False)
    assert fr.asarray(x) is x
    assert np.shares_memory(x, a)
    assert not np.shares_memory(fr.asarray(x, copy=True), a)
    assert not np.shares_memory(np.array(x), a)
    for source, dtype, words in [
        ([1.0], None, "without a copy"),
        (a, "int8", "its dtype"),
        (a.astype(">f8"), None, "its byte order"),
    ]:
        with pytest.raises(ValueError, match=words):
            fr.asarray(source, dtype=dtype, copy=False)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (True, np.array(True)),
        (3, np.array(3)),
        (2j, np.array(2j)),
        (np.float16(2), np.array(2, np.float16)),
        ([], np.empty(0)),
        ([[1, 2.5]], np.array([[1, 2.5]])),
        (range(2), np.arange(2)),
        (b"ab", np.uint8([97, 98])),
        (np.array([1, 2], ">i2"), np.int16([1, 2])),
        (np.array([1 + 2j], ">c8"), np.complex64([1 + 2j])),
        (np.longlong([1]), np.int64([1])),
        (pd.Series([1.0, 2.0]), np.array([1.0, 2.0])),
        (pa.array([1, 2, 3])[1:], np.array([2, 3])),
        (pa.array([True, False]).to_pandas(), np.array([True, False])),
        (pa.chunked_array([[1.0], [2.0]]), np.array([1.0, 2.0])),
    ],
)
def test_ordinary_sources(source, expected):
    np.testing.assert_array_equal(fr.asnumpy(fr.asarray(source)), expected, strict=True)


def test_bad_sources():
    with pytest.raises(OverflowError, match="300"):
        fr.asarray([300], dtype="int8")
    with pytest.raises(TypeError, match="imaginary part"):
        fr.asarray([1j], dtype="float32")
    with pytest.raises(TypeError, match="datetime64"):
        fr.asarray(np.zeros(1, "M8[s]"))
    with pytest.raises(TypeError, match="unknown dtype 'real'"):
        fr.asarray([1], dtype="real")
    with pytest.raises(TypeError, match="must be a NumPy array, not list"):
        fr.from_numpy([1])


def test_the_source_lives_as_long_as_any_view():
    a = np.arange(3.0)
    a.flags.writeable = False
    view, reference = np.asarray(fr.asarray(a)), weakref.ref(a)
    del a
    gc.collect()
    assert view.tolist() == [0, 1, 2]
    assert not view.flags.writeable
    del view
    assert reference() is None


@pytest.mark.parametrize(
    ("source", "target"),
    [(s, t) for s in NAMES for t in NAMES if "complex" not in s or t == "bool" or "complex" in t],
)
def test_casts_match_numpy(source, target):
    kinds = np.dtype(source).kind + np.dtype(target).kind
    a = np.random.default_rng(0).integers(0, 256, 16_000, np.uint8).view(source)
    with np.errstate(all="ignore"):
        if source == "bool":
            a = a.view(np.uint8) > 127
        if kinds in ("fi", "fu"):  # NumPy leaves values out of range undefined
            a = a[(a > np.iinfo(target).min - 1.0) & (a < np.iinfo(target).max * 0.999)]
            a = a[np.isfinite(a)]
        np.testing.assert_array_equal(
            fr.asnumpy(fr.asarray(a, dtype=target)), a.astype(target), strict=True
        )


def test_floats_saturate_as_integers():
    x = fr.asarray(np.array([np.nan, -np.inf, 1e30, -1.9, 127.9]), dtype="int8")
    assert fr.asnumpy(x).tolist() == [0, -128, 127, -1, 127]


@pytest.mark.parametrize("source", ["f4", "f8"])
@pytest.mark.parametrize("target", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_a_lone_float_at_a_types_end_saturates(source, target):
    low, high = np.iinfo(target).min, np.iinfo(target).max
    ends = [end + step for end in (low, high, 2**30, 2**31, -(2**31)) for step in (-1, -0.5, 0, 1)]
    for place, value in enumerate(np.array([*ends, np.nan], source)):
        a = np.ones(99, source)
        a[4 * place] = value
        expected = [0 if np.isnan(own) else min(max(int(own), low), high) for own in a]
        assert fr.asnumpy(fr.asarray(a, dtype=np.dtype(target))).tolist() == expected


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_16_bit_float_and_every_tie(dtype):
    every = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    wide = every.float().numpy()
    np.testing.assert_array_equal(fr.asnumpy(fr.asarray(every, dtype="float32")), wide)

    grid = np.unique(wide[np.isfinite(wide)]).astype(np.float64)
    ties = (grid[:-1] + grid[1:]) / 2

    def narrowed(values):
        return fr.asnumpy(fr.asarray(values, dtype=dtype))

    expected = torch.tensor(ties).float().to(dtype).float()
    np.testing.assert_array_equal(narrowed(ties.astype(np.float32)), expected)
    # Going through float32 would turn these into ties.
    np.testing.assert_array_equal(narrowed(np.nextafter(ties, np.inf)), grid[1:])
    np.testing.assert_array_equal(narrowed(np.nextafter(ties, -np.inf)), grid[:-1])


def test_large_integers_round_once():
    x = fr.asarray(np.array([2**60 + 2**52 + 1, -(2**60) - 2**52]), dtype="bfloat16")
    assert fr.asnumpy(x).tolist() == [2**60 + 2**53, -(2**60)]


@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=5, min_side=0))
def test_any_view_is_copied(data, shape):
    a = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    view = np.asarray(a[data.draw(arrays.basic_indices(shape, allow_newaxis=True))])
    view = view.transpose(data.draw(st.permutations(range(view.ndim))))
    np.testing.assert_array_equal(fr.asnumpy(view), view, strict=True)


def test_a_large_copy_is_split_correctly():
    a = np.arange(301 * 1001).reshape(301, 1001)[::-1, 1:].T
    np.testing.assert_array_equal(fr.asnumpy(fr.asarray(a, dtype="float32")), a)
