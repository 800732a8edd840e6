"""Data in Dask's blocks, on a cluster of two processes."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal

import ferrule as fr
from reference import normal

X, Y = normal(2, 60, 500)
WHOLE = (abs(X) * 9).astype(np.int32)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, processes=True, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    chosen = request.getfixturevalue("cluster") if request.param == "cluster" else "threads"
    with dask.config.set(scheduler=chosen):
        yield


def blocks(x):
    return da.from_array(x, (25, 70)[-x.ndim :] if x.ndim > 1 else 2500)


def flatten(result):
    return (
        [part for item in result for part in flatten(item)]
        if isinstance(result, tuple | list)
        else [result]
    )


CALLS = {
    "found range": lambda lazy: fr.histogram(lazy(X), 30),
    "edges": lambda lazy: (
        fr.histogram(lazy(X), [0, 1, 5], density=True),
        fr.histogram_bin_edges(lazy(WHOLE)),
    ),
    "rule": lambda lazy: fr.histogram(lazy(X), "fd"),
    "lazy weights": lambda lazy: fr.histogram(X, 7, (-1, 1), weights=lazy(WHOLE)),
    "axes": lambda lazy: [fr.histogram(lazy(X), 5, weights=WHOLE, axis=a) for a in (0, -1)],
    "masked": lambda lazy: fr.histogram(lazy(np.ma.masked_greater(X, 1)), 5),
    "unknown lengths": lambda lazy: fr.histogram(lazy(X.ravel())[lazy(X.ravel()) > 3], 5),
    "with pandas": lambda lazy: fr.histogram2d(
        lazy(X.ravel()), pd.Series(Y.ravel()).where(Y.ravel() < 1), 4
    ),
    "dimensions": lambda lazy: fr.histogramdd(
        lazy(X.reshape(-1, 3)), (2, 3, [-1, 0, 1]), density=True
    ),
    "histc": lambda lazy: (
        fr.histc(lazy(X), 9),
        fr.histc(lazy(X), 9, -0.7, 1.1),
        fr.histc(lazy(X * 0), 3),
    ),
    "bincount": lambda lazy: (
        fr.bincount(lazy(WHOLE.ravel())),
        fr.bincount(lazy(WHOLE[0]), WHOLE[1], 99),
    ),
    "out": lambda lazy: fr.histogram(lazy(X), 3, out=np.ones(3, np.float32)),
}


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_blocks_give_what_the_whole_does(call):
    for got, expected in zip(flatten(call(blocks)), flatten(call(lambda x: x)), strict=True):
        assert type(got) is np.ndarray
        assert_array_equal(got, expected, strict=True)


@pytest.mark.usefixtures("scheduler")
def test_fill():
    def filled(lazy, other):
        h = fr.Histogram(6, [(-2, 2)] * 2).fill(lazy(X), other(Y))
        return h.fill(lazy(X), Y, weights=2).fill(X, Y, weights=lazy(Y))

    got, expected = filled(blocks, lambda y: da.from_array(y, 333)), filled(np.array, np.array)
    assert_allclose(got.values(True), expected.values(True), 1e-12)
    assert_allclose(got.variances(True), expected.variances(True), 1e-12)


@pytest.mark.usefixtures("scheduler")
def test_errors_change_nothing():
    h = fr.Histogram(2, (0, 1))
    x, weights = da.zeros(4, chunks=1), da.full(4, 2**62, chunks=1)
    for call in (lambda: h.fill(x, weights=weights), lambda: fr.histogram(x, weights=weights)):
        with pytest.raises(ValueError, match="overflow"):
            call()
    assert h == fr.Histogram(2, (0, 1))
    with pytest.raises(ValueError, match="not finite"):
        fr.histogram(da.concatenate([x, x + np.nan]))
    with pytest.raises(ValueError, match="same shape"):
        fr.histogram(x, weights=weights[1:])
    with pytest.raises(ValueError, match="pass a number of bins"):
        fr.histogram(da.zeros(2**40, chunks=2**34), "auto")


def test_a_mapped_file_is_read_by_both_workers(cluster, tmp_path):
    path = tmp_path / "samples.npy"
    np.save(path, normal(4_000_000))
    mapped = np.load(path, mmap_mode="r")
    expected = np.histogram(np.array(mapped), 64)
    assert_array_equal(fr.histogram(mapped, 64)[0], expected[0])

    def read(block_info):
        return np.load(path, mmap_mode="r")[slice(*block_info[None]["array-location"][0])]

    lazy = da.map_blocks(read, chunks=[(50_000,) * 80], meta=np.empty(0, np.float32))
    with dask.config.set(scheduler=cluster), get_task_stream(cluster) as stream:
        counts, edges = fr.histogram(lazy, 64)
    assert_array_equal(counts, expected[0])
    assert_array_equal(edges, expected[1])
    assert len({task["worker"] for task in stream.data}) == 2
    # Two passes, each a tree of 10, 2 and 1 nodes.
    assert sum(str(task["key"]).startswith("reduce") for task in stream.data) == 26
