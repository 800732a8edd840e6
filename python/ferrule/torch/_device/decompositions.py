"""All the other operators: PyTorch's own decomposition where that serves, and else its CPU."""

import threading
from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._ops import OpOverload

from ferrule.torch._device.fallback import on_cpu
from ferrule.torch._device.kernels import find, is_composite, library, out_names
from ferrule.torch._device.tensors import NAME

_MORE = "native_batch_norm native_group_norm logsumexp hardtanh elu softplus threshold"
# These are less exact than the CPU's kernels, or draw other random numbers.
_UNFIT = """
    uniform normal bernoulli rrelu_with_noise linspace logspace
    _scaled_dot_product_flash_attention_for_cpu
"""


def _serves(operator: OpOverload, steps: Callable[..., Any]) -> bool:
    if operator.overloadpacket.__name__.rstrip("_") in _UNFIT.split():
        return False
    return all(name in signature(steps).parameters for name in out_names(operator))


def _filling(names: list[str], steps: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Some widen all their 16-bit arguments, and so write to a copy of `out`."""
    results = steps(*args, **kwargs)
    if results is None:
        return None
    outs = tuple(kwargs[name] for name in names)
    for out, result in zip(outs, results if len(outs) > 1 else [results], strict=True):
        if result is not out and result is not None:
            (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
    return outs if len(outs) > 1 else outs[0]


_offered = dict(core_aten_decompositions().items()) | get_decompositions(
    [getattr(torch.ops.aten, name) for name in _MORE.split()]
)
_table = {
    operator: partial(_filling, names, steps) if (names := out_names(operator)) else steps
    for operator, steps in _offered.items()
    if isinstance(operator, OpOverload) and _serves(operator, steps)
}


def _batch_norm(steps: Callable[..., Any], *args: Any) -> tuple[Tensor, ...]:
    """As on the CPU, nothing is saved outside training."""
    result, *saved = steps(*args)
    is_training = args[5]
    return result, *(own if is_training else own.new_empty(0) for own in saved)


_table[find("native_batch_norm")] = partial(_batch_norm, _table[find("native_batch_norm")])


class _Running(threading.local):
    def __init__(self) -> None:
        self.operators: set[OpOverload] = set()


_running = _Running()


def _serve(operator: OpOverload, /, *args: Any, **kwargs: Any) -> Any:
    # A decomposition may come back to its own operator, for a case that it lacks.
    if operator not in _table or operator in _running.operators:
        return on_cpu(operator, *args, **kwargs)
    _running.operators.add(operator)
    try:
        return _table[operator](*args, **kwargs)
    finally:
        _running.operators.remove(operator)


def _refuse(layout: str, operator: OpOverload, /, *args: Any, **kwargs: Any) -> None:
    raise NotImplementedError(f"{operator.name()}: the {NAME} device has no {layout} tensors")


_everything = torch.library.Library("_", "IMPL")
_everything.fallback(_serve, "PrivateUse1")
for _key, _layout in [
    ("Sparse", "sparse"),
    ("SparseCsr", "sparse"),
    ("Quantized", "quantised"),
    ("NestedTensor", "nested"),
]:
    _everything.fallback(partial(_refuse, _layout), f"{_key}PrivateUse1")

# For an outside device, PyTorch's own kernels of these only raise, or read through its addresses.
_FOR_THE_CPU = """
    conj_physical_ conj_physical.out convolution _convolution convolution_backward
    range.out_ _reshape_from_tensor
    choose_qparams_optimized _grid_sampler_2d_cpu_fallback _grid_sampler_2d_cpu_fallback_backward
    _saturate_weight_to_fp16 fbgemm_linear_quantize_weight fbgemm_pack_gemm_matrix_fp16
    fbgemm_pack_quantized_matrix fbgemm_pack_quantized_matrix.KN
    fbgemm_linear_int8_weight_fp32_activation fbgemm_linear_int8_weight
    fbgemm_linear_fp16_weight_fp32_activation fbgemm_linear_fp16_weight
"""
for _operator in map(find, _FOR_THE_CPU.split()):
    # Autograd would take a composite apart first. Its gradient flows through the copies.
    for _key in ("PrivateUse1", "AutogradPrivateUse1")[: 1 + is_composite(_operator)]:
        library.impl(_operator, partial(on_cpu, _operator), _key)
