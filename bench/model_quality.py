"""How far each contender's answers are from the float32 model's."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

import ferrule.torch
import models
import report
from models import Batch, Model, Runner

SENTENCES, IMAGES, WINDOWS, WINDOW = 512, 200, 16, 512
TIE = 0.1
CONTENDERS = ("Ferrule", "PyTorch int8", "ONNX Runtime int8")


def _runners(model: Model) -> Iterator[Runner]:
    yield models.runner(ferrule.torch.quantize(models.load(model)))
    yield models.runner(models.pytorch_int8(models.load(model)))
    yield models.onnx_int8(model)


def _batches(batch: Batch, size: int) -> list[Batch]:
    pieces = zip(*(tensor.split(size) for tensor in batch.values()), strict=True)
    return [dict(zip(batch, piece, strict=True)) for piece in pieces]


def _sentence_batches(model: Model, count: int, size: int) -> list[Batch]:
    texts = models.sentences()[:count]
    return [models.encode(model, texts[i : i + size]) for i in range(0, count, size)]


def _embed(run: Runner, batches: list[Batch]) -> Tensor:
    sums = torch.cat([(run(b) * b["attention_mask"][..., None]).sum(1) for b in batches]).double()
    return torch.nn.functional.normalize(sums)


def _row(model: Model, measure: str, target: str, score: Callable[[Runner], str]) -> str:
    return report.line([model.title, measure, target, *map(score, _runners(model))])


def _embedding_rows(model: Model) -> Iterator[str]:
    batches, singles = _sentence_batches(model, SENTENCES, 32), _sentence_batches(model, 32, 1)
    truth = _embed(models.runner(models.load(model)), batches)

    def cosine(run: Runner) -> str:
        cosines = (_embed(run, batches) * truth).sum(1)
        return f"{cosines.mean():.4f} ({cosines.min():.4f})"

    def drift(run: Runner) -> str:
        moves = (_embed(run, singles) - _embed(run, batches[:1])).norm(dim=1)
        return f"{moves.mean():.2%} ({moves.max():.2%})"

    yield _row(model, "Cosine of pooled embeddings: mean (lowest)", "0.999", cosine)
    yield _row(model, "Movement between alone and in a padded batch: mean (most)", "", drift)


def _class_rows(model: Model) -> Iterator[str]:
    batches = (
        _batches(models.images(IMAGES), 8)
        if model == models.VIT
        else _sentence_batches(model, SENTENCES, 32)
    )

    def scores(run: Runner) -> Tensor:
        return torch.cat([run(batch) for batch in batches])

    top = scores(models.runner(models.load(model))).topk(2)
    agreements = [scores(run).argmax(1) == top.indices[:, 0] for run in _runners(model)]
    is_clear = top.values[:, 0] - top.values[:, 1] > TIE
    shares = (f"{agrees.double().mean():.1%}" for agrees in agreements)
    yield report.line([model.title, "The same top class", "99%", *shares])
    measure = f"The same, on the {is_clear.double().mean():.1%} whose top logit leads by over {TIE}"
    shares = (f"{agrees[is_clear].double().mean():.1%}" for agrees in agreements)
    yield report.line([model.title, measure, "", *shares])


def _perplexity_rows(model: Model) -> Iterator[str]:
    batches = _batches(models.windows(model, WINDOWS, WINDOW), 1)

    def perplexity(run: Runner) -> float:
        loss = torch.nn.functional.cross_entropy
        return float(
            torch.stack([loss(run(b)[0, :-1], b["input_ids"][0, 1:]) for b in batches]).mean().exp()
        )

    truth = perplexity(models.runner(models.load(model)))

    def change(run: Runner) -> str:
        return f"{perplexity(run) / truth - 1:+,.2%}"

    yield _row(model, f"Perplexity, from {truth:.2f}", "1%", change)
    narrow = models.runner(ferrule.torch.quantize(models.load(model), "int4"))
    yield report.line([model.title, "The same with int4", "", change(narrow), "", ""])


def rows_of(model: Model) -> Iterator[str]:
    if model in (models.MINILM, models.BERT):
        return _embedding_rows(model)
    return _perplexity_rows(model) if model in (models.GPT2, models.SMOL) else _class_rows(model)


def describe() -> str:
    lines = [
        "## Quality against float32",
        "",
        report.line(["Model", "Measure", "Target", *CONTENDERS]),
        report.line(["---"] * 2 + ["---:"] * 4),
    ]
    for model in models.MODELS:
        for row in rows_of(model):
            print(row, flush=True)
            lines.append(row)
    return "\n".join(lines)
