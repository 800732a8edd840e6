"""Storages. PyTorch has no allocator for this device, so all that would call one is done here."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import UntypedStorage

import ferrule as fr
from ferrule.torch._device.tensors import NAME, allocate, ferrule_device

_BEFORE_PYTORCHS_OWN = 15


def _new(size: int, device: torch.device) -> UntypedStorage:
    return allocate([size], [1], torch.uint8, device).untyped_storage()


def _bytes_of(storage: UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _resize(storage: UntypedStorage, size: int) -> UntypedStorage:
    """In place, so that every tensor over it follows."""
    other, kept = _new(size, storage.device), min(size, storage.nbytes())
    _bytes_of(other)[:kept] = _bytes_of(storage)[:kept]
    empty = _new(0, storage.device)
    empty._swap_data_ptr_(storage)  # type: ignore[attr-defined]
    storage._swap_data_ptr_(other)  # type: ignore[attr-defined]
    return storage


def grow(storage: UntypedStorage, size: int) -> None:
    if size > storage.nbytes():
        _resize(storage, size)


def _construct(cls: type[UntypedStorage], *args: Any, **kwargs: Any) -> Any:
    device = kwargs.get("device")
    if device is None or torch.device(device).type != NAME:
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    on_host = args and not isinstance(args[0], int) and UntypedStorage(*args)
    made = _new(
        on_host.nbytes() if isinstance(on_host, UntypedStorage) else (*args, 0)[0],
        torch.device(device),
    )
    return made.copy_(on_host) if isinstance(on_host, UntypedStorage) else made


def _through_host(name: str) -> Callable[..., Any]:
    def method(storage: UntypedStorage, *args: Any) -> None:
        on_host = storage.cpu()
        getattr(on_host, name)(*args)
        storage.copy_(on_host)

    return method


def _divert(name: str, ours: Callable[..., Any]) -> None:
    theirs = getattr(UntypedStorage, name)

    @wraps(theirs)
    def method(storage: UntypedStorage, *args: Any, **kwargs: Any) -> Any:
        return (ours if storage.device.type == NAME else theirs)(storage, *args, **kwargs)

    setattr(UntypedStorage, name, method)


UntypedStorage.__new__ = staticmethod(_construct)  # type: ignore[assignment]
_divert("new", lambda storage: _new(0, storage.device))
_divert("resize_", _resize)
_divert("_byteswap", _through_host("_byteswap"))


def _tag(storage: UntypedStorage) -> str | None:
    """Indices differ between machines, so a checkpoint has Ferrule's own name."""
    return f"{NAME}:{ferrule_device(storage.device)}" if storage.device.type == NAME else None


def _restore(storage: UntypedStorage, location: str) -> UntypedStorage | None:
    kind, _, name = location.partition(":")
    if kind != NAME:
        return None
    device = torch.device(location) if name.isdigit() or not name else None
    try:
        device = device or torch.device(NAME, fr.devices().index(fr.Device(name)))
    except (ValueError, fr.DeviceError) as error:
        warnings.warn(f"loading on the CPU, since: {error}", stacklevel=2)
        return storage
    return _new(storage.nbytes(), device).copy_(storage)


torch.serialization.register_package(_BEFORE_PYTORCHS_OWN, _tag, _restore)  # type: ignore[arg-type]
