"""Contenders that are called from Python, each with its best settings."""

import warnings

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

import ferrule as fr
from harness import Contender, from_call
from problems import Problem


def ferrule_layer(problem: Problem) -> fr.Linear:
    return fr.Linear(problem.weight, problem.bias, activation="gelu" if problem.gelu else None)


def onnx_session(problem: Problem) -> onnxruntime.InferenceSession:
    codes, maxima = problem.quantized_weight()
    constants = {"w": codes.T, "scales": maxima / 127, "bias": problem.bias}
    product = "v" if problem.gelu else "y"
    nodes = [
        helper.make_node(
            "DynamicQuantizeMatMul",
            ["x", "w", "scales", "", "bias"],
            [product],
            domain="com.microsoft",
        )
    ]
    if problem.gelu:
        nodes.append(helper.make_node("Gelu", ["v"], ["y"], domain="com.microsoft"))
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, problem.x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.ascontiguousarray(v), name) for name, v in constants.items()],
    )
    domains = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=domains, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = fr.get_num_threads()
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def pack_for_torch(problem: Problem, engine: str) -> object:
    torch.backends.quantized.engine = engine
    scales = torch.from_numpy(problem.quantized_weight()[1] / 127)
    with warnings.catch_warnings(action="ignore"):  # quantised tensors are deprecated
        weight = torch.quantize_per_channel(
            torch.from_numpy(problem.weight),
            scales,
            torch.zeros(len(scales)).long(),
            0,
            torch.qint8,
        )
        return torch.ops.quantized.linear_prepack(weight, torch.from_numpy(problem.bias))


def contenders(problem: Problem) -> dict[str, Contender]:
    """Ferrule, then its peers."""
    truth = problem.truth()
    x, x_tensor = problem.x, torch.from_numpy(problem.x)
    layer, session = ferrule_layer(problem), onnx_session(problem)
    torch.set_num_threads(fr.get_num_threads())

    def torch_dynamic(engine: str) -> Contender:
        # The operator behind torch.ao's dynamic Linear, without the module's overhead.
        linear, packed = torch.ops.quantized.linear_dynamic, pack_for_torch(problem, engine)
        if problem.gelu:
            gelu = torch.nn.functional.gelu
            return from_call(lambda: gelu(linear(x_tensor, packed, True)), truth)
        return from_call(lambda: linear(x_tensor, packed, True), truth)

    engines = torch.backends.quantized.supported_engines
    return {
        "Ferrule": from_call(lambda: layer(x), truth),
        "ONNX Runtime": from_call(lambda: session.run(["y"], {"x": x})[0], truth),
        "PyTorch": torch_dynamic("x86" if "x86" in engines else "qnnpack"),
    }
