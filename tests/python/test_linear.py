"""What a layer accepts, returns and refuses."""

import array
import copy
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import ferrule as fr
from reference import ACTIVATIONS, activate, normal

M, K, N = 6, 99, 99
W, BIAS, X = normal(N, K), normal(N), normal(M, K)
LAYER = fr.Linear(W, BIAS)
Y = LAYER(X)


def unaligned(a):
    memory = np.empty(a.nbytes + 1, np.uint8)
    moved = memory[1:].view(a.dtype).reshape(a.shape)
    moved[...] = a
    return moved


def field_of_records(a):
    records = np.zeros(a.shape, [("flag", "u1"), ("value", a.dtype)])
    records["value"] = a
    return records["value"]


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


WRITABLE = {
    "plain": np.copy,
    "fortran": lambda a: np.array(a, order="F"),
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "every other": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "big-endian": lambda a: a.astype(">f4"),
    "unaligned": unaligned,
    "records": field_of_records,
    "ferrule": lambda a: fr.asarray(a, copy=True),
    "torch": torch.tensor,
    "memoryview": lambda a: memoryview(a.copy()),
}
READABLE = WRITABLE | {
    "read-only": read_only,
    "float64": lambda a: a.astype(np.float64),
    "list": np.ndarray.tolist,
    "pandas": lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
    "unmasked": np.ma.array,
    "lazily negated": lambda a: torch.complex(torch.tensor(a), torch.tensor(-a)).conj().imag,
}


@pytest.mark.parametrize("form", READABLE)
def test_any_form_of_any_argument_gives_the_same_bits(form):
    change = READABLE[form]
    np.testing.assert_array_equal(fr.asnumpy(LAYER(change(X))), Y)
    np.testing.assert_array_equal(fr.Linear(change(W), change(BIAS))(X), Y)
    np.testing.assert_array_equal(LAYER(X, residual=change(X)), Y + X)


@pytest.mark.parametrize("form", WRITABLE)
def test_out_may_have_any_layout(form):
    out = WRITABLE[form](np.full((M, N), np.nan, np.float32))
    assert LAYER(X, out=out) is out
    np.testing.assert_array_equal(fr.asnumpy(out), Y)


def test_same_kind_out():
    assert type(LAYER(X.tolist())) is type(LAYER(pd.DataFrame(X))) is np.ndarray
    assert type(LAYER(fr.asarray(X))) is fr.Array
    assert type(LAYER(torch.tensor(X))) is torch.Tensor
    assert type(fr.Linear(torch.nn.Linear(3, 2).weight).dequantize()) is torch.Tensor
    np.testing.assert_array_equal(LAYER(pa.array(X[0])), Y[0])
    np.testing.assert_array_equal(LAYER(array.array("f", X[0])), Y[0])
    assert Y.flags.writeable
    assert Y.flags.c_contiguous


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_input_is_not_copied(convert):
    x = convert(normal(20_000, K))
    layer = fr.Linear(W[:1])
    tracemalloc.start()
    layer(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_leading_axes_are_kept():
    x = normal(4, 5, 6, K)
    y = LAYER(x.reshape(-1, K)).reshape(4, 5, 6, N)
    np.testing.assert_array_equal(LAYER(x[::2, 1:, :3]), y[::2, 1:, :3])
    np.testing.assert_array_equal(LAYER(x.transpose(2, 0, 1, 3)), y.transpose(2, 0, 1, 3))
    np.testing.assert_array_equal(LAYER(np.broadcast_to(X[0], (3, K))), [Y[0]] * 3)
    assert LAYER(x[:, :0]).shape == (4, 0, 6, N)
    assert LAYER(torch.empty(0, K)).shape == (0, N)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_float_types_are_computed_as_float32(dtype):
    x = torch.tensor(X).to(dtype)
    expected = LAYER(x.float())
    assert torch.equal(LAYER(x), expected.to(dtype))
    assert torch.equal(LAYER(x, out_dtype="float32"), expected)
    assert torch.equal(LAYER(x.float(), out_dtype=dtype), expected.to(dtype))
    assert LAYER(x).dtype == dtype


def test_plain_integers_are_values():
    y = fr.Linear([[100, 100]], [1])([120, 120])
    assert y.dtype == np.float32
    np.testing.assert_allclose(y, [24001], rtol=1e-6)


def test_the_residual_comes_before_the_activation():
    y = fr.Linear(W, BIAS, activation="tanh")(X, residual=X)
    np.testing.assert_allclose(y, activate("tanh", Y + X), atol=2e-6)


def test_out_may_overlap_the_inputs():
    x = normal(300, K)
    y = LAYER(x)
    same = x.copy()
    np.testing.assert_array_equal(LAYER(same, residual=same, out=same), y + x)
    same = x.copy()
    np.testing.assert_array_equal(LAYER(x, residual=same, out=same), y + x)
    same = x.copy()
    np.testing.assert_array_equal(LAYER(same[::-1], out=same), y[::-1])
    same = x.copy()
    np.testing.assert_array_equal(LAYER(x[1:], residual=same[:-1], out=same[1:]), y[1:] + x[:-1])


def test_weight_max():
    codes = np.random.default_rng(0).integers(-128, 128, (5, 9), np.int8)
    maxima = np.float32([127, 254, 0, 1, 127])
    for given in (maxima, maxima[:, None], maxima.tolist()):
        weight = fr.Linear(codes, weight_max=given).dequantize()
        np.testing.assert_allclose(weight, codes * (maxima[:, None] / 127), rtol=2e-7)
    clamped = fr.Linear([[1.4, -500.0, 1e38]], weight_max=127).dequantize()
    np.testing.assert_array_equal(clamped, [[1, -127, 127]])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_by_number(name):
    assert fr.Linear(W[1:], activation=ACTIVATIONS[name][0]).activation == name


def test_description():
    layer = fr.Linear(W[1:], activation="swish_glu", device="cpu", weight_dtype=fr.int8)
    assert (layer.in_features, layer.out_features, layer.weight_dtype) == (K, N // 2, "int8")
    assert repr(layer) == "<ferrule.Linear 99 -> 49, int8, swish_glu, on cpu>"
    assert fr.Linear(W, activation="silu").activation == "swish"
    assert copy.deepcopy(layer) is layer
    assert 768 * 3072 <= fr.Linear(normal(3072, 768)).nbytes <= 1.05 * 768 * 3072


def test_a_layer_keeps_nothing_of_its_arguments():
    weight, x = W.copy(), X.copy()
    layer = fr.Linear(weight, BIAS)
    weight[:] = 0
    y = layer(x)
    references = weakref.ref(weight), weakref.ref(x)
    del weight, x, layer
    assert [reference() for reference in references] == [None, None]
    np.testing.assert_array_equal(y, Y)


def test_moving_to_a_queue():
    queue = fr.Queue("cpu")
    moved = LAYER.to_device(queue)
    assert moved.device.queue is queue
    np.testing.assert_array_equal(moved(X), Y)
    assert LAYER(fr.asarray(X, device=queue)).device.queue is queue
    assert moved(fr.asarray(X)).device.queue is fr.Device("cpu").queue


def test_gradients_are_never_silently_lost():
    x = torch.tensor(X, requires_grad=True)
    with pytest.raises(ValueError, match=r"x requires grad.*no_grad"):
        LAYER(x)
    with torch.no_grad():
        np.testing.assert_array_equal(LAYER(x), Y)
    saved = torch.ones(M, N)
    loss = (x * saved).sum()
    LAYER(X, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def spoiled(value):
    weight = W.astype(np.float64)
    weight[3, 5] = value
    return weight


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"weight": W[0]}, ValueError, r"must be a matrix \[out, in\], but it has shape \[99\]"),
        ({"weight": spoiled(np.nan)}, ValueError, r"weight\[3, 5\] is NaN"),
        ({"weight": spoiled(1e300)}, ValueError, r"weight\[3, 5\] is infinite as a float32"),
        ({"weight": W + 1j}, TypeError, "weight must be real, not complex64"),
        ({"weight": W.astype(np.int8)}, ValueError, "int8, so it needs weight_max"),
        ({"weight": None}, TypeError, "weight must be an array or numbers, not NoneType"),
        ({"weight": [[1], [1, 2]]}, ValueError, "weight cannot be read as an array"),
        ({"weight": [["a"]]}, TypeError, "weight reads as NumPy dtype <U1"),
        ({"weight": np.broadcast_to(1.0, (1, 2**31))}, ValueError, r"longer than 2\^30"),
        ({"weight": np.broadcast_to(1.0, (2**29, 2**30))}, MemoryError, "quantised weight"),
        ({"weight": W[:3], "activation": "swish_glu"}, ValueError, "even number"),
        ({"bias": BIAS[:3]}, ValueError, r"bias has shape \[3\], but the weight \[99, 99\]"),
        ({"weight_max": [1, 2]}, ValueError, r"weight_max has shape \[2\]"),
        ({"weight_max": -1}, ValueError, "weight_max must be finite and not negative"),
        ({"weight_dtype": "uint8"}, ValueError, "weight_dtype must be one of .*, not 'uint8'"),
        ({"weight_dtype": "int7"}, ValueError, "weight_dtype must be .*'int7'"),
        ({"activation": "GELU"}, ValueError, "unknown activation 'GELU'; .* gelu,"),
        ({"activation": 7}, ValueError, "unknown activation number 7"),
        ({"activation": 2**32 + 1}, ValueError, "unknown activation number 4294967297"),
        ({"activation": True}, TypeError, "activation must be a name"),
        ({"activation": "relu", "activation_alpha": 1}, ValueError, "'relu' has no parameter"),
        ({"activation": "elu", "activation_alpha": np.nan}, ValueError, "must be a finite"),
        ({"activation": "elu", "activation_alpha": "1"}, TypeError, "activation_alpha"),
        ({"device": "gpu"}, ValueError, "unknown device type 'gpu'"),
    ],
)
def test_bad_layers(arguments, error, words):
    with pytest.raises(error, match=words):
        fr.Linear(**{"weight": W} | arguments)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"x": X[:, :5]}, ValueError, r"x has 5 features .* the weight \[99, 99\] expects 99"),
        ({"x": 1.0}, ValueError, "x is a scalar"),
        ({"x": X + 1j}, TypeError, "x must be real"),
        ({"x": X.astype(np.int8)}, ValueError, "x is int8, which holds quantised codes"),
        ({"x": "text"}, TypeError, "x must be an array or numbers, not str"),
        ({"x": X.astype(object)}, TypeError, "x reads as NumPy dtype object"),
        ({"x": np.ma.masked_less(X, 0)}, ValueError, "x has masked entries"),
        ({"x": torch.tensor(X).to_sparse()}, BufferError, "x cannot be read from PyTorch"),
        ({"x": torch.empty(M, K, device="meta")}, BufferError, "x cannot be read from PyTorch"),
        ({"residual": Y[:1]}, ValueError, r"residual has shape \[1, 99\], but the result"),
        ({"out_dtype": "int32", "out": None}, TypeError, "result of int32 .* must be a float type"),
        ({"out_dtype": "bfloat16", "out": None}, TypeError, "which NumPy lacks"),
        ({"out_dtype": "float16"}, TypeError, "out_dtype is float16, but out is float32"),
        ({"out": Y[:2].copy()}, ValueError, r"out has shape \[2, 99\]"),
        ({"out": read_only(Y)}, ValueError, "out is read-only"),
        ({"out": Y.astype(int)}, TypeError, "result of int64 .* must be a float type"),
        ({"out": Y.tolist()}, ValueError, "out cannot be used without a copy"),
        ({"out": torch.zeros(N).expand(M, N)}, ValueError, "its elements overlap"),
    ],
)
def test_bad_calls_write_nothing(arguments, error, words):
    out = np.zeros((M, N), np.float32)
    with pytest.raises(error, match=words):
        LAYER(**{"x": X, "out": out} | arguments)
    assert not out.any()


def test_a_gated_layer_takes_no_residual():
    with pytest.raises(ValueError, match="swish_glu takes no residual"):
        fr.Linear(W[1:], activation="swish_glu")(X, residual=Y[:, :49])
