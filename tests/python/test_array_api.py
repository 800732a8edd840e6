"""The Array API's functions against NumPy and array-api-strict, on each device."""

import inspect
import itertools
import math

import array_api_strict as strict
import numpy as np
import pytest
import scipy.special
import torch

import ferrule as fr
from layouts import COMPLEXES, DTYPES, FLOATS, INTEGERS, assert_matches, laid_out, values

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning:(numpy|array_api_strict|test_array_api|layouts)"
)

# Short rows, long ones, tiles, and enough for several threads.
SHAPES = [
    (),
    (1,),
    (0, 3),
    (37,),
    (300, 3),
    (3, 1100),
    (5, 1, 70),
    (150, 140),
    (2, 3, 4, 5),
    (40_001,),
]
ELEMENTWISE = sorted(
    name
    for name, function in vars(strict._elementwise_functions).items()
    if name in strict.__all__ and name != "clip" and "elementwise" in function.__module__
)


@pytest.fixture
def random(request):
    return np.random.default_rng(list(request.node.name.encode()))


@pytest.fixture
def pair(random, device):
    def make(shape, dtype, specials=False):
        x = values(random, shape, dtype, specials)
        return x, laid_out(random, x, device)

    return make


def is_standard(name, *arrays):
    try:
        getattr(strict, name)(
            *(strict.asarray(x.astype("f4") if x.dtype == "f2" else x) for x in arrays)
        )
    except TypeError:
        return False
    return True


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise(pair, device, name):
    count = len(inspect.signature(getattr(fr, name)).parameters)
    tested = 0
    for dtype in DTYPES:
        if not is_standard(name, *[np.ones(1, dtype)] * count):
            continue
        theirs, ours = zip(*(pair((9, 61)[i:], dtype, True) for i in range(count)), strict=True)
        if dtype in INTEGERS and name in ("pow", "bitwise_left_shift", "bitwise_right_shift"):
            theirs = theirs[0], theirs[1] & 63
            ours = ours[0], ours[1] & 63
        # Wider, so that the reference's own error does not count.
        wide = {"f": np.float64, "c": np.complex128}.get(np.dtype(dtype).kind, dtype)
        wide = dtype if name == "nextafter" else wide
        expected = getattr(np, name)(*(x.astype(wide) for x in theirs)).astype(
            getattr(np, name)(*theirs).dtype
        )
        if name == "floor_divide" and dtype in FLOATS:  # where the standard parts from Python
            is_infinite = np.isinf(theirs[0]) | np.isinf(theirs[1])
            expected = np.where(is_infinite, np.floor(theirs[0] / theirs[1]), expected)
        got = getattr(fr, name)(*ours)
        assert got.device == fr.Device(device)
        ulps = 0 if name == "nextafter" else 32 if dtype in COMPLEXES else 4
        assert_matches(got, expected, ulps, name == "logaddexp")  # a difference, near zero
        tested += 1
    assert tested


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_broadcasting_and_promotion_in_any_layout(pair, random, shape):
    for _ in range(25):
        first, second = random.choice(DTYPES[1:], 2)
        a, ours_a = pair(shape, first)
        b, ours_b = pair(
            [n if random.random() < 0.7 else 1 for n in shape[random.integers(2) :]], second
        )
        mask, ours_mask = pair(shape[-1:], "bool")
        assert_matches(ours_b - ours_a, b - a)
        assert_matches(ours_a == ours_b, a == b)
        assert_matches(fr.where(ours_mask, ours_a, ours_b), np.where(mask, a, b))
        assert_matches(2 * ours_a, 2 * a)
        if first not in COMPLEXES and second not in FLOATS + COMPLEXES and first in INTEGERS:
            assert_matches(fr.astype(ours_a, second), a.astype(second))


def test_promotion_tables():
    for a, b in itertools.product(DTYPES, repeat=2):
        assert fr.result_type(a, b).name == np.result_type(a, b).name
        if "float16" not in (a, b):
            assert fr.can_cast(a, b) == strict.can_cast(getattr(strict, a), getattr(strict, b))
    for dtype, number in itertools.product(DTYPES, (True, 1, 1.0, 1j)):
        assert fr.result_type(number, dtype).name == np.result_type(dtype, number).name
    assert (
        fr.result_type(fr.bfloat16, fr.float16) == fr.result_type("bfloat16", "int16") == fr.float32
    )


def test_the_namespace_has_the_standards_names_and_signatures():
    for name in set(strict.__all__) - {"linalg", "fft", "__version__", "Device"}:
        if "array_api_strict" in name or name == "ArrayAPIStrictFlags":
            continue
        theirs, ours = getattr(strict, name), getattr(fr, name)
        assert name in fr.__all__
        if inspect.isfunction(theirs):
            named = [
                [
                    p.name
                    for p in inspect.signature(f).parameters.values()
                    if p.kind == p.KEYWORD_ONLY
                ]
                for f in (ours, theirs)
            ]
            assert named[0] == named[1], name


def test_integers_compare_exactly(device):
    signed = fr.asarray([-1, 2**63 - 1, 2**62 + 1], device=device)
    unsigned = fr.asarray([2**64 - 1, 2**63, 2**62], dtype="uint64", device=device)
    assert_matches(signed < unsigned, [True, True, False])
    assert_matches(unsigned == signed, [False] * 3)
    assert_matches(signed < 2**63, [True] * 3)
    assert_matches(unsigned > -1, [True] * 3)
    assert_matches(fr.isin(signed, unsigned), [False] * 3)
    assert_matches(fr.searchsorted(fr.sort(unsigned), signed), [0, 1, 1])
    assert_matches(fr.searchsorted(fr.sort(signed), unsigned), [3, 3, 1])


@pytest.mark.parametrize("dtype", ["float32", "int8", "complex128"])
def test_overlapping_writes(pair, dtype):
    def change(x):
        x[1:] += x[:-1]
        x -= x.T
        x *= x[3]
        x[::-1] = x
        x[:, 2:] = x[:, :-2]
        x[[5, 0, 7]] = x[:3]
        x += x

    theirs, ours = pair((150, 150), dtype)
    change(theirs)
    change(ours)
    assert_matches(ours, theirs, 16, 50)


def test_views_share_memory(device):
    x = fr.zeros((4, 6), device=device)
    views = [
        x.T, x.mT, x[None, ::-1, 1:], fr.reshape(x, (2, -1, 3)), fr.reshape(x.T, (2, 3, 4)),
        fr.flip(x), fr.expand_dims(x, (0, -1)), fr.squeeze(x[:1], 0), fr.moveaxis(x, 0, 1),
        fr.broadcast_to(x, (2, 4, 6)), *fr.unstack(x, axis=1), *x,
    ]  # fmt: skip
    copy = fr.reshape(x.T, -1)
    x += 1
    assert all(fr.all(view == 1) for view in views)
    assert not fr.any(copy)


def all_axes(ndim):
    return [None, *range(ndim), *itertools.combinations(range(ndim), 2), ()]


@pytest.mark.parametrize("shape", [*SHAPES, (700, 200), (30_000, 5)], ids=str)
def test_reductions(pair, shape):
    for dtype, axis in itertools.product(
        ["bool", "int8", "uint64", "float16", "float32", "complex128"], all_axes(len(shape))
    ):
        x, ours = pair(shape, dtype)
        wide = x.astype(np.result_type(x, np.float64))
        assert_matches(
            fr.count_nonzero(ours, axis=axis), np.asarray(np.count_nonzero(x, axis=axis), np.int64)
        )
        assert_matches(fr.all(ours, axis=axis, keepdims=True), np.all(x, axis=axis, keepdims=True))
        assert_matches(fr.any(ours == 0, axis=axis), np.any(x == 0, axis=axis))
        if x.dtype.kind in "biu":
            assert_matches(fr.sum(ours, axis=axis), np.sum(x, axis=axis))
            assert_matches(fr.prod(ours | True, axis=axis), np.prod(x | True, axis=axis))
        else:
            size = np.abs(wide).sum(axis).max(initial=0)
            assert_matches(fr.sum(ours, axis=axis), wide.sum(axis).astype(dtype), 2, size)
        if x.size:
            size = np.abs(wide).max()
            assert_matches(
                fr.mean(ours, axis=axis), wide.mean(axis).astype(x.mean().dtype), 64, size
            )
            assert_matches(
                fr.std(ours, axis=axis), wide.std(axis).astype(x.mean().real.dtype), 512, size
            )


@pytest.mark.parametrize("shape", [*SHAPES[3:], (700, 200), (30_000, 5)], ids=str)
def test_extremes(pair, random, device, shape):
    for dtype, axis in itertools.product(
        ["bool", "int8", "uint32", "int64", *FLOATS], [None, *range(len(shape))]
    ):
        x, ours = pair(shape, dtype)
        if dtype == "float32":
            x.flat[random.integers(x.size, size=3)] = np.nan
            ours = laid_out(random, x, device)
        for name in ("min", "max", "argmin", "argmax"):
            assert_matches(getattr(fr, name)(ours, axis=axis), getattr(np, name)(x, axis=axis))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "float32", "float64"])
def test_extremes_are_found_at_every_place_in_a_row(device, dtype):
    for length, is_tied in itertools.product([16, 31, 32, 33, 63, 64, 65, 97, 129, 257], [0, 1]):
        peaks = np.tri(length).T if is_tied else np.eye(length)
        cases = [("max", peaks), ("min", -peaks)]
        if "float" in dtype:
            cases += [(name, np.where(peaks, np.nan, 0)) for name in ("max", "min")]
        for name, x in cases:
            ours = fr.asarray(x.astype(dtype), device=device)
            assert_matches(getattr(fr, name)(ours, axis=1), getattr(np, name)(x.astype(dtype), 1))
            assert_matches(getattr(fr, f"arg{name}")(ours, axis=1), np.arange(length))


def test_sums_are_pairwise_along_any_axis(device):
    tenth = np.float32(0.1)
    for shape, axis in [((3_000_000,), 0), ((200_000, 16), 0), ((2, 1_000_000), 1)]:
        x = fr.full(shape, tenth, dtype="float32", device=device)
        truth = np.float32(float(tenth) * shape[axis])
        assert_matches(fr.reshape(fr.sum(x, axis=axis), -1)[0], truth, 4)
        assert_matches(fr.reshape(fr.cumulative_sum(x, axis=axis), -1)[-1], truth, 1)


def test_sums_do_not_depend_on_the_threads(set_threads, random):
    x = fr.asarray(values(random, (3001, 700), "float32"))
    results = []
    for count in (1, 2, 5):
        set_threads(count)
        results.append(
            fr.concat(
                [fr.sum(x, axis=axis) for axis in (None, 0, 1)] + [x @ x[0], x[:9] @ x.T], axis=None
            )
        )
    assert all(fr.all(result == results[0]) for result in results)


@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
def test_running_totals_and_differences(pair, shape):
    for dtype, axis in itertools.product(
        ["bool", "int16", "uint64", "float32", "complex128"], range(len(shape))
    ):
        x, ours = pair(shape, dtype)
        options = {"axis": axis, "include_initial": dtype == "int16"}
        expected = np.cumulative_sum(x.astype("f8") if dtype == "float32" else x, **options)
        assert_matches(
            fr.cumulative_sum(ours, **options), expected.astype(x.sum().dtype), 2, 4 * x.size
        )
        if x.dtype.kind in "iu":
            assert_matches(
                fr.cumulative_prod(ours | 1, **options), np.cumulative_prod(x | 1, **options)
            )
        assert_matches(fr.diff(ours, axis=axis, n=2, append=ours), np.diff(x, 2, axis, append=x))


def random_key(random, shape):
    key, axis, count = [], 0, int(random.integers(4))
    while axis < len(shape) and random.random() < 0.85:
        n, kind = shape[axis], random.integers(7)
        if kind == 0:
            key.append(int(random.integers(-n, n)))
        elif kind == 1:
            key.append(
                random.integers(-n, n, [(count,), (2, 1), ()][random.integers(3)]).astype("i2")
            )
        elif kind == 2 and not any(isinstance(k, np.ndarray) for k in key):
            mask = random.random(shape[axis : axis + random.integers(3)]) < 0.5
            key.append(np.asarray(mask))
            axis, count = axis + key[-1].ndim - 1, int(np.sum(mask))
        elif kind == 3:
            key.append(None)
            axis -= 1
        elif kind == 4 and not any(k is ... for k in key):
            key.append(...)
            axis = int(random.integers(axis, len(shape) + 1)) - 1
            key += [random.integers(m, size=count) for m in shape[axis + 1 :]]
            break
        else:
            ends = [
                None if random.random() < 0.4 else int(random.integers(-n - 2, n + 2)) for _ in "ab"
            ]
            key.append(slice(*ends, int(random.choice([1, 1, 2, -1, -3]))))
        axis += 1
    return tuple(key)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "complex128"])
def test_indexing_follows_numpy(pair, random, device, dtype):
    for _ in range(300):
        shape = random.integers(1, 7, random.integers(5)).tolist()
        x, ours = pair(shape, dtype)
        key = random_key(random, shape)
        placed = tuple(
            fr.asarray(k, device=device) if isinstance(k, np.ndarray) else k for k in key
        )
        assert_matches(ours[placed], x[key])
        # An element that is named twice gets the same value both times.
        other, others = pair(shape, dtype)
        x[key], ours[placed] = other[key], others[placed]
        assert_matches(ours, x)
        x[key], ours[placed] = True, True
        assert_matches(ours, x)


def test_picking_from_large_arrays(pair, random, device):
    x, ours = pair((700, 300), "float32")
    for density in (0, 0.01, 0.5, 1):
        mask = random.random(x.shape) < density
        placed = laid_out(random, mask, device)
        assert_matches(ours[placed], x[mask])
        assert_matches(fr.stack(fr.nonzero(placed)), np.nonzero(mask))
    for axis in (0, 1):
        indices = random.integers(-300, 300, x.shape)
        placed = laid_out(random, indices, device)
        assert_matches(fr.take(ours, placed[0], axis=axis), np.take(x, indices[0], axis))
        assert_matches(
            fr.take_along_axis(ours, placed, axis=axis), np.take_along_axis(x, indices, axis)
        )


@pytest.mark.parametrize("dtype", DTYPES[:-2])
def test_sorting_is_stable(pair, random, device, dtype):
    shapes = [(n,) for n in (0, 1, 2, 9, 33, 64, 65, 127, 129, 300, 5000, 70_001)]
    for shape in [*shapes, (40, 130), (3, 5, 9)]:
        x, ours = pair(shape, dtype, True)
        for axis, descending in itertools.product(range(x.ndim), (False, True)):
            order = np.argsort(x, axis, stable=True)
            if descending:
                order = np.flip(
                    x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, stable=True), axis
                )
            options = {"axis": axis, "descending": descending}
            assert_matches(fr.argsort(ours, **options), order)
            expected = np.take_along_axis(x, order, axis)
            assert_matches(fr.sort(ours, **options), expected)
            assert_matches(fr.signbit(fr.sort(ours, **options)), np.signbit(expected))


def test_sorting_awkward_orders(device):
    ramp = np.arange(50_000)
    close = (1 + ramp[::-1] % 1000 * 2.0**-52) * np.where(ramp % 7, 1, -1e300)
    for x in (
        ramp,
        ramp[::-1],
        ramp % 2,
        0 * ramp + (2**63 - 1),
        np.r_[ramp, ramp[::-1]],
        close,
        -np.r_[np.nan, ramp],
    ):
        assert_matches(fr.sort(fr.asarray(x, device=device)), np.sort(x))
        assert_matches(fr.argsort(fr.asarray(x, device=device)), np.argsort(x, stable=True))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64", "complex64"])
def test_sets_and_searching(pair, dtype):
    for shape in [(), (0,), (50, 40)]:
        (x, ours), (y, others) = pair(shape, dtype, True), pair((77,), dtype, True)
        x, y, ours, others = np.round(x), np.round(y), fr.round(ours), fr.round(others)
        x, y = x.astype(dtype), y.astype(dtype)
        # Unlike unique_inverse, NumPy's unique_all keeps NaNs in order.
        for got, expected in zip(fr.unique_all(ours), np.unique_all(x), strict=True):
            assert_matches(got, expected)
        assert_matches(fr.unique_counts(ours).counts, np.unique_counts(x).counts)
        assert_matches(fr.unique_inverse(ours).inverse_indices, np.unique_all(x).inverse_indices)
        assert_matches(fr.unique_values(ours), np.unique_all(x).values)
        assert_matches(fr.isin(ours, others), np.isin(x, y))
        assert_matches(fr.isin(others, ours, invert=True), np.isin(y, x, invert=True))
        for side in ("left", "right") if dtype not in COMPLEXES else ():
            got = fr.searchsorted(others, ours, side=side, sorter=fr.argsort(others))
            assert_matches(got, np.searchsorted(np.sort(y), x, side))


@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "uint64", *FLOATS, "complex64"])
def test_matmul(pair, random, dtype):
    sizes = [1, 1, 2, 5, 6, 7, 16, 17, 33, 70]
    cases = [((m, k), (k, n)) for m, k, n in random.choice(sizes, (25, 3))]
    cases += [
        ((130, 401), (401, 290)), ((401,), (401, 999)), ((999, 401), (401,)),
        ((50_001,), (50_001,)), ((3, 0), (0, 4)), ((2, 1, 9, 20), (3, 20, 19)), ((7,), (4, 7, 3)),
        ((0, 3, 2), (2, 2)), ((3, 900), (900, 400)),
    ]  # fmt: skip
    for left, right in cases:
        (a, ours_a), (b, ours_b) = pair(left, dtype), pair(right, dtype)
        wide = np.result_type(a, np.float64) if a.dtype.kind in "fc" else dtype
        expected = (a.astype(wide) @ b.astype(wide)).astype(dtype)
        assert_matches(ours_a @ ours_b, expected, 16, 8 * math.sqrt(left[-1]))


def test_infinities_in_a_product_stay_in_their_row_and_column(device):
    a, b = np.ones((9, 20), "f4"), np.ones((20, 19), "f4")
    a[2, 3], b[4, 5] = np.inf, np.nan
    assert_matches(fr.asarray(a, device=device) @ fr.asarray(b, device=device), a @ b)


def test_the_rest_against_the_reference_implementation(pair, device):
    (x, ours), (v, vector), (z, complexes) = (
        pair((3, 4, 5), "int32"),
        pair((5,), "int16"),
        pair((4, 5), "complex128"),
    )
    for call in [
        lambda xp, x, v, z: xp.concat([x, x[:, :1, :]], axis=1),
        lambda xp, x, v, z: xp.concat([x, v], axis=None),
        lambda xp, x, v, z: xp.stack([x, -x], axis=-2),
        lambda xp, x, v, z: xp.roll(x, (7, -1), axis=(1, 2)),
        lambda xp, x, v, z: xp.roll(x, 13),
        lambda xp, x, v, z: xp.tile(x, (2, 1, 3, 2)),
        lambda xp, x, v, z: xp.repeat(x, v & 3, axis=2),
        lambda xp, x, v, z: xp.repeat(x, 2),
        lambda xp, x, v, z: xp.tril(x, k=1) - xp.triu(x, k=-1),
        lambda xp, x, v, z: xp.stack(xp.meshgrid(v, v[:3], v[:2])),
        lambda xp, x, v, z: xp.clip(x, -5, xp.astype(xp.abs(v), x.dtype)),
        lambda xp, x, v, z: xp.tensordot(x, x, axes=((2, 0), (2, 0))),
        lambda xp, x, v, z: xp.vecdot(z, z[0, :]),
        lambda xp, x, v, z: xp.var(xp.real(z), axis=0, correction=1),
        lambda xp, x, v, z: xp.eye(3, 5, k=-1, dtype=xp.int8, device=x.device),
        lambda xp, x, v, z: xp.arange(2**62, 2**62 - 99, -7, device=x.device),
        lambda xp, x, v, z: xp.arange(0.5, 9, 0.7, dtype=xp.float32, device=x.device),
        lambda xp, x, v, z: xp.linspace(1j, 5, 7, endpoint=False, device=x.device),
        lambda xp, x, v, z: xp.full_like(z, 2 - 1j) + xp.ones_like(z) + xp.zeros_like(z),
    ]:
        got = call(fr, ours, vector, complexes)
        assert got.device == fr.Device(device)
        theirs = map(strict.asarray, (x, v, z))
        assert_matches(got, np.from_dlpack(call(strict, *theirs)), 8, 1)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1,), (9, 13), (3, 40, 64), (2, 70_001), (0, 4)], ids=str)
def test_softmax_and_layer_norm(pair, shape, dtype):
    x, ours = pair(shape, dtype)
    for axis in range(x.ndim if x.size else 0):
        for name in ("softmax", "log_softmax"):
            expected = getattr(scipy.special, name)(x.astype("f8"), axis).astype(dtype)
            assert_matches(getattr(fr, name)(ours, axis), expected, 32, name == "log_softmax")
    (weight, ours_weight), (bias, ours_bias) = (pair(shape[-1:], dtype) for _ in "wb")
    wide = [torch.from_numpy(t.astype("f8")) for t in (x, weight, bias)]
    expected = torch.layer_norm(wide[0], shape[-1:], *wide[1:], 1e-3).numpy().astype(dtype)
    assert_matches(fr.layer_norm(ours, ours_weight, ours_bias, eps=1e-3), expected, 16, 4)


def test_softmax_and_layer_norm_at_the_extremes(device):
    x = np.float32(
        [[1e30, 0, -1e30], [0, -np.inf, 0], [np.nan, 0, 1], [-np.inf] * 3, [np.inf, 0, 0]]
    )
    assert_matches(fr.softmax(fr.asarray(x, device=device)), torch.tensor(x).softmax(-1))
    far = fr.asarray(np.float32([1e6 - 1, 1e6 + 1] * 500), device=device)
    assert_matches(fr.layer_norm(far, eps=0), np.float32([-1, 1] * 500), 1)


def test_the_shortcuts_for_special_cases(device):
    def check(function, *arrays):
        with np.errstate(all="ignore"):
            expected = function(np, *arrays)
        got = fr.asnumpy(function(fr, *(fr.asarray(array, device=device) for array in arrays)))
        np.testing.assert_allclose(got, expected, rtol=1e-11, strict=True)
        np.testing.assert_array_equal(
            np.signbit(got[got == 0]), np.signbit(expected[expected == 0])
        )

    chance = np.random.default_rng(0)
    odd, tall = np.array([-np.inf, -2, -0.0, 0, 2, np.inf, np.nan]), chance.random((3000, 7))
    labels = chance.integers(-3, 900, 5000)
    for power in (0.5, -1):  # NumPy's own shortcut for a number differs from the standard
        check(lambda xp, x, power=power: xp.pow(x, power if xp is fr else np.full(7, power)), odd)
    for order in (labels, labels.astype("i2"), labels % 2 + (2**63 - 2)):
        check(lambda xp, x: xp.argsort(x, stable=True), order)
    for members in (labels[:1], labels[:16], labels[:17], labels % 5):
        check(lambda xp, x, y: xp.isin(x, y), labels, members)
        check(lambda xp, x, y: xp.isin(x, y, invert=True), labels, members)
    check(lambda xp, x: xp.isin(x, x), odd)
    check(lambda xp, x: xp.vecdot(x, x, axis=-2), tall)
    check(lambda xp, x: x.T @ x[:, :3], np.c_[tall[:, :3], np.full((3000, 4), np.nan)][:, :3])
    check(lambda xp, x: x[:, :3].T @ x[:, 2:5], np.c_[tall[:, :5], np.full(3000, np.inf)])
    for first in (0, 70_000, 299_999, 300_000):
        for function in ("argmax", "any"):
            check(
                lambda xp, x, name=function: getattr(xp, name)(x, keepdims=True),
                np.arange(300_000) >= first,
            )
        for function in ("argmin", "all"):
            check(
                lambda xp, x, name=function: getattr(xp, name)(x, keepdims=True),
                np.arange(300_000) < first,
            )
