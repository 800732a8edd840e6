"""Counts against exact comparison with the returned edges. This runs on every instruction set."""

import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ferrule as fr
from reference import exact_histogram

FLOATS = ["float16", "float32", "float64"]
INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
f32, i64 = np.float32, np.int64


def around(edges, dtype):
    """The type's values on each edge and next to it, and its extremes."""
    edges = np.asarray(edges).astype(np.longdouble)
    if np.dtype(dtype).kind != "f":
        limits = np.iinfo(dtype)
        near = np.concatenate([np.floor(edges) + d for d in (-1, 0, 1, 2)] + [[-np.inf, np.inf]])
        return near.clip(np.longdouble(limits.min), np.longdouble(limits.max)).astype(dtype)
    limits = np.finfo(dtype)
    specials = [0, -0.0, np.nan, np.inf, -np.inf, limits.min, limits.max, limits.smallest_subnormal]
    with np.errstate(over="ignore"):
        on = edges.astype(dtype)
        beside = [np.nextafter(on, np.array(end, dtype)) for end in (-np.inf, np.inf)]
    return np.concatenate([on, *beside, np.array(specials, dtype)])


def check(x, bins, range=None, weights=None):
    counts, edges = fr.histogram(x, bins, range, weights=weights)
    assert_array_equal(counts, exact_histogram([x], [edges], weights), strict=True)
    return counts, edges


def check_around(edges, dtype, *arguments):
    """Few samples and many take different ways, and so do samples that are alone in a vector."""
    x = around(edges, dtype)
    random = np.random.default_rng(len(x))
    for samples in (x, x[:3], random.choice(x, 5000), np.repeat(random.choice(x, 12), 2100)):
        check(samples, *arguments)
    middles = np.asarray(edges[:-1], np.longdouble) / 2 + np.asarray(edges[1:], np.longdouble) / 2
    middles = middles[np.isfinite(middles)]
    if len(middles):
        spread = random.choice(around(middles, dtype)[: 2 * len(middles)], (len(x[:3000]), 37))
        spread[:, 0] = random.permutation(x)[:3000]
        check(spread, *arguments)


def test_counts_do_not_stall():
    x = np.broadcast_to(f32(0.5), 2**25 + 10)
    assert fr.histogram(x, 1, (0, 1))[0].tolist() == [33554442]
    assert fr.histc(np.array(x), 1).tolist() == [33554442]


@pytest.mark.parametrize("repeats", [1, 1000])
@pytest.mark.parametrize(
    ("x", "bins", "range", "expected"),
    [
        ([-1e-6, 0.25, 1.000001], 2, (0, 1), [1, 0]),
        ([0.3], 10, (0, 1), np.eye(10)[2]),
        ([15], 22, (0, 22), np.eye(22)[15]),
        ([15.0], 22, (0, 22), np.eye(22)[15]),
        (i64([0, 2**53 + 1]), 2, None, [1, 1]),
        (i64([-(2**53) - 1, 0]), 1, None, [2]),
        (i64([2**60, 2**60 + 1]), 1, None, [2]),
        (np.uint64([0, 2**64 - 1]), 2, None, [1, 1]),
        (np.int16([-30000, 100, 30000]), 4, None, [1, 0, 1, 1]),
        ([0, 6e307], 4, (-1e308, 1e308), [0, 0, 1, 1]),
        ([-1.7e308, 1.7e308], 1, None, [2]),
        (f32([-3e38, 3e38]), 3, None, [1, 0, 1]),
        (np.float16([1, 1.001]), 4, None, [1, 0, 0, 1]),
        ([], 4, None, [0, 0, 0, 0]),
        ([True, False, True], 2, None, [1, 2]),
    ],
)
def test_cases(x, bins, range, expected, repeats):
    counts, edges = check(np.tile(x, repeats), bins, range)
    assert_array_equal(counts, np.multiply(expected, repeats))
    assert np.isfinite(edges).all()
    assert (edges[:-1] < edges[1:]).all()


@pytest.mark.parametrize("repeats", [1, 1000])
@pytest.mark.parametrize(
    ("x", "arguments", "expected"),
    [
        (np.int32([0, 2, 2]), (3, 0, 3), [1, 0, 2]),
        ([1, 2, 3], (4, 2, 2), [1, 0, 1, 1]),
        (f32([0.7, 0.8, 1.1]), (2, 0.7, 1.1), [2, 1]),
        (np.float16([0.7, 60000]), (2, 0.7, 1e5), [1, 1]),
        (i64([0, 2**53 + 1]), (2, 0, 2**53 + 1), [1, 1]),
        ([5.0], (3,), [0, 1, 0]),
    ],
)
def test_cases_of_histc(x, arguments, expected, repeats):
    assert_array_equal(
        fr.histc(np.tile(x, repeats), *arguments), i64(expected) * repeats, strict=True
    )


@pytest.mark.parametrize("value", [i64(2**60), f32(1e30), 1e300, -np.finfo(float).max, 2.0**53])
@pytest.mark.parametrize("bins", [1, 4, 1001])
def test_equal_samples_that_swallow_a_half(value, bins):
    counts, edges = check(np.full(3, value), bins)
    assert counts.max() == 3
    assert np.isfinite(edges).all()
    assert (edges[:-1] < edges[1:]).all()


@pytest.mark.parametrize("first", [1e9, np.nan, np.inf])
def test_a_bin_holds_only_its_own_weights(first):
    for repeats in (1, 4096):
        x, weights = np.tile([0.5, 1.5, 9], repeats), np.tile(f32([first, 1, np.nan]), repeats)
        assert_array_equal(
            fr.histogram(x, [0, 1, 2], weights=weights)[0], [first * repeats, repeats]
        )


def test_a_rule_that_asks_too_much_is_refused_quickly():
    start = time.process_time()
    with pytest.raises(ValueError, match=r"asks for \d{9,} bins"):
        fr.histogram(np.append(np.linspace(0, 1, 1000), 1e8), "fd")
    assert time.process_time() - start < 5


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
@given(
    bins=st.integers(1, 300) | st.sampled_from([256, 5000]),
    low=st.integers(-300, 300) | st.floats(-1e4, 1e4) | st.floats(-1e19, 1e19),
    width=st.sampled_from([1, 22, 255, 256, 300]) | st.floats(0.01, 1e5) | st.floats(1e5, 1e20),
)
def test_even_bins(dtype, bins, low, width):
    range = (low, low + max(width, abs(low) * 1e-9))
    check_around(fr.histogram_bin_edges(np.empty(0, dtype), bins, range), dtype, bins, range)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
@given(
    st.lists(st.floats(allow_nan=False), min_size=2)
    | st.lists(st.floats(allow_nan=False, width=32), min_size=2).map(f32)
    | st.lists(st.floats(-300, 300), min_size=2)
    | st.lists(st.integers(-9, 9), min_size=2)
    | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=2).map(i64)
    | st.lists(st.integers(2**64 - 5000, 2**64 - 1), min_size=2).map(np.uint64)
)
def test_uneven_bins(dtype, edges):
    check_around(np.sort(edges), dtype, np.sort(edges))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint16"])
@pytest.mark.parametrize(
    "edges",
    [
        np.geomspace(1e-3, 1e6, 257),
        np.sinh(np.linspace(-20, 20, 300)),
        np.geomspace(1e-300, 1e300, 500),
        np.sort(np.random.default_rng(0).uniform(0, 1000, 257)),
        np.linspace(0, 1e-40, 50),
        np.linspace(-1e-310, 1e-310, 50),
        np.linspace(-4, 4, 65537),
        np.linspace(0, 1, 257) + np.random.default_rng(0).uniform(0, 0.003, 257),
        np.r_[-np.inf, 0:100, np.inf],
        np.r_[0:100, np.linspace(100, 100.001, 1000), 101:200],
        2**60 + np.arange(0, 3000, 7),
    ],
    ids=lambda edges: f"{len(edges)} to {edges[-1]:g}",
)
def test_kinds_of_edges(dtype, edges):
    check_around(edges, dtype, edges)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", "float16"])
@pytest.mark.parametrize(
    ("bins", "range"), [(256, (0, 256)), (7, (-100.5, 3000)), (65536, (0, 65536))]
)
def test_every_value_of_a_small_type(dtype, bins, range):
    random = np.random.default_rng(1)
    x = random.integers(0, 2 if dtype == "bool" else 256, 1_200_006, np.uint8).view(dtype)
    x[5000:20000] = x[0]
    check(x, bins, range)
    check(x[::-2], bins, range)


def test_bfloat16_has_float32_edges():
    every = (np.arange(2**16, dtype=np.uint32) << 16).view(f32)
    counts, edges = fr.histogram(fr.asarray(every, dtype="bfloat16"), 77, (-3.3, 9.1))
    assert edges.dtype == fr.float32
    assert_array_equal(counts, exact_histogram([every], [fr.asnumpy(edges)]))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "bins", [(1,), (300,), (70000,), (4_000_000,), (128, 128), (9, 2, 33), (2,) * 12]
)
def test_sizes_of_table(bins, threads, set_threads):
    set_threads(threads)
    random = np.random.default_rng(len(bins))
    types = ["float32", "int16", "float64"] * 4
    columns = [random.normal(0, 30, 300_001).astype(dtype) for dtype in types[: len(bins)]]
    columns[0][::1001] = np.nan
    for column in columns:
        column[100_000:150_000].sort()
        column[200_000:220_000] = 7
    ranges = [(-70, 80)] * len(bins)
    for weights in (None, random.integers(-9, 99, 300_001), random.integers(9, size=300_001) / 4):
        counts, edges = fr.histogramdd(columns, bins, ranges, weights=weights)
        assert_array_equal(counts, exact_histogram(columns, edges, weights))
        if len(bins) < 12:
            state = fr.Histogram(edges).fill(*columns, weights=weights)
            assert_array_equal(state.values(True), exact_histogram(columns, edges, weights, True))
            assert state.nan_count == np.isnan(columns[0]).sum()


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_a_found_range_holds_every_sample(dtype):
    random = np.random.default_rng(2)
    for count in (1, 2, 15, 17, 63, 65, 4097, 300_000):
        x = random.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
        x[~np.isfinite(x)] = 1
        assert check(x, 13)[0].sum() == count
    if dtype in FLOATS:
        for place in (0, 100, 299_999):
            spoilt = x.copy()
            spoilt[place] = np.nan
            with pytest.raises(ValueError, match=r"autodetected range .* not finite; pass `range`"):
                fr.histogram(spoilt)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_bincount(dtype):
    random = np.random.default_rng(3)
    for top, count in [(2, 5), (100, 1000), (127, 300_000), (30000, 300_000), (5_000_000, 1000)]:
        x = random.integers(0, min(top, 2 if dtype == "bool" else np.iinfo(dtype).max), count)
        weights = random.integers(-99, 99, count)
        assert_array_equal(fr.bincount(x.astype(dtype)), np.bincount(x), strict=True)
        assert_array_equal(
            fr.bincount(x.astype(dtype), weights, 200), np.bincount(x, weights, 200), strict=True
        )
