"""`torch.ferrule`. Random numbers come from PyTorch's CPU generator, so seeding is that one's."""

from contextlib import nullcontext

import torch
from torch import Tensor

from ferrule import _core
from ferrule.torch._device.tensors import NAME, ferrule_device

Place = torch.device | str | int | None


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def _is_in_bad_fork() -> bool:
    return False


def device_count() -> int:
    return len(_core.devices())


def current_device() -> int:
    """Always 0: a device with no index is the CPU's."""
    return 0


def device(device: Place) -> nullcontext[None]:
    return nullcontext()


def synchronize(device: Place = None) -> None:
    """Waits for one device, or by default for all."""
    if device is None:
        for own in _core.devices():
            own.synchronize()
    else:
        ferrule_device(
            torch.device(NAME, device) if isinstance(device, int) else torch.device(device)
        ).synchronize()


def manual_seed(seed: int) -> None:
    torch.default_generator.manual_seed(seed)


manual_seed_all = manual_seed


def initial_seed() -> int:
    return torch.default_generator.initial_seed()


def get_rng_state(device: Place = None) -> Tensor:
    return torch.get_rng_state()


def set_rng_state(new_state: Tensor, device: Place = None) -> None:
    torch.set_rng_state(new_state)


def get_amp_supported_dtype() -> list[torch.dtype]:
    return []
