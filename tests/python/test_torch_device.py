"""PyTorch's ferrule device. Registering it changes a process for good, so each test has its own."""

import ast
import sys

import pytest

from reference import run, run_python


def test_the_cases(toy):
    run(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "tests/python/torch_device_cases.py",
        FERRULE_PLUGINS=toy,
    )


@pytest.mark.parametrize(
    ("place", "options"),
    [
        ("cpu", ["--samples=3", "--also", "gradients", "in-place", "out"]),
        ("opencl", ["--samples=2", "--every=12"]),
    ],
)
def test_pytorchs_own_samples(place, options):
    output = run(sys.executable, "tests/python/operator_samples.py", place, *options)
    (counts,) = [ast.literal_eval(line) for line in output.splitlines() if line.startswith("{")]
    assert counts["native"] >= (400 if place == "cpu" else 25)
    assert counts.get("refused", 0) <= 4  # sparse layouts and complex32


def test_every_sample_of_the_histograms():
    names = "histc", "histogram", "histogramdd", "bincount"
    for place in ("cpu", "opencl"):
        output = run(
            sys.executable,
            "tests/python/operator_samples.py",
            place,
            "--also=out",
            "--only",
            *names,
        )
        assert "{'native': 4}" in output


def test_importing_leaves_the_slot_free_and_a_taken_one_is_an_error():
    code = (
        "import torch, ferrule.torch\n"
        "torch.utils.rename_privateuse1_backend('other'); ferrule.torch.register()"
    )
    assert "and 'other' has it" in run_python(code, succeeds=False)


def test_exit_with_a_graph_and_work_in_flight():
    code = (
        "import torch, ferrule.torch\n"
        "x = torch.ones(300, 300, device=ferrule.torch.device('opencl'), requires_grad=True)\n"
        "y = (x @ x).sum(); y.backward(retain_graph=True); x.cycle = y"
    )
    run_python(code)
