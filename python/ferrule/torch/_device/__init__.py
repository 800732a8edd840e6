"""Makes every Ferrule device a PyTorch device."""

import importlib
import threading

import torch

from ferrule import _core
from ferrule.torch._device.fallback import fallbacks
from ferrule.torch._device.tensors import NAME

__all__ = ["device", "fallbacks", "register"]

# It leans on private parts of PyTorch, so an untried version is refused.
TESTED = ("2.16",)

_lock = threading.Lock()
_is_registered = False


def register() -> None:
    """Adds the "ferrule" device type to PyTorch. Its index i is `ferrule.devices()[i]`."""
    global _is_registered
    with _lock:
        if _is_registered:
            return
        if ".".join(torch.__version__.split(".")[:2]) not in TESTED:
            raise RuntimeError(
                f"the ferrule device needs PyTorch {' or '.join(TESTED)}, not {torch.__version__}"
            )
        if (taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
            raise RuntimeError(
                f"PyTorch has room for one outside device type, and {taken!r} has it"
            )
        _core.devices()
        # Importing each registers its part.
        for part in (
            "backend",
            "memory",
            "storages",
            "elementwise",
            "reductions",
            "indexing",
            "layers",
            "learning",
            "histograms",
            "recurrent",
            "decompositions",
        ):
            importlib.import_module(f"{__name__}.{part}")
        _is_registered = True


def device(device: _core.Device | str) -> torch.device:
    """PyTorch's name for a Ferrule device. It registers the type first."""
    index = _core.devices().index(_core.Device(device))
    register()
    return torch.device(NAME, index)
