"""Stored layers: files, pickles, and the same files from C."""

import os
import pickle
import random
import stat

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import ferrule as fr
from reference import ROOT, normal, relative_error, run, run_python

DATA = ROOT / "tests/python/data"


def of_every_sort(n=70, k=131):
    weight, bias, scales = normal(n, k), normal(n), np.linspace(0.5, 2, k)
    layers = {
        dtype: fr.Linear(weight, bias, weight_dtype=dtype)
        for dtype in ("int4", "int8", "int16", "bfloat16", "float32")
    }
    return layers | {
        "block.0.glu": fr.Linear(
            weight, bias, weight_dtype="int4", group_size=16, activation="swish_glu"
        ),
        "static": fr.Linear(
            weight, input_max=3, input_scales=scales, activation="elu", activation_alpha=0.5
        ),
        'odd "näme"\n.codes': fr.Linear(weight[:2], activation="leaky_relu", activation_alpha=0),
        "": fr.Linear(weight[:0]),
    }


def assert_same(loaded, layers):
    assert loaded.keys() == layers.keys()
    for name, layer in layers.items():
        x = normal(5, layer.in_features)
        assert repr(loaded[name]) == repr(layer)
        assert np.array_equal(loaded[name](x), layer(x))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "layers.safetensors"


@pytest.mark.parametrize("sizes", [(70, 131), (2, 1), (4, 0)])
def test_round_trips(path, sizes):
    layers = of_every_sort(*sizes)
    fr.save_layers(path, layers)
    assert_same(fr.load_layers(str(path), device="cpu"), layers)
    assert_same(pickle.loads(pickle.dumps(layers)), layers)
    fr.save_layers(path, {})
    assert fr.load_layers(path) == {}


def checksum(parts):
    """As docs/files.md has it."""
    order = [
        "codes",
        "maxima",
        "bias",
        "activation_alpha",
        "group_scales",
        "input_scales",
        "input_max",
    ]
    total = running = 0
    for array in [parts["ferrule_linear"][:6], *(parts[name] for name in order if name in parts)]:
        for word in np.frombuffer(array.tobytes() + bytes(-array.nbytes % 4), "<u4").tolist():
            running += word + 1
            total += running
    return np.uint64(total % 2**64).view(np.int64)


def stored_parts(path, layer):
    fr.save_layers(path, {"a": layer})
    return {key[2:]: value for key, value in load_file(path).items()}


def widen(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def test_the_layout_is_as_documented(path):
    layer = fr.Linear(
        normal(6, 37),
        normal(6),
        weight_dtype="int4",
        input_scales=np.arange(1, 38),
        activation="gelu",
    )
    parts = stored_parts(path, layer)
    assert parts["ferrule_linear"].tolist() == [1, 16, 4, 6, 37, 32, checksum(parts)]
    pairs = parts["codes"].view(np.int8)
    codes = np.stack([pairs << 4 >> 4, pairs >> 4], -1).reshape(6, -1)[:, :37]
    scales = widen(parts["group_scales"]).repeat(32, 1)[:, :37] * parts["maxima"][:, None]
    np.testing.assert_allclose(codes * scales * parts["input_scales"], layer.dequantize(), 1e-6)


def test_the_bytes_do_not_depend_on_the_processor(tmp_path):
    code = (
        "import sys; sys.path.append('tests/python'); import test_files\n"
        "fr.save_layers({!r}, test_files.of_every_sort())"
    )
    run_python(code.format(str(tmp_path / "portable")), FERRULE_ISA="portable")
    fr.save_layers(tmp_path / "own", of_every_sort())
    assert (tmp_path / "own").read_bytes() == (tmp_path / "portable").read_bytes()


def test_files_and_pickles_of_version_1_open():
    weights = load_file(DATA / "layers-1-weights.safetensors")
    layers = fr.load_layers(DATA / "layers-1.safetensors")
    assert_same(pickle.loads((DATA / "layers-1.pickle").read_bytes()), layers)
    assert len(layers) == 9
    for name, layer in layers.items():
        assert np.array_equal(layer.dequantize(), weights[f"{name}.weight"])
        if layer.out_features:
            assert relative_error(layer(weights["x"]), weights[f"{name}.y"]) < 0.02


@pytest.mark.parametrize(
    ("part", "index", "value", "words"),
    [
        ("ferrule_linear", 0, 2, "format version 2.*upgrade"),
        ("ferrule_linear", 0, 0, "ferrule_linear holds"),
        ("ferrule_linear", 1, 5, "ferrule_linear holds"),
        ("ferrule_linear", 2, 7, "activation"),
        ("ferrule_linear", 2, 23, "even number"),
        ("ferrule_linear", 3, 2**30, r"codes is uint8 \[3, 20\], but must be"),
        ("ferrule_linear", 4, 2**40, "ferrule_linear holds"),
        ("ferrule_linear", 5, 0, "ferrule_linear holds"),
        ("ferrule_linear", 5, 7, "group_size"),
        ("maxima", 1, -1, "maxima must be finite"),
        ("group_scales", 1, 0x7FC0, "group_scales is not finite"),
        ("input_scales", 1, 0, "input_scales must be finite and positive"),
        ("input_max", 0, np.inf, "input_max must be finite"),
        ("activation_alpha", 0, np.nan, "alpha"),
    ],
)
def test_bad_values_with_a_right_checksum(path, part, index, value, words):
    parts = stored_parts(
        path, fr.Linear(normal(3, 40), weight_dtype="int4", input_max=1, input_scales=2)
    )
    parts[part][index] = value
    parts["ferrule_linear"][6] = checksum(parts)
    save_file({f"a.{key}": array for key, array in parts.items()}, path)
    with pytest.raises(ValueError, match=f"layers.safetensors': layer 'a': .*{words}"):
        fr.load_layers(path)


def test_any_damage_is_an_error_or_harmless(path):
    layers, dice = of_every_sort(4, 20), random.Random(0)
    fr.save_layers(path, layers)
    whole = path.read_bytes()
    for _ in range(1500):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] ^= 1 << dice.randrange(8)
        path.write_bytes(damaged)
        try:
            loaded = fr.load_layers(path)
        except ValueError:
            continue
        assert_same(loaded, layers)
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            fr.load_layers(path)


def test_bad_arguments(path):
    layer = fr.Linear([[1.0]])
    save_file({"weight": normal(2, 2)}, path)
    os.mkfifo(path.with_name("pipe"))
    for call, kind, words in [
        (lambda: fr.load_layers(path), ValueError, "Ferrule did not save it"),
        (lambda: fr.load_layers(path.with_name("none")), FileNotFoundError, "none"),
        (lambda: fr.load_layers(path.parent), IsADirectoryError, "not a regular file"),
        (lambda: fr.load_layers(path.with_name("pipe")), OSError, "not a regular file"),
        (lambda: fr.save_layers(path.with_name("pipe"), {}), OSError, "not a regular file"),
        (lambda: fr.save_layers(path.with_name("none") / "a", {}), FileNotFoundError, "folder"),
        (lambda: fr.save_layers(path, [layer]), TypeError, "map names to layers"),
        (lambda: fr.save_layers(path, {0: layer}), TypeError, "not 0 to Linear"),
        (lambda: fr.save_layers(path, {"a": normal(2)}), TypeError, "not 'a' to ndarray"),
        (lambda: fr.save_layers(path, {"a\0": layer}), ValueError, "NUL"),
    ]:
        with pytest.raises(kind, match=words):
            call()
    assert list(load_file(path)) == ["weight"]


def test_replacing_keeps_links_and_permissions(path):
    link, plain = path.with_name("link"), path.with_name("plain")
    plain.touch()
    fr.save_layers(path, {})
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    fr.save_layers(link, {"a": fr.Linear([[1.0]])})
    assert (list(fr.load_layers(path)), stat.S_IMODE(path.stat().st_mode)) == (["a"], 0o640)


def test_a_write_that_fails_leaves_the_old_file(path):
    fr.save_layers(path, {"old": fr.Linear([[1.0]])})
    output = run_python(
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))\n"
        f"fr.save_layers({str(path)!r}, {{'new': fr.Linear(np.ones((200, 200)))}})",
        succeeds=False,
    )
    assert "OSError: cannot write" in output
    assert list(fr.load_layers(path)) == ["old"]
    assert list(path.parent.iterdir()) == [path]


def test_c_gets_the_same_bits_and_writes_the_same_layers(c_build, path):
    layers = of_every_sort()
    fr.save_layers(path, layers)
    x = (np.arange(131, dtype=np.float32) % 7 - 3) / 4
    for name, layer in layers.items():
        output = run(c_build / "stored_layer", path, name, path.with_name("copy"))
        assert np.array_equal(
            np.array([float(word) for word in output.split()], np.float32), layer(x)
        )
        assert_same(fr.load_layers(path.with_name("copy")), {name: layer})
    assert "has no such layer" in run(c_build / "stored_layer", path, "absent", succeeds=False)
