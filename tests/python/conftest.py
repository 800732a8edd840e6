import pytest
import torch
from hypothesis import settings

import ferrule as fr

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
