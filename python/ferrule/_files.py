"""Layers in safetensors files. What their tensors mean, and the checks on them, are in C."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ferrule._core import LAYER_PARTS, Device, Linear, Queue, layer_from_parts, layer_parts

FilePath = str | os.PathLike[str]

COUNT_KEY = "ferrule.layers"
MARK = f".{LAYER_PARTS[0]}"


def _safetensors() -> Any:
    try:
        import safetensors.numpy
    except ImportError as error:
        raise ImportError("files need safetensors: pip install 'ferrule[files]'") from error
    return safetensors


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A place to write, which then takes the place of `path` in one step."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        kind = IsADirectoryError if target.is_dir() else OSError
        raise kind(f"cannot replace {str(path)!r}: it is not a regular file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {str(path)!r}: its folder does not exist")
    with tempfile.TemporaryDirectory(prefix=".ferrule-", dir=target.parent) as folder:
        ordinary, written = Path(folder, "ordinary"), Path(folder, "written")
        try:
            yield written
        except _safetensors().SafetensorError as error:
            raise OSError(f"cannot write {str(path)!r}: {error}") from error
        # safetensors makes files that only their owner can read.
        ordinary.touch()
        with written.open("rb") as file:
            shutil.copymode(target if target.exists() else ordinary, written)
            os.fsync(file.fileno())
        written.replace(target)


@contextmanager
def reading(path: FilePath, framework: str) -> Iterator[Any]:
    """An open file. A ValueError from its contents gains the file's name."""
    safetensors = _safetensors()
    mode = Path(path).stat().st_mode
    if not stat.S_ISREG(mode):
        kind = IsADirectoryError if stat.S_ISDIR(mode) else OSError
        raise kind(f"cannot read {str(path)!r}: it is not a regular file")
    try:
        # A mapped file that shrank would end the process.
        with safetensors.safe_open(path, framework, backend="pread") as file:
            yield file
    except safetensors.SafetensorError as error:
        problem = f"it is truncated, damaged or not a safetensors file ({error})"
        raise ValueError(f"cannot load {str(path)!r}: {problem}") from error
    except ValueError as error:
        raise ValueError(f"cannot load {str(path)!r}: {error}") from error


def read_layers(file: Any, device: Device | Queue | str | None) -> Iterator[tuple[str, Linear]]:
    keys = dict.fromkeys(file.keys())
    names = [key.removesuffix(MARK) for key in keys if key.endswith(MARK)]
    count = (file.metadata() or {}).get(COUNT_KEY)
    if count is None and not names:
        raise ValueError("Ferrule did not save it; make layers from its weights instead")
    if count not in (None, str(len(names))):
        raise ValueError(f"it is damaged: it has {len(names)} layers, and should have {count!r}")
    for name in names:
        try:
            present = [part for part in LAYER_PARTS if f"{name}.{part}" in keys]
            parts = {part: file.get_tensor(f"{name}.{part}") for part in present}
        except (TypeError, AttributeError) as error:  # how safetensors says that NumPy lacks a type
            raise ValueError(f"layer {name!r} is damaged: {error}") from error
        try:
            layer = layer_from_parts(parts, device)
        except ValueError as error:
            raise ValueError(f"layer {name!r}: {error}") from error
        del parts
        yield name, layer


def save_layers(path: FilePath, layers: Mapping[str, Linear]) -> None:
    """Writes layers by name. A failure leaves the file as it was."""
    if not isinstance(layers, Mapping):
        raise TypeError(
            f"save_layers: layers must map names to layers, not be {type(layers).__name__}"
        )
    tensors: dict[str, Any] = {}
    for name, layer in layers.items():
        if not isinstance(name, str) or not isinstance(layer, Linear):
            raise TypeError(
                f"save_layers: layers must map str to ferrule.Linear, not {name!r} to "
                f"{type(layer).__name__}"
            )
        if "\0" in name:
            raise ValueError(
                f"save_layers: the name {name!r} holds a NUL, which C could not ask for"
            )
        tensors |= {f"{name}.{part}": array for part, array in layer_parts(layer).items()}
    with replacing(path) as temporary:
        _safetensors().numpy.save_file(tensors, temporary, {COUNT_KEY: str(len(layers))})


def load_layers(path: FilePath, device: Device | Queue | str | None = None) -> dict[str, Linear]:
    """The layers of a file, in order of name. A damaged or newer file is a ValueError."""
    with reading(path, "numpy") as file:
        return dict(read_layers(file, device))
