"""The histogram functions against NumPy's and PyTorch's."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ferrule as fr
from reference import run

TYPES = ["float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64", "uint64"]
RULES = ["auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt"]

PLUGIN = """
import ferrule, numpy
for name in ("histogram", "histogram2d", "histogramdd", "histogram_bin_edges", "bincount"):
    setattr(numpy, name, getattr(ferrule, name))
"""


def test_numpys_own_suite(tmp_path):
    (tmp_path / "use_ferrule.py").write_text(PLUGIN)
    refused = ["datetime", "exotic_weights", "object_array_of_0d", "precision", "bool_conversion"]
    tests = Path(np.__file__).parent / "lib/tests"
    files = [tests / "test_histograms.py", f"{tests}/test_twodim_base.py::TestHistogram2d"]
    options = ["-p", "use_ferrule", "-p", "no:cacheprovider", "--noconftest", "-c", "/dev/null"]
    # Ferrule's functions are not NumPy's, so they do not consult __array_function__.
    chosen = " and ".join(f"not test_{name}" for name in [*refused, "dispatch"])
    output = run(
        sys.executable, "-m", "pytest", *options, "-k", chosen, *files, PYTHONPATH=tmp_path
    )
    assert int(output.rsplit(" passed", 1)[0].split()[-1]) >= 70


def numpys_edges(function, *arguments):
    """Only those that are finite and increase have to be matched."""
    with warnings.catch_warnings(action="ignore"):
        try:
            edges = function(*arguments)
        except (ValueError, OverflowError):
            assume(False)
    assume(np.isfinite(edges).all() and (edges[:-1] < edges[1:]).all())
    return edges


def typed(value, dtype):
    return value if dtype is None else np.dtype(dtype).type(abs(value) if "u" in dtype else value)


ends = st.builds(
    typed, st.floats(-120, 120) | st.integers(-120, 120), st.sampled_from([None, *TYPES])
)
ranges = st.none() | st.lists(ends, min_size=2, max_size=2).map(lambda r: sorted(r, key=float))


def samples(dtype, count=None):
    values = st.floats(0 if "u" in dtype else -120, 120)
    return st.lists(values, min_size=count or 0, max_size=count).map(
        lambda v: np.array(v).astype(dtype)
    )


@pytest.mark.parametrize("dtype", TYPES)
@given(st.data(), st.integers(1, 40) | st.integers(1, 3000), ranges)
def test_edges_bit_for_bit(dtype, data, bins, range):
    x = data.draw(samples(dtype))
    expected = numpys_edges(np.histogram_bin_edges, x, bins, range)
    assert_array_equal(fr.histogram_bin_edges(x, bins, range), expected, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
@given(st.data(), st.sampled_from(TYPES), st.integers(1, 40), ranges)
def test_edges_in_two_dimensions_bit_for_bit(dtype, data, other, bins, range):
    x, y = data.draw(samples(dtype, 3)), data.draw(samples(other, 3))
    arguments = (x, y, (bins, 1), (range, (0, 1)))
    expected = numpys_edges(lambda: np.histogram2d(*arguments)[1])
    assert_array_equal(fr.histogram2d(*arguments)[1], expected, strict=True)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "int64"])
def test_rules(rule, dtype):
    random = np.random.default_rng(0)
    for count in [
        1,
        2,
        3,
        8,
        27,
        64,
        100,
        125,
        1000,
        1024,
        4096,
        10000,
        *random.integers(4, 3000, 12),
    ]:
        x = (random.standard_t(4, count) * 70.3).astype(dtype)
        for range in (None, (-50.1, 200)):
            with warnings.catch_warnings(action="ignore"):
                expected = np.histogram_bin_edges(x, rule, range)
            assert_array_equal(fr.histogram_bin_edges(x, rule, range), expected, strict=True)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("power", [-1000, 1021])
def test_rules_at_extreme_magnitudes(rule, power):
    x = np.random.default_rng(0).normal(size=500).clip(-3, 3) * 2
    assert_array_equal(fr.histogram(x * 2.0**power, rule)[0], fr.histogram(x, rule)[0])


@pytest.mark.parametrize("weights", [None, "float32", "int8", "complex64"])
def test_density(weights):
    random = np.random.default_rng(1)
    x = random.normal(size=(500, 2))
    weights = weights and (random.integers(1, 9, 500) * (1 + 2j if "c" in weights else 1)).astype(
        weights
    )
    wide = None if weights is None else weights.astype(np.result_type(weights, float))
    for bins in (7, [-1, 0, 0.5, 3]):
        expected = np.histogram(x[:, 0], bins, density=True, weights=wide)[0]
        assert_allclose(
            fr.histogram(x[:, 0], bins, density=True, weights=weights)[0], expected, 1e-14
        )
    if not np.iscomplexobj(weights):
        arguments = (x, [4, [-1, 0, 0.5, 3]], None, True, weights)
        assert_allclose(fr.histogramdd(*arguments)[0], np.histogramdd(*arguments)[0], 1e-14)


@pytest.mark.parametrize("limits", [(), (-1, 1), (0.25, 2)])
def test_histc_agrees_with_pytorch_away_from_edges(limits):
    x = torch.randn(30, 40, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.equal(fr.histc(x, 17, *limits), torch.histc(x, 17, *limits).long())
