"""Which layers are quantised, and to what type, before anything is measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate

from torch import nn

from ferrule import _core
from ferrule.torch import _attention
from ferrule.torch._modules import is_float_layer, obstacles, rows_of

# A layer with no more than this share of the weights costs next to nothing as int16.
_SMALL_SHARE = 0.02
_FEW_OUTPUTS = 64


@dataclass(frozen=True)
class Choice:
    name: str
    module: nn.Module
    weight_dtype: str
    reason: str = ""
    is_fixed: bool = False
    """The caller named this type for this layer."""


def dtype_name(dtype: object, argument: str, group_size: int | None = None) -> str:
    try:
        if dtype is None:
            raise TypeError("a type is needed")
        return _core.Linear([[0.0]], weight_dtype=dtype, group_size=group_size).weight_dtype
    except (ValueError, TypeError) as error:
        raise type(error)(f"quantize: {argument} is {dtype!r}: {error}") from None


class Rules:
    """The `layers` argument. A glob that names a block names all the layers in it."""

    def __init__(self, layers: Mapping[str, object] | None) -> None:
        layers = {} if layers is None else layers
        if not isinstance(layers, Mapping) or not all(isinstance(glob, str) for glob in layers):
            raise TypeError("quantize: layers must map name globs to a weight type, or to None")
        # The most literal glob comes last, and wins.
        globs = sorted(layers, key=lambda glob: len(glob.replace("*", "")))
        self.dtypes = {
            glob: None if layers[glob] is None else dtype_name(layers[glob], f"layers[{glob!r}]")
            for glob in globs
        }
        self.unused = set(globs)

    def match(self, names: list[str]) -> str | None:
        """The glob that decides for a layer with these names."""
        paths = [path for name in names for path in accumulate(name.split("."), "{}.{}".format)]
        globs = [
            glob
            for glob in self.dtypes
            if any(path == glob or fnmatchcase(path, glob) for path in paths)
        ]
        self.unused.difference_update(globs)
        return globs[-1] if globs else None

    def leaves_alone(self, names: list[str]) -> bool:
        glob = self.match(names)
        return glob is not None and self.dtypes[glob] is None


def _names_of(model: nn.Module) -> dict[nn.Module, list[str]]:
    names: dict[nn.Module, list[str]] = {}
    for name, module in model.named_modules(remove_duplicate=False):
        names.setdefault(module, []).append(name)
    return names


def _split_attention(model: nn.Module, rules: Rules) -> None:
    for module, names in _names_of(model).items():
        if isinstance(module, nn.MultiheadAttention) and _attention.can_split(module):
            alone = [
                rules.leaves_alone([f"{name}.{child}".removeprefix(".") for name in names])
                for child in (*_attention.PROJECTIONS, "out_proj")
            ]
            if not all(alone):
                _attention.split(module)


def _heads(model: nn.Module, layers: list[nn.Module]) -> set[nn.Module]:
    """Layers whose outputs compete. Small differences between large scores decide them."""
    embeddings = [module for module in model.modules() if isinstance(module, nn.Embedding)]
    tied = {id(embedding.weight) for embedding in embeddings}
    getters = (getattr(module, "get_output_embeddings", None) for module in model.modules())
    named = {getter() for getter in getters if getter}
    small = _SMALL_SHARE * sum(rows_of(layer).numel() for layer in layers)
    heads = set()
    for layer in layers:
        outputs, inputs = rows_of(layer).shape
        is_last = layer is layers[-1]
        is_vocabulary = outputs > inputs and any(outputs == e.num_embeddings for e in embeddings)
        is_small = outputs * inputs <= small
        if (
            layer in named
            or id(layer.weight) in tied
            or (is_last and is_vocabulary)
            or (is_small and (is_last or outputs <= _FEW_OUTPUTS))
        ):
            heads.add(layer)
    return heads


def choose(model: nn.Module, weight_dtype: str, rules: Rules) -> list[Choice]:
    """Also splits the model's attention modules into layers."""
    _split_attention(model, rules)
    names = {module: names for module, names in _names_of(model).items() if is_float_layer(module)}
    globs = {module: rules.match(names[module]) for module in names}
    if rules.unused:
        examples = ", ".join(repr(own[0]) for own in list(names.values())[-3:])
        raise ValueError(
            f"quantize: in layers, {min(rules.unused)!r} matches no linear layer"
            + (f"; their names are like {examples}" if names else "")
        )
    blocked = obstacles(model)
    layers = [module for module in names if module not in blocked]
    heads = _heads(model, layers) if weight_dtype in ("int4", "int8") else set()
    choices = []
    for layer in layers:
        name, glob = names[layer][0], globs[layer]
        if glob is None:
            raised = ("int16", "an output head") if layer in heads else (weight_dtype, "")
            choices.append(Choice(name, layer, *raised))
        elif (dtype := rules.dtypes[glob]) is not None:
            choices.append(Choice(name, layer, dtype, is_fixed=True))
    return choices
