import pytest
import torch
from hypothesis import settings

import ferrule as fr
from reference import run

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture
def set_threads():
    before = fr.get_num_threads()
    yield fr.set_num_threads
    fr.set_num_threads(before)


@pytest.fixture
def seeded_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def c_build(tmp_path_factory):
    """The C examples and the command, built with CMake alone."""
    folder = tmp_path_factory.mktemp("build")
    run("cmake", "-S", "examples/c", "-B", folder)
    run("cmake", "--build", folder, "--parallel", 2)
    return folder
