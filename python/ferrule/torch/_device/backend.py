"""Takes PyTorch's slot for an outside device."""

from functools import wraps
from typing import Any

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from ferrule._core import guard_method
from ferrule.torch._device import module
from ferrule.torch._device.tensors import NAME


class _Guard(torch._C._acc.DeviceGuard):
    answer = torch._C._autograd.DeviceType.PrivateUse1
    type_ = property(guard_method)


_setup_privateuseone_for_python_backend(NAME, module, device_guard=_Guard())

_run_backward = torch.autograd.graph._engine_run_backward


@wraps(_run_backward)
def _run_backward_here(*args: Any, **kwargs: Any) -> Any:
    """PyTorch starts a thread for the first index alone, so all run on the caller's."""
    with torch.autograd.set_multithreading_enabled(False):
        return _run_backward(*args, **kwargs)


for _owner in (torch.autograd, torch.autograd.graph):
    vars(_owner)["_engine_run_backward"] = _run_backward_here
