import fcntl
import shutil
import sysconfig

import pytest
import torch
from hypothesis import settings

import ferrule as fr
import on_device
from reference import ROOT, run

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", help="send the layers' and histograms' work to this device")
    parser.addoption("--gpu", help="the only device for the tests that take one")


def pytest_configure(config):
    if config.getoption("--device"):
        on_device.redirect(config.getoption("--device"))


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames and not hasattr(metafunc.module, "device"):
        chosen = metafunc.config.getoption("--gpu")
        metafunc.parametrize("device", [chosen] if chosen else ["cpu", "opencl"])


@pytest.fixture
def set_threads():
    before = fr.get_num_threads()
    yield fr.set_num_threads
    fr.set_num_threads(before)


@pytest.fixture
def seeded_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def c_build():
    """The C examples and the command, built with CMake alone, once for all of pytest's workers."""
    folder = ROOT / "build/example"
    folder.mkdir(parents=True, exist_ok=True)
    options = (
        "-DCMAKE_BUILD_TYPE=Release",
        "-DFERRULE_CUDA_TESTS=ON",
        f"-DCMAKE_PREFIX_PATH={sysconfig.get_path('platlib')}",
    )
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("cmake", "-S", "examples/c", "-B", folder, *options)
        run("cmake", "--build", folder, "--parallel", 2)
    return folder


@pytest.fixture(scope="session")
def ferrule(c_build):
    """Runs the command."""
    return lambda *words, **options: run(c_build / "ferrule/cli/ferrule", *words, **options)


@pytest.fixture(scope="session")
def toy(c_build, tmp_path_factory):
    """The example plug-in, built outside the tree against the installed headers."""
    prefix, folder = tmp_path_factory.mktemp("prefix"), tmp_path_factory.mktemp("toy")
    run("cmake", "--install", c_build, "--prefix", prefix)
    shutil.copytree(ROOT / "examples/plugin", folder / "source")
    run("cmake", "-S", folder / "source", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder / "toy.so"
