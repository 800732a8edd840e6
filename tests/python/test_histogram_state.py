"""ferrule.Histogram."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boost_histogram as bh
import hist.plot
import mplhep
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from uhi.typing.plottable import PlottableAxisGeneric, PlottableHistogram

import ferrule as fr
from reference import exact_histogram, normal

X, Y, W = normal(3, 5000).astype(float)
EDGES = [np.linspace(-2, 2, 9), np.array([-1, 0, 0.1, 3])]


@pytest.mark.parametrize(
    ("arguments", "shape"),
    [
        ((10, (0, 1)), (10,)),
        (([10], (0, 1)), (10,)),
        (([10], [(0, 1)]), (10,)),
        (([0, 1, 5],), (2,)),
        (([[0, 1, 5]],), (2,)),
        ((np.arange(4), (0, 1)), (3,)),
        ((4, [(0, 1), (0, 2)]), (4, 4)),
        (((4, 5), np.array([(0, 1), (0, 2)])), (4, 5)),
        (([[0, 1, 5], 3], [None, (0, 2)]), (2, 3)),
        ((EDGES,), (8, 3)),
    ],
)
def test_ways_to_give_bins(arguments, shape):
    h = fr.Histogram(*arguments)
    assert_array_equal(h.values(), np.zeros(shape, np.int64), strict=True)
    assert [(e.dtype, len(e) - 1) for e in h.edges] == [(np.float64, n) for n in shape]


def test_flow_and_nan():
    h = fr.Histogram(2, (0, 1)).fill([-np.inf, -1, 0, 0.5, 1, 1.5, np.nan]).fill(0.1)
    assert (h.values(flow=True).tolist(), h.nan_count) == ([2, 2, 2, 1], 1)
    assert_array_equal(h.variances(), [2, 2])
    assert_array_equal(h.counts(), [2, 2])
    h.fill([np.nan, 2], weights=[5.0, 3])
    assert (h.values(flow=True).tolist(), h.nan_count) == ([2, 2, 2, 4], 2)


def test_chunks_of_any_type_equal_one_fill():
    h = fr.Histogram(EDGES)
    parts = [(X[:9].astype("f2"), Y[:9].astype("i1")), (X[9:].astype("f4"), Y[9:]), (X[:0], Y[:0])]
    for x, y in parts:
        h.fill(x, y)
    x, y = (np.concatenate(column) for column in zip(*parts, strict=True))
    assert_array_equal(h.values(True), exact_histogram([x, y], EDGES, flow=True), strict=True)
    assert (
        h
        == fr.Histogram(EDGES).fill(np.c_[x, y])
        == fr.Histogram(EDGES).fill(pd.DataFrame({"x": x, "y": y}))
    )
    assert h != fr.Histogram(EDGES)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2)])
def test_mixed_weights_match_boost(order):
    weightings = [None, (W * 5).astype(int), W, 2.5]
    ours, singles = fr.Histogram(EDGES), []
    theirs = bh.Histogram(*map(bh.axis.Variable, EDGES), storage=bh.storage.Weight())
    for weights in (weightings[i] for i in order):
        ours.fill(X, Y, weights=weights)
        theirs.fill(X, Y, weight=weights)
        singles.append(fr.Histogram(EDGES).fill(X, Y, weights=weights))
    for h in (ours, sum(singles)):
        for got, expected in [
            (h, theirs),
            (h.project(1), theirs.project(1)),
            (h.project(-1, 0), theirs.project(1, 0)),
        ]:
            for flow in (False, True):
                values, variances = expected.values(flow), expected.variances(flow)
                assert_allclose(got.values(flow), values, 1e-11)
                assert_allclose(got.variances(flow), variances, 1e-11)
                assert_allclose(got.counts(flow) * variances, values**2, 1e-11)


def test_integer_weights_stay_exact_or_change_nothing():
    h = fr.Histogram(2, (0, 1)).fill([0, 0], weights=[2**62, 1]).fill([0, 1])
    assert h.values().tolist() == [2**62 + 2, 1]
    before = copy.copy(h)
    for overflow in (lambda: h.fill([1, 0, np.nan], weights=2**62), lambda: h.__iadd__(h)):
        with pytest.raises(ValueError, match="overflows int64"):
            overflow()
        assert h == before


def test_results_are_copies():
    h = fr.Histogram(EDGES[0]).fill(X)
    before = copy.deepcopy(h)
    h.values()[:] = h.edges[0][:1] = 0
    sum([h]).fill(X)
    (h + h).fill(X)
    assert h == before
    h += h
    assert_array_equal(h.values(), 2 * before.values())


def test_fills_from_many_threads():
    h = fr.Histogram(EDGES[0])

    def work(i):
        h.fill(X.astype("f4" if i % 2 else "f8"), weights=None if i < 100 else 1)
        return (h + h).values(True).sum() % len(X)

    with ThreadPoolExecutor(6) as pool:
        assert not any(pool.map(work, range(200)))
    assert h.values(True).sum() == 200 * len(X)


def test_quantiles():
    q = np.array([[0.01, 0.25], [0.5, 0.9]])
    h = fr.Histogram(400, (-3, 2)).fill(X)
    assert_allclose(h.quantile(q), np.quantile(X, q), atol=5 / 400)
    assert h.quantile([0, 0.999]).tolist() == [-np.inf, np.inf]
    assert_allclose(
        h.quantile(0.9, flow=False), np.quantile(X[(X > -3) & (X < 2)], 0.9), atol=5 / 400
    )
    sparse = fr.Histogram(10, (0, 10)).fill([2.5, 7.5], weights=[1, 3])
    assert sparse.quantile([0, 0.125, 0.25, 0.625, 1]).tolist() == [2, 2.5, 3, 7.5, 8]
    assert isinstance(sparse.quantile(0.5), float)


def stored_histograms():
    return [
        fr.Histogram(3, (0, 1)).fill([-1, 0.5, np.nan]),
        fr.Histogram(EDGES).fill([0, 9], [0, 0], weights=[2**60 + 1, 3]),
        fr.Histogram([0, 1]).fill(0, weights=0.5),
    ]


def test_pickles():
    assert pickle.loads(pickle.dumps(stored_histograms())) == stored_histograms()
    loaded = pickle.loads((Path(__file__).parent / "data/histograms-1.pickle").read_bytes())
    assert loaded == stored_histograms()
    assert [h.values().dtype for h in loaded] == [np.int64, np.int64, np.float64]
    assert loaded[0].fill(0.5).variances().tolist() == [0, 2, 0]


def load(**changes):
    h = object.__new__(fr.Histogram)
    h.__setstate__(stored_histograms()[0].__getstate__() | changes)
    return h


def test_an_absent_device_loads_on_the_cpu():
    with pytest.warns(UserWarning, match="on the CPU"):
        assert load(device="gone:3") == stored_histograms()[0]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: load(version=2), ValueError, "format 2"),
        (
            lambda: load(values=np.zeros(4, int)),
            ValueError,
            r"shape \[4\], but the edges need \[5\]",
        ),
        (lambda: load(edges=[[1, 0, 2, 3]]), ValueError, "monotonically"),
        (lambda: fr.Histogram(10), ValueError, "a number of bins and a range"),
        (lambda: fr.Histogram("auto", (0, 1)), ValueError, "a number of bins and a range"),
        (lambda: fr.Histogram([1]), ValueError, "at least two edges"),
        (lambda: fr.Histogram(50000, [(0, 1)] * 2), ValueError, r"more than 2\^31"),
        (lambda: fr.Histogram(EDGES).fill(X), ValueError, "has 2 axes, but the data has 1 columns"),
        (lambda: fr.Histogram(EDGES).fill(X, Y[1:]), ValueError, "same length"),
        (lambda: fr.Histogram(EDGES).fill(X, Y, weights=[1]), ValueError, "same shape"),
        (lambda: fr.Histogram(EDGES).fill(X, Y, weights=1j), TypeError, "must be real"),
        (lambda: fr.Histogram(EDGES) + fr.Histogram(EDGES[::-1]), ValueError, "equal edges"),
        (lambda: fr.Histogram(EDGES) + fr.Histogram(EDGES[0]), ValueError, "equal edges"),
        (lambda: fr.Histogram(EDGES) + 1, TypeError, "unsupported"),
        (lambda: fr.Histogram(EDGES).project(2), ValueError, "out of bounds"),
        (lambda: fr.Histogram(EDGES).project(0, -2), ValueError, "repeated"),
        (lambda: fr.Histogram(EDGES).project(), ValueError, "from 1 to 2 axes"),
        (lambda: fr.Histogram(EDGES).quantile(0.5), ValueError, "project it"),
        (lambda: fr.Histogram([0, 1]).quantile(0.5), ValueError, "empty"),
        (lambda: fr.Histogram([0, 1]).fill(0).quantile(50), ValueError, "from 0 to 1"),
        (lambda: fr.Histogram([0, 1]).fill(0, weights=-1).quantile(0), ValueError, "negative"),
        (lambda: fr.Histogram([[0, 1]] * 3).plot(), ValueError, "one or two"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_other_libraries_draw_it():
    h = fr.Histogram(EDGES).fill(X, Y, weights=W**2)
    assert isinstance(h, PlottableHistogram)
    assert all(isinstance(axis, PlottableAxisGeneric) for axis in h.axes)
    assert (h.axes[1][-1], next(iter(h.axes[1]))) == ((0.1, 3), (-1, 0))
    left, middle, right = Figure().subplots(1, 3)
    drawn = mplhep.histplot(h.project(0), ax=left)
    assert_array_equal(drawn[0].stairs.get_data().values, h.project(0).values())
    mesh = mplhep.hist2dplot(h, ax=middle, cbar=False).pcolormesh
    assert_array_equal(mesh.get_array(), h.values().T)
    assert hist.plot.histplot(h.project(1), ax=right)
    for original in (h, fr.Histogram(3, (0, 1)).fill(X)):
        converted = hist.Hist(original)
        assert_array_equal(converted.values(flow=True), original.values(flow=True))
        assert_array_equal(converted.variances(), original.variances())
        assert_array_equal(converted.axes[0].edges, original.edges[0])


def test_plot():
    h = fr.Histogram([[-np.inf, 0, 1, 3], EDGES[0]]).fill(X, Y)
    left, right = Figure().subplots(1, 2)
    assert h.project(0).plot(left, label="x") is left
    assert_array_equal(left.patches[0].get_data().values, h.project(0).values()[1:])
    assert_array_equal(h.plot(right).collections[0].get_array(), h.values()[1:].T)
