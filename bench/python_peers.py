"""Contenders that are called from Python, each with its best settings."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnxruntime.capi._pybind_state import quantize_matmul_4bits
from scipy.special import expit

import ferrule as fr
from harness import Contender, Floats, checked, from_call
from problems import Problem


def ferrule_layer(problem: Problem) -> fr.Linear:
    return fr.Linear(problem.weight, problem.bias, activation="gelu" if problem.gelu else None)


def onnx_call(nodes: list[NodeProto], constants: dict[str, Any], x: Floats) -> Callable[[], object]:
    """The graph takes "x" to "y"."""
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.ascontiguousarray(v), name) for name, v in constants.items()],
    )
    domains = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=domains, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = fr.get_num_threads()
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return lambda: session.run(["y"], {"x": x})[0]


def microsoft(operator: str, inputs: list[str], output: str, **attributes: Any) -> NodeProto:
    return helper.make_node(operator, inputs, [output], domain="com.microsoft", **attributes)


def onnx_int8(problem: Problem, output: str) -> tuple[NodeProto, dict[str, Any]]:
    codes, maxima = problem.quantized_weight()
    w, scales, bias = (f"{output}_{name}" for name in ("w", "scales", "bias"))
    node = microsoft("DynamicQuantizeMatMul", ["x", w, scales, "", bias], output)
    return node, {w: codes.T, scales: maxima / 127, bias: problem.bias}


def onnx_int4(problem: Problem) -> Callable[[], object]:
    """With the codes and scales of ONNX Runtime's own symmetric quantiser."""
    n, k = problem.weight.shape
    groups = -(-k // 32)
    codes, scales = np.zeros((n, groups, 16), np.uint8), np.zeros((n, groups), np.float32)
    unused_zeros = np.zeros((n, (groups + 1) // 2), np.uint8)
    quantize_matmul_4bits(codes, problem.weight.T.copy(), scales, unused_zeros, 32, n, k, True)
    node = microsoft(
        "MatMulNBits",
        ["x", "w", "scales", "", "", "bias"],
        "y",
        K=k,
        N=n,
        bits=4,
        block_size=32,
        accuracy_level=4,
    )
    return onnx_call([node], {"w": codes, "scales": scales, "bias": problem.bias}, problem.x)


def pack_for_torch(problem: Problem) -> object:
    engines = torch.backends.quantized.supported_engines
    torch.backends.quantized.engine = "x86" if "x86" in engines else "qnnpack"
    floats = torch.from_numpy(problem.weight)
    scales = torch.maximum(floats.amax(1), -floats.amin(1)) / 127
    with warnings.catch_warnings(action="ignore"):  # quantised tensors are deprecated
        weight = torch.quantize_per_channel(
            floats,
            scales,
            torch.zeros(len(scales)).long(),
            0,
            torch.qint8,
        )
        return torch.ops.quantized.linear_prepack(weight, torch.from_numpy(problem.bias))


def torch_int8(problem: Problem) -> Callable[[], torch.Tensor]:
    """The operator behind torch.ao's dynamic Linear, without the module's overhead."""
    torch.set_num_threads(fr.get_num_threads())
    x, linear, packed = (
        torch.from_numpy(problem.x),
        torch.ops.quantized.linear_dynamic,
        pack_for_torch(problem),
    )
    if problem.gelu:
        gelu = torch.nn.functional.gelu
        return lambda: gelu(linear(x, packed, True))
    return lambda: linear(x, packed, True)


def race_of(truth: Floats, calls: dict[str, Callable[[], object]]) -> dict[str, Contender]:
    return {name: from_call(call, truth) for name, call in calls.items()}


def contenders(problem: Problem) -> dict[str, Contender]:
    """Ferrule, then its peers."""
    x, layer = problem.x, ferrule_layer(problem)
    node, constants = onnx_int8(problem, "v" if problem.gelu else "y")
    nodes = [node, microsoft("Gelu", ["v"], "y")] if problem.gelu else [node]
    calls = {"ONNX Runtime": onnx_call(nodes, constants, x), "PyTorch": torch_int8(problem)}
    return race_of(problem.truth(), {"Ferrule": lambda: layer(x), **calls})


def int4_contenders(problem: Problem) -> dict[str, Contender]:
    x, layer = problem.x, fr.Linear(problem.weight, problem.bias, weight_dtype="int4")
    return race_of(
        problem.truth(), {"Ferrule": lambda: layer(x), "ONNX Runtime": onnx_int4(problem)}
    )


def float_contenders(problem: Problem, dtype: str) -> dict[str, Contender]:
    torch.set_num_threads(fr.get_num_threads())
    x, weight, bias = (
        torch.from_numpy(a).to(getattr(torch, dtype))
        for a in (problem.x, problem.weight, problem.bias)
    )
    layer = fr.Linear(weight, bias, weight_dtype=dtype, activation="gelu")
    linear, gelu = torch.nn.functional.linear, torch.nn.functional.gelu
    return race_of(
        problem.truth(),
        {"Ferrule": lambda: layer(x), "PyTorch": lambda: gelu(linear(x, weight, bias))},
    )


def gated_contenders(gate: Problem) -> dict[str, Contender]:
    x, partner = gate.x, Problem(gate.x, gate.weight[::-1].copy(), gate.bias)
    weight, bias = np.r_[gate.weight, partner.weight], np.tile(gate.bias, 2)
    layer = fr.Linear(weight, bias, activation="swish_glu")
    (first, constants), (second, more) = onnx_int8(gate, "gate"), onnx_int8(partner, "partner")
    swish = microsoft("QuickGelu", ["gate"], "swish", alpha=1.0)
    nodes = [first, second, swish, helper.make_node("Mul", ["swish", "partner"], ["y"])]
    gates, partners, silu = torch_int8(gate), torch_int8(partner), torch.nn.functional.silu
    return race_of(
        gate.truth() * expit(gate.truth()) * partner.truth(),
        {
            "Ferrule": lambda: layer(x),
            "ONNX Runtime": onnx_call(nodes, constants | more, x),
            "PyTorch": lambda: silu(gates(), inplace=True).mul_(partners()),
        },
    )


def making_contenders(problem: Problem) -> dict[str, Contender]:
    torch.set_num_threads(fr.get_num_threads())

    def repeated(make: Callable[[Problem], object], result: object) -> Contender:
        return checked(lambda times: [make(problem) for _ in range(times)], result, problem.truth())

    return {
        "Ferrule": repeated(ferrule_layer, ferrule_layer(problem)(problem.x)),
        "PyTorch": repeated(pack_for_torch, torch_int8(problem)()),
    }
