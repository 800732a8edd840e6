"""Includes point one way."""

import re

import pytest

from reference import ROOT

BELOW = {
    "element": [],
    "base": ["element"],
    "core": ["base", "devices/cpu/cpu.h"],  # the one built-in back end's entry point
    "ops": ["base", "element", "core"],
    "io": ["base", "element", "core"],
    "devices/cpu": ["base", "element"],
    "devices/gpu": ["base", "element"],
    "devices/opencl": ["base", "devices/gpu"],
    "devices/cuda": ["base", "devices/gpu"],
}


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_includes_only_those_below_it(layer):
    allowed = layer, *BELOW[layer]
    strays = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in (ROOT / "src" / layer).rglob("*.[ch]")
        for name in re.findall(r'#include "(\w+/.*)"', path.read_text())
        if not name.startswith(allowed)
    ]
    assert strays == []
