"""Fuzzes what pickles hold. FUZZ_SECONDS=600 makes a long run of it."""

import copy
import itertools
import os
import pickle
import random
import time
import warnings

import numpy as np

import ferrule as fr
from reference import normal

ODD = [
    None, True, 0, -1, 2, 65, 2**31, 2**63, -(2**63), 10**30, 0.5, np.nan, np.inf, 1j, "", "cpu",
    "int4", "complex128", "cpu:7", "\0", b"", bytes(24), (), (0,), (2**62, 4), (1,) * 65,
    [], [[]], {},
]  # fmt: skip
TYPES = ["?", "i1", "u1", "i2", "i8", "u8", "f2", "f4", ">f4", "f8", "c8", "O", "U1"]


def damaged_array(array, chance):
    match chance.randrange(5):
        case 0:
            return array.astype(chance.choice(TYPES))
        case 1:
            return np.resize(array, [chance.randrange(5) for _ in range(chance.randrange(4))])
        case 2:
            return np.flip(array).T
    data = bytearray(array.tobytes())
    if data and array.dtype != object:
        data[chance.randrange(len(data))] = chance.choice([0, 127, 128, 255, chance.randrange(256)])
        return np.frombuffer(data, array.dtype).reshape(array.shape)
    return array


def damaged(value, chance):
    if isinstance(value, np.ndarray) and chance.random() < 0.9:
        return damaged_array(value, chance)
    if isinstance(value, dict | tuple | list) and value and chance.random() < 0.95:
        parts = dict(value if isinstance(value, dict) else enumerate(value))
        key = chance.choice(list(parts))
        parts[key] = damaged(parts[key], chance)
        if chance.random() < 0.05:
            del parts[key]
        return parts if isinstance(value, dict) else type(value)(parts.values())
    return copy.deepcopy(chance.choice(ODD))


def rebuilt(function, arguments, state=None):
    made = function(*arguments)
    if state is not None:
        made.__setstate__(state)
    return made


def use(made):
    if isinstance(made, fr.Linear):
        assert made(np.ones(made.in_features, "f4")).shape == (made.out_features,)
    elif isinstance(made, fr.Histogram):
        assert made.values().shape == tuple(len(edges) - 1 for edges in made.edges)
    assert pickle.dumps(pickle.loads(stored := pickle.dumps(made))) == stored


def test_damage_is_an_error_or_gives_a_sound_object():
    originals = [
        *(
            fr.Linear(normal(4, 40), normal(4), weight_dtype=kind)
            for kind in ("int4", "int16", "bfloat16")
        ),
        fr.Linear(normal(4, 3), activation="swish_glu", input_max=2, input_scales=[1, 2, 3]),
        fr.Histogram(4, (0, 1)).fill([0.1, 2, np.nan]),
        fr.Histogram([[0, 1, 3], [0, 2]]).fill([1], [1], weights=0.5),
        fr.asarray(normal(2, 3)),
        fr.asarray([True]),
    ]
    recipes = [own.__reduce_ex__(4)[:3] for own in originals]
    chance, end, refused = random.Random(0), time.monotonic() + int(os.getenv("FUZZ_SECONDS", 0)), 0
    for rounds in itertools.takewhile(
        lambda n: n < 5000 or time.monotonic() < end, itertools.count()
    ):
        recipe = list(chance.choice(recipes))
        with warnings.catch_warnings(action="ignore"):
            try:
                for _ in range(1 + rounds % 2):
                    recipe[-1] = damaged(recipe[-1], chance)
                if recipe[-1] is None:
                    continue
                made = rebuilt(*recipe)
            except (ValueError, TypeError, OverflowError, IndexError, fr.DeviceError):
                refused += 1
                continue
        use(made)
    print(rounds, "rounds")
    assert 0.2 < refused / rounds < 0.95
