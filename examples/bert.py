"""A BERT-style sentence encoder in NumPy, whose linear layers can be swapped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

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


class Layer(Protocol):
    def __call__(self, x: Array, *, residual: Array | None = None) -> Array: ...


def gelu(v: Array) -> Array:
    """NumPy has no erf. This is Abramowitz and Stegun's 7.1.26, good to float32's precision."""
    size = np.abs(v)
    t = 1 / (1 + size * (0.3275911 / 2**0.5))
    tail = t * (1.061405429 / 2)
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        tail += coefficient / 2
        tail *= t
    tail *= np.exp(-0.5 * v * v)
    result: Array = np.maximum(v, 0) - size * tail
    return result


ACTIVATIONS: dict[str | None, Callable[[Array], Array]] = {
    None: lambda v: v,
    "relu": lambda v: np.maximum(v, 0),
    "gelu": gelu,
    "gelu_tanh": lambda v: 0.5 * v * (1 + np.tanh(0.7978845608 * (v + 0.044715 * v * v * v))),
}


class FloatLinear:
    """The float32 counterpart of ferrule.Linear."""

    def __init__(self, weight: Array, bias: Array, *, activation: str | None = None) -> None:
        self.weight, self.bias = np.ascontiguousarray(weight.T), bias
        self.activate = ACTIVATIONS[activation]

    def __call__(self, x: Array, *, residual: Array | None = None) -> Array:
        value = x @ self.weight
        value += self.bias
        if residual is not None:
            value += residual
        return self.activate(value)


class Encoder:
    """Embeds texts that have been tokenised. `linear` is ferrule.Linear or FloatLinear."""

    BATCH_TOKENS = 1024

    def __init__(self, model: Model, linear: Callable[..., Layer]) -> None:
        self.model = model
        self.layers = [
            (
                linear(*block.query_key_value),
                linear(*block.attention_out),
                linear(*block.up, activation=model.activation),
                linear(*block.down),
            )
            for block in model.blocks
        ]

    def __call__(self, texts: Sequence[Sequence[int]]) -> Array:
        """One unit vector per text."""
        vectors = np.empty((len(texts), self.model.words.shape[1]), np.float32)
        batch: list[int] = []
        tokens = 0
        order = sorted(range(len(texts)), key=lambda i: len(texts[i]))
        for index in order:
            batch.append(index)
            tokens += len(texts[index])
            if tokens >= self.BATCH_TOKENS or index == order[-1]:
                vectors[batch] = self._embed_batch([texts[i] for i in batch])
                batch, tokens = [], 0
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def _embed_batch(self, texts: list[Sequence[int]]) -> Array:
        """The texts, in order of length, lie end to end as the rows of one matrix: no padding."""
        model = self.model
        lengths = np.array([len(text) for text in texts])
        positions = np.concatenate([np.arange(length) for length in lengths])
        x = model.words[np.concatenate(texts)] + model.positions[positions]
        x = self._normalize(x, model.embedding_norm)
        for block, (project, merge, up, down) in zip(model.blocks, self.layers, strict=True):
            context = self._attend(project(x), lengths)
            x = self._normalize(merge(context, residual=x), block.attention_norm)
            x = self._normalize(down(up(x), residual=x), block.output_norm)
        starts = np.cumsum(lengths) - lengths
        pooled: Array = x[starts] if model.pool_first_token else np.add.reduceat(x, starts)
        return pooled

    def _normalize(self, x: Array, parameters: Parameters) -> Array:
        width = x.shape[1]
        x -= np.einsum("ij->i", x)[:, None] / width
        x *= (np.einsum("ij,ij->i", x, x)[:, None] / width + self.model.epsilon) ** -0.5
        x *= parameters[0]
        x += parameters[1]
        return x

    def _attend(self, projected: Array, lengths: Array) -> Array:
        heads, width = self.model.heads, projected.shape[1] // 3
        context = np.empty((len(projected), width), np.float32)
        start = 0
        for length, count in zip(*np.unique(lengths, return_counts=True), strict=True):
            rows = slice(start, start := start + length * count)
            parts = projected[rows].reshape(count, length, 3, heads, -1)
            query, key, value = parts.transpose(2, 0, 3, 1, 4)
            # Keys lie along the first axis, since NumPy reduces short last axes slowly.
            scores = np.empty((length, count, heads, length), np.float32)
            np.matmul(key, query.swapaxes(2, 3), out=scores.transpose(1, 2, 0, 3))
            scores *= (width // heads) ** -0.5
            if (bias := self.model.attention_bias) is not None:
                scores += bias[:, :length, :length].transpose(2, 0, 1)[:, None]
            scores -= scores.max(axis=0)
            np.exp(scores, out=scores)
            scores /= scores.sum(axis=0)
            by_head = context[rows].reshape(count, length, heads, -1).swapaxes(1, 2)
            np.matmul(scores.transpose(1, 2, 3, 0), value, out=by_head)
        return context
