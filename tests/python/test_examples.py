"""The examples, and the code in the docs."""

import re
import sys

import numpy as np
import pytest
import torch

import checkpoint
import embed
import ferrule as fr
from baseline import NUMPY
from bert import Encoder, ferrule_on
from reference import ROOT, run, run_python

SENTENCES = embed.read_passages(embed.TEXT)


@pytest.fixture(scope="module")
def minilm():
    try:
        return checkpoint.load(embed.MODEL)
    except checkpoint.HubUnreachableError as error:
        pytest.skip(str(error))


def run_example(*arguments, **options):
    return run(sys.executable, "examples/embed.py", *arguments, **options)


def test_minilm_keeps_its_embeddings(minilm, device):
    model, tokenize = minilm
    texts = tokenize(SENTENCES)
    before, vectors = fr.fallbacks(), Encoder(model, ferrule_on(device))(texts)
    assert (vectors.device, fr.fallbacks()) == (fr.Device(device), before)
    cosines = (fr.asnumpy(vectors) * Encoder(model, NUMPY)(texts)).sum(axis=1)
    assert cosines.min() >= 0.998
    assert cosines.mean() >= 0.999


def test_the_float_encoder_matches_pytorchs_transformer(minilm):
    model, tokenize = minilm
    texts = tokenize(SENTENCES[:8])
    blocks = []
    for block in model.blocks:
        layer = torch.nn.TransformerEncoderLayer(384, 12, 1536, 0, "gelu", model.epsilon)
        parts = [block.query_key_value, block.attention_out, block.up, block.down]
        values = [v for pair in [*parts, block.attention_norm, block.output_norm] for v in pair]
        layer.load_state_dict(dict(zip(layer.state_dict(), map(torch.tensor, values), strict=True)))
        blocks.append(layer)
    for text, got in zip(texts, Encoder(model, NUMPY)(texts), strict=True):
        x = torch.tensor(model.words[text] + model.positions[: len(text)])
        x = torch.layer_norm(x, [384], *map(torch.tensor, model.embedding_norm), model.epsilon)
        expected = torch.nn.Sequential(*blocks)(x).mean(dim=0).detach()
        np.testing.assert_allclose(got, expected / expected.norm(), atol=1e-5)


@pytest.mark.usefixtures("minilm")
def test_search_in_a_folder_and_the_users_own_file(tmp_path):
    text = tmp_path / "my notes.txt"
    text.write_bytes("\ufeffThe café sells \x1b[31mbread.\r\n\r\nTrains are fast.\r\n".encode())
    folder = checkpoint.Files(embed.MODEL).require("config.json").parent
    output = run_example(f"--model={folder}", f"--text={text}", "--query=a bakery")
    assert re.search(r"Best of 2 passages for: a bakery\n +0\.\d+  The café sells \\x1b", output)
    assert f"Instruction set: {fr.cpu_isa()}" in output
    assert re.search(r"Cosine to float32: lowest 0\.99", output)


def test_without_the_hub(tmp_path):
    output = run_example(HF_HUB_OFFLINE=1, HF_HOME=tmp_path, HF_HUB_CACHE=None)
    assert "The hub cannot be reached" in output
    assert "seeded random weights" in output
    assert "Speed-up" in output
    assert "Best of" not in output


@pytest.mark.parametrize(
    ("option", "content", "words"),
    [
        ("text", None, "Cannot read"),
        ("text", b" \n", "has no text"),
        ("text", "caf\xe9".encode("utf-16"), "is not UTF-8"),
        ("model", None, "has no config.json"),
        ("model", b"{", "is not JSON"),
        ("model", b'{"model_type": "gpt2"}', "is of type 'gpt2'"),
    ],
)
def test_bad_files(tmp_path, option, content, words):
    file = tmp_path / "config.json"
    if content is not None:
        file.write_bytes(content)
    output = run_example(f"--{option}={file if option == 'text' else tmp_path}", succeeds=False)
    assert words in output
    assert "Traceback" not in output


def test_the_c_example_builds_with_cmake_alone(c_build):
    assert run(c_build / "linear").split("\n")[1:] == ["2.50 4.00 0.00", "8.50 0.00 1.00"]

    def exported(library):
        return set(run("nm", "-D", "--defined-only", "--format=just-symbols", library).split())

    header = "".join(path.read_text() for path in ROOT.glob("include/ferrule/*.h"))
    declared = set(re.findall(r"^FR_API [^(]*\b(fr_\w+)\(", header, re.MULTILINE))
    assert exported(c_build / "ferrule/src/libferrule.so") == declared
    assert exported(fr._core.__file__) == {"PyInit__core"}


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        if "```python" in page.read_text()
    ],
    ids=lambda p: p.name,
)
def test_python_in_the_docs(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks))
    run_python(
        "import os, runpy; os.chdir(os.environ['FOLDER']); runpy.run_path('page.py')",
        FOLDER=tmp_path,
        PYTHONWARNINGS="error",
    )
