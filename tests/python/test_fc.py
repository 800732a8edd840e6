"""The options and errors of fc, quantize and dequantize, and chains of int8."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import ferrule as fr
from reference import normal, product, relative_error

X, W, BIAS = normal(6, 40), normal(20, 40) / 6, normal(20)
CODES, MAXIMA = fr.quantize(W, axis=0)
ROUNDED = fr.dequantize(CODES, MAXIMA, axis=0)


@pytest.mark.parametrize(
    ("make", "kind"), [(np.array, np.ndarray), (fr.asarray, fr.Array), (torch.tensor, torch.Tensor)]
)
def test_same_kind_out(make, kind):
    values, maxima = quantized = fr.quantize(make(X), axis=0)
    result = fr.fc(quantized.values, make(CODES), x_max=quantized.max, w_max=MAXIMA)
    assert all(
        isinstance(part, kind)
        for part in (values, maxima, result.out, fr.dequantize(values, maxima, axis=0))
    )
    assert fr.asnumpy(result.out_max) == np.abs(fr.asnumpy(result.out)).max()
    assert fr.fc(make(X), W, out_dtype="int8", out_max=result.out_max).out.shape == (6, 20)


def test_results_are_named_tuples():
    result = fr.fc([[1, 2]], [[3, 4]])
    assert (result._fields, result.out.tolist(), type(result.out_max)) == (
        ("out", "out_max"),
        [[11]],
        np.float32,
    )
    assert pickle.loads(pickle.dumps(result)) == result
    assert fr.quantize([2.0])._asdict() == {"values": 127, "max": 2}
    assert np.isnan(fr.fc([[1], [np.nan], [3]], [[1]]).out_max)


def test_paddles_way_to_scale_rows():
    expected = fr.fc(X, CODES, w_max=MAXIMA).out
    assert_allclose(fr.fc(X, CODES, w_max=1, scale_max=MAXIMA).out, expected, 1e-6)
    assert_allclose(
        fr.fc(X, CODES, w_max=MAXIMA[:, None], scale_max=-2, alpha=-0.5).out, expected, 1e-6
    )
    assert_allclose(
        fr.fc(X, CODES, w_max=1e-30, scale_max=MAXIMA * 1e-7, alpha=1e37).out, expected, 1e-6
    )
    assert_allclose(
        fr.fc(X * 1e-30, CODES, w_max=MAXIMA * 1e30, alpha=1e30).out, expected * 1e30, 1e-3, 1e28
    )
    assert_array_equal(fr.fc(X, CODES, BIAS, w_max=MAXIMA, alpha=0).out, [BIAS] * 6)


def test_maxima_change_nothing_for_float_weights():
    assert_array_equal(fr.fc(X, W, x_max=0.1, w_max=0.1).out, fr.fc(X, W).out)
    options = {"weight_dtype": "float32", "input_max": 0.1, "weight_max": 0.1}
    assert_array_equal(fr.Linear(W, **options)(X), fr.fc(X, W).out)


def test_flattening_and_transposing():
    expected = fr.fc(X, CODES, w_max=MAXIMA).out

    def call(x, **options):
        return fr.fc(x, CODES, w_max=MAXIMA, **options).out

    blocks = X.reshape(2, 3, 5, 8)
    for x in (blocks, np.asfortranarray(blocks)):
        assert_array_equal(call(x, in_num_col_dims=2), expected.reshape(2, 3, 20), strict=True)
    assert_array_equal(call(X[0].reshape(5, 8), in_num_col_dims=0), expected[0], strict=True)
    for x in (X.T, X.T.copy()):
        assert_array_equal(call(x, transpose_x=True), expected, strict=True)
    by_row = np.arange(1.0, 7)
    for shape in [(6,), (2, 3), (2, 3, 1)]:
        assert_array_equal(
            call(X.reshape(2, 3, 40), x_max=by_row.reshape(shape)).reshape(6, 20),
            call(X.T, x_max=by_row, transpose_x=True),
        )


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_any_layout_of_weight(dtype):
    w = normal(130, 100) if dtype == "float32" else fr.quantize(normal(130, 100), dtype).values
    x = normal(3, 100)
    expected = fr.fc(x, w, w_max=1).out
    wide = np.c_[w, w]
    shifted = np.frombuffer(b"." + w.tobytes(), dtype, offset=1).reshape(w.shape)
    for view in (
        np.asfortranarray(w),
        wide[:, 100:],
        np.repeat(w, 2, 1)[:, ::2],
        w.astype(w.dtype.newbyteorder()),
        shifted,
        w[::-1].copy()[::-1],
    ):
        assert_array_equal(fr.fc(x, view, w_max=1).out, expected)


def test_beta():
    addend, plain = normal(6, 20), fr.fc(X, W, BIAS).out
    out = addend.copy()
    assert fr.fc(X, W, BIAS, beta=-0.5, activation="relu", out=out).out is out
    assert_allclose(out, np.maximum(plain - addend / 2, 0), atol=1e-6)
    out[:] = np.nan
    assert_array_equal(fr.fc(X, W, BIAS, out=out).out, plain)

    codes = fr.quantize(addend, max=4).values
    expected = (fr.fc(X, CODES, w_max=MAXIMA).out * 127 / 4 + 2 * codes.astype(float)).clip(
        -127, 127
    )
    assert_allclose(
        fr.fc(X, CODES, w_max=MAXIMA, beta=2, out_max=4, out=codes.copy()).out, expected, atol=0.501
    )
    layer = fr.Linear(W)
    assert_allclose(
        layer(X, residual=codes, out_max=4), layer(X) + fr.dequantize(codes, 4), atol=1e-6
    )


def test_out_may_be_an_input():
    square = normal(40, 40)
    expected = fr.fc(square, square).out
    assert_array_equal(fr.fc(square, square, out=square).out, expected)


@pytest.mark.parametrize("weight_dtype", ["int4", "int8", "int16"])
def test_a_chain_stays_in_int8(weight_dtype):
    x, first, second = normal(50, 300), normal(200, 300) / 17, normal(30, 200) / 14
    up = fr.Linear(first, activation="relu", weight_dtype=weight_dtype)
    down = fr.Linear(second, input_max=4.5, weight_dtype=weight_dtype)
    hidden = up(x, out_dtype="int8", out_max=4.5)
    assert_array_equal(hidden, fr.quantize(up(x), max=4.5).values, strict=True)
    assert (
        relative_error(
            down(hidden), product(np.maximum(product(x, up.dequantize()), 0), down.dequantize())
        )
        < 0.02
    )
    if weight_dtype == "int8":
        codes, maxima = fr.quantize(second, axis=0)
        assert_allclose(fr.fc(hidden, codes, x_max=4.5, w_max=maxima).out, down(hidden), atol=1e-5)


@pytest.mark.parametrize(
    ("x", "w", "dtype", "words"),
    [
        (np.r_[X[1:], X[:1] * np.nan], W, "int8", "a result is NaN"),
        (X, np.r_[W[1:], W[:1] * np.inf], "float32", "weights must be finite"),
        (
            X,
            fr.asarray(np.c_[W[:, 1:], W[:, 0] * np.nan], dtype="bfloat16"),
            "float32",
            "must be finite",
        ),
    ],
)
def test_bad_values_leave_out_alone(x, w, dtype, words):
    out = np.full((6, 20), 9, dtype)
    with pytest.raises(ValueError, match=words):
        fr.fc(x, w, activation="relu", out_max=1, out=out)
    assert (out == 9).all()


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"w_max": None}, ValueError, "w is int8, so it needs w_max"),
        ({"x": CODES}, ValueError, "needs x_max"),
        ({"out_dtype": "int8"}, ValueError, "needs out_max"),
        ({"out_dtype": "int8", "out_max": -1}, ValueError, "out_max must be .* not negative"),
        (
            {"x": CODES, "x_max": 1, "w": W},
            TypeError,
            "x of int8, a weight of float32 and a result of float32",
        ),
        (
            {"x": CODES.astype("i2"), "x_max": 1},
            TypeError,
            "x of int16, a weight of int8 and a result of float32",
        ),
        ({"x": CODES.astype("u1")}, TypeError, "x of uint8, a weight of int8"),
        ({"x": [[1] * 40], "x_max": 127}, TypeError, "x of int64"),
        ({"w": CODES.astype("i4")}, TypeError, "a weight of int32"),
        ({"out_dtype": "int32"}, TypeError, "a result of int32"),
        ({"beta": 1}, ValueError, "needs out"),
        (
            {"beta": 1, "out": np.ones((6, 10)), "activation": "swish_glu"},
            ValueError,
            "no residual, gate or other addend",
        ),
        ({"w": CODES[1:], "activation": "swish_glu"}, ValueError, "even number"),
        ({"alpha": np.inf}, ValueError, "alpha must be a finite"),
        ({"alpha": "2"}, TypeError, "alpha is not a number"),
        ({"x_max": [1, 2]}, ValueError, r"x_max has shape \[2\], but x expects \[6\]"),
        ({"x_max": np.nan}, ValueError, "x_max must be finite"),
        ({"w_max": -MAXIMA}, ValueError, "w_max must be finite and not negative"),
        ({"scale_max": MAXIMA[1:]}, ValueError, r"scale_max has shape \[19\]"),
        ({"bias": 1.0}, ValueError, r"bias has shape \[\]"),
        ({"x": X[:, 1:]}, ValueError, "x has 39 features"),
        ({"x": 1.0}, ValueError, "x is a scalar"),
        ({"w": CODES[0]}, ValueError, "must be a matrix"),
        ({"in_num_col_dims": 2}, ValueError, "in_num_col_dims must be from 0 to 1"),
        ({"x": X[None], "transpose_x": True}, ValueError, r"must be a matrix \[K, M\]"),
        ({"w": torch.ones(20, 40, requires_grad=True)}, ValueError, "w requires grad"),
    ],
)
def test_errors(changes, error, words):
    with pytest.raises(error, match=words):
        fr.fc(**{"x": X, "w": CODES, "w_max": MAXIMA} | changes)


@given(
    st.data(),
    arrays.array_shapes(min_dims=0, max_dims=4, min_side=0),
    st.sampled_from(["int8", "int16"]),
)
def test_quantize_along_any_axis(data, shape, dtype):
    x = np.asarray(normal(*shape)).T
    axis = data.draw(st.sampled_from([None, *range(-x.ndim, x.ndim)]))
    others = tuple(a for a in range(x.ndim) if axis is None or a != axis % x.ndim)
    maxima, limit = (
        np.abs(x).max(others, keepdims=True, initial=0).astype(float),
        np.iinfo(dtype).max,
    )
    values, found = fr.quantize(x, dtype, axis=axis)
    assert_array_equal(found, np.float32(maxima.squeeze(others)), strict=True)
    assert_array_equal(values, np.rint(x.astype(float) * limit / maxima).astype(dtype), strict=True)
    assert_array_equal(fr.quantize(x, dtype, axis=axis, max=found).values, values)
    assert_allclose(fr.dequantize(values, found, axis=axis), values * maxima / limit, rtol=1e-7)


def test_quantize_large_and_zero():
    x = normal(3, 300_001)
    x[1] = 0
    for axis in (None, 0):
        values, maxima = fr.quantize(x, axis=axis)
        assert_array_equal(maxima, np.abs(x).max(None if axis is None else 1))
        assert np.abs(fr.dequantize(values, maxima, axis=axis) - x).max() <= maxima.max() / 253.9
    assert_array_equal(fr.quantize(x.T, axis=1).values, fr.quantize(x, axis=0).values.T)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: fr.quantize([[1, np.nan]], axis=0), ValueError, r"x\[0, 1\] is NaN"),
        (lambda: fr.quantize(np.r_[np.ones(10**5), np.inf], max=1), ValueError, "infinite"),
        (lambda: fr.quantize(X, "float16"), TypeError, "int8 or int16"),
        (lambda: fr.quantize(X, axis=2), ValueError, "out of bounds"),
        (lambda: fr.quantize(X, max=[1, 2]), ValueError, r"max has shape \[2\]"),
        (lambda: fr.quantize(X, max=-1), ValueError, "not negative"),
        (lambda: fr.dequantize(X, 1), TypeError, "int8 or int16, not float32"),
        (lambda: fr.dequantize(CODES, MAXIMA), ValueError, "a call with no axis"),
        (lambda: fr.Linear(W, weight_dtype="int4", group_size=12), ValueError, "multiple of 16"),
        (lambda: fr.Linear(W, group_size=32), ValueError, "only for int4"),
        (lambda: fr.Linear(W, input_max=np.nan), ValueError, "input_max must be"),
        (lambda: fr.Linear(W * np.inf, weight_dtype="float32"), ValueError, "must be finite"),
        (
            lambda: fr.Linear([[3.4e38]], weight_dtype="bfloat16"),
            ValueError,
            "infinity as a bfloat16",
        ),
        (lambda: fr.Linear(CODES, weight_max=1, weight_dtype="int4"), ValueError, "from -8 to 7"),
        (
            lambda: fr.Linear(CODES, weight_max=1, weight_dtype="int16"),
            TypeError,
            "packed unchanged",
        ),
    ],
)
def test_other_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    ("weight_dtype", "most"),
    [("int4", 0.6), ("int16", 2.05), ("bfloat16", 2.05), ("float32", 4.05)],
)
def test_memory_and_moving(weight_dtype, most):
    layer = fr.Linear(normal(3072, 768), weight_dtype=weight_dtype, input_max=3)
    assert (layer.weight_dtype, layer.nbytes <= most * 3072 * 768) == (weight_dtype, True)
    assert_array_equal(layer.to_device(fr.Queue("cpu"))(normal(2, 768)), layer(normal(2, 768)))
