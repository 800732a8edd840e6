"""The cells of LSTM and GRU, which PyTorch has only for GPUs. Autograd follows their steps."""

import torch
from torch import Tensor

from ferrule.torch._device.kernels import library


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(
    input: Tensor,
    hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    gates = _biased(input, input_bias) + _biased(hidden, hidden_bias)
    admit, keep, fresh, emit = gates.chunk(4, 1)
    cell = keep.sigmoid() * cell + admit.sigmoid() * fresh.tanh()
    return emit.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(
    input: Tensor,
    hidden: Tensor,
    state: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    reset, keep, fresh = zip(
        _biased(input, input_bias).chunk(3, 1),
        _biased(hidden, hidden_bias).chunk(3, 1),
        strict=True,
    )
    candidate = (fresh[0] + torch.add(*reset).sigmoid() * fresh[1]).tanh()
    return candidate + torch.add(*keep).sigmoid() * (state - candidate), candidate


for _key in ("AutogradPrivateUse1", "PrivateUse1"):
    library.impl("_thnn_fused_lstm_cell", _lstm_cell, _key)
    library.impl("_thnn_fused_gru_cell", _gru_cell, _key)
