"""Loads a BERT-style model and its tokenizer, from the Hugging Face hub or a folder."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import (
    EntryNotFoundError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
)
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from bert import Array, Block, Model, Parameters

Tokenize = Callable[[list[str]], list[list[int]]]


class ModelError(Exception):
    """The model is missing, or is not one that this example can run."""


class HubUnreachableError(ModelError):
    """The model is not in the cache, and the hub did not answer."""


# Where each family keeps block i, and then its query, key, value, attention output, attention
# norm, up and down projections, and output norm.
_BERT = (
    "encoder.layer",
    "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
)
FAMILIES = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": (
        "transformer.layer",
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm "
        "ffn.lin1 ffn.lin2 output_layer_norm",
    ),
    "mpnet": (
        "encoder.layer",
        "attention.attn.q attention.attn.k attention.attn.v attention.attn.o attention.LayerNorm "
        "intermediate.dense output.dense output.LayerNorm",
    ),
}
ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
}


class Files:
    """A model's files, wherever they are."""

    def __init__(self, name: str) -> None:
        self.name, self.folder = name, Path(name).expanduser()

    def find(self, file: str, *, required: bool = False) -> Path | None:
        if self.folder.is_dir():
            return self.folder / file if (self.folder / file).is_file() else None
        try:
            return Path(hf_hub_download(self.name, file))
        except (EntryNotFoundError, HfHubHTTPError, HFValidationError) as error:
            if required:
                raise self._explain(error, file) from error
            return None

    def _explain(self, error: Exception, file: str) -> ModelError:
        # The client reports a refusal, like a network failure, as a miss in its cache.
        answer = getattr(error.__cause__, "response", None)
        if (
            isinstance(error, LocalEntryNotFoundError)
            and getattr(answer, "status_code", 500) >= 500
        ):
            return HubUnreachableError(f"The hub cannot be reached, and {self.name} is not cached.")
        return ModelError(f"{self.name} is neither a folder nor a model on the hub with a {file}")

    def require(self, file: str) -> Path:
        if path := self.find(file, required=True):
            return path
        raise ModelError(f"{self.name} has no {file}")

    def settings(self, file: str, *, required: bool = False) -> Any:
        path = self.require(file) if required else self.find(file)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise ModelError(f"{path} is not JSON: {error}") from error


def read_tensors(path: Path) -> dict[str, Array]:
    """As float32, without a task head's prefix, and with today's names for norms."""
    try:
        tensors = load_file(path)
    except (SafetensorError, TypeError) as error:
        raise ModelError(f"cannot read {path}: {error}") from error

    def rename(name: str) -> str:
        name = re.sub(r"^(bert|roberta|distilbert|mpnet)\.", "", name)
        return name.replace(".gamma", ".weight").replace(".beta", ".bias")

    return {rename(name): value.astype(np.float32, copy=False) for name, value in tensors.items()}


def relative_bias(table: Array, length: int) -> Array:
    """MPNet's bias, by distance: exact up to 8 positions, then in buckets that widen up to 128."""
    offsets = np.arange(length) - np.arange(length)[:, None]
    distances = np.abs(offsets)
    far = np.minimum(8 + 2 * np.log2(np.maximum(distances, 8) / 8), 15).astype(int)
    buckets = np.where(distances < 8, distances, far) + 16 * (offsets > 0)
    bias: Array = table[buckets].transpose(2, 0, 1)
    return bias


def build_model(config: dict[str, Any], tensors: dict[str, Array], most_tokens: int) -> Model:
    def pair(name: str) -> Parameters:
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    family = config["model_type"]
    stack, parts = FAMILIES[family]
    blocks = []
    for i in range(config.get("num_hidden_layers") or config["n_layers"]):
        query, key, value, *others = (pair(f"{stack}.{i}.{part}") for part in parts.split())
        weight, bias = (np.concatenate(three) for three in zip(query, key, value, strict=True))
        blocks.append(Block((weight, bias), *others))

    # RoBERTa and MPNet number positions from just past the padding token.
    first = 0 if family in ("bert", "distilbert") else config.get("pad_token_id", 1) + 1
    positions = tensors["embeddings.position_embeddings.weight"][first:][:most_tokens]
    if (segments := tensors.get("embeddings.token_type_embeddings.weight")) is not None:
        positions = positions + segments[0]
    distances = tensors.get("encoder.relative_attention_bias.weight")
    return Model(
        words=tensors["embeddings.word_embeddings.weight"],
        positions=positions,
        embedding_norm=pair("embeddings.LayerNorm"),
        blocks=blocks,
        heads=config.get("num_attention_heads") or config["n_heads"],
        activation=ACTIVATIONS[config.get("hidden_act") or config["activation"]],
        epsilon=config.get("layer_norm_eps", 1e-12),
        attention_bias=None if distances is None else relative_bias(distances, len(positions)),
    )


def check_supported(files: Files, config: dict[str, Any]) -> None:
    if config.get("model_type") not in FAMILIES:
        raise ModelError(
            f"{files.name} is of type {config.get('model_type')!r}, but this example runs only "
            + ", ".join(FAMILIES)
        )
    if config.get("position_embedding_type", "absolute") != "absolute":
        raise ModelError(f"{files.name} has position embeddings that this example lacks")
    if any(module["type"].endswith("Dense") for module in files.settings("modules.json")):
        raise ModelError(f"{files.name} has a Dense module after pooling, which this example lacks")


def load(name: str) -> tuple[Model, Tokenize]:
    files = Files(name)
    config = files.settings("config.json", required=True)
    check_supported(files, config)
    tokenizer = Tokenizer.from_file(str(files.require("tokenizer.json")))
    tensors = read_tensors(files.require("model.safetensors"))
    most_tokens = files.settings("sentence_bert_config.json").get("max_seq_length") or 8192
    try:
        model = build_model(config, tensors, most_tokens)
    except KeyError as error:
        raise ModelError(f"{name} does not fit this example, which stopped at {error}") from error
    pooling = files.settings("1_Pooling/config.json")
    model.pool_first_token = pooling.get("pooling_mode_cls_token", False)
    tokenizer.no_padding()
    tokenizer.enable_truncation(len(model.positions))
    return model, lambda texts: [encoding.ids for encoding in tokenizer.encode_batch(texts)]


def seeded_stand_in() -> tuple[Model, Tokenize]:
    """Random weights in the shape of all-MiniLM-L6-v2, and a token for each word, for timing."""
    random = np.random.default_rng(0)
    width, vocabulary, most_tokens = 384, 30522, 256

    def normal(*shape: int) -> Array:
        return random.standard_normal(shape, np.float32) * np.float32(0.04)

    def dense(outputs: int, inputs: int = width) -> Parameters:
        return normal(outputs, inputs), normal(outputs)

    norm = np.ones(width, np.float32), np.zeros(width, np.float32)
    blocks = [
        Block(dense(3 * width), dense(width), norm, dense(4 * width), dense(width, 4 * width), norm)
        for _ in range(6)
    ]
    model = Model(normal(vocabulary, width), normal(most_tokens, width), norm, blocks, heads=12)

    def tokenize(texts: list[str]) -> list[list[int]]:
        words = [re.findall(r"\w+|\S", text)[: most_tokens - 2] for text in texts]
        return [[0, *(sum(map(ord, word)) % vocabulary for word in each), 1] for each in words]

    return model, tokenize
