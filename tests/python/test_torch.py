"""ferrule.torch.quantize on small modules: what is replaced, and what still works."""

import copy
import gc
import io
import os
import pickle
import pty
import subprocess
import sys
import weakref

import pytest
import torch
from torch import nn
from torch.nn import functional

import ferrule as fr
from ferrule.torch import Linear, quantize, report
from reference import run_python
from torch_support import error_of, mlp, operators_in, precisions

pytestmark = pytest.mark.usefixtures("seeded_torch")


def test_the_original_is_left_alone():
    model, x = nn.Sequential(nn.LayerNorm(96), *mlp()), torch.randn(5, 7, 96)
    before = model(x)
    fast = quantize(model)
    assert 1e-4 < error_of(fast(x), before) < 0.02
    assert [type(fast[i]) for i in (1, 3)] == [Linear, Linear]
    assert (fast[1].in_features, fast[1].out_features) == (96, 256)
    assert "weight_dtype=int8" in repr(fast)
    nn.init.zeros_(fast[0].weight)
    assert torch.equal(model(x), before)


def test_in_place_frees_the_float_weights():
    model = mlp()
    first, weight = model[0], weakref.ref(model[0].weight)
    assert quantize(model, inplace=True) is model
    assert model[0] is first
    assert type(first) is Linear
    assert weight() is None


@pytest.mark.parametrize("inplace", [False, True])
def test_a_bare_layer(inplace):
    layer, x = nn.Linear(200, 100, bias=False), torch.randn(200)
    truth = layer(x)
    fast = quantize(layer, inplace=inplace)
    assert fast.bias is None
    assert error_of(fast(input=x), truth) < 0.02
    assert fast(torch.empty(0, 3, 200)).shape == (0, 3, 100)


@pytest.mark.parametrize(
    ("dtype", "bound"),
    [("int4", 0.15), ("int8", 0.02), (torch.int16, 4e-4), ("bfloat16", 6e-3), ("float32", 2e-6)],
)
def test_weight_types(dtype, bound):
    model, x = mlp(), torch.randn(9, 96)
    assert error_of(quantize(model, dtype)(x), model(x)) < bound


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_models_of_other_types(dtype):
    model, x = mlp(), torch.randn(9, 96)
    for fast in (quantize(copy.deepcopy(model).to(dtype)), quantize(model).to(dtype)):
        assert fast(x.to(dtype)).dtype == fast[0].weight.dtype == fast[0].bias.dtype == dtype
        assert next(fast.parameters()).dtype == dtype
        assert error_of(fast(x.to(dtype)), model(x)) < 0.02


@torch.no_grad()
def test_a_row_does_not_depend_on_its_batch():
    fast, x = quantize(mlp()), torch.randn(40, 96) * torch.logspace(-3, 3, 40)[:, None]
    assert torch.equal(fast(x), torch.stack([fast(row) for row in x]))


def test_layers_by_glob():
    model = nn.ModuleDict({"a": mlp(), "b": mlp(), "c[0]": nn.Linear(96, 96)})
    rules = {"a.2": "int16", "*": "int4", "b": None, "c[0]": torch.bfloat16}
    fast = quantize(model, layers=rules, group_size=64)
    assert precisions(fast) == {
        "a.0": "int4",
        "a.2": "int16",
        "b.0": "float32",
        "b.2": "float32",
        "c[0]": "bfloat16",
    }
    assert type(fast.b[0]) is nn.Linear
    assert fast.a[0].layer.group_size == 64


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"layers": {"head": None}}, ValueError, "'head' matches no linear layer"),
        ({"layers": {"1": None}}, ValueError, "'1' matches no linear layer"),
        ({"layers": ["0"]}, TypeError, "layers must map"),
        ({"layers": {"0": "int3"}}, ValueError, r"layers\['0'\] is 'int3'"),
        ({"weight_dtype": "uint8"}, ValueError, "weight_dtype is 'uint8'"),
        ({"weight_dtype": None}, TypeError, "weight_dtype is None"),
        ({"group_size": 32}, ValueError, "group_size is only for int4"),
        ({"weight_dtype": "int4", "group_size": 24}, ValueError, "multiple of 16"),
        ({"static": True}, ValueError, "needs calibration"),
        ({"max_error": float("nan")}, ValueError, "max_error must be positive"),
        ({"max_error": "2%"}, TypeError, "max_error must be a number"),
        ({"calibration": []}, ValueError, "no examples"),
        ({"calibration": torch.ones(4, 96)}, TypeError, r"pass \[example\]"),
        ({"calibration": ["text"]}, TypeError, "item 0 must be a tensor"),
        ({"calibration": [torch.ones(3)]}, RuntimeError, "calibration item 0"),
        ({"calibration": [torch.full((96,), torch.nan)]}, ValueError, "layer '0'.*not finite"),
    ],
)
def test_bad_arguments_change_nothing(options, kind, words):
    model = mlp().train()
    with pytest.raises(kind, match=words):
        quantize(model, inplace=True, **options)
    assert type(model[0]) is type(model[2]) is nn.Linear
    assert model.training
    assert not model[0]._forward_hooks


def test_a_bad_weight_is_named_and_changes_nothing():
    model = nn.TransformerEncoderLayer(64, 4)
    keys = list(model.state_dict())
    model.linear2.weight.data[3, 5] = torch.inf
    with pytest.raises(ValueError, match=r"layer 'linear2'.*infinity"):
        quantize(model, inplace=True)
    assert type(model.self_attn) is nn.MultiheadAttention
    assert list(model.state_dict()) == keys
    with pytest.raises(ValueError, match="is on meta"):
        quantize(nn.Linear(4, 4, device="meta"))
    with pytest.raises(TypeError, match=r"must be a torch\.nn\.Module"):
        quantize(model.state_dict())
    with pytest.warns(UserWarning, match="no linear layer"):
        quantize(nn.Conv2d(3, 3, 3))


def test_layers_with_code_of_their_own_are_left():
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    with pytest.warns(FutureWarning):
        hooked = nn.utils.weight_norm(nn.Linear(96, 96))
    parametrized = nn.utils.parametrizations.weight_norm(nn.Linear(96, 96))
    model, x = (
        nn.Sequential(Doubling(96, 96), hooked, parametrized, nn.Linear(96, 96)),
        torch.randn(8, 96),
    )
    fast = quantize(model)
    assert [isinstance(layer, Linear) for layer in fast] == [False, False, False, True]
    assert error_of(fast(x), model(x)) < 0.02
    assert "left alone: it has code of its own" in str(report(fast))


def test_shared_modules_and_tied_weights():
    shared, twin = nn.Linear(128, 128), nn.Linear(128, 128)
    twin.weight, twin.bias = shared.weight, shared.bias
    embedding, head = nn.Embedding(500, 128), nn.Linear(128, 500)
    head.weight = embedding.weight
    model = nn.Sequential(embedding, shared, nn.Tanh(), shared, twin, head)
    fast, tokens = quantize(model), torch.arange(500)
    assert fast[1] is fast[3]
    assert fast[4].layer is fast[1].layer
    assert precisions(fast) == {"1": "int8", "4": "int8", "5": "int16"}
    assert torch.equal(fast[0].weight, embedding.weight)
    assert error_of(fast(tokens), model(tokens)) < 0.02


def test_a_layer_that_int8_would_ruin_gets_int16():
    layer = nn.Linear(4096, 4096 // 8)
    layer.weight.data[range(512), range(512)] = 4
    layer.weight.data[range(512), range(512, 1024)] = 0.5
    (row,) = report(quantize(layer)).layers
    assert (row.precision, row.error < 1e-3) == ("int16", True)
    assert precisions(quantize(layer, layers={"*": "int8"})) == {"": "int8"}


class Reader(nn.Module):
    def __init__(self, use):
        super().__init__()
        self.fc, self.use = nn.Linear(128, 128), use

    def forward(self, x):
        return self.use(x, self.fc.weight, self.fc.bias)


@pytest.mark.parametrize(
    ("use", "is_packed"),
    [
        (lambda x, w, b: functional.linear(x, w, b), True),
        (lambda x, w, b: functional.linear(x.to(w.dtype), w), True),
        (lambda x, w, b: functional.linear(x, w.data, x[0]), True),
        (lambda x, w, b: x @ w.T + b, True),
        (lambda x, w, b: torch.mm(x, w.t()), True),
        (lambda x, w, b: x @ w, False),
        (lambda x, w, b: torch.einsum("mk,nk->mn", x, w[: w.shape[0] // 2]) * w.norm(), False),
    ],
)
def test_modules_that_read_a_childs_weight(use, is_packed):
    model, x = Reader(use), torch.randn(6, 128)
    fast = quantize(model)
    assert error_of(fast(x), model(x)) < 0.02
    assert ("ferrule::weight" not in operators_in(fast, x)) == is_packed


def test_a_weight_can_be_assigned_but_not_changed():
    layer, other, x = quantize(nn.Linear(128, 128)), nn.Linear(128, 128), torch.randn(4, 128)
    for change in (
        lambda: layer.weight.data.zero_(),
        lambda: nn.init.normal_(layer.weight),
        lambda: layer.bias.__setitem__(0, 1),
        lambda: layer.weight.__imul__(2),
        lambda: layer.weight.requires_grad_(),
        lambda: setattr(layer.weight, "data", other.weight),
    ):
        with pytest.raises(RuntimeError, match="cannot be changed"):
            change()
    layer.weight.requires_grad = layer.bias.requires_grad_(False).requires_grad
    assert layer.weight.numpy().shape == (128, 128)
    layer.weight, layer.bias = other.weight, other.bias
    assert error_of(layer(x), other(x)) < 0.02


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("options", [{}, {"bias": False, "kdim": 24, "vdim": 40}])
def test_attention(batch_first, need_weights, options):
    model = nn.MultiheadAttention(64, 4, batch_first=batch_first, **options).eval()
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.15)
    fast = quantize(model, "float32")
    assert not any(parameter.numel() for parameter in fast.parameters())
    inputs = [torch.randn(3, n, size) for n, size in ((5, 64), (7, model.kdim), (7, model.vdim))]
    batched = inputs if batch_first else [x.transpose(0, 1) for x in inputs]
    padding = torch.arange(7) >= torch.tensor([[7], [4], [1]])
    for args, masks in [
        (batched, {}),
        (batched, {"key_padding_mask": padding, "attn_mask": torch.ones(5, 7).triu(1).bool()}),
        (batched, {"attn_mask": torch.randn(12, 5, 7), "average_attn_weights": False}),
        ([x[1] for x in inputs], {"key_padding_mask": padding[1]}),
    ]:
        got, truth = (m(*args, need_weights=need_weights, **masks) for m in (fast, model))
        torch.testing.assert_close(got, truth, rtol=1e-4, atol=1e-5)
    if not options:
        assert torch.equal(fast.in_proj_weight, model.in_proj_weight)


@pytest.mark.filterwarnings("ignore:.*nested.tensor")
@pytest.mark.parametrize("rules", [None, {"encoder.layers.0": None}, {"*.self_attn": None}])
@torch.no_grad()
def test_pytorchs_transformer(rules):
    model = nn.Transformer(128, 4, 2, 1, 256, batch_first=True).eval()
    source, target = torch.randn(3, 9, 128), torch.randn(3, 5, 128)
    padding = torch.arange(9) >= torch.tensor([[9], [4], [6]])
    masks = {
        "src_key_padding_mask": padding,
        "memory_key_padding_mask": padding,
        "tgt_mask": model.generate_square_subsequent_mask(5),
    }
    fast = quantize(model, layers=rules)
    assert error_of(fast(source, target, **masks), model(source, target, **masks)) < 0.02
    assert "ferrule::weight" not in operators_in(lambda: fast(source, target, **masks))


def test_unusual_attention_is_left():
    model, x = (
        nn.Sequential(nn.MultiheadAttention(64, 4, add_bias_kv=True), nn.Linear(8, 8)),
        torch.randn(5, 64),
    )
    assert torch.equal(quantize(model)[0](x, x, x)[0], model[0](x, x, x)[0])


def test_gradients_of_the_input():
    model = nn.Sequential(nn.LayerNorm(96), *mlp())
    fast, x = quantize(model), torch.randn(6, 96, requires_grad=True)
    ways = [
        lambda m: torch.autograd.grad(m(x).square().sum(), x)[0],
        lambda m: torch.autograd.grad(m(x.detach()).sum(), m[0].weight)[0],
        lambda m: torch.autograd.grad(
            torch.autograd.grad(m(x).sum(), x, create_graph=True)[0].square().sum(), x
        )[0],
        lambda m: torch.func.jacrev(m)(x[0].detach()),
        lambda m: torch.func.vmap(m, in_dims=1)(x.detach().T),
    ]
    for way in ways:
        assert error_of(way(fast), way(model)) < 0.03


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@torch.no_grad()
def test_forward_mode_gradients():
    model, x, tangent = mlp(), torch.randn(6, 96), torch.randn(6, 96)
    fast, truth = quantize(model), torch.func.jvp(model, (x,), (tangent,))[1]
    assert error_of(torch.func.jvp(fast, (x,), (tangent,))[1], truth) < 0.03
    with torch.autograd.forward_ad.dual_level():
        dual = fast(torch.autograd.forward_ad.make_dual(x, tangent))
        assert error_of(torch.autograd.forward_ad.unpack_dual(dual).tangent, truth) < 0.03


def through_torch_save(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), through_torch_save]
)
@torch.no_grad()
def test_copies(clone):
    model = nn.Sequential(nn.TransformerEncoderLayer(96, 4, 128), mlp()).eval()
    x = torch.randn(4, 2, 96)
    fast = quantize(model, calibration=[x], static=True)
    truth, other = fast(x), clone(fast)
    assert str(report(other)) == str(report(fast))
    fast[1][2] = nn.Identity()
    del fast
    gc.collect()
    assert torch.equal(other(x), truth)
    assert "aten::gelu" not in operators_in(other, x)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiling(backend):
    model = nn.Sequential(nn.TransformerEncoderLayer(96, 4, 128), mlp()).eval()
    fast = quantize(model if backend == "aot_eager" else model[1])
    torch.compiler.reset()
    compiled = torch.compile(fast, fullgraph=True, backend=backend, dynamic=True)
    with torch.no_grad():
        for rows in (3, 8):
            x = torch.randn(rows, 2, 96)
            assert error_of(compiled(x), fast(x)) < 2e-3
    if backend == "aot_eager":
        x.requires_grad_()
        got, truth = (torch.autograd.grad(m(x).square().sum(), x)[0] for m in (compiled, fast))
        assert error_of(got, truth) < 2e-3


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@torch.no_grad()
def test_tracers_do_not_take_results_for_constants():
    from torch.fx.experimental.proxy_tensor import make_fx

    fast, x, other = quantize(mlp()), torch.randn(3, 96), torch.randn(3, 96)
    graphs = [make_fx(fast)(x), torch.export.export(fast, (x,)).module()]
    for graph in graphs:
        assert error_of(graph(other), fast(other)) < 2e-3


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_layers_follow_pytorchs_threads():
    output = run_python(
        "import os, torch, ferrule.torch\n"
        "def count(): return len(os.listdir('/proc/self/task'))\n"
        "torch.set_num_threads(1)\n"
        "x, start = torch.randn(256, 512), count()\n"
        "layer = ferrule.torch.quantize(torch.nn.Linear(512, 2048))\n"
        "layer(x); alone = count()\n"
        "torch.set_num_threads(5); before = count(); layer(x)\n"
        "print(alone - start, count() - before, fr.get_num_threads())",
        FERRULE_NUM_THREADS=3,
    )
    assert output == "0 4 3"


def test_memory_beyond_the_model_and_its_result():
    output = run_python(
        "import torch, ferrule.torch\n"
        "def kb(key): return int(open('/proc/self/status').read().split(key + ':')[1].split()[0])\n"
        "def make(n, size): return torch.nn.Sequential(*(torch.nn.Linear(size, size) for _ in "
        "range(n)))\n"
        "ferrule.torch.quantize(make(2, 512), calibration=[torch.randn(8, 512)])\n"
        "model = make(12, 2048)\n"
        "for data in (None, [torch.randn(8, 2048)]):\n"
        "    open('/proc/self/clear_refs', 'w').write('5'); start = kb('VmRSS')\n"
        "    fast = ferrule.torch.quantize(model, calibration=data)\n"
        "    print((kb('VmHWM') - start) * 1024 - ferrule.torch.report(fast).bytes)\n"
    )
    assert max(map(int, output.split())) < 2048 * 2048 * 4


def test_long_work_shows_a_bar_on_a_terminal_only():
    code = (
        "import time, torch, ferrule.torch\n"
        "model = torch.nn.Linear(8, 8)\n"
        "model.register_forward_hook(lambda *_: time.sleep(0.6))\n"
        "ferrule.torch.quantize(model, calibration=[torch.ones(8)] * 2)"
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    with subprocess.Popen([sys.executable, "-c", code], stderr=theirs, env=environment) as process:
        assert run_python(code) == ""
    os.write(theirs, b"end")
    assert process.returncode == 0
    assert b"Calibrating" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


def test_importing_ferrule_does_not_import_pytorch():
    assert run_python("import sys; print('torch' in sys.modules)") == "False"
    assert fr.Linear is not Linear
