"""A BERT-style sentence encoder that runs wholly on the arrays of one device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

import ferrule as fr

Array = np.ndarray[Any, Any]
Parameters = tuple[Array, Array]  # a weight and a bias


@dataclass
class Block:
    query_key_value: Parameters
    attention_out: Parameters
    attention_norm: Parameters
    up: Parameters
    down: Parameters
    output_norm: Parameters


@dataclass
class Model:
    words: Array
    positions: Array
    """What is added at each position. There is one row for each token that a text may have."""
    embedding_norm: Parameters
    blocks: list[Block]
    heads: int
    activation: str = "gelu"
    epsilon: float = 1e-12
    pool_first_token: bool = False
    attention_bias: Array | None = None
    """[head, query position, key position]"""


@dataclass
class Backend:
    """An Array API namespace and device, and the three operations that the standard lacks."""

    xp: Any
    device: str
    linear: Callable[..., Any]
    softmax: Callable[..., Any]
    layer_norm: Callable[..., Any]


def ferrule_on(device: str = "cpu") -> Backend:
    return Backend(fr, device, partial(fr.Linear, device=device), fr.softmax, fr.layer_norm)


Run = tuple[slice, int]
"""The rows of some texts that have one length, and that length."""


class Encoder:
    """Embeds texts that have been tokenised."""

    BATCH_TOKENS = 1024

    def __init__(self, model: Model, backend: Backend) -> None:
        self.model, self.backend, self.xp = model, backend, backend.xp
        self.place = partial(backend.xp.asarray, device=backend.device)
        self.words, self.positions = self.place(model.words), self.place(model.positions)
        self.bias = None if model.attention_bias is None else self.place(model.attention_bias)
        self.normalize = self._norm(model.embedding_norm)
        # Attention's scale goes into the queries' weights.
        width = model.words.shape[1]
        scales = np.repeat(np.array([(width // model.heads) ** -0.5, 1, 1], np.float32), width)
        self.blocks = [
            (
                backend.linear(
                    block.query_key_value[0] * scales[:, None], block.query_key_value[1] * scales
                ),
                backend.linear(*block.attention_out),
                self._norm(block.attention_norm),
                backend.linear(*block.up, activation=model.activation),
                backend.linear(*block.down),
                self._norm(block.output_norm),
            )
            for block in model.blocks
        ]

    def _norm(self, parameters: Parameters) -> Callable[..., Any]:
        weight, bias = map(self.place, parameters)
        return partial(self.backend.layer_norm, weight=weight, bias=bias, eps=self.model.epsilon)

    def __call__(self, texts: Sequence[Sequence[int]]) -> Any:
        """One unit vector per text, on the device."""
        xp = self.xp
        pooled, batch, tokens = [], [], 0
        order = sorted(range(len(texts)), key=lambda i: len(texts[i]))
        for index in order:
            batch.append(texts[index])
            tokens += len(texts[index])
            if tokens >= self.BATCH_TOKENS or index == order[-1]:
                pooled += self._embed_batch(batch)
                batch, tokens = [], 0
        vectors = xp.concat(pooled)[xp.argsort(self.place(order))]
        return vectors / xp.sqrt(xp.vecdot(vectors, vectors))[:, None]

    def _embed_batch(self, texts: list[Sequence[int]]) -> list[Any]:
        """The texts, in order of length, lie end to end as the rows of one matrix: no padding."""
        xp, runs, end = self.xp, [], 0
        for length, alike in groupby(map(len, texts)):
            runs.append((slice(end, end := end + length * len(list(alike))), length))
        x = self.words[self.place([token for text in texts for token in text])]
        x += self.positions[self.place([at for text in texts for at in range(len(text))])]
        x = self.normalize(x)
        for project, merge, normalize, up, down, normalize_again in self.blocks:
            x = normalize(merge(self._attend(project(x), runs), residual=x))
            x = normalize_again(down(up(x), residual=x))
        by_text = [xp.reshape(x[rows], (-1, length, x.shape[1])) for rows, length in runs]
        return [
            own[:, 0] if self.model.pool_first_token else xp.sum(own, axis=1) for own in by_text
        ]

    def _attend(self, projected: Any, runs: list[Run]) -> Any:
        xp, heads, width = self.xp, self.model.heads, projected.shape[1] // 3
        context = xp.empty(
            (projected.shape[0], width), dtype=projected.dtype, device=projected.device
        )
        for rows, length in runs:
            parts = xp.reshape(projected[rows], (-1, length, 3, heads, width // heads))
            query, key, value = xp.permute_dims(parts, (2, 0, 3, 1, 4))
            scores = query @ key.mT
            if self.bias is not None:
                scores += self.bias[:, :length, :length]
            by_head = xp.reshape(context[rows], (-1, length, heads, width // heads))
            by_head[...] = xp.permute_dims(self.backend.softmax(scores) @ value, (0, 2, 1, 3))
        return context
