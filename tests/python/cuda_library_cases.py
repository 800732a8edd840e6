"""PyTorch and CuPy on a real GPU. scripts/check-cuda runs these."""

import copy
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch import nn

import ferrule as fr
import ferrule.torch
from reference import normal

# Long enough for work on another stream to overtake, if nothing holds it back.
DELAY = 50_000_000


@pytest.mark.parametrize("index", range(torch.cuda.device_count()))
def test_tensors_in_and_out(index):
    host = torch.from_numpy(normal(300, 257))
    x = host.to(f"cuda:{index}")
    for view, same in [(x, host), (x.T, host.T), (x[1:, 3:], host[1:, 3:]), (x[1], host[1])]:
        counts, edges = fr.histogram(view, 50)
        assert counts.device == edges.device == x.device
        assert torch.equal(counts.cpu(), fr.histogram(same, 50)[0])
    layer, out = fr.Linear(x), torch.empty(300, 300, device=x.device, dtype=torch.bfloat16)
    assert layer(x.bfloat16(), out=out) is out
    assert torch.equal(layer(x.bfloat16()), out)
    assert (out - x @ x.T).norm() < 0.02 * (x @ x.T).norm()
    assert torch.from_dlpack(fr.from_dlpack(x)).data_ptr() == x.data_ptr()
    assert torch.cuda.current_device() == 0


def test_pytorch_on_a_stream_of_its_own():
    layer = fr.Linear(np.eye(512), weight_dtype="float32", device="cuda")
    totals = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for value in range(9):
            x = torch.zeros(64, 512, device="cuda")
            torch.cuda._sleep(DELAY)
            y = layer(x.add_(value))
            x.zero_()
            torch.cuda._sleep(DELAY)
            totals.append(y.mean())
            del y
            layer(fr.asarray(np.ones((64, 512), np.float32), device="cuda"))
        assert torch.stack(totals).tolist() == list(range(9))


def test_more_samples_than_32_bits_count():
    x = torch.ones(2**32 + 7, dtype=torch.uint8, device="cuda")
    assert fr.histc(x, 2, 0, 4).tolist() == [2**32 + 7, 0]


def test_cupy():
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.asarray(normal(100_000))
        counts = cupy.from_dlpack(fr.histogram(x, 256, (-4, 4))[0])
        assert_array_equal(counts.get(), fr.histogram(x.get(), 256, (-4, 4))[0])
        assert cupy.from_dlpack(fr.from_dlpack(x)).data.ptr == x.data.ptr


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_a_model(seeded_torch, tmp_path, is_calibrated):
    model = nn.TransformerEncoderLayer(256, 4, activation="gelu", batch_first=True).eval().cuda()
    x = torch.randn(4, 50, 256, device="cuda")
    quantised = ferrule.torch.quantize(model, calibration=[x] if is_calibrated else None)
    ferrule.torch.save(quantised, tmp_path / "model")
    with torch.no_grad():
        y = quantised(x)
        assert quantised.linear1.layer.device == fr.Device("cuda")
        assert (y - model(x)).norm() < 0.02 * y.norm()
        for same in (
            pickle.loads(pickle.dumps(quantised)),
            ferrule.torch.load(copy.deepcopy(model), tmp_path / "model"),
            copy.deepcopy(quantised).cpu().cuda(),
        ):
            assert torch.equal(same(x), y)
    assert torch.autograd.grad(quantised(x.requires_grad_()).sum(), x)[0].is_cuda
