"""What the tests of ferrule.torch share."""

import warnings

import torch
from torch import nn

from ferrule.torch import report


def mlp(activation=None):
    return nn.Sequential(nn.Linear(96, 256), activation or nn.GELU(), nn.Linear(256, 96)).eval()


def error_of(got, truth):
    assert got.shape == truth.shape
    got, truth = got.detach().double(), truth.detach().double()
    return float((got - truth).norm() / truth.norm())


def precisions(model):
    return {row.name: row.precision for row in report(model).layers}


def operators_in(function, *args):
    """The names of the PyTorch operators that a call runs."""
    with (
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
        torch.autograd.profiler.profile() as profile,
    ):
        function(*args)
    return {event.name for event in profile.function_events}
