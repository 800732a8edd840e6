"""Ferrule's layers in PyTorch models: `model = ferrule.torch.quantize(model)`."""

try:
    from ferrule.torch._device import device, fallbacks, register
    from ferrule.torch._files import load, save
    from ferrule.torch._linear import Linear
    from ferrule.torch._quantize import quantize
    from ferrule.torch._report import Report, report
except ModuleNotFoundError as error:
    raise ImportError(f"ferrule.torch needs {error.name}: pip install 'ferrule[torch]'") from error

__all__ = [
    "Linear",
    "Report",
    "device",
    "fallbacks",
    "load",
    "quantize",
    "register",
    "report",
    "save",
]
