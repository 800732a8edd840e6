"""An Array as a Python object: text, buffers, numbers, errors, and other libraries' code."""

import operator
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ferrule as fr
from layouts import DTYPES
from reference import run_python


def test_repr(device):
    where = "" if device == "cpu" else f", device='{fr.Device(device)}'"
    x = fr.asarray([[1.5, 2], [3, 4]], dtype="bfloat16", device=device)
    assert repr(x) == f"Array([[1.5, 2. ],\n       [3. , 4. ]], dtype=bfloat16{where})"
    assert (str(x[0]), f"{x[0, 0]:.2f}", f"{x[1, 1]}") == ("[1.5, 2. ]", "1.50", "4.")
    huge = fr.broadcast_to(fr.arange(10**4, device=device), (10**9, 10**4))
    assert repr(huge).endswith(
        f"..., 9997, 9998, 9999]], shape=(1000000000, 10000), dtype=int64{where})"
    )
    assert repr(fr.zeros((0, 3), device=device)) == f"Array([], shape=(0, 3), dtype=float64{where})"


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_buffer_protocol(dtype):
    x = fr.zeros((3, 4), dtype=dtype)
    view = np.asarray(memoryview(x.T[::2]))
    view[...] = 1
    assert (view.dtype.name, int(fr.count_nonzero(x))) == (dtype, 6)
    assert bytes(memoryview(x[0, 0])) == np.ones((), dtype).tobytes()
    with pytest.raises(BufferError, match="not contiguous"):
        np.frombuffer(x.T, dtype)


def test_arrays_that_have_no_buffer():
    for x, words in [
        (fr.ones(2, dtype="bfloat16"), "bfloat16"),
        (fr.ones(2, device="opencl"), "not on the CPU"),
    ]:
        with pytest.raises(BufferError, match=words):
            memoryview(x)
    assert memoryview(fr.asarray(b"ab")).readonly


def test_numbers(device):
    def scalar(value, dtype=None):
        return fr.asarray(value, dtype=dtype, device=device)

    assert int(scalar(2**64 - 1, "uint64")) == 2**64 - 1
    assert operator.index(scalar(-(2**63) + 1)) == -(2**63) + 1
    assert (float(scalar(True)), complex(scalar(1 + 2j)), int(scalar(-2.7))) == (1.0, 1 + 2j, -2)
    assert [bool(scalar(v)) for v in (0, np.nan, 1j)] == [False, True, True]


def test_other_operands():
    x = fr.asarray([1, 2], dtype="int8")
    for result in (np.int64(2) * x, np.array([2, 2], "i1") * x, x * 2, fr.multiply(2, x)):
        assert result.dtype == fr.int8
        assert_array_equal(result, [2, 4])
    assert_array_equal(x + [0.5, 1], [1.5, 3])  # noqa: RUF005
    assert_array_equal(fr.flip(np.array([1, 2], ">i4")), [2, 1])
    assert (x == None) is False  # noqa: E711
    assert x.__array_namespace__(api_version="2025.12") is fr


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("x + x.T", ValueError, "add: the shapes [2, 3] and [3, 2] do not broadcast"),
        ("x + 300", OverflowError, "add: 300 is out of the range of int8"),
        ("x += 0.5", TypeError, "is float64, which cannot be written to an array of int8"),
        ("x[0] += x", ValueError, "has shape [2, 3], which does not broadcast to [3]"),
        ("x + fr.ones(3, device='opencl')", ValueError, "x1 is on cpu, but x2 is on opencl:0"),
        ("x + 'a'", TypeError, "unsupported operand"),
        ("-(x > 0)", TypeError, "negative is not defined for bool"),
        ("x * 1j < 2", TypeError, "less is not defined for complex128"),
        ("x[2]", IndexError, "index 2 is out of range for axis 0, of length 2"),
        ("x[:, [0, -4]] = 7", IndexError, "index -4 is out of range for axis 1, of length 3"),
        ("x[fr.asarray([2**64 - 1], dtype='uint64')]", IndexError, "out of range"),
        ("x[0, 0, 0]", IndexError, "indexes 3 axes, but the array has 2"),
        ("x[..., ...]", IndexError, "only one ellipsis"),
        ("x[0.5]", IndexError, "must be integers, not float64"),
        ("x['a']", IndexError, "an index must be an integer"),
        ("x[x.T > 0]", IndexError, "a mask has shape [3, 2]"),
        ("x[[0, 1], [0, 1, 2]]", IndexError, "do not broadcast"),
        ("x[0] = 128", OverflowError, "out of the range of int8"),
        ("x[0] = x", ValueError, "does not broadcast"),
        ("fr.broadcast_to(x, (2, 2, 3))[...] = 0", ValueError, "its elements overlap"),
        ("fr.asarray(b'ab')[0] = 0", ValueError, "read-only"),
        ("del x[0]", TypeError, "cannot be deleted"),
        ("bool(x)", ValueError, "use any or all"),
        ("float(x)", TypeError, "no axes"),
        ("fr.sum(x, axis=2)", np.exceptions.AxisError, "sum: axis 2 is out of range"),
        ("fr.sum(x, axis=(0, -2))", ValueError, "named twice"),
        ("fr.max(x[:0])", ValueError, "no elements"),
        ("fr.reshape(x, (4, -1))", ValueError, "cannot take the shape [4, -1]"),
        ("fr.reshape(x.T, -1, copy=False)", ValueError, "needs a copy"),
        ("fr.concat([x, x.T])", ValueError, "array 1 has shape [3, 2]"),
        ("fr.stack([])", ValueError, "at least one"),
        ("x @ x", ValueError, "no axis to sum over"),
        ("fr.repeat(x, -1)", ValueError, "-1 times"),
        ("fr.repeat(x, fr.full(2, 2**62), axis=0)", ValueError, "too large"),
        ("fr.tile(x, (2**40, 2**40))", ValueError, "too large"),
        ("fr.ones((2**40, 2**40))", ValueError, "too large"),
        ("fr.ones((1,) * 65)", ValueError, "at most 64 axes"),
        ("fr.arange(0, 1, 0)", ValueError, "must not be zero"),
        ("fr.arange(300, dtype='int8')", OverflowError, "299 is out of the range"),
        ("fr.softmax(x)", TypeError, "must hold real floats"),
        ("fr.layer_norm(x * 1.0, fr.ones(2))", ValueError, "weight has shape [2], but x has 3"),
    ],
)
def test_bad_input_changes_nothing(code, error, words):
    x = fr.ones((2, 3), dtype="int8")
    with pytest.raises(error, match=re.escape(words)):
        exec(code, {"x": x, "fr": fr})
    assert_array_equal(x, np.ones((2, 3)))


CLIENTS = """
import scipy.special, scipy.stats, sklearn
from sklearn.metrics import r2_score
from sklearn.preprocessing import MinMaxScaler
sklearn.set_config(array_api_dispatch=True)

def results(x):
    described = scipy.stats.describe(x)
    return [
        scipy.stats.zscore(x, axis=1), scipy.special.logsumexp(x, axis=0), *described.minmax,
        *described[2:], MinMaxScaler().fit(x).transform(2 * x),
        r2_score(x, x + 0.1 * x * x, multioutput="raw_values"),
    ], [int(described.nobs), r2_score(x[:, 0], 0.9 * x[:, 0])]

for dtype in ("float64", "float32"):
    x = np.random.default_rng(0).standard_normal((50, 7)).astype(dtype)
    (arrays, numbers), expected = results(fr.asarray(x, device=device)), results(x)
    np.testing.assert_allclose(numbers, expected[1], rtol=1e-5)
    for ours, theirs in zip(arrays, expected[0], strict=True):
        assert ours.device == fr.Device(device)
        np.testing.assert_allclose(fr.asnumpy(ours), theirs, atol=50 * np.finfo(dtype).eps)
"""


def test_scipy_and_scikit_learn(device):
    run_python(f"device = {device!r}\n{CLIENTS}", SCIPY_ARRAY_API=1, FERRULE_FALLBACK="error")
