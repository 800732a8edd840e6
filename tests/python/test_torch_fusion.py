"""What is fused, and that nothing can tell."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from transformers.activations import ACT2FN

from ferrule.torch import quantize, report
from torch_support import error_of, mlp, operators_in

pytestmark = pytest.mark.usefixtures("seeded_torch")

MODULES = [
    nn.ELU(0.7), nn.GELU(), nn.GELU("tanh"), nn.Hardsigmoid(), nn.Hardswish(), nn.LeakyReLU(0.2),
    nn.LeakyReLU(0), nn.Mish(), nn.ReLU(inplace=True), nn.ReLU6(), nn.Sigmoid(), nn.SiLU(),
    nn.Tanh(), ACT2FN["gelu"],
    *(ACT2FN[f"gelu_{kind}"] for kind in ("accurate", "fast", "new", "python", "pytorch_tanh")),
    *(ACT2FN[name] for name in ("mish", "quick_gelu", "silu")),
]  # fmt: skip
FUNCTIONS = [
    functional.elu, functional.gelu, functional.hardsigmoid, functional.hardswish, functional.mish,
    functional.leaky_relu, functional.relu, functional.relu6, functional.silu, torch.relu,
    torch.sigmoid, torch.tanh,
]  # fmt: skip


class Block(nn.Module):
    def __init__(self, act=None):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(96, 96) for _ in range(3))
        self.act, self.drop, self.flag = act or nn.SiLU(), nn.Dropout(0.5), False

    def forward(self, x):
        return self.act(self.a(x))


def block(forward):
    return type("Custom", (Block,), {"forward": forward})().eval()


def fusions(model):
    return {row.name: row.fused for row in report(model).layers if row.fused}


@torch.no_grad()
def check(model, *inputs):
    """With float weights, so that any difference is the fusing's."""
    fast = quantize(model, "float32")
    torch.testing.assert_close(
        fast(*(x.clone() for x in inputs)),
        model(*(x.clone() for x in inputs)),
        rtol=1e-4,
        atol=2e-5,
    )
    return fast


@pytest.mark.parametrize(
    "activation", MODULES + FUNCTIONS, ids=lambda own: getattr(own, "__name__", None) or repr(own)
)
def test_activations(activation):
    x = 6 * torch.randn(20, 96)
    fast = check(Block(activation), x)
    assert list(fusions(fast)) == ["a"]
    assert operators_in(fast, x) == set()


@pytest.mark.parametrize(
    ("forward", "fused"),
    [
        (lambda self, x: self.c(self.act(self.a(x)) * self.b(x)), {"a": "swish", "b": "gate"}),
        (lambda self, x: self.b(x) * self.act(self.a(x)), {"a": "swish, gate"}),
        (
            lambda self, x: x + self.drop(self.b(functional.leaky_relu(self.a(x), 0.3))),
            {"a": "leaky_relu", "b": "residual"},
        ),
        (lambda self, x: torch.tanh(self.a(x) + x), {"a": "residual, tanh"}),
        (lambda self, x: nn.functional.gelu(self.a(x), approximate="tanh"), {"a": "gelu_tanh"}),
    ],
)
def test_blocks_leave_pytorch_nothing_to_do(forward, fused):
    x = torch.randn(3, 5, 96)
    fast = check(block(forward), x)
    assert fusions(fast) == fused
    assert operators_in(fast, x) == set()


def branches(self, x):
    h = self.a(x)
    return self.act(h) if x is not None else h


def adds_in_place(self, x):
    x += self.act(self.a(x))
    return x


def remembers(self, x):
    self.last = self.a(x)
    return self.act(self.last)


@pytest.mark.parametrize(
    "forward",
    [
        branches,
        adds_in_place,
        remembers,
        lambda self, x: self.act(h := self.a(x)) + h,
        lambda self, x: (h := self.a(x)) * h,
        lambda self, x: (h := self.a(x), self.act(h)),
        lambda self, x: self.act(self.a(x) * 2),
        lambda self, x: self.act(self.a(x)) + self.flag,
        lambda self, x: self.act(self.a(x)) * torch.ones(96),
    ],
)
def test_what_is_not_proven_is_not_fused(forward):
    assert fusions(check(block(forward), torch.randn(4, 96))) == {}


def test_other_activations_are_not_mistaken():
    class Shifted(nn.ReLU):
        def forward(self, x):
            return super().forward(x - 1)

    for activation in (Shifted(), ACT2FN["gelu_10"], ACT2FN["relu2"], nn.Softmax(-1)):
        assert fusions(check(mlp(activation), torch.randn(4, 96))) == {}


@pytest.mark.parametrize(
    "other", [torch.randn(96), torch.randn(2, 4, 96), torch.randn(4, 96).double()]
)
def test_operands_that_broadcast_or_promote(other):
    check(block(lambda self, x, y: self.a(x) + y), torch.randn(4, 96), other)
    check(block(lambda self, x, y: self.a(x) * y), torch.randn(4, 96), other)


@torch.no_grad()
def test_children_compute_what_they_did():
    model, x = mlp(), torch.randn(4, 96)
    fast = check(model, x)
    for part in (lambda m: m[0], lambda m: m[:1], lambda m: m[1], lambda m: m[:2]):
        assert error_of(part(fast)(x), part(model)(x)) < 1e-5
    assert error_of(fast(input=x), model(x)) < 1e-5
    for change in (
        lambda m: m.__setitem__(1, nn.Softplus()),
        lambda m: m.insert(1, nn.Tanh()),
        lambda m: m.append(nn.ReLU()),
    ):
        change(model), change(fast)
        assert error_of(fast(x), model(x)) < 1e-5


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("is_pre", [False, True])
@torch.no_grad()
def test_hooks(when, index, is_pre):
    def add_hook(model):
        if is_pre:
            return model[index].register_forward_pre_hook(lambda _, args: -args[0])
        return model[index].register_forward_hook(lambda _, args, y: y - args[0].mean() - 1)

    model, x = mlp(), torch.randn(4, 96)
    plain = model(x)
    fast = quantize(model, "float32") if when == "after" else mlp()
    if when == "before":
        fast.load_state_dict(model.state_dict())
    handle = add_hook(fast)
    quantize(fast, "float32", inplace=True)
    add_hook(model)
    assert error_of(fast(x), model(x)) < 1e-5
    handle.remove()
    assert error_of(fast(x), plain) < 1e-5
    assert operators_in(fast, x) == set()


@torch.no_grad()
def test_global_hooks_and_dropout():
    fast, x, seen = (
        quantize(nn.Sequential(nn.Linear(96, 96), nn.Dropout(), nn.Sigmoid())),
        torch.randn(9, 96),
        [],
    )
    assert 0.3 < (fast(x) == 0.5).float().mean() < 0.7
    assert not (fast.eval()(x) == 0.5).any()
    with nn.modules.module.register_module_forward_hook(lambda m, *_: seen.append(m)):
        fast(x)
    assert seen == [*fast, fast]
