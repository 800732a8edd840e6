"""Cases that reach each tuned kernel of a GPU. Run them with `--gpu NAME`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ferrule as fr
from reference import activate, exact_histogram, normal, product, relative_error


def awkward_rows(count, depth):
    """Rows of one, two and three terms, and with outliers."""
    x = normal(count, depth)
    x[1::5, :: depth // 3] *= 300
    x[2::5, ::9] *= 40
    x[3::10, ::9] *= 9000
    return x


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"activation": "swish_glu"},
        {"input_max": 4},
        {"weight_dtype": "int4"},
        {"weight_dtype": "int4", "group_size": 48, "activation": "swish_glu"},
    ],
    ids=str,
)
def test_every_product_gives_a_row_the_same_bits(device, options):
    count = 37 if "weight_dtype" in options else 131
    weight, bias, x = normal(1030, 1027) / 32, normal(1030), awkward_rows(count, 1027)
    layer = fr.Linear(weight, bias, device=device, **options)
    whole = fr.asnumpy(layer(fr.asarray(x, device=device)))
    seen = np.clip(x, -4, 4) if "input_max" in options else x
    truth = activate(
        options.get("activation"), product(seen, fr.asnumpy(layer.dequantize())) + bias
    )
    assert relative_error(whole, truth, axis=1).max() < 0.025
    for rows in (slice(1), slice(2, 4), slice(1, 5), slice(11, 27), slice(17, 36)):
        assert_array_equal(fr.asnumpy(layer(fr.asarray(x[rows], device=device))), whole[rows])


def test_a_row_too_long_for_local_memory(device):
    weight, x = normal(5, 70_001), awkward_rows(3, 70_001)
    layer = fr.Linear(weight, device=device)
    got = fr.asnumpy(layer(fr.asarray(x, device=device)))
    assert relative_error(got, product(x, fr.asnumpy(layer.dequantize()))) < 0.02
    assert_array_equal(fr.asnumpy(layer(fr.asarray(x[2], device=device))), got[2])


def near_edges(edges, dtype, count):
    """Noise, and each edge with its neighbours."""
    edges = np.asarray(edges)
    x = np.random.default_rng(count).uniform(1.1 * edges[0] - 0.1 * edges[-1], edges[-1], count)
    x, own = x.astype(dtype), edges.astype(dtype)
    if x.dtype.kind == "f":
        own = np.r_[
            own,
            np.nextafter(own, np.inf, dtype=dtype),
            np.nextafter(own, -np.inf, dtype=dtype),
            np.nan,
            np.inf,
            -np.inf,
        ]
    return np.random.default_rng(0).permutation(np.r_[x, own].astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int16", "int64"])
def test_counts_are_exact_for_any_number_of_bins(device, dtype):
    for edges in (
        *(np.linspace(-7.3, 901.7, bins + 1) for bins in (1, 256, 4096, 40_000, 150_000)),
        np.linspace(1000, 1001, 700),
        np.geomspace(1e-3, 999, 257),
        np.geomspace(1e-3, 999, 9000),
    ):
        x = near_edges(edges, dtype, 200_003)
        counts, _ = fr.histogram(fr.asarray(x, device=device), edges)
        assert_array_equal(fr.asnumpy(counts), exact_histogram([x], [edges]))


@pytest.mark.parametrize("bins", [(7,), (128, 128), (40, 30, 50)])
def test_several_axes_in_one_pass(device, bins):
    edges = [np.linspace(-1, 2, count + 1) for count in bins]
    columns = [near_edges(own, "float32", 90_000 + i)[:90_001] for i, own in enumerate(edges)]
    columns[0][::100] = np.nan
    expected = exact_histogram(columns, edges, flow=True)
    interleaved = fr.asarray(np.stack(columns, 1), device=device)
    assert_array_equal(
        fr.asnumpy(fr.histogramdd(interleaved, edges)[0]), exact_histogram(columns, edges)
    )
    state = fr.Histogram(edges, device=device)
    state.fill(*(fr.asarray(column, device=device) for column in columns))
    assert_array_equal(state.values(flow=True), expected)
    assert state.nan_count == 90_001 - expected.sum()


def test_threads_share_a_layer_across_queues(device):
    layer, x = (
        fr.Linear(normal(64, 64) / 8, device=device),
        fr.asarray(normal(9, 64), device=device),
    )

    def work(queue):
        y = x.to_device(queue)
        for _ in range(30):
            y = layer(y)
        assert y.device.queue is queue
        return fr.asnumpy(y)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, [fr.Queue(device) for _ in range(8)]))
    assert all(np.array_equal(y, work(x.device.queue)) for y in results)


def test_host_memory_may_change_once_a_copy_returns(device):
    for size in (10, 16_000, 300_000):
        host, copies = np.empty(size, np.float32), []
        for value in range(40):
            host[:] = value
            copies.append(fr.asarray(host, device=device))
        assert all((fr.asnumpy(copy) == value).all() for value, copy in enumerate(copies))
