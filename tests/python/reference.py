"""float64 references, and helpers that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.special import expit, ndtr

ROOT = Path(__file__).parents[2]


def swish_glu(v, alpha):
    gate, value = np.split(v, 2, axis=-1)
    return gate * expit(gate) * value


# name: (Paddle's number, default alpha, value)
ACTIVATIONS = {
    None: (0, None, lambda v, a: v),
    "relu": (1, None, lambda v, a: np.maximum(v, 0)),
    "sigmoid": (2, None, lambda v, a: expit(v)),
    "tanh": (3, None, lambda v, a: np.tanh(v)),
    "gelu": (4, None, lambda v, a: v * ndtr(v)),
    "leaky_relu": (5, 0.01, lambda v, a: np.where(v < 0, a * v, v)),
    "elu": (6, 1.0, lambda v, a: np.where(v < 0, a * np.expm1(v), v)),
    "exp": (12, None, lambda v, a: np.exp(v)),
    "hard_swish": (14, None, lambda v, a: v * np.clip(v + 3, 0, 6) / 6),
    "hard_sigmoid": (15, 0.2, lambda v, a: np.clip(a * v + 0.5, 0, 1)),
    "swish": (16, None, lambda v, a: v * expit(v)),
    "relu6": (17, None, lambda v, a: np.clip(v, 0, 6)),
    "gelu_tanh": (
        18,
        None,
        lambda v, a: v / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (v + 0.044715 * v**3))),
    ),
    "quick_gelu": (19, None, lambda v, a: v * expit(1.702 * v)),
    "mish": (22, None, lambda v, a: v * np.tanh(np.logaddexp(0, v))),
    "swish_glu": (23, None, swish_glu),
}


def activate(name, v, alpha=None):
    _, default, function = ACTIVATIONS[name]
    with np.errstate(all="ignore"):
        return function(np.asarray(v, np.float64), default if alpha is None else alpha)


def product(x, w):
    return np.asarray(x, np.float64) @ np.asarray(w, np.float64).T


def relative_error(got, truth, axis=None):
    return np.linalg.norm(got - truth, axis=axis) / np.linalg.norm(truth, axis=axis)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def exact_cells(x, edges):
    """Each sample's bin, by comparison in long double, which holds every value of every type.

    -1 is below the edges, len(edges) - 1 is above them, and len(edges) is NaN.
    """
    with np.errstate(invalid="ignore"):  # signalling NaN
        x, edges = np.asarray(x).astype(np.longdouble), np.asarray(edges).astype(np.longdouble)
    bins = np.searchsorted(edges, x, "right") - 1 - (x == edges[-1])
    return np.where(np.isnan(x), len(edges), bins)


def exact_histogram(columns, edges, weights=None, flow=False):
    cells = [exact_cells(np.ravel(x), e) + flow for x, e in zip(columns, edges, strict=True)]
    shape = [len(e) - 1 + 2 * flow for e in edges]
    keep = np.all([(c >= 0) & (c < n) for c, n in zip(cells, shape, strict=True)], axis=0)
    weights = np.ones(len(keep), np.int64) if weights is None else np.ravel(weights)
    sums = np.zeros(shape, np.result_type(weights, np.int64))
    np.add.at(sums, tuple(c[keep] for c in cells), weights[keep])
    return sums


def run(*command, succeeds=True, **environment):
    """Runs a program, with `environment` added; None removes a variable. Returns all it printed."""
    variables = {name: str(v) for name, v in (os.environ | environment).items() if v is not None}
    done = subprocess.run(
        list(map(str, command)),
        env=variables,
        cwd=ROOT,
        text=True,
        capture_output=True,
        timeout=280,
    )
    output = done.stdout + done.stderr
    assert done.returncode >= 0, output
    assert (done.returncode == 0) == succeeds, output
    return output.strip()


def run_python(code, **options):
    return run(sys.executable, "-c", f"import ferrule as fr, numpy as np\n{code}", **options)
