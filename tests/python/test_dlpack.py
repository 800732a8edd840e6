import ctypes
import sys
import threading
import weakref

import numpy as np
import pytest
import torch

import ferrule as fr
from reference import run_python


class Legacy:
    """A producer, and consumer, from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Managed(ctypes.Structure):
    """DLManagedTensorVersioned"""

    Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


NAME, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def python_api(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


new_capsule = python_api("PyCapsule_New", ctypes.py_object, *[ctypes.c_void_p] * 3)
capsule_pointer = python_api(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)
rename_capsule = python_api("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


class Handmade:
    """float32 [2, 2], from the third number on, with null strides."""

    def __init__(self, **changes):
        self.numbers, self.deleted = np.arange(6, dtype=np.float32), []
        fields = {
            "major": 1, "deleter": Managed.Deleter(self.deleted.append), "device_type": 1,
            "data": self.numbers.ctypes.data, "ndim": 2, "code": 2, "bits": 32, "lanes": 1,
            "shape": (ctypes.c_int64 * 2)(2, 2), "byte_offset": 8,
        }  # fmt: skip
        self.managed = Managed(**fields | changes)

    def __dlpack__(self, **options):
        return new_capsule(ctypes.addressof(self.managed), NAME, None)


BASE = np.arange(24.0).reshape(4, 6)
VIEWS = {
    "plain": BASE,
    "offset": BASE[1:, 2:],
    "transposed": BASE.T,
    "negative": BASE[::-1, ::-2],
    "zero strides": np.lib.stride_tricks.as_strided(BASE, (3, 2), (0, 8)),
    "0-d": BASE[1, 2, ...],
    "empty": BASE[:0],
    "bool": BASE > 5,
    "complex": BASE + 1j,
}


@pytest.mark.parametrize("wrap", [lambda a: a, Legacy])
@pytest.mark.parametrize("view", VIEWS)
def test_numpy_round_trip(view, wrap):
    a = VIEWS[view]
    back = np.from_dlpack(wrap(fr.from_dlpack(wrap(a))))
    np.testing.assert_array_equal(back, a, strict=True)
    assert a.size == 0 or back.ctypes.data == a.ctypes.data


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.complex64])
@pytest.mark.parametrize(
    "view", [lambda t: t.T[1:], lambda t: t[0].expand(2, 4), lambda t: t[1, 1], lambda t: t[:0]]
)
def test_torch_round_trip(dtype, view):
    t = view(torch.arange(12).reshape(3, 4).to(dtype))
    for x in (fr.from_dlpack(t), fr.asarray(t, device="cpu"), fr.from_dlpack(Legacy(t))):
        back = torch.from_dlpack(x)
        assert torch.equal(back, t)
        assert (back.dtype, back.data_ptr()) == (dtype, t.data_ptr())


@pytest.mark.parametrize("function", [fr.asarray, fr.from_dlpack])
def test_torch_tensors_with_hidden_state(function):
    z = torch.tensor([1 + 2j])
    assert fr.asnumpy(function(z.conj())).tolist() == [1 - 2j]
    assert fr.asnumpy(function(z.conj().imag)).tolist() == [-2]
    assert fr.asnumpy(function(torch.ones(1, requires_grad=True))).tolist() == [1]
    with pytest.raises(ValueError, match="resolve_conj"):
        function(z.conj(), copy=False)


def test_offset_null_strides_and_one_deletion():
    producer = Handmade()
    x = fr.from_dlpack(producer)
    assert fr.asnumpy(x).tolist() == [[2, 3], [4, 5]]
    assert fr.Linear([[1.0, 0.0]])(producer).shape == (2, 1)
    assert len(producer.deleted) == 1
    del x
    assert len(producer.deleted) == 2


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"major": 2}, BufferError, "uses DLPack 2"),
        ({"device_type": 7}, BufferError, "device type 7"),
        ({"lanes": 4}, BufferError, "4 lanes"),
        ({"bits": 8}, BufferError, "dtype that Ferrule lacks"),
        ({"ndim": 65}, ValueError, "from 0 to 64"),
        ({"data": None}, ValueError, "data is NULL"),
        ({"strides": (ctypes.c_int64 * 2)(2**62, 1)}, BufferError, "stride too large"),
    ],
)
def test_a_refused_tensor_is_still_deleted(changes, error, words):
    producer = Handmade(**changes)
    with pytest.raises(error, match=words):
        fr.from_dlpack(producer)
    assert len(producer.deleted) == 1


def test_read_only_is_kept():
    x = fr.from_dlpack(np.broadcast_to(1.0, 3))
    assert not np.from_dlpack(x).flags.writeable
    assert np.from_dlpack(x, copy=True).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()


def test_copies():
    x = fr.asarray(BASE)
    assert not np.shares_memory(fr.from_dlpack(BASE, copy=True), BASE)
    assert np.shares_memory(np.from_dlpack(x, device="cpu", copy=False), BASE)
    capsule = x.__dlpack__(max_version=(1, 0), copy=True)
    assert Managed.from_address(capsule_pointer(capsule, NAME)).flags == 2

    odd_strides = fr.asarray(np.ones(3, "u1, f4")["f1"])
    assert np.from_dlpack(odd_strides).tolist() == [1, 1, 1]
    with pytest.raises(BufferError, match="copy=False"):
        odd_strides.__dlpack__(copy=False)


def test_bad_requests():
    x = fr.asarray(BASE)
    assert x.__dlpack_device__() == (1, 0)
    with pytest.raises(BufferError, match="or to the CPU"):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="stream must be None"):
        x.__dlpack__(stream=1)
    with pytest.raises(TypeError, match="max_version"):
        x.__dlpack__(max_version=1)
    with pytest.raises(AttributeError, match="__dlpack__"):
        fr.from_dlpack([1])
    capsule = x.__dlpack__()
    fr.from_dlpack(capsule)
    with pytest.raises(BufferError, match="used already"):
        fr.from_dlpack(capsule)


def test_nothing_is_kept_alive():
    a, t = np.ones((2, 2), np.float32), torch.ones(2, 2)
    layer = fr.Linear(a)

    def exchange():
        fr.asarray(a).__dlpack__()
        fr.asarray(a).__dlpack__(max_version=(1, 0))
        torch.from_dlpack(fr.from_dlpack(a))
        layer(t, residual=a, out=t.clone())
        layer(t)

    exchange()
    before = sys.getrefcount(a), sys.getrefcount(t), t._use_count()
    for _ in range(100):
        exchange()
    assert (sys.getrefcount(a), sys.getrefcount(t), t._use_count()) == before


def test_a_deleter_may_run_on_another_thread_without_the_gil():
    a = np.ones(3)
    reference, capsule = weakref.ref(a), fr.asarray(a).__dlpack__(max_version=(1, 0))
    address = capsule_pointer(capsule, NAME)
    rename_capsule(capsule, USED)
    del a, capsule
    assert reference() is not None
    thread = threading.Thread(target=Managed.from_address(address).deleter, args=[address])
    thread.start()
    thread.join()
    assert reference() is None


def test_a_deleter_may_run_after_the_interpreter():
    code = """
import ctypes as c
capsule = fr.asarray(np.ones(3)).__dlpack__(max_version=(1, 0))
c.pythonapi.PyCapsule_GetPointer.restype = c.c_void_p
address = c.pythonapi.PyCapsule_GetPointer(c.py_object(capsule), b"dltensor_versioned")
c.pythonapi.PyCapsule_SetName(c.py_object(capsule), None)
c.CDLL(None)["__cxa_atexit"](c.c_void_p.from_address(address + 16), c.c_void_p(address), None)
"""
    assert run_python(code) == ""
