"""Fast quantised linear layers and exact histograms, from a small tensor runtime in C."""

from ferrule._core import (
    Array,
    Device,
    DeviceError,
    DType,
    FallbackWarning,
    Linear,
    Observer,
    Queue,
    __version__,
    asarray,
    balance,
    bfloat16,
    bool,
    complex64,
    complex128,
    cpu_isa,
    dequantize,
    devices,
    fallbacks,
    fc,
    float16,
    float32,
    float64,
    from_dlpack,
    get_num_threads,
    int8,
    int16,
    int32,
    int64,
    load_plugin,
    quantize,
    set_fallback,
    set_num_threads,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ferrule._files import load_layers, save_layers
from ferrule._histograms import (
    bincount,
    histc,
    histogram,
    histogram2d,
    histogram_bin_edges,
    histogramdd,
)
from ferrule._numpy import asnumpy, from_numpy, to_numpy
from ferrule._plugins import get_include
from ferrule._queues import normalize_queue_device
from ferrule._streaming import Histogram

__all__ = [
    "Array", "DType", "Device", "DeviceError", "FallbackWarning", "Histogram", "Linear", "Observer",
    "Queue", "__version__", "asarray", "asnumpy", "balance", "bfloat16", "bincount", "bool",
    "complex128", "complex64", "cpu_isa", "dequantize", "devices", "fallbacks", "fc", "float16",
    "float32", "float64", "from_dlpack", "from_numpy", "get_include", "get_num_threads", "histc",
    "histogram", "histogram2d", "histogram_bin_edges", "histogramdd", "int16", "int32", "int64",
    "int8", "load_layers", "load_plugin", "normalize_queue_device", "quantize", "save_layers",
    "set_fallback", "set_num_threads", "to_numpy", "uint16", "uint32", "uint64", "uint8",
]  # fmt: skip
