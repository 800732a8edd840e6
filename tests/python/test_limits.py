"""Very large arrays, sizes past the limits, signals and other processes."""

import multiprocessing
import operator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import ferrule as fr
from reference import normal, run_python


def test_more_elements_than_an_int_counts():
    count = 2**31 + 70
    x = fr.zeros(count, dtype=fr.int8)
    x[-3] = 5
    assert (int(fr.argmax(x)), int(fr.sum(x)), int(x[fr.asarray([count - 3])][0])) == (
        count - 3,
        5,
        5,
    )
    assert fr.asnumpy(fr.bincount(x)).tolist() == [count - 1, 0, 0, 0, 0, 1]
    x += 1
    assert fr.asnumpy(fr.nonzero(x > 1)[0]).tolist() == [count - 3]
    assert fr.asnumpy(fr.max(fr.reshape(x, (-1, 2)), axis=0)).tolist() == [1, 6]
    floats = np.broadcast_to(np.float32(np.arange(4096)), (2**19 + 1, 4096))
    assert fr.histogram(floats, 2, (0, 4096))[0].tolist() == [2048 * (2**19 + 1)] * 2


REFUSED = {
    "fr.empty((2**40, 2**40))": "too large to address",
    "fr.ones(2**40)": "out of memory",
    "fr.ones((1,) * 65)": "64",
    "fr.arange(1e30)": "arange",
    "fr.tile(two, (2**62,))": "tile",
    "fr.repeat(two, 2**62)": "repeat",
    "fr.concat([fr.broadcast_to(fr.asarray(True), (2**62,))] * 2)": "concat",
    "vast[:, None] + vast": "too large to address",
    "vast[:, None] @ vast[None]": "too large to address",
    "fr.sort(vast)": "out of memory",
    "fr.unique_values(vast)": "out of memory",
    "fr.histogram(two, 2**31)": "bins",
    "fr.histogramdd(fr.ones((1, 4)), 1000)": "2^31 bins",
    "fr.Histogram([[0, 1]] * 65)": "64",
    "fr.bincount([2**40])": "bincount",
    "fr.Linear(np.broadcast_to(np.float32(1), (2**20, 2**20)))": "out of memory",
    "fr.Linear([[1.0]])(vast[:, None])": "out of memory",
}


def test_past_a_limit_the_refusal_needs_little_time_or_memory():
    output = run_python(
        "import resource\n"
        "two = fr.ones(2); vast = fr.broadcast_to(two[0], (2**40,))\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + (300 << 20),) * 2)\n"
        "resource.setrlimit(resource.RLIMIT_CPU, (20, 20))\n"
        f"for code in {list(REFUSED)}:\n"
        "    try: print(eval(code).shape)\n"
        "    except (ValueError, MemoryError) as error: print(error)"
    )
    for (code, words), message in zip(REFUSED.items(), output.splitlines(), strict=True):
        assert words in message, code


SIGNALS = """
import signal
def on_alarm(handler):
    signal.signal(signal.SIGALRM, handler); signal.setitimer(signal.ITIMER_REAL, 0.1)
def ones(*shape): return fr.broadcast_to(fr.ones(shape[-1], dtype='float32'), shape)
layer = fr.Linear(ones(1024, 2**15), weight_dtype='float32')
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_long_work(threads):
    """Each would take minutes."""
    code = f"""{SIGNALS}
import resource; resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
for work in (
    lambda: layer(ones(10**6, 2**15)),
    lambda: ones(10**5, 10**5) @ ones(10**4, 10**5).T,
    lambda: fr.histogram(ones(10**8, 10**4), 9, (0, 2)),
):
    on_alarm(signal.default_int_handler)
    try: work()
    except KeyboardInterrupt: print('stopped')
print(float(fr.min(layer(ones(300, 2**15)))))
"""
    assert run_python(code, FERRULE_NUM_THREADS=threads).split() == ["stopped"] * 3 + ["32768.0"]


def test_other_handlers_run_and_work_goes_on_and_out_is_never_half_written():
    code = f"""{SIGNALS}
on_alarm(lambda *_: print(float(fr.min(layer(ones(9, 2**15))))))
print(float(fr.min(layer(ones(500, 2**15)))))
out = fr.zeros((500, 1024), dtype='float32')
on_alarm(signal.default_int_handler)
try: layer(ones(500, 2**15), out=out); signal.pause()
except KeyboardInterrupt: print(float(fr.min(out)))
"""
    assert run_python(code).split() == ["32768.0"] * 3


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_objects_work_in_other_processes(method):
    layer, x = fr.Linear(normal(300, 300)), fr.asarray(normal(200, 300))
    counts = fr.Histogram(5, (-1, 1)).fill(x)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert fr.all(pool.submit(layer, x).result() == layer(x))
        assert (
            pool.submit(operator.add, counts, counts).result().values() == 2 * counts.values()
        ).all()


def test_many_threads_on_shared_objects(device):
    x = fr.asarray(normal(200, 100), device=device)
    counts, observer = fr.Histogram(5, (-1, 1), device=device), fr.Observer(device=device)
    totals = fr.zeros((16, 100), dtype=x.dtype, device=device)

    def work(row):
        for _ in range(5):
            counts.fill(x)
            observer.update(x)
            totals[row] = fr.sum(fr.sort(x, axis=0) @ (x.T @ x), axis=0)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    assert counts.values(flow=True).sum() == 80 * x.size
    assert observer.max("absmax") == float(fr.max(abs(x)))
    assert fr.all(totals == totals[0])


def test_exit_while_other_threads_compute():
    code = (
        "import threading, time\nx = fr.ones((500, 500)); layer = fr.Linear(x)\n"
        "def work():\n    while True: layer(x @ x)\n"
        "for _ in range(3): threading.Thread(target=work, daemon=True).start()\ntime.sleep(0.3)"
    )
    assert run_python(code) == ""
