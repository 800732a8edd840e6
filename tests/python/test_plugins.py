"""Loading plug-ins, fallback, and the conformance suite."""

import copy
import json
import pickle
import shutil
import sys
import warnings

import numpy as np
import pytest

import ferrule as fr
from reference import ROOT, normal, relative_error, run, run_python


def build(source, library, *flags):
    run("cc", "-O2", "-shared", "-fPIC", f"-I{fr.get_include()}", source, "-o", library, *flags)
    return library


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return build(ROOT / "tests/c/faulty.c", tmp_path_factory.mktemp("faulty") / "faulty.so")


@pytest.fixture
def device(toy):
    fr.load_plugin(toy)
    with warnings.catch_warnings(action="ignore", category=fr.FallbackWarning):
        yield fr.Device("toy")
    fr.set_fallback("warn")


def test_the_example_is_short():
    assert len((ROOT / "examples/plugin/toy.c").read_text().splitlines()) < 150


def test_the_example_passes_and_says_what_fell_back(ferrule, toy):
    (found,) = json.loads(ferrule("check", "toy", "--plugin", toy, "--json"))["devices"]
    fallbacks = {check["name"]: check["fallbacks"] for check in found["checks"]}
    assert fallbacks["memory.blocks"] == []
    assert fallbacks["linear.int8"] == ["linear, but for its product"]
    assert fallbacks["linear.int16"] == ["linear"]
    table = ferrule("check", "toy:0", "--only", "histogram.float*", FERRULE_PLUGINS=toy)
    assert table.endswith("fell back: histogram\n3 passed, 0 failed; 3 used fallback")
    assert "set to 'error'" in ferrule(
        "check", "toy", "--plugin", toy, succeeds=False, FERRULE_FALLBACK="error"
    )
    assert "matches no check" in ferrule("check", "cpu", "--only=none", succeeds=False)


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("overlap", "memory.blocks"),
        ("greed", "memory.exhaustion"),
        ("offset", "copy.offsets"),
        ("cast", "copy.casts"),
        ("haste", "queue.order"),
        ("events", "queue.several"),
        ("late", "memory.blocks"),
        ("tail", "extent"),
        ("edge", "histogram.float32"),
        ("negate", "linear.sums.int8"),
    ],
)
def test_planted_faults_are_caught(ferrule, faulty, fault, check):
    words = ["check", "faulty", "--plugin", faulty, "--only", check, "--json"]
    assert json.loads(ferrule(*words))["passed"] == 1
    assert json.loads(ferrule(*words, succeeds=False, FAULT=fault))["failed"] == 1


def test_listing(ferrule, toy, tmp_path):
    variables = {"FERRULE_PLUGINS": f":{tmp_path}/none.so:{toy}"}
    found = json.loads(ferrule("devices", "--json", **variables))
    assert found["devices"][0]["instruction_set"] == fr.cpu_isa()
    assert found["devices"][-1] == {"device": "toy:0", "name": "Toy accelerator 0"}
    assert "none.so" in found["unavailable"][-1]["reason"]
    assert "cuda        unavailable: " in ferrule("devices")
    output = run_python("print(fr.devices()[-1]); fr.Device('other')", succeeds=False, **variables)
    assert output.startswith("toy:0")
    assert "RuntimeWarning: cannot load the plug-in" in output
    assert "opencl, cuda, toy. Also, cannot load" in output


def test_bad_plugins_change_nothing(faulty, tmp_path, monkeypatch):
    before = fr.devices()
    (tmp_path / "text.c").write_text("int other;")
    monkeypatch.chdir(faulty.parent)
    for path, fault, kind, words in [
        (tmp_path / "none.so", "", OSError, "No such file"),
        (tmp_path / "text.c", "", fr.DeviceError, "cannot load the plug-in .*text.c"),
        (
            build(tmp_path / "text.c", tmp_path / "other.so"),
            "",
            fr.DeviceError,
            "symbol ferrule_plugin",
        ),
        ("faulty.so", "", ValueError, "bare name"),
        ("./faulty.so", "version", fr.DeviceError, "built for version 2"),
        (faulty, "name", ValueError, "'cpu' is already taken"),
    ]:
        monkeypatch.setenv("FAULT", fault)
        with pytest.raises(kind, match=words):
            fr.load_plugin(path)
        assert fr.devices() == before


def test_entry_points_but_never_from_the_working_directory(toy, tmp_path):
    (info := tmp_path / "maker-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: maker\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[ferrule.plugins]\nbad = none:x\ntoy = maker:path\n")
    (tmp_path / "maker.py").write_text(f"def path(): return {str(toy)!r}")
    shutil.copy(toy, tmp_path)
    output = run_python("print(fr.Device('toy'))", PYTHONPATH=tmp_path)
    assert output.startswith("toy:0")
    assert "the entry point 'bad'" in output
    code = f"import os; os.chdir({str(tmp_path)!r}); print([d.type for d in fr.devices()])"
    assert "toy" not in run_python(code)


def test_the_install_folder(c_build, toy, tmp_path):
    run("cmake", "--install", c_build, "--prefix", tmp_path)
    shutil.copy(toy, tmp_path / "lib/ferrule-plugins")
    assert "toy:0" in run(tmp_path / "bin/ferrule", "devices")
    (tmp_path / "lib/ferrule-plugins/opencl.so").unlink()
    assert "built without OpenCL" in run(tmp_path / "bin/ferrule", "devices")


def test_the_element_headers_serve_a_plugin(tmp_path):
    (tmp_path / "own.c").write_text(
        "#include <stdint.h>\n#define FR_ELEMENT static inline\n"
        "uint32_t fr_float_bits(float); float fr_bits_float(uint32_t);\n"
        "#include <ferrule/element/half.h>\n#include <ferrule/element/rounding.h>\n"
        "int use(float x) { return fr_to_float16(x) + fr_round_exactly(x, 1, 127); }"
    )
    assert build(tmp_path / "own.c", tmp_path / "own.so", "-Werror").exists()


def test_fallback_is_visible(toy):
    output = run_python(
        "import warnings\n"
        "x = fr.asarray([1.0, 2.0], device='toy')\n"
        "with warnings.catch_warnings(action='error'):\n"
        "    try: fr.histc(x, 2, 0, 3)\n"
        "    except fr.FallbackWarning: print('raised', fr.fallbacks())\n"
        "warnings.simplefilter('always')\n"
        "for _ in range(3): counts = fr.histc(x, 2, 0, 3)\n"
        "print(counts.device, fr.asnumpy(counts), fr.fallbacks())\n"
        "fr.set_fallback('error'); fr.histc(x, 2, 0, 3)",
        succeeds=False,
        FERRULE_PLUGINS=toy,
    )
    assert output.startswith("raised {}\ntoy:0 [1 1] {('histc', 'toy:0'): 3}")
    assert output.count("FallbackWarning: histc: toy:0 has no kernel") == 1
    assert "NotImplementedError: histc: toy:0 has no kernel" in output
    code = "fr.histc(fr.asarray([1.0], device='toy'))"
    assert "FERRULE_FALLBACK must be" in run_python(
        code, succeeds=False, FERRULE_PLUGINS=toy, FERRULE_FALLBACK="no"
    )
    with pytest.raises(ValueError, match="'warn' or 'error', not 'quiet'"):
        fr.set_fallback("quiet")


def test_every_case_passes_by_fallback_and_an_integer_matmul(toy):
    files = [f"tests/python/test_{name}.py" for name in ("accuracy", "combinations")]
    ignore = "-Wignore::ferrule.FallbackWarning"
    run(sys.executable, "-m", "pytest", "-q", ignore, "--device=toy", *files, FERRULE_PLUGINS=toy)


@pytest.mark.parametrize("name", ["cpu", "toy", "opencl"])
@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "int64", "complex128"])
@pytest.mark.parametrize("shape", [(), (0, 3), (4, 5)])
def test_copies_and_pickles_keep_the_device(device, name, dtype, shape):
    x = fr.asarray(np.asarray(9 * normal(*shape)).T, dtype=dtype, device=fr.Queue(name))
    others = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))]
    for other in others:
        assert (other.device, other.dtype) == (x.device, x.dtype)
        np.testing.assert_array_equal(fr.asnumpy(other), fr.asnumpy(x), strict=True)
    assert others[1].device.queue is x.device.queue
    for target in ("cpu", "toy", "opencl"):
        np.testing.assert_array_equal(fr.asnumpy(x.to_device(target)), fr.asnumpy(x))


def test_a_pickle_opens_on_the_cpu_where_its_device_is_absent(device, tmp_path):
    x, layer = fr.asarray([1.0, 2.0], device=device), fr.Linear([[1.0, 1.0]], device=device)
    (tmp_path / "all").write_bytes(
        pickle.dumps([x, layer, fr.Histogram(2, (0, 4), device=device).fill(x)])
    )
    output = run_python(
        "import pickle, warnings; warnings.simplefilter('always')\n"
        f"x, layer, h = pickle.loads(open({str(tmp_path / 'all')!r}, 'rb').read())\n"
        "print(x.device, fr.asnumpy(layer(x)), h.values())"
    )
    assert output.startswith("cpu [3.] [1 1]")
    assert output.count("loading on the CPU, since: unknown device type 'toy'") == 3


def test_pickled_arrays_of_version_1_open():
    stored = (
        b"cferrule._core\narray_from_bytes\n"
        b"(K\x01Vbfloat16\n(K\x01K\x02tC\x04\x80?\x00\xc0Vcpu\ntR."
    )
    x = pickle.loads(stored)
    assert (x.dtype, fr.asnumpy(x).tolist()) == (fr.bfloat16, [[1, -2]])
    with pytest.raises(ValueError, match=r"format 2.*upgrade"):
        pickle.loads(stored.replace(b"(K\x01V", b"(K\x02V"))
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(stored.replace(b"K\x02t", b"K\x03t"))


def test_layers_move_between_any_devices(device):
    layer, x = fr.Linear(normal(90, 200), normal(90), activation="gelu"), normal(5, 200)
    moved = layer.to_device(device).to_device("opencl").to_device(device)
    assert np.array_equal(moved.to_device("cpu")(x), layer(x))
    assert relative_error(fr.asnumpy(moved(fr.asarray(x, device=device))), layer(x)) < 0.02
    with pytest.raises(ValueError, match="x is on opencl:0, but the layer is on toy:0"):
        moved(fr.asarray(x, device="opencl"))
    with pytest.raises(ValueError, match="bias is on toy:0, but x is on cpu"):
        fr.fc(x, x, fr.asarray(normal(5), device=device))


def test_exchange_with_a_device_that_has_no_dlpack_type(device):
    x = fr.asarray([1.0], device=device)
    for call in (
        x.__dlpack__,
        x.__dlpack_device__,
        lambda: x.__dlpack__(dl_device=(1, 0), copy=False),
    ):
        with pytest.raises(BufferError):
            call()
    assert np.from_dlpack(x, device="cpu").tolist() == [1]
    with pytest.raises(TypeError, match="asnumpy"):
        np.asarray(x)


def test_exchange_through_a_plugins_hooks(faulty):
    output = run_python(
        "class Foreign:\n"
        "    def __init__(self, x):\n"
        "        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__\n"
        "x = fr.asarray(fr.asarray(np.int32([1, 2]), device='faulty'), copy=True)\n"
        "y = fr.from_dlpack(Foreign(x), copy=False); device = x.__dlpack_device__(); del x\n"
        "print(device, y.device, fr.asnumpy(y))",
        FERRULE_PLUGINS=faulty,
    )
    assert output == "(12, 0) faulty:0 [1 2]"
