"""The ferrule command."""

import json
import struct

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import ferrule as fr
from reference import relative_error


@pytest.fixture
def inspect(ferrule, tmp_path):
    def inspect(tensors):
        save_file(tensors, tmp_path / "file", {"format": "pt"})
        found = json.loads(ferrule("inspect", "--json", tmp_path / "file"))["tensors"]
        return {entry["name"]: entry for entry in found}, ferrule("inspect", tmp_path / "file")

    return inspect


def write(path, header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


def check_statistics(entry, tensor):
    values = tensor.double().numpy().ravel()
    finite = values[np.isfinite(values)]
    assert entry["shape"] == list(tensor.shape)
    assert (entry["min"], entry["max"]) == (finite.min(), finite.max())
    assert (entry["nan_count"], entry["inf_count"]) == (
        np.isnan(values).sum(),
        np.isinf(values).sum(),
    )
    assert sum(entry["histogram"]) == len(finite)
    if finite.min() < finite.max():
        assert entry["histogram"] == np.histogram(finite, 16)[0].tolist()


@pytest.mark.usefixtures("seeded_torch")
def test_weights(inspect):
    tensors = {
        "large": torch.randn(1500, 1001),
        "half": torch.randn(9, 70).half(),
        "filters": torch.randn(8, 3, 5, 5).bfloat16(),
        "double": torch.randn(4, 33).double(),
    }
    found, table = inspect(tensors)
    for name, tensor in tensors.items():
        check_statistics(found[name], tensor)
        weight = tensor.float().flatten(1).numpy()
        for dtype in ("int8", "int4"):
            truth = relative_error(
                fr.Linear(weight, weight_dtype=dtype).dequantize().astype(float),
                weight.astype(float),
            )
            assert found[name][f"{dtype}_error"] == pytest.approx(truth, rel=1e-6)
    (line,) = (line for line in table.splitlines() if line.startswith("large"))
    assert line.split()[1:4] == ["F32", "[1500,", "1001]"]
    assert f"{found['large']['int8_error']:.2%}" in line
    assert "█" in line


def test_every_type_and_odd_values(inspect):
    small = [
        getattr(torch, f"float8_{kind}")
        for kind in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")
    ]
    whole = [
        torch.bool,
        torch.int8,
        torch.int16,
        torch.int32,
        torch.int64,
        torch.uint8,
        torch.uint16,
        torch.uint32,
        torch.uint64,
    ]
    tensors = {str(dtype): torch.arange(256).to(torch.uint8).view(dtype) for dtype in small}
    tensors |= {str(dtype): torch.arange(100).to(dtype).view(10, 10) for dtype in whole}
    tensors |= {
        "scalar": torch.tensor(1e30),
        "mixed": torch.tensor([[1, torch.nan, -torch.inf, 5, torch.inf]]),
        "widest": torch.tensor([2**63 - 1, 2**62 + 1, -(2**62) - 1]),
        "zeros": torch.zeros(3, 3),
    }
    others = {
        "empty": torch.ones(0, 4),
        "complex": torch.ones(2, dtype=torch.complex64),
        "nan": torch.tensor([torch.nan]),
    }
    found, table = inspect(tensors | others)
    for name, tensor in tensors.items():
        check_statistics(found[name], tensor)
        assert found[name]["int8_error"] == (0 if name == "zeros" else None)
    assert all(found[name]["min"] is found[name]["histogram"] is None for name in others)
    assert "1 NaN, 2 infinite" in table


def test_floats_of_less_than_a_byte(ferrule, tmp_path):
    header = {
        "four": {"dtype": "F4", "shape": [4], "data_offsets": [0, 2]},
        "six": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [2, 5]},
    }
    four, six = json.loads(
        ferrule("inspect", write(tmp_path / "file", header, b"\x71\xb0abc"), "--json")
    )["tensors"]
    assert (four["min"], four["max"], six["dtype"], six["min"]) == (-1.5, 6, "F6_E2M3", None)


def test_names_stay_text(inspect):
    name = 'é\x1b[2J\x9b"%s%n\n'
    found, table = inspect({name: torch.ones(1)})
    assert list(found) == [name]
    assert 'é\\x1b[2J\\x9b"%s%n\\x0a' in table


def entry(**changes):
    return {"a": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]} | changes}


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (b"{\x1b", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"a": 1, "a": 1}', "duplicate"),
        ([], "not a JSON object"),
        ({"a": 1}, "needs a dtype"),
        (entry(dtype="F128"), "'F128' is unknown"),
        (entry(shape=[-4]), "axis 0"),
        (entry(shape=[1] * 65), "up to 64"),
        (entry(shape=[2**40, 2**40]), "too large"),
        (entry(shape=[5]), "do not fit"),
        (entry(shape=[2**50], data_offsets=[0, 2**50]), "truncated"),
        (entry(shape=[3], data_offsets=[0, 3]), "too long"),
        (entry(shape=[3], data_offsets=[1, 4]), "follows a gap"),
        (entry() | {"b": entry()["a"]}, "overlaps"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_files(ferrule, tmp_path, header, words):
    output = ferrule("inspect", write(tmp_path / "file", header, b"abcd"), succeeds=False)
    assert "is not a sound safetensors file" in output
    assert words in output
    assert "\x1b" not in output


def test_usage(ferrule, tmp_path):
    assert ferrule("--version") == f"ferrule {fr.__version__}"
    assert ferrule("--help").startswith("usage: ferrule")
    for words, message in [
        ([], "name a command"),
        (["examine"], "unknown command examine"),
        (["inspect"], "takes one file"),
        (["inspect", "--yaml", "a"], "unknown option --yaml"),
        (["inspect", tmp_path / "none"], "No such file"),
        (["inspect", tmp_path], "a directory"),
        (["inspect", "README.md"], "the limit is"),
    ]:
        assert message in ferrule(*words, succeeds=False)
