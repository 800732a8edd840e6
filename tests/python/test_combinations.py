"""Every type of input, weight and result, against float64. This runs on every instruction set."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ferrule as fr
from reference import ACTIVATIONS, activate, normal, product, relative_error

RANGES = {"int8": 127, "int16": 32767}
ROUNDING = {"float64": 0, "float32": 0, "float16": 2.0**-11, "bfloat16": 2.0**-8}
PADDLES = [
    *itertools.product(["float32", "float16"], ["int16"], ["float32", "float16"]),
    *itertools.product(["float32", "int8"], ["int8"], ["float32", "float16", "int8"]),
    *itertools.product(["float16"], ["int8"], ["float16", "int8"]),
    ("float32", "float32", "float32"),
    ("bfloat16", "bfloat16", "bfloat16"),
]
OTHERS = [
    ("bfloat16", "int8", "float64"),
    ("float64", "int16", "bfloat16"),
    ("int16", "int16", "int8"),
    ("int8", "int16", "float32"),
    ("float16", "float16", "float16"),
    ("bfloat16", "bfloat16", "float32"),
]
INTEGER_WEIGHTS = ["int4", "int8", "int16"]
SIZES = [(1, 1, 2), (3, 70, 34), (7, 193, 130), (37, 64, 96), (2, 0, 6), (0, 5, 4)]


def codes_of(values, maximum, dtype):
    limit = RANGES[dtype]
    return np.rint(np.asarray(values, float) * limit / maximum).clip(-limit, limit)


def stored(values, dtype):
    """As an operand, its max, and the real values that it stands for."""
    if dtype not in RANGES:
        array = fr.asarray(values, dtype=dtype)
        return array, None, fr.asnumpy(array).astype(float)
    maxima = np.abs(values).max(axis=1, keepdims=True, initial=0.01)
    codes = codes_of(values, maxima, dtype)
    return fr.asarray(codes, dtype=dtype), maxima, codes * maxima / RANGES[dtype]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("x_type", "w_type", "y_type"), PADDLES + OTHERS)
def test_each_combination(x_type, w_type, y_type, activation):
    """With x_max, all the rounding is known, and the result is as close as its type allows."""
    for m, k, n in SIZES:
        x, x_max, real_x = stored(normal(m, k), x_type)
        w, w_max, real_w = stored(normal(n, k, seed=1) / max(k, 1) ** 0.5, w_type)
        if x_max is None and w_type in RANGES:
            x_max = np.float32(2.3)
            real_x = codes_of(real_x, float(x_max), w_type) * float(x_max) / RANGES[w_type]
        bias, scale_max = normal(n), 1 + normal(n, seed=2) / 4
        value = 0.75 * scale_max * product(real_x, real_w) + bias
        truth = activate(activation, value)
        options = {"x_max": x_max, "w_max": w_max, "scale_max": scale_max, "alpha": 0.75}
        y, y_max = fr.fc(x, w, bias, activation=activation, out_dtype=y_type, out_max=3, **options)
        assert (str(y.dtype), y.shape) == (y_type, truth.shape)
        y, y_max = fr.asnumpy(y), fr.asnumpy(y_max)
        if y_type == "int8":
            assert y_max == 3
            assert_allclose(y, (truth * 127 / 3).clip(-127, 127), atol=0.501, rtol=0)
        else:
            assert y_max == np.abs(y).max(initial=0)
            assert_allclose(y, truth, atol=1e-5, rtol=1e-5 + ROUNDING[y_type])


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("weight_dtype", "most"),
    [("int4", 0.03), ("int8", 0.03), ("int16", 1e-3), ("bfloat16", 0.01), ("float32", 1e-5)],
)
def test_each_type_of_layer(weight_dtype, most, activation):
    for m, k, n in [*SIZES, (19, 1030, 70)]:
        x, bias = normal(m, k), normal(n)
        weight = normal(n, k, seed=1) / max(k, 1) ** 0.5
        plain = fr.Linear(weight, bias, weight_dtype=weight_dtype)
        value = plain(x)
        assert_allclose(value, product(x, plain.dequantize()) + bias, atol=2 * most)
        fused = fr.Linear(weight, bias, weight_dtype=weight_dtype, activation=activation)
        assert_array_equal(fused.dequantize(), plain.dequantize())
        assert_allclose(fused(x), activate(activation, value), atol=2e-6, rtol=2e-6)


def multiply_codes(way, x, w, **options):
    """With maxima for which codes stand for themselves."""
    x_max, w_max = RANGES[str(x.dtype)], RANGES[str(w.dtype)]
    if way == "fc":
        return fr.fc(x, w, x_max=x_max, w_max=w_max).out
    return fr.Linear(w, weight_dtype=way, weight_max=w_max, input_max=x_max, **options)(x)


@pytest.mark.parametrize("way", ["fc", "int8", "int4"])
@given(st.integers(1, 40), st.integers(1, 900), st.integers(1, 140), st.sampled_from([3, 40, 128]))
def test_sums_of_bytes_are_exact(way, m, k, n, size):
    random = np.random.default_rng([m, k, n])
    limit = 8 if way == "int4" else 128
    x, w = (
        random.integers(-size, size, (m, k), np.int8),
        random.integers(-limit, limit, (n, k), np.int8),
    )
    x[0], w[0], w[-1] = -size, -limit, limit - 1
    x[-1, ::97] = -128
    assert_array_equal(multiply_codes(way, x, w), product(x, w))


@pytest.mark.parametrize("way", ["fc", "int16"])
@pytest.mark.parametrize("k", [1, 33, 4096, 70_000])
@pytest.mark.parametrize("size", [2000, 32768])
def test_sums_of_shorts_cancel_exactly(way, k, size):
    random = np.random.default_rng(k)
    x, w = (
        random.integers(-size, size, (7, k), np.int16),
        random.integers(-32767, 32768, (20, k), np.int16),
    )
    x[0], w[0] = -size, -32767
    assert_allclose(multiply_codes(way, x, w), product(x, w), rtol=3e-7, atol=k**0.5 * size / 500)
    assert_allclose(multiply_codes(way, x[:1], w[:1] - 1), [[k * size * 32768.0]], rtol=2e-7)
    if k < 10_000:
        x, w = (
            np.c_[x, x, np.full((7, 1), 3, np.int16)],
            np.c_[w, -w, np.full((20, 1), 5, np.int16)],
        )
        assert_array_equal(multiply_codes(way, x, w), 15)


@pytest.mark.parametrize("repeats", [1, 32, 1000, 70_000])
@pytest.mark.parametrize("way", ["fc", "int8"])
def test_minus_128(repeats, way):
    x, w = (np.tile(np.int8([row]), repeats) for row in ([-128, -5], [-128, -128]))
    assert multiply_codes(way, x, w) == np.float32(17024 * repeats)


def multiply(way, x, w):
    """Returns the weight as it was rounded, too."""
    if way.startswith("fc"):
        codes, maxima = fr.quantize(w, way.removeprefix("fc "), axis=0)
        return fr.fc(x, codes, w_max=maxima).out, fr.dequantize(codes, maxima, axis=0)
    layer = fr.Linear(w, weight_dtype=way)
    return layer(x), layer.dequantize()


WAYS = ["int4", "int16", "fc int8", "fc int16"]


@pytest.mark.parametrize("way", [*WAYS, "bfloat16", "float32"])
@pytest.mark.parametrize("repeats", [1, 32, 1000])
@pytest.mark.parametrize(
    ("x", "w"),
    [
        ([[120, 120]], [[100, 100]]),
        ([[0.25, 0.25], [1000, 0]], [[1, 1]]),
        ([[1000] + [1] * 63], [[0] * 32 + [1] * 32]),
        ([[1, 1]], [[100, 0], [0, 0.1]]),
        ([[1e-38]], [[1e30]]),
        ([[1e30]], [[2e-38], [1]]),
        ([[3e38, -3e38]], [[1e-30, -1e-30]]),
        ([[300] + [1] * 31], [[1] * 32, [-1] * 32]),
        ([[1] + [0.013] * 7], [[1] * 8]),
        ([[np.nan, 1], [0.5, 0.5], [1, -np.inf]], [[1, 1], [0, 0]]),
    ],
)
def test_cases(x, w, repeats, way):
    x, w = np.tile(np.float32(x), repeats), np.tile(np.float32(w), repeats)
    truth = np.where(
        np.isfinite(x).all(axis=1, keepdims=True), product(np.nan_to_num(x), w), np.nan
    )
    assert_allclose(multiply(way, x, w)[0], truth, rtol=0.01)


@pytest.mark.parametrize("way", [*WAYS, "bfloat16", "float32"])
@pytest.mark.parametrize("k", [4096, 200_000, 600_000])
def test_long_rows(way, k):
    assert_allclose(multiply(way, np.ones((1, k), np.float32), np.ones((1, k)))[0], k, rtol=5e-4)
    x, w = normal(2, k), normal(3, k) * np.geomspace(1, 100, k)
    x[0, -1] = 1000
    y, rounded = multiply(way, x, w)
    assert relative_error(y, product(x, rounded)) < 0.03


@pytest.mark.parametrize(
    ("way", "most"),
    [
        ("int16", 2e-4),
        ("fc int16", 2e-4),
        ("float32", 1e-6),
        ("bfloat16", 3e-3),
        ("int4", 0.09),
        ("fc int8", 0.013),
    ],
)
def test_error_on_normal_data(way, most):
    x, w = normal(16, 768), normal(1000, 768)
    assert relative_error(multiply(way, x, w)[0], product(x, w)) <= most


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("k", [64, 768])
@pytest.mark.parametrize(
    ("count", "factor"),
    [(1, 3000), (4, 30), (8, 300), (8, 3000), (20, 300), (50, 30), (0.5, 300), (0.9, 30)],
)
def test_outliers_do_not_erase_the_rest(way, k, count, factor):
    x, w = normal(16, k), normal(500, k)
    features = np.random.default_rng(0).choice(
        k, int(count * k) if count < 1 else count, replace=False
    )
    x[:, features] *= factor
    w[:, features] = 0
    y, rounded = multiply(way, x, w)
    most = (0.012 if 1 <= count <= 8 else 0.02) / (25 if "16" in way else 1)
    assert relative_error(y, product(x, rounded)) <= most


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("m", "k", "n"), [(70, 200, 70), (20, 1000, 300)])
def test_a_row_depends_on_itself_alone(way, m, k, n, set_threads):
    x, w = normal(m, k), normal(n, k)
    x[1::5, :4] *= 500
    x[2::5, ::3] *= 300
    x[3::5] *= 1e-36
    w[:, ::3] = 0
    alone = np.stack([multiply(way, row.copy(), w)[0] for row in x])
    for threads in (1, 3):
        set_threads(threads)
        assert multiply(way, x, w)[0].tobytes() == alone.tobytes()


@pytest.mark.parametrize("weight_dtype", INTEGER_WEIGHTS)
@pytest.mark.parametrize("maximum", [0.0, 1e-35, 0.7, 4, 1e35])
def test_input_max_clamps_and_keeps_nan(weight_dtype, maximum):
    x, maximum = normal(9, 100) * np.float32(maximum or 1), float(np.float32(maximum))
    layer = fr.Linear(normal(20, 100), weight_dtype=weight_dtype, input_max=maximum)
    codes = "int16" if weight_dtype == "int16" else "int8"
    truth = product(codes_of(x, maximum or 1, codes) * maximum / RANGES[codes], layer.dequantize())
    x[3, 5], x[4, 99], truth[3:5] = np.nan, np.inf, np.nan
    assert_allclose(layer(x), truth, rtol=1e-5, atol=1e-5 * maximum)


@pytest.mark.parametrize("group_size", [16, 32, 48, 128, 200, 10**12])
def test_int4_groups(group_size):
    x, w = normal(18, 200), normal(37, 200) * np.repeat(np.geomspace(1, 1e6, 13), 16)[:200]
    x[:, 190] *= 100
    layer = fr.Linear(w, weight_dtype="int4", group_size=group_size)
    rounded = layer.dequantize().astype(float)
    assert relative_error(layer(x), product(x, rounded)) < 0.012
    for start in range(0, 200, group_size):
        group, own = w[:, start : start + group_size], rounded[:, start : start + group_size]
        assert max(len(np.unique(row)) for row in own) <= 16
        # The usual choice, which ONNX Runtime makes too: the largest weight is code -8.
        step = np.take_along_axis(group, np.abs(group).argmax(axis=1)[:, None], 1) / -8
        usual = np.rint(group / step).clip(-8, 7) * step
        assert relative_error(own, group) < relative_error(usual, group)


def test_int4_scales_have_the_range_of_bfloat16():
    w = normal(4, 64) * np.repeat(
        np.float32([[1e-30, 1e-3], [1e37, 1e10], [1e-41, 0], [0, 1]]), 32, axis=1
    )
    groups = fr.Linear(w, weight_dtype="int4").dequantize().reshape(8, 32).astype(float)
    for got, group in zip(groups, w.reshape(8, 32).astype(float), strict=True):
        assert np.linalg.norm(got - group) <= 0.12 * np.linalg.norm(group)


@pytest.mark.parametrize("dtype", RANGES)
@pytest.mark.parametrize("maximum", [1, 0.3, 127, 32767, 1e-42, 3e38])
def test_quantize_rounds_half_to_even(dtype, maximum):
    limit, maximum = RANGES[dtype], float(np.float32(maximum))
    ties = np.float32((np.arange(-limit - 2, limit + 2) + 0.5) * (maximum / limit))
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    values, used = fr.quantize(x, dtype, max=maximum)
    assert_array_equal(values, codes_of(x, maximum, dtype).astype(dtype), strict=True)
    assert_array_equal(
        fr.dequantize(values, used), np.float32(values * (maximum / limit)), strict=True
    )
