"""Times contenders against each other. Every table goes through `race`."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import ferrule as fr

Floats = np.ndarray[Any, np.dtype[np.floating[Any]]]

# How long one timed batch and one turn should last, in seconds.
BATCH = 0.002
TURN = 0.025


@dataclass
class Contender:
    repeat: Callable[[int], object]
    """Does the work so many times."""
    error: float = 0.0
    """Its result's relative L2 error against float64."""
    parts: int = 1
    """The time is reported for one of this many parts of the work, such as a token."""


def checked(repeat: Callable[[int], object], result: object, truth: Floats) -> Contender:
    """A contender whose result is near enough to the truth to be doing the same job."""
    error = float(np.linalg.norm(fr.asnumpy(result) - truth) / np.linalg.norm(truth))
    if not error < 0.15:
        raise RuntimeError(f"a contender's result is off by {error:.1%}")
    return Contender(repeat, error)


def from_call(call: Callable[[], object], truth: Floats) -> Contender:
    def repeat(times: int) -> None:
        for _ in range(times):
            call()

    return checked(repeat, call(), truth)


def wait_until_idle() -> None:
    """Lets the last contender's threads stop spinning, since they would slow the next."""
    for _ in range(500):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.0005:
            return
    raise RuntimeError("the process is still using the CPU after five seconds")


def _seconds_each(contender: Contender, times: int) -> float:
    start = time.perf_counter()
    contender.repeat(times)
    return (time.perf_counter() - start) / times


def _take_turn(contender: Contender) -> float:
    wait_until_idle()
    # Untimed batches wake its threads, warm its caches, and size the timed ones.
    times = 1
    warm = time.perf_counter() + TURN / 2
    while time.perf_counter() < warm:
        times = max(1, round(BATCH / _seconds_each(contender, times)))
    end = time.perf_counter() + TURN
    batches = [_seconds_each(contender, times)]
    while time.perf_counter() < end:
        batches.append(_seconds_each(contender, times))
    return statistics.median(batches)


def front_runners(contenders: Mapping[str, Contender]) -> dict[str, Contender]:
    """The first, and those of the rest that come within twice the time of their quickest."""
    subject, *peers = contenders
    trials = {name: _take_turn(contenders[name]) for name in peers}
    near = [name for name in peers if trials[name] <= 2 * min(trials.values())]
    return {name: contenders[name] for name in (subject, *near)}


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, float]:
    """Each contender's median time in seconds, over turns taken in rotation."""
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            turns[name].append(_take_turn(contender))
    return {
        name: statistics.median(times) / contenders[name].parts for name, times in turns.items()
    }
