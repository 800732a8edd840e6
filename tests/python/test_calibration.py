"""Observer and balance, and the options of a layer that ferrule.torch builds on."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import entropy

import ferrule as fr
from reference import ACTIVATIONS, activate, normal, product, relative_error

METHODS = ["absmax", "percentile", "mse", "entropy"]
RANDOM = np.random.default_rng(0)
SAMPLES = {
    "normal": RANDOM.standard_normal(400_000),
    "laplace": RANDOM.laplace(size=400_000) * 1e-20,
    "uniform": RANDOM.uniform(-3e20, 1e20, 400_000),
    "relu": np.maximum(RANDOM.standard_normal(400_000) - 1, 0),
    "heavy": RANDOM.standard_t(4, 400_000),
}


def observe(*batches):
    observer = fr.Observer()
    for batch in batches:
        observer.update(batch)
    return observer


@settings(max_examples=60)
@given(
    st.lists(
        arrays(
            np.float32,
            st.integers(0, 20),
            elements=st.floats(width=32, allow_nan=False, allow_infinity=False),
        ),
        max_size=5,
    )
)
def test_every_value_is_in_its_bin_whatever_the_ranges(batches):
    observer, sizes = observe(*batches, [0.0]), np.abs(np.concatenate([*batches, [0.0]]))
    counts, edges = observer.histogram()
    assert counts.sum() == len(sizes)
    assert len(counts) <= 4096
    # A value on an edge may be on either side of it, as its sign has it.
    below = np.cumsum(counts)
    assert np.all(below >= (sizes < edges[1:, None]).sum(1))
    assert np.all(below <= (sizes <= edges[1:, None]).sum(1))
    assert observer.max("absmax") == sizes.max()
    assert all(0 <= observer.max(method) <= sizes.max() for method in METHODS)


def test_the_order_of_batches_and_threads_does_not_matter():
    batches = [normal(5000, seed=i) * 3.0**i for i in range(8)]
    shared = fr.Observer()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(shared.update, batches))
    for other in (observe(*batches), observe(*batches[::-1]), shared):
        np.testing.assert_equal(other.histogram(), observe(np.concatenate(batches)).histogram())


@pytest.mark.parametrize("name", SAMPLES)
def test_percentiles(name):
    x, observer = SAMPLES[name], observe(*np.split(SAMPLES[name], 8))
    for q in (0, 50, 90, 99.9, None, 100):
        truth = np.percentile(np.abs(x), 99.99 if q is None else q, method="inverted_cdf")
        assert abs(observer.max("percentile", percentile=q) - truth) <= np.abs(x).max() / 2048


@pytest.mark.parametrize("name", SAMPLES)
def test_mse_finds_the_least_error(name):
    x, observer = SAMPLES[name], observe(SAMPLES[name])

    def error(clip):
        return np.mean((np.clip(np.rint(x / clip * 127), -127, 127) * clip / 127 - x) ** 2)

    assert error(observer.max()) < 1.02 * min(map(error, np.linspace(0.2, 1, 41) * np.abs(x).max()))
    assert observer.max(dtype="int16") > 0.99 * np.abs(x).max()


@pytest.mark.parametrize("name", SAMPLES)
def test_entropy_finds_the_least_divergence(name):
    observer = observe(SAMPLES[name])
    counts, edges = observer.histogram()
    counts[0] = min(counts[:2])

    def divergence(bins):
        kept = counts[:bins].astype(float)
        clipped = np.r_[kept[:-1], counts[bins - 1 :].sum()]
        levels = np.rint((np.arange(bins) + 0.5) / bins * 127).astype(int)
        shares = np.bincount(levels, kept) / np.maximum(np.bincount(levels, kept > 0), 1)
        return entropy(clipped, shares[levels] * (kept > 0))

    chosen = min(round(observer.max("entropy") / edges[1] + 0.4), len(counts))
    assert divergence(chosen) <= 1.02 * min(map(divergence, range(128, len(counts) + 1)))
    assert observer.max("entropy") > np.percentile(np.abs(SAMPLES[name]), 99)


@pytest.mark.parametrize("method", METHODS)
def test_constants_and_zeros(method):
    assert observe(np.zeros(9), []).max(method) == 0
    assert observe(np.zeros(3), np.full(999, -2.0)).max(method) == pytest.approx(2, rel=1e-3)
    assert observe([[0.3, -0.3]] * 99).max(method) == pytest.approx(0.3, rel=1e-3)


def test_any_kind_of_array():
    x = torch.randn(9, 20, requires_grad=True).bfloat16()
    for given_x in (
        x,
        x.T.half(),
        fr.asarray(x.detach()),
        x.tolist(),
        fr.asnumpy(x).astype(">f8")[::-1],
    ):
        assert observe(given_x).max("absmax") == x.abs().max()
    assert observe(np.array([-128, 5], np.int8)).max("absmax") == 128


def test_bad_input_is_not_counted():
    observer = observe([1.0, -2.0])
    for bad, kind, words in [
        ([5, np.nan], ValueError, "NaN"),
        ([-np.inf], ValueError, "infinity"),
        ([1e300], ValueError, "float32"),
        ([1j], TypeError, "x"),
    ]:
        with pytest.raises(kind, match=words):
            observer.update(bad)
    assert (observer.histogram()[0].sum(), observer.max("absmax")) == (2, 2)
    for options, kind, words in [
        ({"method": "kl"}, ValueError, "one of absmax, percentile, mse, entropy, not 'kl'"),
        ({"percentile": 99}, ValueError, "only for that method"),
        ({"method": "percentile", "percentile": 101}, ValueError, "from 0 to 100"),
        ({"method": "percentile", "percentile": "high"}, TypeError, "percentile"),
        ({"dtype": "float32"}, TypeError, "int8 or int16"),
    ]:
        with pytest.raises(kind, match=words):
            observer.max(**options)
    with pytest.raises(ValueError, match="no values"):
        observe([]).max()


def test_balance_does_not_let_one_column_set_every_rows_step():
    weight, rms = normal(300, 200), np.r_[50.0, np.ones(199)]
    sizes = np.linalg.norm(weight / fr.balance(weight, rms), axis=0)
    assert 1.3 < sizes[0] / np.median(sizes) < 1.7


def test_balance():
    weight, rms = normal(300, 50) * np.logspace(-1, 0, 50), np.logspace(0.8, 0, 50)
    for given_rms, inputs in ((None, 1), (rms, rms)):
        truth = np.sqrt(np.linalg.norm(weight, axis=0) / inputs)
        np.testing.assert_allclose(
            fr.balance(weight.T.copy().T, given_rms), truth / truth.max(), 1e-5
        )
    assert np.all(fr.balance(normal(768, 768)) == 1)
    assert np.all(fr.balance(np.zeros((3, 4)), np.zeros(4)) == 1)
    assert fr.balance(np.ones((2, 3)), [0, 1, 1]).min() > 0.25
    with pytest.raises(ValueError, match="column 1 of the weight holds NaN"):
        fr.balance([[0, np.nan]])
    with pytest.raises(ValueError, match=r"input_rms has shape \[2\]"):
        fr.balance(weight, [1, 2])


@pytest.mark.parametrize(
    ("dtype", "bound"), [("int4", 0.1), ("int8", 0.015), ("int16", 3e-4), ("float32", 1e-6)]
)
@pytest.mark.parametrize("shape", [(5, 33), (200, 301)])
@pytest.mark.parametrize("input_max", [None, 4.5])
def test_input_scales_move_the_rounding(dtype, bound, shape, input_max):
    scales = np.logspace(-4, 4, shape[1], dtype=np.float32)
    weight, x = normal(*shape) * scales, normal(40, shape[1]).clip(-4, 4) / scales
    layer = fr.Linear(weight, weight_dtype=dtype, input_scales=scales, input_max=input_max)
    assert relative_error(layer(x), product(x, weight)) < bound
    assert relative_error(layer.dequantize() / scales, weight / scales) < bound
    assert np.array_equal(layer.to_device(fr.Queue("cpu"))(x[::-1].astype(">f8")), layer(x)[::-1])


@pytest.mark.parametrize("activation", [name for name in ACTIVATIONS if name != "swish_glu"])
def test_changing_the_activation_and_gating(activation):
    weight, bias, x, gate = normal(150, 70) / 8, normal(150), normal(19, 70), normal(19, 150)
    base = fr.Linear(weight, bias, activation="tanh")
    layer, plain = (
        base.with_activation("relu").with_activation(activation),
        base.with_activation(None)(x),
    )
    del base
    assert layer.activation == activation
    assert np.array_equal(layer(x), fr.Linear(weight, bias, activation=activation)(x))
    np.testing.assert_allclose(layer(x), activate(activation, plain), 2e-6, 2e-6)
    truth = layer(x) * gate
    assert np.array_equal(
        layer(x, gate=gate.T.copy().T, out_dtype="float16"), truth.astype(np.float16)
    )
    assert np.array_equal(layer(x, gate=gate, out=gate), truth)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (
            lambda w, x: fr.Linear(w, input_scales=[1, 0, 1]),
            ValueError,
            "positive, but for feature 1",
        ),
        (
            lambda w, x: fr.Linear(w, input_scales=[1, 2]),
            ValueError,
            r"input_scales has shape \[2\]",
        ),
        (
            lambda w, x: fr.Linear(w.astype("i1"), weight_max=1, input_scales=2),
            TypeError,
            "no input_scales",
        ),
        (
            lambda w, x: fr.Linear(w, input_scales=2, input_max=1)(x.astype("i1")),
            TypeError,
            "plain values",
        ),
        (lambda w, x: fr.Linear(w).with_activation("swish_glu"), ValueError, "swish_glu"),
        (
            lambda w, x: fr.Linear(w, activation="swish_glu").with_activation(None),
            ValueError,
            "swish_glu",
        ),
        (lambda w, x: fr.Linear(w)(x, gate=x), ValueError, r"gate has shape \[3\]"),
        (lambda w, x: fr.Linear(w)(x, gate=[1, 2]), TypeError, "gate must be floats"),
        (lambda w, x: fr.Linear(w)(x, gate=x[:2], residual=x[:2]), ValueError, "not both"),
    ],
)
def test_bad_options(call, kind, words):
    with pytest.raises(kind, match=words):
        call(np.ones((2, 3)), np.ones(3))
