"""The module that a quantised layer is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ferrule import _core
from ferrule.torch._frozen import Bias, Weight
from ferrule.torch._packed import Packed, on_torch_threads


@dataclass(frozen=True)
class Findings:
    """What quantising learnt about a layer, for the report."""

    error: float | None = None
    reason: str = ""
    """Why it is not of the type that was asked for."""
    outliers: int | None = None
    """None unless calibration saw its input."""
    histogram: tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]] | None = None


def is_conv1d(module: nn.Module) -> bool:
    """Hugging Face's, whose weight is [in, out]."""
    forward = type(module).forward
    return forward.__qualname__ == "Conv1D.forward" and forward.__module__.startswith(
        "transformers."
    )


def pack(weight: Tensor, bias: Tensor | None, weight_dtype: str, **options: Any) -> _core.Linear:
    """With balanced features, unless the options give scales, or rounding hardly matters."""
    weight, bias = weight.cpu(), None if bias is None else bias.cpu()
    if "input_scales" not in options and weight_dtype in ("int4", "int8"):
        options["input_scales"] = on_torch_threads(_core.balance, weight)
    return on_torch_threads(_core.Linear, weight, bias, weight_dtype=weight_dtype, **options)  # type: ignore[no-any-return]


class Linear(nn.Module):
    """What `quantize` makes of a `torch.nn.Linear` or a `Conv1D`.

    `weight` and `bias` can be read, and assigning either packs the layer again.
    """

    in_features: int
    out_features: int
    findings: Findings
    _packed: Packed
    _bias: Tensor | None
    anchor: nn.Parameter
    """Empty. It follows `.to()`, and serves code that asks a first parameter for its type."""
    _is_transposed: bool

    def __init__(self) -> None:
        raise TypeError("these layers are made by ferrule.torch.quantize")

    @classmethod
    def take_over(
        cls,
        module: nn.Module,
        packed: Packed,
        findings: Findings,
        bias: Tensor | None,
        dtype: torch.dtype,
    ) -> None:
        """Changes the module's class, so that its hooks, and all references to it, still hold.

        It stays on its device, or goes to the CPU if it had no values.
        """
        device = (
            module.anchor if isinstance(module, cls) else module.get_parameter("weight")
        ).device
        device = torch.device("cpu") if device.type == "meta" else device
        packed = packed.on(device)
        if not isinstance(module, cls):
            vars(module)["_is_transposed"] = is_conv1d(module)
            del module.weight, module.bias
            module.__class__ = cls
        assert isinstance(module, cls)
        module._packed, module.findings = packed, findings
        module.anchor = nn.Parameter(
            torch.empty(0, dtype=dtype, device=device), requires_grad=False
        )
        module._bias = None if bias is None else bias.detach().to(device, torch.float32, copy=True)
        module.out_features, module.in_features = packed.shape

    def forward(self, input: Tensor) -> Tensor:
        return self._packed(input)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        device = fn(self.anchor.detach()).device
        self._packed = self._packed.on(device)
        self._bias = None if self._bias is None else self._bias.to(device)
        return super()._apply(fn, recurse)  # type: ignore[no-any-return, no-untyped-call]

    @property
    def layer(self) -> _core.Linear:
        return self._packed.layer

    @property
    def weight(self) -> Tensor:
        if torch.compiler.is_compiling():  # which drops it if only its type is read
            weight = self._packed.weight().to(self.anchor.dtype)
            return weight.T if self._is_transposed else weight
        return Weight.of(self._packed, self._bias, self.anchor.dtype, self._is_transposed)

    @property
    def bias(self) -> Tensor | None:
        if self._bias is None:
            return None
        if torch.compiler.is_compiling():
            return self._bias.to(self.anchor.dtype)
        return Bias.of(self._packed, self._bias, self.anchor.dtype)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            self._repack(value, self._bias)
        elif name == "bias":
            self._repack(self.weight, value)
        else:
            super().__setattr__(name, value)

    def _repack(self, weight: Tensor, bias: Tensor | None) -> None:
        weight, bias = (t.thaw() if isinstance(t, Weight | Bias) else t for t in (weight, bias))  # type: ignore[assignment]
        rows = weight.T if self._is_transposed else weight
        layer = pack(rows, bias, self.layer.weight_dtype, group_size=self.layer.group_size)
        self.take_over(self, Packed(layer), Findings(), bias, self.anchor.dtype)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self._bias is not None}, weight_dtype={self.layer.weight_dtype}"

    def _get_name(self) -> str:
        return "ferrule.torch.Linear"

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        del destination[prefix + "anchor"]
        for part, array in _core.layer_parts(self.layer).items():
            destination[prefix + part] = torch.from_numpy(array)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        keys = {part: prefix + part for part in (*_core.LAYER_PARTS, "weight")}
        parts = {part: state_dict.pop(key) for part, key in keys.items() if key in state_dict}
        state_dict[prefix + "anchor"] = self.anchor
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
        try:
            if _core.LAYER_PARTS[0] in parts:
                self._load_parts(parts)
            elif "weight" in parts:
                self._check_shape(parts["weight"].shape[:: -1 if self._is_transposed else 1])
                self._repack(parts["weight"], parts.get("bias", self._bias))
            else:
                missing_keys.append(keys[_core.LAYER_PARTS[0]])
        except (ValueError, TypeError) as error:
            error_msgs.append(f"{prefix[:-1]!r}: {error}")

    def _load_parts(self, parts: dict[str, Tensor]) -> None:
        layer = _core.layer_from_parts({name: part.cpu() for name, part in parts.items()}, None)
        self._check_shape((layer.out_features, layer.in_features))
        bias = parts["bias"] if self._bias is not None or parts["bias"].any() else None
        self.take_over(self, Packed(layer), Findings(), bias, self.anchor.dtype)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if tuple(shape) != self._packed.shape:
            raise ValueError(f"the stored weight is {list(shape)}, not {list(self._packed.shape)}")
