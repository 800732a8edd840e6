"""The opencl device, on PoCL and under Oclgrind."""

import json
import sys
import warnings

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import ferrule as fr
from reference import normal, run, run_python

HISTOGRAM = "print(fr.asnumpy(fr.histc(fr.asarray(np.float32([1, 2]), device='opencl'), 2, 0, 3)))"
# PoCL's optimiser takes minutes over kernels with barriers.
QUICKLY = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"}


def placed(values, **options):
    return fr.asarray(values, device="opencl", **options)


def fallbacks_in(output):
    return {
        check["name"]
        for device in json.loads(output)["devices"]
        for check in device["checks"]
        if check["fallbacks"]
    }


def test_two_devices_pass_natively(ferrule):
    output = ferrule("check", "--json", POCL_DEVICES="pthread pthread", FERRULE_FALLBACK="error")
    assert [found["device"] for found in json.loads(output)["devices"]][:3] == [
        "cpu",
        "opencl:0",
        "opencl:1",
    ]
    code = (
        "x = fr.asarray([1, 2], device='opencl:1'); y = x.to_device('opencl:0')\n"
        "print(fr.asnumpy(y)); fr.bincount(x, y)"
    )
    output = run_python(code, succeeds=False, POCL_DEVICES="pthread pthread")
    assert output.startswith("[1 2]")
    assert "on opencl:1, but weights is on opencl:0" in output


def test_the_plans_for_gpus_pass(ferrule):
    assert not fallbacks_in(
        ferrule("check", "opencl", "--json", FERRULE_OPENCL_AS="gpu", **QUICKLY)
    )


def test_a_device_without_doubles_falls_back_only_for_them(ferrule):
    output = ferrule(
        "check", "opencl", "--json", "--only=[cdh]*", FERRULE_OPENCL_AS="minimal", **QUICKLY
    )
    assert fallbacks_in(output) == {
        "copy.casts",
        "dequantize.int8",
        "dequantize.int16",
        "histogram.weights",
        "histogram.state",
        "histogram.int_state",
    }


# Oclgrind lacks the instruction that its own optimiser makes of an integer's magnitude.
@pytest.mark.parametrize(("checks", "options"), [("[!mri]*", ""), ("[mri]*", "-cl-opt-disable")])
def test_the_kernels_are_clean_under_oclgrind(c_build, checks, options):
    oclgrind = [
        "oclgrind",
        "--data-races",
        "--uniform-writes",
        "--check-api",
        "--max-wgsize",
        16,
        "--num-threads",
        2,
        "--build-options",
        options,
    ]
    output = run(
        *oclgrind, c_build / "ferrule/cli/ferrule", "check", "opencl", "--json", "--only", checks
    )
    # Whatever Oclgrind reports would follow the JSON.
    assert not fallbacks_in(output)


@pytest.mark.parametrize("name", ["accuracy", "combinations", "histogram_exactness"])
def test_every_case_passes_natively(name):
    run(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--device=opencl",
        f"tests/python/test_{name}.py",
        FERRULE_FALLBACK="error",
    )


def assert_same(got, expected):
    for own, theirs in zip(got, expected, strict=True):
        if isinstance(theirs, list):
            assert_same(own, theirs)
        else:
            assert own.device == fr.Device("opencl")
            np.testing.assert_allclose(fr.asnumpy(own), theirs, rtol=1e-12, strict=True)


def test_the_histogram_family():
    x, weights = normal(50, 40, 3), normal(50, 40, 3) + 1j * normal(50, 40, 3, seed=1)
    many = normal(4_500_000, 2)  # more than one launch holds the cells of
    for function, arrays, options in [
        (fr.histogram, {"a": x, "weights": weights}, {"bins": 3, "axis": (0, 2)}),
        (fr.histogram, {"a": x}, {"bins": [-np.inf, 0, 1, 1, 2], "axis": -1}),
        (fr.histogram, {"a": x}, {"density": True}),
        (fr.histogramdd, {"sample": x, "weights": x[..., 0] > 0}, {"bins": (4, 1, 30)}),
        (fr.histogramdd, {"sample": many}, {"bins": 200}),
        (fr.histogram2d, {"x": x[0, :, 0], "y": (9 * x[1, :, 1]).astype(np.int8)}, {}),
    ]:
        on_device = {name: placed(array) for name, array in arrays.items()}
        assert_same(function(**on_device, **options), function(**arrays, **options))


@pytest.mark.parametrize(
    "rule", ["auto", "fd", "sqrt", "sturges", "rice", "scott", "doane", "stone"]
)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_named_rules(rule, dtype):
    before = fr.fallbacks()
    for x, limits in [
        (100 * normal(3001), None),
        (100 * normal(2000), (-50, 1e3)),
        (np.ones(9), None),
        ([1, 2], (5, 6)),
    ]:
        x = np.asarray(x).astype(dtype)
        with warnings.catch_warnings(action="ignore", category=fr.FallbackWarning):
            assert_same(fr.histogram(placed(x), rule, limits), fr.histogram(x, rule, limits))
    assert (fr.fallbacks() != before) == (rule in ("scott", "doane", "stone"))


def test_a_histogram_and_an_observer_on_the_device():
    x = np.r_[normal(999), np.nan]
    ours, theirs = fr.Histogram(9, (-2, 2), device="opencl"), fr.Histogram(9, (-2, 2))
    for _ in range(2):
        ours.fill(placed(x), weights=2)
        theirs.fill(x, weights=2)
    assert_array_equal((ours + ours).variances(flow=True), (theirs + theirs).variances(flow=True))
    assert (ours.nan_count, ours.quantile(0.3)) == (2, theirs.quantile(0.3))
    observer = fr.Observer(device="opencl")
    for scale in (1, 9):
        observer.update(placed(scale * x[:-1]))
    assert observer.max("absmax") == np.float32(9 * np.abs(x[:-1]).max())


def test_the_tuned_kernels_for_gpus():
    cases = "tests/python/gpu_cases.py", "-k", "not float16 and not int16 and not int64"
    run(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--gpu=opencl",
        *cases,
        FERRULE_OPENCL_AS="gpu",
        **QUICKLY,
    )


def test_dlpack():
    x = placed(normal(3, 4))
    assert x.__dlpack_device__() == (4, 0)
    for version in (None, (1, 0)):
        shared = fr.from_dlpack(x.__dlpack__(max_version=version))
        fr.Linear(np.eye(4), weight_dtype="float32", device="opencl")(
            placed(np.full((3, 4), len(str(version)), "f4")), out=shared
        )
        assert_array_equal(np.from_dlpack(x, device="cpu"), np.full((3, 4), len(str(version))))
    assert torch.equal(
        torch.from_dlpack(x.__dlpack__(dl_device=(1, 0))), torch.tensor(fr.asnumpy(x))
    )
    assert fr.from_dlpack(placed([]).__dlpack__()).shape == (0,)
    assert fr.from_dlpack(torch.ones(2), device="opencl").device == x.device
    with pytest.raises(ValueError, match="stream must be None"):
        x.__dlpack__(stream=5)


def test_a_million_exchanges_leak_nothing():
    output = run_python(
        "import torch\n"
        "def kb(): return int(open('/proc/self/status').read().split('VmRSS:')[1].split()[0])\n"
        "a, t, d = np.ones(4), torch.ones(4), fr.asarray(np.ones(4), device='opencl')\n"
        "def exchange(rounds):\n"
        "    for _ in range(rounds):\n"
        "        np.from_dlpack(fr.from_dlpack(a)); torch.from_dlpack(fr.from_dlpack(t))\n"
        "        fr.from_dlpack(d.__dlpack__(stream=-1))\n"
        "exchange(5000); start = kb(); exchange(200_000); print(kb() - start)"
    )
    assert int(output) < 1000


def test_out_of_memory_is_an_error_after_which_work_goes_on():
    output = run_python(
        "piece, held = np.broadcast_to(np.uint8(1), 50 << 20), []\n"
        "for _ in range(2):\n"
        "    try:\n"
        "        while len(held) < 99: held.append(fr.asarray(piece, device='opencl'))\n"
        "    except MemoryError as error: print(10 < len(held) < 21, error)\n"
        f"    held.clear()\n{HISTOGRAM}",
        POCL_MEMORY_LIMIT=1,
    )
    assert output.count("True out of device memory") == 2
    assert output.endswith("[1 1]")


@pytest.mark.parametrize("trouble", ["library", "platform", "build"])
def test_trouble_gives_its_reason_and_spares_the_cpu(trouble, tmp_path):
    (tmp_path / "libOpenCL.so.1").touch()
    variables, words = {
        "library": ({"LD_LIBRARY_PATH": tmp_path}, "libOpenCL.so.1"),
        "platform": ({"OCL_ICD_VENDORS": tmp_path}, "no OpenCL platform is installed"),
        "build": (
            {"POCL_EXTRA_BUILD_FLAGS": "-Dgpu_binning=1"},
            "histogram kernels failed to build",
        ),
    }[trouble]
    output = run_python(
        f"print(fr.devices()[0])\ntry: {HISTOGRAM}\n"
        "except fr.DeviceError as error: print(error)\nprint('sum', fr.Linear([[2.0]])([3.0]))",
        FERRULE_CACHE_DIR="",
        **variables,
    )
    assert output.startswith("cpu\n")
    assert words in output
    assert "sum [6.]" in output


def test_cpu_work_loads_no_opencl():
    code = (
        "fr.Linear([[1.0]])([1.0]); fr.Device('cpu')\n"
        "print('OpenCL' in open('/proc/self/maps').read())"
    )
    assert run_python(code) == "False"


def test_a_forked_child_gets_an_error_and_not_a_hang():
    output = run_python(
        f"import os\n{HISTOGRAM}\nx = fr.asarray([1], device='opencl')\n"
        "if os.fork() == 0:\n"
        "    try: fr.asnumpy(x)\n"
        "    except fr.DeviceError as error: print(error)\n"
        "else: os.wait()"
    )
    assert "'spawn'" in output


def test_exit_with_work_in_flight():
    code = "x = fr.asarray(np.ones((999, 999)), device='opencl'); y = fr.Linear(x)(x)"
    assert run_python(code) == ""


def test_a_second_process_does_not_compile_and_trusts_only_a_sound_cache(tmp_path):
    folder = tmp_path / "made" / "cache"

    def compiles():
        before = {
            (file.name, file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.glob("*")
        }
        assert run_python(HISTOGRAM, FERRULE_CACHE_DIR=folder) == "[1 1]"
        return before != {
            (file.name, file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.glob("*")
        }

    assert compiles()
    assert not compiles()
    # With no way left to compile, only the cache can serve.
    broken = {"FERRULE_CACHE_DIR": folder, "POCL_EXTRA_BUILD_FLAGS": "-Dgpu_binning=1"}
    assert run_python(HISTOGRAM, **broken) == "[1 1]"
    (file,) = folder.iterdir()
    whole = file.read_bytes()
    for damaged in (
        whole[:100],
        whole[:500] + bytes([whole[500] ^ 1]) + whole[501:],
        whole[:-9] + b"other key",
    ):
        file.write_bytes(damaged)
        assert compiles()
    file.chmod(0o666)
    assert compiles()
    folder.chmod(0o777)
    assert "failed to build" in run_python(HISTOGRAM, succeeds=False, **broken)
