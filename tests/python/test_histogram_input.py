"""What the histogram functions take, give and refuse."""

import array
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import ferrule as fr
from reference import exact_histogram, normal, run_python

X = normal(1000)
RANGE = (-2, 2)


def assert_same(got, expected):
    for a, b in zip(got, expected, strict=True):
        assert_array_equal(np.asarray(a), np.asarray(b), strict=True)


@pytest.mark.parametrize(("make", "kind"), [(fr.asarray, fr.Array), (torch.tensor, torch.Tensor)])
def test_same_kind_out(make, kind):
    x, pairs, whole = make(X), make(X.reshape(-1, 2)), make(np.arange(5))
    calls = [
        lambda x, pairs, whole: fr.histogram(x, whole, weights=x),
        lambda x, pairs, whole: fr.histogram2d(x, x, 5),
        lambda x, pairs, whole: (lambda r: (r[0], *r[1]))(fr.histogramdd(pairs, 3)),
        lambda x, pairs, whole: (fr.histc(x), fr.bincount(whole), fr.histogram_bin_edges(x, "fd")),
    ]
    for call in calls:
        results = call(x, pairs, whole)
        assert all(isinstance(result, kind) for result in results)
        assert_same(results, call(X, X.reshape(-1, 2), np.arange(5)))
    assert_same(
        fr.histogram(X, make(np.int64(3)), make(np.float32(RANGE))),
        np.histogram(X, 3, np.float32(RANGE)),
    )


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1)


@pytest.mark.parametrize(
    "x",
    [
        X.astype(">f4"),
        unaligned(X),
        X[::-1],
        X.reshape(10, 100).T,
        np.rec.fromarrays([X > 0, X])["f1"],
        array.array("f", X),
        pd.Series(X),
        pd.Index(X),
        pd.Series(X).astype("category"),
        pd.DataFrame(X.reshape(-1, 2)),
        pa.array(X),
        pa.array(X).dictionary_encode(),
        pa.chunked_array([X[:10], X[:0], X[10:]]),
        torch.tensor(X, requires_grad=True),
        tuple(X),
    ],
    ids=lambda x: type(x).__name__,
)
def test_ordinary_input(x):
    assert_same(fr.histogram(x, 9), np.histogram(X, 9))


def test_scalars_and_nothing():
    assert_same(fr.histogram(3.0, 2), np.histogram(3.0, 2))
    assert_same(fr.histogram(X, [1.0]), np.histogram(X, [1.0]))
    assert fr.bincount([]).shape == (0,)
    assert fr.bincount([], minlength=2).tolist() == [0, 0]
    assert fr.histogram(np.empty((3, 0)), 2, axis=1)[0].tolist() == [[0, 0]] * 3
    assert fr.histogram(np.empty((0, 3)), 2, axis=1)[0].shape == (0, 2)
    assert fr.histogram(pa.chunked_array([], pa.int8()), 2)[0].tolist() == [0, 0]


def nullable(values, mask):
    series = pd.Series(pd.array(values))
    return series.mask(mask)


def arrow_slice(values, mask):
    return pa.array(np.r_[values[:3], values], mask=np.r_[mask[:3], mask])[3:]


WITH_GAPS = {
    "masked": np.ma.MaskedArray,
    "nullable": nullable,
    "arrow": arrow_slice,
    "chunked": lambda v, m: pa.chunked_array(
        [pa.array(v[:7], mask=m[:7]), arrow_slice(v[7:], m[7:])]
    ),
    "pandas over arrow": lambda v, m: pd.Series(pd.arrays.ArrowExtensionArray(arrow_slice(v, m))),
}


@pytest.mark.parametrize("with_gaps", WITH_GAPS.values(), ids=WITH_GAPS)
@pytest.mark.parametrize("count", [50, 600_000])
def test_missing_values_are_left_out_with_their_weights(with_gaps, count):
    random = np.random.default_rng(count)
    # Past 2^53, so that a way through floats would show.
    x, weights = random.integers(0, 90, count), random.integers(0, 99, count)
    weights[1] = 2**60 + 1
    gaps, weight_gaps = random.random((2, count)) < 0.3
    gaps[1] = weight_gaps[1] = False
    x[gaps] = -(2**62)
    column, both = with_gaps(x, gaps), ~gaps & ~weight_gaps

    for bins in (7, "auto", "sqrt"):
        assert_same(fr.histogram(column, bins), np.histogram(x[~gaps], bins))
    assert_same(
        [fr.bincount(column), fr.histc(column)], [np.bincount(x[~gaps]), fr.histc(x[~gaps])]
    )
    counts, edges = fr.histogram(column, 5, weights=with_gaps(weights, weight_gaps))
    assert_array_equal(counts, exact_histogram([x[both]], [edges], weights[both]), strict=True)
    other = with_gaps(weights % 7 > 3, weight_gaps)
    counts, *edges = fr.histogram2d(column, other, 3)
    assert_array_equal(counts, exact_histogram([x[both], weights[both] % 7 > 3], edges))
    state = fr.Histogram(4, (0, 80)).fill(column, weights=0.5)
    assert (state.values(flow=True).sum(), state.nan_count) == ((~gaps).sum() / 2, 0)
    assert_same(fr.histogram(with_gaps(x, gaps | True), 2), np.histogram([], 2))


def test_nan_is_how_pandas_says_missing():
    frame = pd.DataFrame({"x": [0, np.nan, 1, 2], "w": [1, 2, np.nan, 4]})
    assert fr.histogram(frame.x, 2)[0].tolist() == [1, 2]
    assert fr.histogram(frame.x, 2, weights=frame.w)[0].tolist() == [1, 4]
    assert fr.histogram(frame.convert_dtypes(), 1)[0].tolist() == [6]
    with pytest.raises(ValueError, match="not finite"):
        fr.histogram(pa.array([0, np.nan, None]))


def test_tables_keep_each_columns_type():
    big = 2**60 + np.arange(4)
    columns = {"big": big, "small": np.float32([0, 1, 2, 3]), "flag": big % 2 == 0}
    bins = [big, 3, 2]
    expected = fr.histogramdd(list(columns.values()), bins)
    assert expected[0].sum(axis=(1, 2)).tolist() == [1, 1, 2]
    for table in (pd.DataFrame(columns), pd.DataFrame(columns).convert_dtypes(), pa.table(columns)):
        assert_array_equal(fr.histogramdd(table, bins)[0], expected[0])


def test_samples_with_leading_axes():
    sample, weights = normal(4, 50, 3), normal(4, 50)
    flat = fr.histogramdd(sample.reshape(-1, 3), 2, weights=weights.ravel())[0]
    assert_array_equal(fr.histogramdd(sample, 2, weights=weights)[0], flat, strict=True)


def along(x, weights, edges, axes):
    def rows(values):
        moved = np.moveaxis(values, axes, range(-len(axes), 0))
        return moved.reshape(*moved.shape[: x.ndim - len(axes)], -1)

    x_rows, weight_rows = rows(x), rows(np.ones(x.shape, int) if weights is None else weights)
    sums = [
        exact_histogram([x_rows[i]], [edges], weight_rows[i]) for i in np.ndindex(x_rows.shape[:-1])
    ]
    return np.reshape(sums, (*x_rows.shape[:-1], -1))


@given(st.data(), arrays.array_shapes(min_dims=1, max_dims=4, max_side=7), st.booleans())
def test_any_axes_of_any_view(data, shape, weighted):
    x = normal(*shape)[
        data.draw(
            st.tuples(*(st.sampled_from([slice(None), slice(None, None, -2)]) for _ in shape))
        )
    ]
    x = x.transpose(data.draw(st.permutations(range(x.ndim))))
    axes = data.draw(arrays.valid_tuple_axes(x.ndim))
    weights = np.arange(x.size).reshape(x.shape) if weighted else None
    counts, edges = fr.histogram(x, 5, weights=weights, axis=axes)
    assert_array_equal(edges, np.histogram_bin_edges(x, 5))
    assert_array_equal(counts, along(x, weights, edges, axes))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(3, 50001), (700, 300), (20, 3000, 3), (2, 5, 9000)])
@pytest.mark.parametrize("bins", [6, 700])
def test_axis_on_large_arrays(shape, bins, threads, set_threads):
    set_threads(threads)
    x = normal(*shape)
    x[1] = 0.5
    for axis in range(x.ndim):
        if x.size // shape[axis] < 4000:
            for weights in (None, np.round(x * 4).astype(float)):
                counts, edges = fr.histogram(x, bins, RANGE, weights=weights, axis=axis)
                assert_array_equal(counts, along(x, weights, edges, (axis,)))
    density, edges = fr.histogram(x, bins, RANGE, density=True, axis=tuple(range(1, x.ndim)))
    np.testing.assert_allclose(density @ np.diff(edges.astype(float)), 1)


@pytest.mark.parametrize(
    ("weights", "result"),
    [
        ("bool", "int64"),
        ("uint8", "int64"),
        ("uint64", "uint64"),
        ("float16", "float64"),
        (">c8", "complex128"),
    ],
)
def test_types_of_sum(weights, result):
    weights = np.full(1000, 200 + 3j if "c" in weights else 200).astype(weights)
    counts = fr.histogram(np.zeros(1000), 1, weights=weights)[0]
    assert_array_equal(counts, np.array([weights[0].item() * 1000], result), strict=True)
    assert fr.histogramdd([X], 1, weights=weights)[0].dtype == np.result_type(result, float)


def test_only_a_bins_total_can_overflow():
    most = 2**63 - 1

    def total(*weights, dtype=np.int64):
        weights = np.array([*weights, most, most], dtype)
        return fr.histogram([0] * (len(weights) - 2) + [9, 9], 1, (0, 1), weights=weights)[0][0]

    assert total(most - 1, 1) == most
    assert total(most, most, -most) == most
    assert total(-most, -1) == -(2**63)
    assert total(most, most, 1, dtype=np.uint64) == 2**64 - 1
    for weights in [(most, 1), (-most, -2), (most,) * 4]:
        with pytest.raises(ValueError, match="overflows int64"):
            total(*weights)
    with pytest.raises(ValueError, match="overflows uint64"):
        total(most, most, 2, dtype=np.uint64)


def test_float_sums_repeat_bit_for_bit(set_threads):
    set_threads(3)
    x, weights = normal(2, 1_000_000).astype(float) ** 3
    assert len({fr.histogram(x, 50, RANGE, weights=weights)[0].tobytes() for _ in range(20)}) == 1


def test_out():
    expected = np.histogram(X, 4)[0]
    for out in (
        np.full(8, 9)[::2],
        np.full(4, 9, np.float32),
        np.full(4, 9, np.int16),
        torch.full([4], 9),
    ):
        assert fr.histogram(X, 4, out=out)[0] is out
        assert_array_equal(out, expected)
        assert fr.histc(X, 4, out=out) is out
    out = np.full((2, 2), 9.0)
    assert fr.histogramdd([X, X], 2, out=out)[0] is out
    assert out.sum() == 1000
    x = np.arange(4)
    assert fr.histogram(x, 4, out=x)[0].tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("out", "options", "error", "words"),
    [
        (np.full(5, 9), {}, ValueError, r"out has shape \[5\], but the result has shape \[4\]"),
        (np.broadcast_to(9, 4), {}, ValueError, "out is read-only"),
        (np.full(4, 9, np.int8), {}, ValueError, "out is int8, which cannot hold"),
        (
            np.full(4, 9, np.uint64),
            {"weights": np.full(1000, -1)},
            ValueError,
            "cannot hold a bin's -",
        ),
        (np.full(4, 9), {"density": True}, TypeError, "out is int64, but the result is float64"),
        ([9] * 4, {}, ValueError, "out cannot be used without a copy"),
    ],
)
def test_a_wrong_out_is_left_alone(out, options, error, words):
    with pytest.raises(error, match=words):
        fr.histogram(X, 4, out=out, **options)
    assert set(out) == {9}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: fr.histogram(X, [0, np.nan, 1]), ValueError, "edge 1 is NaN"),
        (lambda: fr.histogram(X, [2**60 + 1, 2**60]), ValueError, "monotonically"),
        (lambda: fr.histogram(X, 2**31 + 1), ValueError, "2147483649 bins"),
        (lambda: fr.histogram(X, 10**30), ValueError, "bins"),
        (lambda: fr.histogramdd([X] * 4, 216), ValueError, r"more than 2\^31 bins"),
        (
            lambda: fr.histogram(X.reshape(-1, 1), 2**22, axis=1),
            ValueError,
            r"more than 2\^31 bins",
        ),
        (lambda: fr.bincount([2**40]), ValueError, "1099511627777 bins"),
        (lambda: fr.histogram(X, 4, (2**60, 2**60 + 1)), ValueError, "Too many bins"),
        (lambda: fr.histogram(X, 4, (2**60 + 1, 2**60)), ValueError, "max must be larger"),
        (lambda: fr.histogram(X, 4, (0, 10**400)), ValueError, "range is not finite"),
        (lambda: fr.histogram(X, 4, (0, 1, 2)), ValueError, "has 3 entries"),
        (lambda: fr.histogram(X, 4, 5), TypeError, "range must be a pair"),
        (lambda: fr.histogram(X, 4, (0, "1")), TypeError, "each end of range"),
        (lambda: fr.histogram(X, 4, (0, 1j)), TypeError, "must be a real number"),
        (lambda: fr.histogram(X, None), TypeError, "`bins` must be"),
        (lambda: fr.histogram(X, "\x1b[0m"), ValueError, r"'\\x1b\[0m' is not a valid estimator"),
        (lambda: fr.histogram(X, axis=1), ValueError, "axis 1 is out of bounds"),
        (lambda: fr.histogram(X, axis=(0, -1)), ValueError, "repeated"),
        (lambda: fr.histogram(X, axis=0.5), TypeError, "axis must be an integer"),
        (lambda: fr.histogram(X * 1j), TypeError, "must be real"),
        (lambda: fr.histogram(X.astype(object)), TypeError, r"astype\('float64'\)"),
        (lambda: fr.histogram(X.astype(np.longdouble)), TypeError, r"astype\('float64'\)"),
        (lambda: fr.histogram(np.zeros(2, "M8[s]")), TypeError, r"astype\('int64'\)"),
        (lambda: fr.histogram(pd.Series(np.zeros(2, "M8[s]"))), TypeError, r"astype\('int64'\)"),
        (lambda: fr.histogram(pa.array(["a"])), TypeError, "dtype object"),
        (lambda: fr.histogram(pa.array([1, None]), weights=[1]), ValueError, "same shape"),
        (lambda: fr.histogramdd(X.reshape(2, -1)), ValueError, "transposed"),
        (lambda: fr.histogramdd([X, X], [1, 2, 3]), ValueError, "dimension of bins"),
        (lambda: fr.histogramdd([X, X], 2, [RANGE]), ValueError, "one entry per dimension"),
        (lambda: fr.histc(X, 0), ValueError, "must be positive"),
        (lambda: fr.histc(X, [0, 1]), TypeError, "bins must be an integer"),
        (lambda: fr.histc(X, 2, 1, 0), ValueError, "max must be larger"),
        (lambda: fr.histc([np.nan]), ValueError, "pass `min` and `max`"),
        (lambda: fr.bincount([-1]), ValueError, "no negative elements"),
        (lambda: fr.bincount([1.0]), TypeError, "must hold integers"),
        (lambda: fr.bincount([[1]]), ValueError, "must be a vector"),
        (lambda: fr.bincount([1], minlength=-1), ValueError, "minlength must not be negative"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_flushing_subnormals_changes_nothing():
    x = np.tile(np.float32([-1e-45, 0, 1e-45, 3e-45]), 100_000)
    edges = x[:4].copy()
    assert torch.set_flush_denormal(True)
    try:
        counts, found = fr.histogram(x, edges)[0], fr.histogram(x, 3)
        assert np.float32(1e-45) * np.float32(1) == 0
    finally:
        torch.set_flush_denormal(False)
    assert counts.tolist() == found[0].tolist() == [100_000, 100_000, 200_000]
    assert_array_equal(found[1], edges)


def test_more_samples_than_a_counter_holds():
    x = np.broadcast_to(np.zeros(2**16, np.float32), (2**16 + 1, 2**16))
    assert fr.histogram(x, 2, (0, 1))[0].tolist() == [x.size, 0]
    assert fr.histogram(x.view(np.uint8)[:, : 2**16], 2, (0, 1))[0].tolist() == [x.size, 0]


def test_samples_are_never_copied_whole():
    code = """
import resource
x = np.broadcast_to(np.arange(5000, dtype=">i2"), (20_000, 5000))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
fr.histogram(x, 100, weights=x), fr.histogram2d(x, x, 700), fr.histogram(x, 9, axis=0)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""
    assert int(run_python(code, FERRULE_NUM_THREADS=8)) < 24 * 1024
    x, mask = np.zeros(10**7), np.arange(10**7) % 3 == 0
    for column in (nullable(x, mask), pa.array(x, mask=mask), pd.Series(x)):
        tracemalloc.start()
        fr.histogram(column)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**21
