import copy
import pickle
import re

import pytest
import torch

import ferrule as fr

CPU = fr.Device("cpu")


def test_the_cpu():
    assert fr.devices()[0] == CPU
    assert (CPU.type, CPU.index, str(CPU), repr(CPU)) == ("cpu", 0, "cpu", "Device('cpu')")
    assert CPU.name
    assert CPU != "cpu"
    same = [fr.Device("cpu:0"), fr.Device("cpu", 0), fr.Device(CPU), fr.Device(torch.device("cpu"))]
    assert {*same, pickle.loads(pickle.dumps(CPU))} == {CPU}
    assert CPU.synchronize() is None


@pytest.mark.parametrize(
    "text",
    ["cuda:", "cuda:-1", "cuda:01", "cuda:1:2", " cpu", "cpu\n", "cuda:1.0", "1a", ":0", "cpu\0"],
)
def test_malformed_strings_are_quoted(text):
    with pytest.raises(ValueError, match=f"invalid device string {re.escape(repr(text))}"):
        fr.Device(text)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ([""], ValueError, "must not be empty"),
        (
            ["gpu"],
            ValueError,
            "unknown device type 'gpu'; the registered types are cpu, opencl, cuda",
        ),
        (["CUDA"], ValueError, "Did you mean 'cuda'"),
        (["cuda:99999999999"], ValueError, "cannot be parsed"),
        (["cpu:4294967296"], ValueError, "cannot be parsed"),
        (["cpu:\u0660"], ValueError, "invalid device string"),
        (["\ud800"], ValueError, "invalid device string"),
        (["x" * 100_000], ValueError, r"'x{60}'\.\.\.; the registered"),
        (["cpu:1"], fr.DeviceError, "there is 1 cpu device"),
        (["cuda:256"], fr.DeviceError, "there (are no|is|are) .*cuda device"),
        (["cpu", 1], fr.DeviceError, "there is no device cpu:1"),
        (["cpu", -1], ValueError, "invalid device index -1"),
        (["cpu", 2**32], ValueError, "invalid device index 4294967296"),
        (["cpu", 2**64], ValueError, "index is out of range"),
        (["cpu:0", 0], ValueError, "bare type"),
        (["cpu", 0.0], TypeError, "index must be an integer, not float"),
        ([CPU, 0], TypeError, "must be a string, not Device"),
        ([None], TypeError, "device must be a Device, a Queue or a string, not NoneType"),
    ],
)
def test_bad_devices(arguments, error, words):
    with pytest.raises(error, match=words):
        fr.Device(*arguments)


def test_a_device_carries_its_queue():
    queue = fr.Queue("cpu")
    device = fr.Device(queue)
    assert device == CPU == queue.device
    assert device.queue is queue is queue.device.queue is copy.deepcopy(device).queue
    assert queue != CPU.queue == fr.Device("cpu").queue
    assert queue.synchronize() is None


def test_an_array_keeps_its_queue_alive():
    x = fr.asarray([1.0], device=fr.Queue("cpu"))
    queue = x.device.queue
    assert queue is not CPU.queue
    assert fr.asarray(x, copy=True).device.queue is queue
    assert x.to_device("cpu").device.queue is CPU.queue


def test_normalize_queue_device():
    normalize, queue = fr.normalize_queue_device, fr.Queue(CPU)
    for arguments in [(), ("cpu",), (None, "cpu:0"), (CPU, "cpu"), (CPU.queue, CPU)]:
        assert normalize(*arguments) is CPU.queue
    for arguments in [(queue,), (None, queue), (queue, "cpu"), (CPU, queue.device), (queue, queue)]:
        assert normalize(*arguments) is queue
    for other in (fr.Queue(CPU), fr.Queue(CPU).device, CPU.queue):
        with pytest.raises(TypeError, match="different queues"):
            normalize(queue=queue, device=other)
    with pytest.raises(TypeError, match="not int"):
        normalize(3)
