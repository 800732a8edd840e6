"""PyTorch's ferrule device, on Ferrule's CPU, against PyTorch's own CPU."""

import copy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

import ferrule as fr
import ferrule.torch
import models
from array_tables import Case, evaluating
from harness import Contender, from_call
from native_peers import Native
from table import Page, Table

METHOD = """\
The same PyTorch code runs on `ferrule:0` and on `cpu`, in float32. `x` and
`y` are square matrices of about so many elements. The targets are 8 µs for a small operation, and
0.833x for MiniLM at batch 32.
"""

EXPRESSIONS = [
    "x + y", "x * 2.5", "x.exp()", "x.relu()", "x > y", "x.sum()", "x.mean(0)", "x.softmax(-1)",
    "x @ y", "x.T", "x.clone()", "torch.cat([x, y])", "x.double()",
]  # fmt: skip


def places() -> dict[str, torch.device]:
    return {"ferrule:0": ferrule.torch.device("cpu"), "cpu": torch.device("cpu")}


def operations(case: Case) -> dict[str, Contender]:
    side = round(case.size**0.5)
    x, y = torch.randn(2, side, side)
    scopes = {
        name: {"torch": torch, "x": x.to(own), "y": y.to(own)} for name, own in places().items()
    }
    got, truth = (eval(case.expression, dict(scope)).cpu() for scope in scopes.values())
    torch.testing.assert_close(got, truth, rtol=1e-3, atol=1e-3)
    return {name: evaluating(case.expression, scope) for name, scope in scopes.items()}


def embedders(count: int) -> dict[str, Contender]:
    model, batch = (
        models.load(models.MINILM),
        models.encode(models.MINILM, models.sentences()[8 : 8 + count]),
    )
    truth = models.runner(model)(batch).numpy()

    def on(device: torch.device) -> Contender:
        run, there = (
            models.runner(copy.deepcopy(model).to(device)),
            {name: own.to(device) for name, own in batch.items()},
        )
        return from_call(lambda: run(there).cpu(), truth)

    return {name: on(device) for name, device in places().items()}


def trainers(width: int) -> dict[str, Contender]:
    model = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10))
    x, labels = torch.randn(256, width), torch.randint(10, (256,))

    def step(own: nn.Module, optimiser: Any, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(own(x), labels)
        loss.backward()
        optimiser.step()
        return loss.detach().cpu()

    def on(device: torch.device) -> Contender:
        own = copy.deepcopy(model).to(device)
        call = partial(
            step, own, torch.optim.Adam(own.parameters()), x.to(device), labels.to(device)
        )
        return from_call(call, nn.functional.cross_entropy(model(x), labels).detach().numpy())

    return {name: on(device) for name, device in places().items()}


def page(seed: int, native: Native) -> Page:
    torch.set_num_threads(fr.get_num_threads())
    fresh = int(10 ** np.random.default_rng(seed).uniform(5.5, 6.5))
    tables = [
        Table(
            "small",
            "Small operations",
            "",
            [Case(own, 16) for own in EXPRESSIONS],
            operations,
            plotted=True,
        ),
        Table(
            "large",
            "Large operations",
            "",
            [Case(own, fresh) for own in EXPRESSIONS],
            operations,
            plotted=True,
        ),
        Table("minilm-1", "MiniLM, one sentence", "", [1], embedders, plotted=True),
        Table("minilm-32", "MiniLM, batch 32", "", [32], embedders, 1 / 1.2, plotted=True),
        Table(
            "training",
            "A step of Adam",
            "A perceptron of this width, on 256 rows.",
            [64, 1024],
            trainers,
            plotted=True,
        ),
    ]
    return Page(
        "pytorch-device-speed",
        "The PyTorch device: speed",
        "Case",
        ["torch"],
        METHOD,
        tables,
        str,
        only_best_peer=True,
        most_rounds=5,
    )
