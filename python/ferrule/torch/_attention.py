"""PyTorch's own transformer modules, which use their children's weights and never call them."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from ferrule.torch._frozen import Frozen
from ferrule.torch._linear import Linear

PROJECTIONS = ("q_proj", "k_proj", "v_proj")


def can_split(module: nn.Module) -> bool:
    return (
        type(module) is nn.MultiheadAttention
        and type(module.out_proj.weight) is nn.Parameter
        and {"in_proj_weight", "in_proj_bias"} <= module._parameters.keys()
        and "forward" not in vars(module)
        and module.bias_k is None
        and not module.add_zero_attn
    )


def projections_of(module: nn.MultiheadAttention) -> Iterator[tuple[str, nn.Linear]]:
    """Layers over the module's own weights."""
    if module._qkv_same_embed_dim:
        weights = module.in_proj_weight.chunk(3)
    else:
        weights = tuple(getattr(module, f"{name}_weight") for name in PROJECTIONS)
    biases = [None] * 3 if module.in_proj_bias is None else module.in_proj_bias.chunk(3)
    for name, weight, bias in zip(PROJECTIONS, weights, biases, strict=True):
        layer = nn.Linear(1, 1, bias=False, device="meta").train(module.training)
        layer.out_features, layer.in_features = weight.shape
        layer.weight = nn.Parameter(weight.detach(), module.out_proj.weight.requires_grad)
        if bias is not None:
            layer.bias = nn.Parameter(bias.detach(), layer.weight.requires_grad)
        yield name, layer


def split(module: nn.MultiheadAttention) -> None:
    children = dict(projections_of(module))
    for name in ("in_proj_weight", "in_proj_bias", *(f"{name}_weight" for name in PROJECTIONS)):
        delattr(module, name)
    module._modules = {**children, **module._modules}
    module._qkv_same_embed_dim = False  # which turns off TransformerEncoderLayer's own kernel
    module.__class__ = MultiheadAttention


def avoid_nested_tensors(model: nn.Module) -> None:
    """Only PyTorch's own kernel takes them."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoder) and any(
            isinstance(inner, Linear | MultiheadAttention) for inner in module.modules()
        ):
            module.use_nested_tensor = False


def _additive(mask: Tensor, dtype: torch.dtype) -> Tensor:
    if mask.dtype != torch.bool and not mask.is_floating_point():
        raise TypeError(f"an attention mask must be bool or float, not {mask.dtype}")
    if mask.dtype == torch.bool:
        return torch.zeros_like(mask, dtype=dtype).masked_fill(mask, -math.inf)
    return mask.to(dtype)


class MultiheadAttention(nn.MultiheadAttention):
    """The same function, with each projection a child that it calls."""

    q_proj: nn.Linear
    k_proj: nn.Linear
    v_proj: nn.Linear

    def _joined(self, name: str) -> Tensor | None:
        parts = [getattr(self._modules[child], name) for child in PROJECTIONS]
        if parts[0] is None or len({part.shape for part in parts}) > 1:
            return None
        if torch.compiler.is_compiling():
            return torch.cat(parts)
        return Frozen(
            (3 * self.embed_dim, *parts[0].shape[1:]),
            parts[0].dtype,
            parts[0].device,
            lambda: torch.cat(parts),
        )

    in_proj_weight = property(lambda self: self._joined("weight"))
    in_proj_bias = property(lambda self: self._joined("bias"))

    def _heads_of(self, x: Tensor) -> Tensor:
        """As [batch, head, position, feature]."""
        x = x[None] if x.dim() == 2 else x if self.batch_first else x.transpose(0, 1)
        return x.unflatten(-1, (self.num_heads, self.head_dim)).transpose(1, 2)  # type: ignore[no-any-return]

    def _mask_for(
        self, q: Tensor, k: Tensor, attn_mask: Tensor | None, padding: Tensor | None
    ) -> Tensor | None:
        batch, heads, queries, keys = *q.shape[:3], k.shape[2]
        mask = None
        if attn_mask is not None:
            if attn_mask.shape not in ((queries, keys), (batch * heads, queries, keys)):
                raise ValueError(
                    f"attn_mask is {list(attn_mask.shape)}, but must be {[queries, keys]} or "
                    f"{[batch * heads, queries, keys]}"
                )
            mask = _additive(attn_mask, q.dtype)
            mask = mask.reshape(batch, heads, queries, keys) if mask.dim() == 3 else mask
        if padding is not None:
            if padding.shape not in ((batch, keys), (batch * keys,)):
                raise ValueError(
                    f"key_padding_mask is {list(padding.shape)}, but must be {[batch, keys]}"
                )
            padding = _additive(padding, q.dtype).reshape(batch, 1, 1, keys)
            mask = padding if mask is None else mask + padding
        return mask

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        if is_causal and attn_mask is None:
            raise ValueError("is_causal is only a hint about attn_mask, which must be given too")
        q = self._heads_of(self.q_proj(query))
        k = self._heads_of(self.k_proj(key))
        v = self._heads_of(self.v_proj(value))
        mask = self._mask_for(q, k, attn_mask, key_padding_mask)
        dropout = self.dropout if self.training else 0.0
        weights = None
        if need_weights:
            scores = (q * self.head_dim**-0.5) @ k.mT
            weights = functional.dropout(
                (scores if mask is None else scores + mask).softmax(-1), dropout
            )
            mixed = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
        else:
            mixed = functional.scaled_dot_product_attention(q, k, v, mask, dropout)
        if query.dim() == 2:
            return self.out_proj(
                mixed[0].transpose(0, 1).flatten(1)
            ), None if weights is None else weights[0]
        mixed = mixed.transpose(1, 2) if self.batch_first else mixed.permute(2, 0, 1, 3)
        return self.out_proj(mixed.flatten(2)), weights
