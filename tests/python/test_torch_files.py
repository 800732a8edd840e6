"""State dicts, and whole models in files."""

import io
import random

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

import ferrule as fr
from ferrule.torch import Linear, load, quantize, report, save
from reference import ROOT
from torch_support import error_of, mlp, precisions

pytestmark = pytest.mark.usefixtures("seeded_torch")


class Tagger(nn.Module):
    """It has a tensor of every sort. data/model-1.safetensors holds one, so it must not change."""

    def __init__(self, width=8):
        super().__init__()
        self.embedding = nn.Embedding(10, width)
        self.twin = nn.Embedding(10, width)
        self.encoder = nn.TransformerEncoderLayer(width, 2, 12, batch_first=True)
        self.kept = nn.Linear(width, width)
        self.head = nn.Linear(width, 10, bias=False)
        self.head.weight = self.twin.weight = self.embedding.weight
        self.register_buffer("gain", torch.tensor(1.5))
        self.register_buffer("shift", torch.rand(width), persistent=False)
        self.loose = torch.rand(2 * width)[::2]

    def forward(self, tokens):
        x = self.embedding(tokens) * self.gain + self.twin(tokens) * self.loose + self.shift
        return self.head(self.kept(self.encoder(x)))


TOKENS = torch.arange(10).view(2, 5)


def empty_tagger(width=8):
    with torch.device("meta"):
        return Tagger(width)


@pytest.fixture
def saved(tmp_path):
    fast = quantize(Tagger().eval(), layers={"kept": None, "*.linear2": "int4"})
    save(fast, tmp_path / "model.safetensors")
    return fast, tmp_path / "model.safetensors"


@pytest.mark.parametrize(
    "make", [Tagger, empty_tagger, lambda: quantize(Tagger(), layers={"kept": None})]
)
def test_round_trip(saved, make):
    fast, path = saved
    given = make()
    before = {key: (value.dtype, value.device) for key, value in given.state_dict().items()}
    loaded = load(given, path)
    path.write_bytes(b"")
    assert torch.equal(loaded(TOKENS), fast(TOKENS))
    assert str(report(loaded)) == str(report(fast))
    assert loaded.twin.weight is loaded.embedding.weight
    assert loaded.embedding.weight.requires_grad
    assert {key: (value.dtype, value.device) for key, value in given.state_dict().items()} == before


def test_a_bare_layer_in_bfloat16(tmp_path):
    fast, x = quantize(nn.Linear(100, 100).bfloat16()), torch.randn(3, 100).bfloat16()
    save(fast, tmp_path / "layer")
    loaded = load(nn.Linear(100, 100, device="meta"), tmp_path / "layer")
    assert loaded.weight.dtype == torch.bfloat16
    assert torch.equal(loaded(x), fast(x))
    assert torch.equal(fr.load_layers(tmp_path / "layer")[""](x), fast(x))


def test_a_file_of_version_1_opens():
    data = ROOT / "tests/python/data"
    loaded = load(empty_tagger(), data / "model-1.safetensors")
    truth = load_file(data / "model-1-results.safetensors")["logits"]
    assert error_of(loaded(TOKENS), truth) < 1e-4
    assert set(precisions(loaded).values()) == {"int4", "int8", "int16", "float32"}


def rewrite(path, change):
    with safe_open(path, "pt", backend="pread") as file:
        tensors, metadata = {key: file.get_tensor(key) for key in file.keys()}, file.metadata()  # noqa: SIM118
    change(tensors, metadata)
    save_file(tensors, path, metadata)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t, m: m.update({"ferrule.version": "2"}), "version '2'.*upgrade"),
        (lambda t, m: m.clear(), "did not write it"),
        (lambda t, m: t["embedding.weight"].add_(1e-3), "'embedding.weight' does not match"),
        (lambda t, m: t["head.codes"].neg_(), "'head'.*checksum"),
        (lambda t, m: t["head.ferrule_linear"][0].add_(1), "version 2"),
        (lambda t, m: t.pop("gain"), "gain"),
        (lambda t, m: t.pop("head.ferrule_linear"), "damaged"),
    ],
)
def test_bad_files(saved, change, words):
    rewrite(saved[1], change)
    with pytest.raises(ValueError, match=f"cannot load '.*model.safetensors': .*{words}"):
        load(empty_tagger(), saved[1])


def test_any_damage_is_an_error_or_harmless(saved):
    fast, path = saved
    whole, dice, model = path.read_bytes(), random.Random(0), empty_tagger()
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] ^= 1 << dice.randrange(8)
        path.write_bytes(damaged[: dice.choice([None] * 9 + [dice.randrange(len(whole))])])
        try:
            loaded = load(model, path)
        except ValueError:
            continue
        assert torch.equal(loaded(TOKENS), fast(TOKENS))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda m: setattr(m, "head", nn.Linear(8, 11)),
            r"'head' is \[10, 8\] in the file, and \[11, 8\]",
        ),
        (lambda m: setattr(m, "head", nn.Identity()), "no linear layer 'head'"),
        (lambda m: setattr(m, "kept", nn.Linear(8, 9)), "does not fit"),
        (lambda m: setattr(m, "kept", quantize(nn.Linear(8, 8))), "no quantised layer 'kept'"),
        (lambda m: setattr(m, "more", nn.LayerNorm(8)), "lacks 'more.bias'"),
        (lambda m: setattr(m, "more", torch.ones(2, device="meta")), "lacks 'more'"),
        (lambda m: delattr(m, "gain"), "no place for 'gain'"),
    ],
)
def test_another_model(saved, change, words):
    change(model := empty_tagger())
    with pytest.raises(ValueError, match=words):
        load(model, saved[1])


def test_a_failed_save_keeps_the_old_file(saved):
    before = saved[1].read_bytes()
    with pytest.raises(ValueError, match="not a dense tensor with values"):
        save(empty_tagger(), saved[1])
    assert saved[1].read_bytes() == before


@torch.no_grad()
def test_state_dicts():
    model, x = mlp(), torch.randn(8, 96)
    fast, other = (
        quantize(model, "int4", calibration=[x], static=True, max_error=1),
        quantize(mlp()),
    )
    torch.save(fast.state_dict(), file := io.BytesIO())
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert torch.equal(other(x), fast(x))
    assert torch.equal(other[0].bias, model[0].bias)

    other = quantize(mlp())
    other.load_state_dict(model.state_dict())
    assert type(other[0]) is Linear
    assert torch.equal(other(x), quantize(model)(x))

    state = fast.state_dict()
    for bad, words in [
        (state | {"0.codes": state["0.codes"] + 1}, "'0'.*checksum"),
        (state | {"0.extra": x}, "Unexpected.*0.extra"),
        ({k: v for k, v in state.items() if k[0] == "0"}, "Missing.*2.ferrule_linear"),
        ({"20"[k[0] == "2"] + k[1:]: v for k, v in state.items()}, r"is \[96, 256\], not"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            other.load_state_dict(bad)
