"""Runs a float model over the calibration data, as often as its layers' tuning needs."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import torch
import tqdm
from torch import Tensor, nn

from ferrule.torch._choices import Choice
from ferrule.torch._tuning import Outcome, Settings, Watcher, tune

Item = TypeVar("Item")


class _Bar(tqdm.tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # no thread of its own


def progress(items: Iterable[Item], title: str, unit: str) -> Iterable[Item]:
    """Shown only on a terminal, and only after a second."""
    return _Bar(items, title, unit=unit, disable=None, delay=1, leave=False)


@contextmanager
def blaming(choice: Choice) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise type(error)(f"quantize: layer {choice.name!r}: {error}") from error


def read_items(calibration: Iterable[object]) -> list[Any]:
    """As a list, since they are needed several times."""
    if isinstance(calibration, Tensor | Mapping | str) or not isinstance(calibration, Iterable):
        raise TypeError(
            f"quantize: calibration must be an iterable of example inputs, not one "
            f"{type(calibration).__name__}; for a single example, pass [example]"
        )
    items = list(calibration)
    if not items:
        raise ValueError("quantize: calibration has no examples")
    for index, item in enumerate(items):
        if not isinstance(item, Tensor | Mapping | tuple | list):
            raise TypeError(
                f"quantize: calibration item {index} must be a tensor, a tuple of arguments or a "
                f"mapping of them, not {type(item).__name__}"
            )
    return items


def _show(
    choice: Choice,
    watchers: list[Watcher],
    module: nn.Module,
    args: tuple[Tensor, ...],
    kwargs: dict[str, Tensor],
    y: Tensor,
) -> None:
    (x,) = *args, *kwargs.values()
    with blaming(choice):
        if x.numel() and y.numel():
            x, y = (t.detach().reshape(-1, t.shape[-1]).cpu() for t in (x, y))
            for watch in watchers:
                watch(x, y)


def _run_pass(
    model: nn.Module, items: list[Any], watchers: dict[Choice, list[Watcher]], title: str
) -> None:
    with ExitStack() as undo, torch.no_grad():
        for module in model.modules():
            undo.callback(setattr, module, "training", module.training)
            module.training = False
        for choice, own in watchers.items():
            hook = partial(_show, choice, own)
            undo.callback(
                choice.module.register_forward_hook(hook, prepend=True, with_kwargs=True).remove
            )
        for index, item in enumerate(progress(items, title, "batch")):
            try:
                # A model may change its input in place.
                own_item = torch.utils._pytree.tree_map_only(
                    Tensor, Tensor.clone, dict(item) if isinstance(item, Mapping) else item
                )
                if isinstance(item, Mapping):
                    model(**own_item)
                else:
                    model(*((own_item,) if isinstance(item, Tensor) else own_item))
            except Exception as error:
                error.add_note(f"while the model ran on calibration item {index}")
                raise


def calibrate(
    model: nn.Module, items: list[Any], choices: list[Choice], settings: Settings
) -> dict[Choice, Outcome]:
    tunings = {choice: tune(choice, settings) for choice in choices}
    outcomes = {}
    passes = 0
    while tunings:
        watchers = {}
        for choice in progress(list(tunings), "Quantising", "layer"):
            with blaming(choice):
                try:
                    watchers[choice] = next(tunings[choice])
                except StopIteration as stop:
                    outcomes[choice] = stop.value
                    del tunings[choice]
        if watchers:
            passes += 1
            _run_pass(model, items, watchers, f"Calibrating, pass {passes}")
    return outcomes
