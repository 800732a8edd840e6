"""Threads, forks, idleness and memory."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import ferrule as fr
from reference import normal, run_python

WORK = """
import os, time
x = np.random.default_rng(0).standard_normal((256, 512), np.float32)
def thread_count(): return len(os.listdir("/proc/self/task"))
"""
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": 1}


def test_one_layer_from_many_threads():
    layer = fr.Linear(normal(300, 200), activation="gelu")
    inputs = [normal(m, 200) for m in range(1, 200, 5)] * 5
    with ThreadPoolExecutor(8) as pool:
        for x, y in zip(inputs, pool.map(layer, inputs), strict=True):
            np.testing.assert_array_equal(y, layer(x))


def test_the_gil_is_released():
    layer, x = fr.Linear(normal(2000, 2000)), normal(4000, 2000)
    out = np.full((4000, 2000), np.nan, np.float32)
    thread = threading.Thread(target=lambda: layer(x, out=out))
    thread.start()
    seen_half_done = False
    while thread.is_alive() and not seen_half_done:
        # Nothing here lets go of the GIL, so both values are from one moment.
        seen_half_done = sum(v != v for v in (out.item(0), out.item(-1))) == 1
    thread.join()
    assert seen_half_done


@pytest.mark.parametrize("before", ["", "import torch; torch.ones(999, 999).sum()"])
def test_a_forked_child_computes_on_threads(before):
    code = f"""{WORK}{before}
import signal
layer = fr.Linear(x)
y = layer(x)
for _ in range(3):
    if os.fork() == 0:
        signal.alarm(30)
        print((layer(x) == y).all(), thread_count(), flush=True)
        os._exit(0)
    assert os.wait()[1] == 0
    assert (layer(x) == y).all()
"""
    output = run_python(code, FERRULE_NUM_THREADS=3, PYTHONWARNINGS="ignore", **ONE_BLAS_THREAD)
    assert output.split("\n") == ["True 3"] * 3


def test_an_idle_process_uses_no_cpu():
    code = f"""{WORK}
fr.Linear(x)(x)
time.sleep(0.5)
start = time.process_time()
time.sleep(0.5)
print(time.process_time() - start)
"""
    assert float(run_python(code, FERRULE_NUM_THREADS=2, **ONE_BLAS_THREAD)) < 0.01


def test_small_work_starts_no_threads():
    code = f"{WORK}\nfr.Linear(x[:16, :16])(x[:4, :16]); print(thread_count())"
    assert run_python(code, FERRULE_NUM_THREADS=4, **ONE_BLAS_THREAD) == "1"


@pytest.mark.parametrize(
    ("own", "shared", "expected"), [("3", "5", 3), (None, "5", 5), ("", "4,2", 4), (None, None, 1)]
)
def test_the_default_thread_count(own, shared, expected):
    core = min(os.sched_getaffinity(0))
    code = f"import os; os.sched_setaffinity(0, [{core}]); print(fr.get_num_threads())"
    assert int(run_python(code, FERRULE_NUM_THREADS=own, OMP_NUM_THREADS=shared)) == expected


def test_bad_thread_counts(set_threads):
    for count in (0, -1, 1025, 2**40):
        with pytest.raises(ValueError, match="set_num_threads"):
            set_threads(count)
    with pytest.raises(TypeError, match="whole number"):
        set_threads(1.5)
    output = run_python("fr.asarray([1])", FERRULE_NUM_THREADS="many", succeeds=False)
    assert "ValueError: FERRULE_NUM_THREADS must be a whole number" in output


def test_pytorchs_thread_count_is_left_alone(set_threads):
    before = torch.get_num_threads()
    set_threads(before + 2)
    fr.Linear(normal(500, 500))(normal(100, 500))
    assert (fr.get_num_threads(), torch.get_num_threads()) == (before + 2, before)


def test_running_out_of_memory_is_survivable():
    """There is room for neither the result nor the threads' stacks."""
    code = f"""{WORK}
import resource
fr.set_num_threads(1)
layer = fr.Linear(x)
y = layer(x)
fr.set_num_threads(16)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (30 << 20),) * 2)
try:
    layer(np.broadcast_to(x[0], (10**6, 512)))
except MemoryError as error:
    print(error)
print((layer(x) == y).all())
"""
    output = run_python(code, **ONE_BLAS_THREAD)
    assert output == "out of memory: a tensor needs 1024000000 bytes\nTrue"


def test_importing_brings_only_numpy():
    code = "import sys; fr.Linear([[1.0]])([1.0]); print({'torch', 'scipy'} & set(sys.modules))"
    assert run_python(code) == "set()"
