"""Run by test_torch_device.py, with the example plug-in loaded."""

import copy
import gc
import io
import pickle
import threading
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.testing import assert_close

import ferrule as fr
import ferrule.torch
from torch_support import error_of, mlp

pytestmark = [
    pytest.mark.usefixtures("seeded_torch"),
    pytest.mark.filterwarnings("ignore::ferrule.FallbackWarning"),
]
HOST = ferrule.torch.device("cpu")


@pytest.fixture(params=["cpu", "opencl", "toy"])
def device(request):
    return ferrule.torch.device(request.param)


@contextmanager
def no_fallback(device=HOST):
    """The example plug-in has almost no kernels, so there only PyTorch's fallback counts."""
    before = ferrule.torch.fallbacks()
    fr.set_fallback("warn" if fr.devices()[device.index].type == "toy" else "error")
    try:
        yield
    finally:
        fr.set_fallback("warn")
    assert ferrule.torch.fallbacks() == before


def test_the_device_type(device):
    assert str(device) == f"ferrule:{device.index}"
    assert (torch.ferrule.is_available(), torch.ferrule.current_device()) == (True, 0)
    assert torch.ferrule.device_count() == len(fr.devices())
    x = torch.arange(4, device=device)
    assert (x.is_ferrule, nn.Parameter(x.float()).is_ferrule, x.cpu().is_ferrule) == (
        True,
        True,
        False,
    )
    assert fr.asarray(x).device == fr.devices()[device.index]
    assert x.to(HOST).to("ferrule:1", torch.float32).tolist() == [0, 1, 2, 3]
    torch.ferrule.synchronize(device)
    torch.ferrule.manual_seed(3)
    drawn = torch.rand(3, device=device)
    torch.manual_seed(3)
    assert_close(drawn.cpu(), torch.rand(3))


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "int64", "float16", "bfloat16", "float64", "complex64"]
)
def test_types_round_trip(device, dtype):
    x = (100 * torch.rand(5, 7)).to(getattr(torch, dtype)).T
    there = x.to(device)
    assert (there.stride(), there[1, 2].item()) == (x.stride(), x[1, 2].item())
    assert_close((there + there).cpu(), x + x, rtol=0, atol=0)


def test_aliasing_is_the_cpus(device):
    def steps(x):
        view, row = x.T[1:], x[2]
        view.mul_(2)
        torch.add(row, 1, out=x[0])
        x[:, ::2] += x[:, 1::2]
        x[x > 20] = -1
        x.view(torch.int32)[0, 0] = 0
        x.resize_(5, 4)[3:] = 7
        x[1].add_(row)
        return x, view, row, x.diagonal().zero_()

    x = torch.arange(12.0).reshape(3, 4).clone()
    with no_fallback(device):
        assert_close(steps(x.to(device)), steps(x), check_device=False)


def test_ferrules_own_functions_keep_a_tensor_there(device):
    x = torch.randn(6, 8)
    layer = fr.Linear(torch.randn(3, 8).to(device), weight_dtype="float32")
    for got, expected in [
        (layer(x.to(device)), x @ layer.dequantize().cpu().T),
        (fr.histogram(x.to(device))[0], fr.histogram(x)[0]),
    ]:
        assert got.device == device
        assert_close(got.cpu(), expected)


def test_histograms_count_exactly_and_resize_out(device):
    count = (1 << 24) + 2  # where adding ones in float32 has stopped
    assert torch.histc(torch.ones(1, device=device).expand(count), 1).item() == count
    x = torch.randn(1000, requires_grad=True)
    outs = torch.empty(0, device=device), torch.empty(0, device=device)
    with no_fallback(device):
        assert_close(torch.histogram(x.to(device), 7), torch.histogram(x, 7), check_device=False)
        torch.histogram(x.detach().to(device), 7, density=True, out=outs)
    assert_close(outs, tuple(torch.histogram(x.detach(), 7, density=True)), check_device=False)


def test_fallback_warns_once_is_counted_and_can_be_refused():
    x = torch.tensor([0.5], device=HOST)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert_close(x.erfinv().erfinv().cpu(), x.cpu().erfinv().erfinv())
    assert ["erfinv" in str(warning.message) for warning in caught] == [True]
    assert [n for name, n in ferrule.torch.fallbacks().items() if "erfinv" in name] == [2]
    with no_fallback(), pytest.raises(NotImplementedError, match="aten::erfinv"):
        x.erfinv_()
    assert x.item() == 0.5


def losses(model, optimiser, device, steps):
    images, labels = load_digits(return_X_y=True)
    x, y = (
        torch.tensor(images / 16, dtype=torch.float32, device=device),
        torch.tensor(labels, device=device),
    )
    optimiser = optimiser(model.parameters())
    model.to(device)  # after the optimiser has taken its parameters
    for step in range(steps):
        batch = slice(step % 28 * 64, step % 28 * 64 + 64)
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(x[batch]), y[batch])
        loss.backward()
        optimiser.step()
        yield loss.item()


def perceptron():
    return nn.Sequential(nn.Linear(64, 32), nn.LayerNorm(32), nn.ReLU(), nn.Linear(32, 10))


@pytest.mark.parametrize(
    "optimiser",
    [
        lambda own: torch.optim.SGD(own, 0.1, 0.9, weight_decay=1e-4),
        lambda own: torch.optim.Adam(own, 0.01),
    ],
    ids=["SGD", "Adam"],
)
def test_a_perceptron_trains_natively(device, optimiser):
    model = perceptron()
    expected = list(losses(copy.deepcopy(model), optimiser, "cpu", 30))
    with no_fallback(device):
        np.testing.assert_allclose(list(losses(model, optimiser, device, 30)), expected, rtol=1e-3)
    assert expected[-1] < expected[0] / 2


def test_a_convolutional_net_trains(device):
    # At a ReLU's corner, one rounding would change a whole gradient.
    model = nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        nn.Conv2d(1, 8, 3, bias=False),
        nn.BatchNorm2d(8),
        nn.Softplus(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(72, 10),
    )
    twin, optimiser = copy.deepcopy(model), lambda own: torch.optim.SGD(own, 0.1, 0.9)
    expected = list(losses(twin, optimiser, "cpu", 20))
    np.testing.assert_allclose(list(losses(model, optimiser, device, 20)), expected, rtol=1e-3)
    assert expected[-1] < expected[0] / 2
    assert_close(model.state_dict(), twin.state_dict(), check_device=False, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_recurrent_layers(kind):
    layer, x = kind(3, 4), torch.randn(5, 2, 3)
    twin = copy.deepcopy(layer).to(HOST)
    assert_close(
        *(
            torch.autograd.grad(own(x.to(place))[0].square().sum(), own.parameters())
            for own, place in [(twin, HOST), (layer, "cpu")]
        ),
        check_device=False,
    )


@pytest.mark.parametrize("place", ["cpu", "opencl"])
def test_memory_stays_flat(place):
    def resident():
        gc.collect()
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * 4096

    steps = losses(nn.Linear(64, 10), torch.optim.Adam, ferrule.torch.device(place), 1200)
    early, late = (resident() for step, _ in enumerate(steps) if step in (199, 1199))
    assert late - early < 1 << 20


@pytest.mark.parametrize("place", ["cpu", "opencl"])
def test_bert_runs_natively_and_quantised(place):
    import transformers

    device = ferrule.torch.device(place)
    config = transformers.BertConfig(
        vocab_size=500, hidden_size=384, num_hidden_layers=2, intermediate_size=1536
    )
    model = transformers.BertModel(config).eval()
    ids, mask = torch.randint(500, (3, 9)), torch.arange(9) < torch.tensor([[9], [4], [7]])
    with torch.no_grad():
        expected = model(ids, mask)[0]
        with no_fallback():
            inputs = ids.to(device), mask.to(device)
            assert_close(model.to(device)(*inputs)[0].cpu(), expected, rtol=1e-4, atol=1e-4)
        quantised = ferrule.torch.quantize(model)
        with no_fallback():
            assert 0 < error_of(quantised(*inputs)[0].cpu(), expected) < 0.02


def test_a_quantised_model_moves_differentiates_and_pickles(device):
    model, x = (
        ferrule.torch.quantize(mlp(), weight_dtype="int16"),
        torch.randn(4, 96, requires_grad=True),
    )
    expected = model(x), torch.autograd.grad(model(x).sum(), x)
    there = pickle.loads(pickle.dumps(copy.deepcopy(model).to(device)))
    got = there(x.to(device))
    assert (got.device, there[0].weight.device) == (device, device)
    assert_close((got.cpu(), torch.autograd.grad(got.sum(), x)), expected, rtol=1e-3, atol=1e-3)
    assert_close(there.cpu()(x), expected[0])


def saved(value):
    torch.save(value, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda own: pickle.loads(pickle.dumps(own)),
        lambda own: torch.load(saved(own)),
    ],
    ids=["deepcopy", "pickle", "save"],
)
def test_copies_keep_type_device_and_requires_grad(device, duplicate):
    x = torch.randn(3, 4, dtype=torch.float64).to(device).T.requires_grad_()
    other = duplicate(x)
    assert_close(other, x, rtol=0, atol=0, check_stride=True)
    assert other.requires_grad
    other.detach().zero_()
    assert x.abs().min() > 0


def test_checkpoints_name_the_device_and_keep_views():
    x = torch.arange(4.0, device=ferrule.torch.device("opencl"))
    whole, part = torch.load(saved([x, x[2:]]))
    part.zero_()
    assert whole.tolist() == [0, 1, 0, 0]
    assert b"ferrule:opencl:0" in saved(x).getvalue()
    for source, place in [(x, "cpu"), (x, HOST), (x.cpu(), x.device), (x, "ferrule:0")]:
        loaded = torch.load(saved(source), map_location=place)
        assert (loaded.device, loaded.tolist()) == (torch.device(place), [0, 1, 2, 3])
    with pytest.warns(UserWarning, match="loading on the CPU"):
        loaded = torch.load(saved(x), map_location={"ferrule:opencl:0": "ferrule:opencl:9"})
    assert (loaded.is_cpu, loaded.tolist()) == (True, [0, 1, 2, 3])


def test_storages(device):
    storage = torch.UntypedStorage([1, 2, 3], device=device)
    assert (storage.device, storage.clone().resize_(5).tolist()[:3]) == (device, [1, 2, 3])
    assert torch.UntypedStorage(8, device=device).fill_(9).cpu().tolist() == [9] * 8


@pytest.mark.parametrize("hook", ["register_hook", "register_post_accumulate_grad_hook"])
def test_an_error_in_a_backward_hook_reaches_the_caller(device, hook):
    x = torch.ones(2, device=device, requires_grad=True)
    getattr(x, hook)(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        x.sum().backward()


def test_backward_on_several_threads(device):
    leaves = [torch.full((50,), float(i), device=device, requires_grad=True) for i in range(4)]
    threads = [
        threading.Thread(target=lambda x=x: [x.square().sum().backward() for _ in range(20)])
        for x in leaves
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [x.grad[0].item() for x in leaves] == [0, 40, 80, 120]


@pytest.mark.parametrize(
    ("typed", "kind", "words"),
    [
        ("x.to('ferrule:99')", fr.DeviceError, "ferrule:0 is cpu"),
        ("x + x.to('ferrule:1')", RuntimeError, "same device"),
        ("x + x.cpu()", RuntimeError, "same device"),
        ("x + x[0, :2]", RuntimeError, "must match"),
        ("x[torch.tensor([9])]", IndexError, "out of bounds"),
        ("x[1:'a']", TypeError, "slice indices"),
        ("x.as_strided([99], [1])", RuntimeError, "out of bounds"),
        ("x[0].expand(2, 3).add_(x)", RuntimeError, "elements overlap"),
        ("x.long().add_(0.5)", RuntimeError, "can't be cast"),
        ("x.long() // 0", RuntimeError, "ZeroDivision"),
        ("x.to_sparse()", NotImplementedError, "no sparse tensors"),
        ("torch.quantize_per_tensor(x, 1, 0, torch.qint8)", NotImplementedError, "no quantised"),
        ("x.to(torch.float8_e5m2)", NotImplementedError, "no torch.float8_e5m2"),
        ("x.new_empty(1 << 50)", MemoryError, "out of memory"),
        ("x.new_empty(-1)", RuntimeError, "negative"),
        ("(x.untyped_storage().resize_(0), x + 1)", (RuntimeError, ValueError), "0 bytes"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_mistakes_are_errors(typed, kind, words):
    with pytest.raises(kind, match=words):
        eval(typed, {"torch": torch, "x": torch.ones(2, 3, device=HOST)})


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_what_pytorch_would_read_directly_goes_through_the_cpu():
    x = torch.randn(64)
    got, expected = (torch.choose_qparams_optimized(own, 64, 9, 0.2, 4) for own in (x.to(HOST), x))
    assert_close(got, expected, check_device=False)


def test_cpu_programs_go_on_working():
    (batch,) = torch.utils.data.DataLoader([1, 2], 2, pin_memory=True)
    assert batch.tolist() == [1, 2]


def test_lazy_conjugates_are_heeded():
    """By each operator for which PyTorch leaves that to the device."""

    def steps(x):
        lazy = x.conj()
        return (
            x.mH @ x,
            lazy[0] @ x[1],
            lazy[None].bmm(x[None]),
            lazy.imag @ x.real,
            torch.addmm(lazy, x, lazy),
            x.clone().conj().addmm_(x.mH, x),
            torch.mm(x, x, out=x.clone().conj()),
            lazy.conj_physical(),
            x.clone().conj().conj_physical_(),
            x.clone().conj().imag.neg_(),
            lazy.view(9).unfold(0, 2, 2).as_strided((2,), (3,)).clone(),
            torch.empty_like(x).conj().copy_(x),
        )

    x = torch.randn(3, 3, dtype=torch.complex64)
    assert_close(steps(x.to(HOST)), steps(x), check_device=False)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("mode", ["reflect", "replicate"])
def test_decompositions_that_widen_still_fill_their_results(dtype, mode):
    x = torch.randn(2, 3, 5, 4).to(dtype)
    expected = torch.nn.functional.pad(x, (2, 1, 1, 2), mode)
    assert torch.equal(torch.nn.functional.pad(x.to(HOST), (2, 1, 1, 2), mode).cpu(), expected)
