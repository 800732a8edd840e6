"""The cuda device with no GPU: its kernels under NVRTC, and all of it on a simulator."""

import json
import re
import sys

import pytest

from reference import run, run_python

HISTOGRAM = "print(fr.asnumpy(fr.histc(fr.asarray(np.float32([1, 2]), device='cuda'), 2, 0, 3)))"
CAUGHT = f"try: {HISTOGRAM}\nexcept fr.DeviceError as error: print(error)\n"
DRIVER = (
    "import ctypes as c, os\ncuda = c.CDLL(os.environ['FERRULE_CUDA_LIBRARIES'] + '/libcuda.so.1')"
)
# A consumer and producer with streams of its own, as PyTorch is.
OTHER_LIBRARY = f"""{DRIVER}
word = c.c_void_p
context, stream = word(), word()
cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0); cuda.cuCtxPushCurrent_v2(context)
cuda.cuStreamCreate(c.byref(stream), 1)
c.pythonapi.PyCapsule_GetPointer.restype = c.POINTER(word)
def address(capsule):
    return word(c.pythonapi.PyCapsule_GetPointer(c.py_object(capsule), b'dltensor')[0])
def read_later(capsule, host):
    cuda.cuMemcpyDtoHAsync_v2(word(host.ctypes.data), address(capsule), word(host.nbytes), stream)
layer = fr.Linear(2 * np.eye(2), weight_dtype='float32', device='cuda')
x, host = fr.asarray(np.float32([1, 2]), device='cuda'), np.zeros(2, np.float32)
"""


@pytest.fixture(scope="session")
def machine(c_build, tmp_path_factory):
    return {
        "FERRULE_CUDA_LIBRARIES": c_build / "ferrule/tests/cuda/simulated",
        "FERRULE_CACHE_DIR": tmp_path_factory.mktemp("kernels"),
        "FERRULE_FALLBACK": "error",
    }


@pytest.fixture
def simulate(machine):
    return lambda code, **variables: run_python(code, **machine | variables)


@pytest.mark.parametrize("architecture", [75, 80, 90])
def test_every_variant_compiles_cleanly(c_build, architecture):
    output = run(c_build / "ferrule/tests/cuda/compile_kernels", architecture)
    variants = output.split("## ")[1:]
    assert len(variants) > 150
    for log in variants:
        assert f"for 'sm_{architecture}'" in log
        assert "warning" not in log.lower(), log
        assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, log
        if log.startswith(("counting", "thin", "fused", "finish", "encode")):
            assert set(re.findall(r"(\d+) bytes stack frame", log)) == {"0"}, log
            # The plans leave this much beside the room that they ask for.
            most = 1024 if log.startswith("counting") else 24 << 10
            assert all(int(size) <= most for size in re.findall(r"(\d+) bytes smem", log)), log


def test_the_conformance_suite(ferrule, machine):
    report = json.loads(ferrule("check", "cuda:1", "--json", SIMULATED_DEVICES=2, **machine))
    assert report["passed"] >= 35


@pytest.mark.parametrize(
    "selection",
    [
        ["--gpu=cuda", "tests/python/gpu_cases.py"],
        ["--gpu=cuda", "tests/python/test_array_api.py"],
        ["--device=cuda", "tests/python/test_accuracy.py", "-k", "sum or finite or half_to_even"],
    ],
    ids=lambda words: words[1].rpartition("/")[2],
)
def test_the_cases(machine, selection):
    run(sys.executable, "-m", "pytest", "-q", *selection, **machine)


def test_a_large_batch_uses_the_library_and_does_without_it(simulate):
    code = (
        f"{DRIVER}; import zlib\n"
        "x = np.random.default_rng(0).standard_normal((1024, 1024), np.float32) ** 3\n"
        "y = fr.asnumpy(fr.Linear(x, device='cuda')(fr.asarray(x[:128], device='cuda')))\n"
        "print(cuda.simulated_products(), zlib.crc32(y))"
    )
    used, unused = (simulate(code, SIMULATED_ALGORITHMS=count).split() for count in (1, 0))
    assert (used[0], unused[0], used[1]) == ("1", "0", unused[1])


def test_a_consumer_waits_for_the_result_and_the_memory_for_the_consumer(simulate):
    code = (
        "capsule = layer(x).__dlpack__(stream=stream.value)\n"
        "read_later(capsule, host); cuda.cuStreamSynchronize(stream); print(host)\n"
        "read_later(capsule, later := 0 * host); cuda.cuStreamDestroy_v2(stream)\n"
        "del capsule; x.device.synchronize(); print(later, x.__dlpack_device__())"
    )
    assert simulate(OTHER_LIBRARY + code) == "[2. 4.]\n[2. 4.] (2, 0)"


def test_a_producer_is_told_the_stream_and_may_reuse_its_memory_at_once(simulate):
    code = (
        "class Producer:\n"
        "    def __dlpack_device__(self): return 2, 0\n"
        "    def __dlpack__(self, stream, **options): print(stream); return x.__dlpack__()\n"
        "y = layer(Producer())\n"
        "cuda.cuMemsetD8Async(address(x.__dlpack__(stream=-1)), 0, word(8), stream)\n"
        "cuda.cuStreamSynchronize(stream); print(fr.asnumpy(y), fr.asnumpy(x), y.device)\n"
        "try: x.__dlpack__(stream=0)\n"
        "except ValueError as error: print(error)"
    )
    assert simulate(OTHER_LIBRARY + code).startswith(
        "1\n[2. 4.] [0. 0.] cuda:0\na CUDA stream must"
    )


def test_imported_memory_need_not_be_aligned_for_vectors(simulate):
    code = (
        "rows = fr.ones((2, 9001), dtype='float32', device='cuda')\n"
        "print(fr.asnumpy(fr.histc(fr.from_dlpack(rows[1].__dlpack__()), 2, 0, 3)))"
    )
    assert simulate(code) == "[9001    0]"


@pytest.mark.parametrize("pools", [0, 1])
def test_out_of_memory_is_an_error_after_which_work_goes_on(simulate, pools):
    code = (
        "piece, held = np.ones(9 << 20, np.uint8), []\n"
        "for _ in range(2):\n"
        "    try:\n"
        "        while len(held) < 99: held.append(fr.asarray(piece, device='cuda'))\n"
        "    except MemoryError as error: print(len(held), error)\n"
        f"    held.clear()\n{HISTOGRAM}"
    )
    output = simulate(code, SIMULATED_MEGABYTES=64, SIMULATED_POOLS=pools)
    assert output.count("7 out of device memory") == 2
    assert output.endswith("[1 1]")


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"SIMULATED_DEVICES": 0}, "cuInit failed with CUDA error 100: there is no device"),
        ({"SIMULATED_DRIVER": 12040}, "is for CUDA 12.4, but Ferrule needs one for CUDA 13"),
        ({"SIMULATED_ARCHITECTURE": 70}, "sm_70, which is too old"),
        ({"SIMULATED_COMPILES": 0, "FERRULE_CACHE_DIR": ""}, "kernels failed to build"),
    ],
)
def test_trouble_gives_its_reason_and_spares_the_cpu(simulate, variables, words):
    output = simulate(CAUGHT + "print(fr.Linear([[2.0]])([3.0]))", **variables)
    assert words in output
    assert output.endswith("[6.]")


def test_no_driver(tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    output = run_python(CAUGHT + "print(fr.devices()[0])", FERRULE_CUDA_LIBRARIES=tmp_path)
    assert "there are no cuda devices: no usable NVIDIA driver was found" in output
    assert output.endswith("\ncpu")


def test_the_cache_is_keyed_by_architecture_and_compiler(simulate):
    assert simulate(HISTOGRAM) == simulate(HISTOGRAM, SIMULATED_COMPILES=0) == "[1 1]"
    for name, value, target in [
        ("ARCHITECTURE", 89, "=sm_86"),
        ("ARCHITECTURE", 120, "=compute_90"),
        ("NVRTC", 7, "NVRTC 13.7"),
    ]:
        change = {f"SIMULATED_{name}": value}
        assert target in simulate(CAUGHT, SIMULATED_COMPILES=0, **change)
        assert simulate(HISTOGRAM, **change) == "[1 1]"


def test_a_forked_child_gets_an_error(simulate):
    code = f"import os\n{HISTOGRAM}\nif os.fork(): os.wait(); os._exit(0)\n{CAUGHT}"
    assert "'spawn'" in simulate(code)
