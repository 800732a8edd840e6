"""Whole models in safetensors files. docs/files.md describes them."""

import json
import zlib
from typing import Any

import torch
from torch import Tensor, nn

from ferrule import _core
from ferrule._files import COUNT_KEY, FilePath, read_layers, reading, replacing
from ferrule.torch import _attention
from ferrule.torch._linear import Findings, Linear
from ferrule.torch._modules import (
    Model,
    check_model,
    copy_of,
    is_float_layer,
    obstacles,
    rows_of,
    tensor_attributes,
)
from ferrule.torch._packed import Packed
from ferrule.torch._quantize import finish

_VERSION = 1
_VERSION_KEY, _INDEX_KEY, _CHECK_KEY = "ferrule.version", "ferrule.model", "ferrule.model.crc32"


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _crc_of(tensor: Tensor) -> int:
    kind = zlib.crc32(f"{tensor.dtype} {list(tensor.shape)}".encode())
    return zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, kind)


def _layer_keys(model: nn.Module) -> set[str]:
    paths = [
        path
        for path, module in model.named_modules(remove_duplicate=False)
        if isinstance(module, Linear)
    ]
    return {_join(path, part) for path in paths for part in _core.LAYER_PARTS}


def _unlisted(model: nn.Module) -> dict[str, tuple[nn.Module, str]]:
    """The tensors that a state dict leaves out, and a model built on `meta` lacks all the same."""
    return {
        _join(path, name): (module, name)
        for path, module in model.named_modules()
        if not isinstance(module, Linear)
        for name in (*sorted(module._non_persistent_buffers_set), *tensor_attributes(module))
        if getattr(module, name, None) is not None
    }


def _gather(state: dict[str, Any]) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Tensors that share no memory, and the keys that only repeat one of them."""
    tensors, aliases, first_keys, storages = {}, {}, {}, set()  # type: ignore[var-annotated]
    for key, value in state.items():
        if not isinstance(value, Tensor) or value.is_meta or value.layout != torch.strided:
            raise ValueError(
                f"save: {key!r} is not a dense tensor with values, so it cannot be stored"
            )
        if first_keys.setdefault(id(value), key) != key:
            aliases[key] = first_keys[id(value)]
            continue
        tensor = value.detach().cpu().contiguous()
        address = tensor.untyped_storage().data_ptr()
        is_own = address not in storages and tensor.nbytes == tensor.untyped_storage().nbytes()
        storages.add(address)
        tensors[key] = tensor if is_own else tensor.clone()
    return tensors, aliases


def save(model: nn.Module, path: FilePath) -> None:
    """Writes all of a model's tensors. The file is replaced in one step."""
    from safetensors.torch import save_file

    check_model("save", model)
    layers = {name: module for name, module in model.named_modules() if isinstance(module, Linear)}
    state = model.state_dict(keep_vars=True)
    parts = {
        f"{name}.{part}": state[key]
        for name in layers
        for part in _core.LAYER_PARTS
        if (key := _join(name, part)) in state
    }
    layer_keys = _layer_keys(model)
    state = {key: value for key, value in state.items() if key not in layer_keys}
    unlisted = {key: getattr(*place) for key, place in _unlisted(model).items() if key not in state}
    tensors, aliases = _gather(state | unlisted)
    index = json.dumps(
        {
            "layers": {
                name: {
                    "dtype": str(layer.weight.dtype).removeprefix("torch."),
                    "has_bias": layer.bias is not None,
                    "error": layer.findings.error,
                    "reason": layer.findings.reason,
                    "outliers": layer.findings.outliers,
                }
                for name, layer in layers.items()
            },
            "crc32": {key: _crc_of(tensor) for key, tensor in tensors.items()},
            "aliases": aliases,
            "unlisted": list(unlisted),
            "training": [name for name, module in model.named_modules() if module.training],
        }
    )
    metadata = {
        COUNT_KEY: str(len(layers)),
        _VERSION_KEY: str(_VERSION),
        _INDEX_KEY: index,
        _CHECK_KEY: str(zlib.crc32(index.encode())),
    }
    with replacing(path) as temporary:
        save_file(tensors | parts, temporary, metadata)


def _read_index(metadata: dict[str, str]) -> dict[str, Any]:
    version, index = metadata.get(_VERSION_KEY), metadata.get(_INDEX_KEY, "")
    if version is None:
        raise ValueError("ferrule.torch.save did not write it")
    if version != str(_VERSION):
        raise ValueError(
            f"it is of format version {version!r}, and Ferrule {_core.__version__} reads up to "
            f"version {_VERSION}; upgrade to a newer Ferrule"
        )
    if metadata.get(_CHECK_KEY) != str(zlib.crc32(index.encode())):
        raise ValueError("it is damaged: its index does not match its checksum")
    return json.loads(index)  # type: ignore[no-any-return]


def _load_layers(model: nn.Module, file: Any, entries: dict[str, Any]) -> None:
    parents = {name.rpartition(".")[0] for name in entries}
    for name, module in list(model.named_modules()):
        if (
            name in parents
            and isinstance(module, nn.MultiheadAttention)
            and _attention.can_split(module)
        ):
            _attention.split(module)
    modules, blocked = dict(model.named_modules()), obstacles(model)
    waiting = {name for name, module in modules.items() if isinstance(module, Linear)} | set(
        entries
    )
    for name, layer in read_layers(file, None):
        module = modules.get(name)
        if (
            name not in entries
            or module is None
            or module in blocked
            or not (isinstance(module, Linear) or is_float_layer(module))
        ):
            raise ValueError(f"the model has no linear layer {name!r}")
        packed, entry = Packed(layer), entries[name]
        shape = module._packed.shape if isinstance(module, Linear) else rows_of(module).shape
        if shape != packed.shape:
            raise ValueError(
                f"layer {name!r} is {list(packed.shape)} in the file, and {list(shape)} in the "
                "model"
            )
        bias = file.get_tensor(f"{name}.bias") if entry["has_bias"] else None
        findings = Findings(entry["error"], entry["reason"], entry["outliers"])
        Linear.take_over(module, packed, findings, bias, getattr(torch, entry["dtype"]))
        waiting.remove(name)
    if waiting:
        raise ValueError(f"it has no quantised layer {min(waiting)!r}")


def _load_tensors(model: nn.Module, file: Any, index: dict[str, Any]) -> None:
    parameters = dict(model.named_parameters(remove_duplicate=False))
    state = {}
    for key, crc in index["crc32"].items():
        state[key] = file.get_tensor(key)
        if _crc_of(state[key]) != crc:
            raise ValueError(f"it is damaged: {key!r} does not match its checksum")
        if key in parameters:  # made here, so that tied ones stay one object
            state[key] = nn.Parameter(state[key], requires_grad=False)
    state |= {key: state[first] for key, first in index["aliases"].items()}
    unlisted = {key: state.pop(key) for key in index["unlisted"]}
    for key, (module, name) in _unlisted(model).items():
        if key in unlisted:
            setattr(module, name, unlisted[key])
        elif getattr(module, name).is_meta:
            raise ValueError(f"it lacks {key!r}, which the model needs")
    try:
        missing, unexpected = model.load_state_dict(state, strict=False, assign=True)
    except RuntimeError as error:
        raise ValueError(f"it does not fit the model. {error}") from error
    if lacking := set(missing) - _layer_keys(model):
        raise ValueError(f"it lacks {min(lacking)!r}, which the model needs")
    if unexpected:
        raise ValueError(f"the model has no place for {unexpected[0]!r}")


def load(model: Model, path: FilePath) -> Model:
    """The saved model. `model` gives only its code: it is left alone, and may be on `meta`."""
    check_model("load", model)
    with reading(path, "pt") as file:
        index = _read_index(file.metadata() or {})
        result = copy_of(model, share_tensors=True)
        try:
            _load_layers(result, file, index["layers"])
            _load_tensors(result, file, index)
            training = set(index["training"])
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"it is damaged: its index is malformed ({error!r})") from error
    for name, module in result.named_modules():
        module.training = name in training
    finish(result)
    return result
