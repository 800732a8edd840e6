"""For `pytest --device NAME`: the same tests, with their arrays sent to a device and back."""

from functools import wraps

import numpy as np

import ferrule as fr


def redirect(device):
    def send(value):
        if isinstance(value, tuple):
            return tuple(map(send, value))
        return None if value is None else fr.asarray(value, device=device)

    def fetch(value, is_ferrule):
        if isinstance(value, fr.Array):
            assert value.device == fr.Device(device)
            return value.to_device("cpu") if is_ferrule else fr.asnumpy(value)[()]
        parts = [fetch(part, is_ferrule) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)

    def moved(function, arrays):
        @wraps(function)
        def call(*args, **options):
            is_ferrule, out = isinstance(args[0], fr.Array), options.get("out")
            sent = {
                name: send(options[name])
                for name in {"weights", "residual", "out"} & options.keys()
            }
            result = function(*map(send, args[:arrays]), *args[arrays:], **options | sent)
            if isinstance(out, np.ndarray):
                out[...] = fr.asnumpy(sent["out"])
            return fetch(result, is_ferrule)

        return call

    class Linear:
        def __init__(self, weight, *args, make=fr.Linear, **options):
            self.layer = make(weight, *args, **options, device=device)

        def __call__(self, *args, **options):
            return moved(self.layer.__call__, 1)(*args, **options)

        def dequantize(self):
            return fr.asnumpy(self.layer.dequantize())

        def __getattr__(self, name):
            return getattr(self.layer, name)

    fr.Linear = Linear
    for name in ("quantize", "dequantize", "histogram", "histc"):
        setattr(fr, name, moved(getattr(fr, name), 1))
    fr.fc, fr.bincount = moved(fr.fc, 2), moved(fr.bincount, 2)
