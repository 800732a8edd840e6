"""Calibration, and the report."""

import matplotlib.pyplot as plt
import pytest
import torch
from torch import nn

import ferrule as fr
from ferrule.torch import quantize, report
from torch_support import error_of, mlp, precisions

pytestmark = pytest.mark.usefixtures("seeded_torch")


def with_outliers(rows):
    x = torch.randn(rows, 768)
    x[:, [3, 100, 400, 767]] *= 300
    return x


@pytest.mark.parametrize("static", [False, True])
@torch.no_grad()
def test_huge_features_that_meet_small_weights(static):
    model, x = nn.Linear(768, 1024, bias=False), with_outliers(256)
    nn.init.normal_(model.weight)[:, [3, 100, 400, 767]] /= 30
    assert error_of(fr.Linear(model.weight)(x), model(x)) > 0.12
    fast = quantize(model, calibration=(with_outliers(64) for _ in range(4)), static=static)
    (row,) = report(fast).layers
    error = error_of(fast(x), model(x))
    assert error < 0.02
    assert row.outliers == 4
    assert (row.input_max is not None) == static
    if not static:
        assert row.precision == "int8"
        assert row.error == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize(
    ("start", "max_error", "end"),
    [
        ("int4", 0.2, "int4"),
        ("int4", 0.02, "int8"),
        ("int8", 1e-3, "int16"),
        ("int4", 1e-5, "float32"),
        ("int8", 1e-12, "float32"),
    ],
)
@torch.no_grad()
def test_precision_rises_until_the_error_is_low_enough(start, max_error, end):
    model, x = mlp(), torch.randn(64, 96)
    fast = quantize(model, start, calibration=[x], max_error=max_error)
    assert set(precisions(fast).values()) == {end}
    assert report(fast).layers[0].error == pytest.approx(
        error_of(fast[0](x), model[0](x)), rel=0.02
    )
    fixed = quantize(model, layers={"0": start}, calibration=[x], max_error=max_error)
    assert precisions(fixed)["0"] == start


@torch.no_grad()
def test_static_layers_clip_at_the_observed_max():
    model, x = nn.Linear(256, 256, bias=False), torch.randn(4096, 256)
    fast = quantize(model, calibration=x.split(1000), static=True)
    assert 3.5 < fast.layer.input_max < 4.5 < x.abs().max()
    assert torch.equal(fast(torch.full((256,), 5.0)), fast(torch.full((256,), 500.0)))
    assert quantize(model, calibration=[torch.zeros(256)], static=True).layer.input_max is None


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.drop = nn.BatchNorm1d(96), nn.Dropout()
        self.used, self.unused = nn.Linear(96, 96), nn.Linear(96, 96)

    def forward(self, x, shift=0):
        return self.used(input=self.drop(self.norm(x.add_(shift))))


@pytest.mark.parametrize("inplace", [False, True])
def test_calibration_leaves_no_trace(inplace):
    model, x = Stateful(), torch.randn(32, 96)
    before, state = x.clone(), torch.random.get_rng_state()
    items = [x, (x, 1), [x], {"x": x, "shift": torch.ones(96)}, x[:0]]
    fast = quantize(model, calibration=iter(items), static=True, inplace=inplace)
    assert torch.equal(x, before)
    assert torch.equal(torch.random.get_rng_state(), state)
    for each in (model, fast):
        assert each.training
        assert each.norm.num_batches_tracked == 0
        assert not each.used._forward_hooks
    assert [row.input_max is not None for row in report(fast).layers] == [True, False]


def test_the_report(tmp_path):
    model = nn.Sequential(*mlp(), nn.Linear(96, 8))
    model.add_module("\x1b[2J$\\bad{$", nn.Linear(8, 8))
    fast = quantize(model, layers={"3": None}, calibration=[torch.randn(500, 96)], static=True)
    found = report(fast)
    assert found.bytes == sum(fast[i].layer.nbytes for i in (0, 2, 4))
    assert found.bytes / 3 < found.float_bytes / 9
    assert found.other_bytes == 4 * (96 * 8 + 8)
    lines = str(found).splitlines()
    assert lines[0].split() == [
        "Layer",
        "Shape",
        "Precision",
        "Bytes",
        "Error",
        "Outliers",
        "Fused",
        "Note",
    ]
    assert f"{found.layers[0].error:.2%}" in lines[1]
    assert lines[1].endswith("gelu")
    assert lines[3].endswith("left alone")
    assert "3 of 4 layers" in lines[-1]
    assert "\x1b" not in str(found)

    figure = found.plot(tmp_path / "inputs.png")
    assert (tmp_path / "inputs.png").read_bytes().startswith(b"\x89PNG")
    assert len(figure.axes) == 3
    assert figure.axes[0].patches[0].get_data().values.sum() == 500 * 96
    assert figure.axes[0].lines[0].get_xdata()[0] == fast[0].layer.input_max
    plt.close(figure)
    with pytest.raises(ValueError, match="calibration"):
        report(quantize(model)).plot()
