"""A layer's values. test_instruction_sets.py runs this file again on each other set of kernels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ferrule as fr
from reference import ACTIVATIONS, activate, normal, product, relative_error

CASES = {
    "pair sums that saturate": ([[120, 120]], [[100, 100]]),
    "rows of different sizes": ([[0.25, 0.25], [1000, 0]], [[1, 1]]),
    "an outlier beside ones": ([[1000] + [1] * 63], [[0] * 32 + [1] * 32]),
    "weight rows of different sizes": ([[1, 1]], [[100, 0], [0, 0.1]]),
    "tiny input": ([[1e-38]], [[1e30]]),
    "subnormal input": ([[1e-42]], [[1e30]]),
    "tiny weights": ([[1e30]], [[1e-38], [1]]),
    "huge input": ([[3e38, -3e38]], [[1e-30, -1e-30]]),
    "both small": ([[1e-19]], [[1e-18]]),
    "many outliers, and small entries that add up": ([[300] + [1] * 31], [[1] * 32, [-1] * 32]),
    "two values, and errors that add up": ([[1] + [0.013] * 7], [[1] * 8]),
    "ones, then zeros": ([[1] * 32 + [0] * 32], [[1] * 64]),
}


@pytest.mark.parametrize("repeats", [1, 2, 32, 64, 1000])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("wide", [False, True])
def test_cases_that_others_get_wrong(case, repeats, wide):
    x, w = (np.tile(np.array(part, np.float32), repeats) for part in CASES[case])
    if wide:  # too large to be multiplied in floats
        w = np.tile(w, (1 + 10_000 // w.size, 1))
    np.testing.assert_allclose(fr.Linear(w)(x), product(x, w), rtol=0.01)


@pytest.mark.parametrize("n", [1, 5000])
@pytest.mark.parametrize(("x", "w"), [(3e38, 1), (1, 3e38)])
def test_a_sum_may_pass_through_overflow(x, w, n):
    y = fr.Linear(np.full((n, 3), w, np.float32))(np.float32([x, x, -x]))
    np.testing.assert_allclose(y, 3e38, rtol=1e-6)


@pytest.mark.parametrize("k", [131_072, 131_073, 200_000, 1_000_000])
def test_long_sums_do_not_overflow(k):
    w = np.ones((2, k), np.float32) * np.float32([[1], [-1]])
    np.testing.assert_allclose(fr.Linear(w)(w), [[k, -k], [-k, k]], rtol=1e-6)


def test_long_sums_cancel_exactly():
    w = np.ones((1, 400_001), np.float32)
    w[0, 200_001:] = -1
    np.testing.assert_allclose(fr.Linear(w)(np.ones(400_001, np.float32)), [1], rtol=1e-6)


def test_long_rows_with_outliers():
    x, w = normal(3, 140_000), normal(70, 140_000)
    x[:, [5, 139_999]] *= 3000
    assert relative_error(fr.Linear(w)(x), product(x, w)) < 0.02


@pytest.mark.parametrize("k", [2, 64, 1000])
def test_a_weight_of_minus_128(k):
    layer = fr.Linear(np.full((1, k), -128, np.int8), weight_max=127)
    np.testing.assert_allclose(
        layer(np.float32([[-1] * k, [1] * k])), [[128 * k], [-128 * k]], 1e-6
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("k", [70, 700])
def test_zeros_give_exactly_the_activated_bias(activation, k):
    bias, w, x = normal(20), normal(20, k), normal(3, k)
    expected = fr.Linear(w[:, :0], bias, activation=activation)(x[:, :0])
    np.testing.assert_allclose(expected, [activate(activation, bias)] * 3, atol=2e-6, rtol=2e-6)
    np.testing.assert_array_equal(fr.Linear(w, bias, activation=activation)(0 * x), expected)
    np.testing.assert_array_equal(fr.Linear(0 * w, bias, activation=activation)(x), expected)
    if activation is None:
        np.testing.assert_array_equal(expected, [bias] * 3)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("k", "place"), [(2, 0), (100, 99), (300, 3), (300, 299)])
def test_a_row_that_is_not_finite_stays_so_and_spreads_nowhere(activation, bad, k, place):
    w, x = normal(34, k), normal(3, k)
    w[:, place] = w[0] = 0
    layer = fr.Linear(w, activation=activation)
    clean = layer(x)
    x[1, place] = bad
    y = layer(x)
    assert np.isnan(y[1]).all()
    np.testing.assert_array_equal(y[::2], clean[::2])


def sweep():
    """Float32 values: dense where activations bend, and across every exponent."""
    every_exponent = np.arange(0, 0x7F800000, 20_011, dtype=np.uint32).view(np.float32)
    every_exponent = np.append(every_exponent, np.finfo(np.float32).max)
    dense = [np.linspace(-limit, limit, 200_001, dtype=np.float32) for limit in (8, 110)]
    return np.concatenate([every_exponent, -every_exponent, *dense])


def activated(values, activation, alpha=None):
    layer = fr.Linear(
        np.empty((len(values), 0)), values, activation=activation, activation_alpha=alpha
    )
    return layer(np.empty(0, np.float32))


def assert_activation_is_right(values, activation, alpha=None):
    truth = activate(activation, values, alpha)
    with np.errstate(over="ignore"):
        truth = np.where(np.isinf(truth.astype(np.float32)), np.copysign(np.inf, truth), truth)
    got = activated(values, activation, alpha)
    finite = np.isfinite(truth)
    np.testing.assert_array_equal(got[~finite], truth[~finite])
    error = np.abs(got[finite] - truth[finite]) / np.maximum(np.abs(truth[finite]), 1)
    assert error.max() <= 2e-6


@pytest.mark.parametrize("activation", [name for name in ACTIVATIONS if name != "swish_glu"])
def test_activations_over_the_whole_range(activation):
    assert_activation_is_right(sweep(), activation)
    if ACTIVATIONS[activation][1] is not None:
        for alpha in (0.0, -0.75, 1000.0):
            assert_activation_is_right(sweep(), activation, alpha)


def test_swish_glu_over_the_whole_range():
    gates = sweep()
    for values in (np.random.default_rng(0).permutation(gates), np.full_like(gates, 1e38)):
        assert_activation_is_right(np.concatenate([gates, values]), "swish_glu")


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_value_does_not_depend_on_its_column(activation):
    for value in (-2.7, 0.3, 1.9):
        assert len(np.unique(activated(np.full(150, value, np.float32), activation))) == 1


@pytest.mark.parametrize("zero_columns", [False, True])
@pytest.mark.parametrize(
    ("count", "factor", "most"),
    [
        (0, 1, 0.013),
        (1, 30, 0.015),
        (4, 30, 0.015),
        (4, 300, 0.015),
        (8, 30, 0.015),
        (8, 3000, 0.015),
        (8, 1e30, 0.015),
        (8, np.geomspace(30, 3000, 8), 0.015),
        (20, 300, 0.025),
    ],
)
@pytest.mark.parametrize("spacing", [1, 32, 37])
def test_error_with_outliers(count, factor, most, zero_columns, spacing):
    x, w = normal(16, 768, seed=spacing), normal(2000, 768)
    features = np.arange(count) * spacing
    x[:, features] *= factor
    w[:, features] *= not zero_columns
    assert relative_error(fr.Linear(w)(x), product(x, w), axis=1).max() <= most


@pytest.mark.parametrize("k", [24, 64, 768, 4096])
@pytest.mark.parametrize("share", [0.03, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("factor", [5, 30, 300])
def test_input_error_with_any_number_of_outliers(k, share, factor):
    x, w = normal(16, k), normal(1000, k)
    features = np.random.default_rng(0).choice(k, int(k * share), replace=False)
    x[:, features] *= factor
    w[:, features] = 0
    layer = fr.Linear(w)
    assert relative_error(layer(x), product(x, layer.dequantize())) <= 0.02


@pytest.mark.parametrize("k", [9, 16, 64, 128, 150, 200, 300, 768])
@pytest.mark.parametrize("sizes", [[30] * 8, [300] * 8, [3000] * 3, np.geomspace(30, 3000, 8)])
def test_outliers_do_not_erase_the_rest_in_any_column(k, sizes):
    x, w = normal(16, k), normal(1000, k)
    x[:, : len(sizes)] = sizes * np.sign(x[:, : len(sizes)])
    w[:500, : len(sizes)] = 0
    layer = fr.Linear(w)
    assert relative_error(layer(x)[:, :500], product(x, layer.dequantize()[:500])) <= 0.015


DISTRIBUTIONS = {
    "normal": lambda r, shape: r.standard_normal(shape),
    "uniform": lambda r, shape: r.uniform(-1, 1, shape),
    "positive": lambda r, shape: r.uniform(0, 1, shape),
    "signs": lambda r, shape: r.choice([-1.0, 1.0], shape),
    "rectified": lambda r, shape: np.maximum(r.standard_normal(shape), 0),
    "gated": lambda r, shape: activate("swish", r.standard_normal(shape)) * r.normal(size=shape),
    "sorted": lambda r, shape: np.sort(r.standard_normal(shape)),
    "sparse": lambda r, shape: r.standard_normal(shape) * (r.random(shape) < 0.05),
}


@pytest.mark.parametrize("weights", ["normal", "uniform", "signs"])
@pytest.mark.parametrize("inputs", DISTRIBUTIONS)
def test_error_on_other_distributions(inputs, weights):
    random = np.random.default_rng(0)
    x, w = DISTRIBUTIONS[inputs](random, (8, 768)), DISTRIBUTIONS[weights](random, (1000, 768))
    most = 0.018 if inputs in ("gated", "sparse") else 0.013
    assert relative_error(fr.Linear(w)(x), product(x, w)) <= most


@given(
    st.integers(0, 40), st.integers(0, 300), st.integers(0, 100), st.sampled_from(list(ACTIVATIONS))
)
def test_any_size(m, k, n, activation):
    x, w, bias = normal(m, k), normal(2 * n, k, seed=1) / 10, normal(2 * n)
    if activation != "swish_glu":
        w, bias = w[:n], bias[:n]
    plain = fr.Linear(w, bias)
    value = plain(x)
    # Rounding error is proportional to the norms of the two rows.
    slack = 0.07 * np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(w, axis=1)) / max(k, 1) ** 0.5
    assert value.shape == (m, len(w))
    assert (np.abs(value - product(x, w) - bias) <= slack + 1e-6).all()
    fused = fr.Linear(w, bias, activation=activation)(x)
    np.testing.assert_allclose(fused, activate(activation, value), atol=2e-6, rtol=2e-6)


@pytest.mark.parametrize(
    ("m", "k", "n"), [(300, 37, 70), (300, 200, 70), (40, 1000, 1000), (7, 5000, 130)]
)
def test_a_row_depends_on_itself_alone(m, k, n, set_threads):
    x, w = normal(m, k), normal(n, k)
    x[1::5, :4] *= 500
    x[2::5, ::3] *= 300
    x[3::5] *= 1e-36
    w[:, ::3] = 0
    layer = fr.Linear(w, normal(n) * 1e-36, activation="gelu")
    alone = np.stack([layer(row.copy()) for row in x])
    for threads in (1, 2, 3, 7):
        set_threads(threads)
        assert layer(x).tobytes() == alone.tobytes()
        assert layer(x[::-1][:-1])[::-1].tobytes() == alone[1:].tobytes()


def test_weights_round_half_to_even_at_their_rows_maximum():
    w = normal(50, 300) * np.geomspace(1e-30, 1e30, 50, dtype=np.float32)[:, None]
    w[0, :6] = [127, 0.5, 1.5, 2.5, -2.5, -126.5]
    w = w.astype(np.float64)
    maxima = np.abs(w).max(axis=1, keepdims=True)
    restored = fr.Linear(w).dequantize()
    np.testing.assert_allclose(restored, np.rint(w * 127 / maxima) * maxima / 127, rtol=1e-7)
    np.testing.assert_array_equal(restored[0, :6], [127, 0, 2, 2, -2, -126])
