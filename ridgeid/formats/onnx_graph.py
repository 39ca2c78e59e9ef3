"""A network as an ONNX graph in float64, built from operators that ONNX Runtime has in that type."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from ridgeid.formats.fields import LABELS, Fields, refusal, text_labels
from ridgeid.network import PARAMETERS

if TYPE_CHECKING:
    from onnx import GraphProto

OPSET = 17
IR_VERSION = 8
INPUT, OUTPUT = "input", "output"
GELU_TAIL_END = 9.0  # past this, the normal distribution's tail is below 1e-18
GELU_TAIL_DEGREE = 22
GELU_TAIL_KNEE = 4.0


def write(fields: Fields) -> bytes:
    from onnx import helper

    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(_graph(fields), opset_imports=opsets, ir_version=IR_VERSION, producer_name="ridgeid")
    helper.set_model_props(model, text_labels(fields))
    return bytes(model.SerializeToString())


def read(data: bytes) -> Fields:
    from onnx import TensorProto, load_model_from_string, numpy_helper

    model = load_model_from_string(data)
    fields: Fields = {entry.key: entry.value for entry in model.metadata_props if entry.key in LABELS}
    for tensor in model.graph.initializer:
        if tensor.name in PARAMETERS and tensor.data_location != TensorProto.EXTERNAL:
            fields[tensor.name] = numpy_helper.to_array(tensor)
    if fields.keys() != {*LABELS, *PARAMETERS} or model.graph.node != _graph(fields).node:
        raise refusal("is an ONNX model that ridgeid did not write. Identify it to get its network")
    return fields


class _Builder:
    def __init__(self, fields: Fields) -> None:
        self.nodes: list[Any] = []
        self.constants = {name: fields[name] for name in PARAMETERS}

    def __call__(self, operator: str, *operands: str | float, **attributes: Any) -> str:
        """Add a node, and return the name of its result. A number among the operands becomes a constant."""
        from onnx import helper

        result = f"{operator.lower()}_{len(self.nodes)}"
        names = [each if isinstance(each, str) else f"{result}_{place}" for place, each in enumerate(operands)]
        self.constants |= {name: np.array(each) for name, each in zip(names, operands, strict=True) if each != name}
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result


def _graph(fields: Fields) -> "GraphProto":
    from onnx import TensorProto, helper, numpy_helper

    node = _Builder(fields)
    scores = node("Gemm", INPUT, "linear", "offset", transB=1)
    if len(fields["biases"]):
        hidden = _apply(node, fields["activation"], node("Gemm", INPUT, "weights", "biases", transB=1))
        scores = node("Gemm", hidden, "amplitudes", scores, transB=1)
    _apply(node, fields["link"], scores)
    node.nodes[-1].output[0] = OUTPUT
    outputs, inputs = fields["linear"].shape
    return helper.make_graph(
        node.nodes,
        "network",
        [helper.make_tensor_value_info(INPUT, TensorProto.DOUBLE, ["rows", inputs])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.DOUBLE, ["rows", outputs])],
        [numpy_helper.from_array(array, name) for name, array in node.constants.items()],
    )


def _apply(node: _Builder, function: str, z: str) -> str:
    match function:
        case "softplus":
            tail = node("Log", node("Add", node("Exp", node("Neg", node("Abs", z))), 1.0))
            return node("Add", node("Relu", z), tail)
        case "silu":  # ONNX Runtime would fuse z · Sigmoid(z) into an operator that it has in float32 only
            return node("Div", z, node("Add", node("Exp", node("Neg", z)), 1.0))
        case "gelu":
            return _gelu(node, z)
        case _:
            return node(function.capitalize(), z)


def _gelu(node: _Builder, z: str) -> str:
    """relu(z) − s Φ(−s) with s = |z|. ONNX Runtime has no Erf in float64, so Φ(−s) exp(s²/2) is a polynomial.

    Its variable is 1 / (s + knee), mapped to [−1, 1], in which the fit is exact to rounding.
    """
    tail = Chebyshev.interpolate(
        lambda t: special.erfcx((1 / t - GELU_TAIL_KNEE) / math.sqrt(2)) / 2,
        GELU_TAIL_DEGREE,
        domain=[1 / (GELU_TAIL_END + GELU_TAIL_KNEE), 1 / GELU_TAIL_KNEE],
    )
    shift, scale = tail.mapparms()
    size = node("Min", node("Abs", z), GELU_TAIL_END)
    variable = node("Add", node("Div", float(scale), node("Add", size, GELU_TAIL_KNEE)), float(shift))
    *lower, leading = map(float, np.polynomial.chebyshev.cheb2poly(tail.coef))
    value: str | float = leading
    for coefficient in reversed(lower):
        value = node("Add", node("Mul", value, variable), coefficient)
    bell = node("Exp", node("Mul", node("Mul", size, size), -0.5))
    return node("Sub", node("Relu", z), node("Mul", node("Mul", size, bell), value))
