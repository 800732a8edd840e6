import platform
import sys
from pathlib import Path

import pytest

import ferrule as fr
from reference import run, run_python

AVX2 = {"avx2", "fma", "f16c"}
AVX512 = AVX2 | {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
# Best first, by what /proc/cpuinfo must list.
KERNELS = {
    "avx512_bf16": AVX512 | {"avx512_vnni", "avx512_bf16"},
    "avx512_vnni": AVX512 | {"avx512_vnni"},
    "avx512": AVX512,
    "avx_vnni": AVX2 | {"avx_vnni"},
    "avx2": AVX2,
    "neon_i8mm": {"asimddp", "i8mm"},
    "neon_dot": {"asimddp"},
    "neon": {"asimd"},
    "portable": set(),
}
FLAGS = set(Path("/proc/cpuinfo").read_text().split())
RUNNABLE = [name for name, needs in KERNELS.items() if needs <= FLAGS]
BY_NAME_ONLY = ["amx"] if {"amx_int8", "amx_bf16"} <= FLAGS else []


def isa_with(limit):
    return run_python("print(fr.cpu_isa())", FERRULE_ISA=limit)


@pytest.mark.parametrize("isa", [name for name in BY_NAME_ONLY + RUNNABLE if name != fr.cpu_isa()])
def test_accuracy_on(isa):
    assert isa_with(isa) == isa
    files = [
        f"tests/python/test_{name}.py"
        for name in ("accuracy", "combinations", "histogram_exactness")
    ]
    run(sys.executable, "-m", "pytest", "-q", *files, FERRULE_ISA=isa)


@pytest.mark.parametrize("limit", [None, ""])
def test_the_best_set_is_used(limit):
    assert isa_with(limit) == RUNNABLE[0]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86's sets")
def test_a_limit_gives_its_best_subset():
    assert isa_with("neon_i8mm") == "portable"
    assert isa_with("avx_vnni") == next(n for n in RUNNABLE if not n.startswith("avx512"))
    if "amx_tile" not in FLAGS:
        assert isa_with("amx") == next(n for n in RUNNABLE if n != "avx_vnni")


def test_an_unknown_set_is_an_error():
    output = run_python("fr.Linear([[1.0]])", FERRULE_ISA="AVX9", succeeds=False)
    assert "ValueError: FERRULE_ISA is 'AVX9', but must be one of amx," in output
