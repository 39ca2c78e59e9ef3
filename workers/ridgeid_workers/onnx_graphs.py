"""What an ONNX graph says of itself, read without running it."""

import reprlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ridgeid.formats.fields import reading, refusal
from ridgeid.links import LinkName
from ridgeid_workers.tensors import ANY_LENGTH, Signature, Tensor

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, ValueInfoProto

STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# Operators that can stand between a classifier's link and its output; skl2onnx gives two classes as (1 − p, p).
RESHAPING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Concat")


def parse(data: bytes) -> "ModelProto":
    """The model, refused unless it is self-contained, with scikit-learn's class dictionaries turned into a tensor."""
    import onnx

    with reading("ONNX"):
        model = onnx.load_model_from_string(data)
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location == part.EXTERNAL):
            raise refusal(
                "keeps its weights in another file. Export it as one file, with torch.onnx.export(..., "
                "external_data=False), or join the two with onnx.save(onnx.load('model.onnx'), 'whole.onnx')"
            )
        if isinstance(part, onnx.NodeProto) and part.domain not in STANDARD_DOMAINS:
            name = reprlib.repr(f"{part.domain}.{part.op_type}")
            raise refusal(f"uses the custom operator {name}; only standard ONNX operators are run")
        if isinstance(part, onnx.NodeProto) and part.op_type == "Loop":
            raise refusal("has a Loop, which might never end, and which a network with one hidden layer does not need")
    if not fed_inputs(model.graph) or not model.graph.output:
        raise refusal("is an ONNX model with no inputs or no outputs")
    outputs = {each.name: each for each in model.graph.output}
    for node in model.graph.node:
        if node.op_type == "ZipMap" and len(node.output) == 1 and node.output[0] in outputs:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
            outputs[node.output[0]].type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None))
    return model


def _parts(message: Any) -> Iterator[Any]:
    """Every message inside this one, so that nothing hides in a subgraph, an attribute or a function."""
    yield message
    for descriptor in message.DESCRIPTOR.fields:
        if descriptor.message_type is not None:
            value = getattr(message, descriptor.name)
            repeated = not hasattr(value, "DESCRIPTOR")
            for each in value if repeated else [value] * message.HasField(descriptor.name):
                yield from _parts(each)


def fed_inputs(graph: "GraphProto") -> list["ValueInfoProto"]:
    """Older exporters list the weights among the inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


def signature_of(graph: "GraphProto", inputs: int | None) -> Signature:
    return Signature.of([tensor_of(each) for each in fed_inputs(graph)], inputs)


def tensor_of(value: "ValueInfoProto") -> Tensor:
    from onnx import TensorProto

    kind = value.type.tensor_type
    names: dict[int, str] = {number: name.lower() for name, number in TensorProto.DataType.items()}
    names |= {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}
    dtype = names.get(kind.elem_type, "unknown")
    if not kind.HasField("shape"):
        return Tensor(value.name, dtype)
    return Tensor(value.name, dtype, tuple(each.dim_value or ANY_LENGTH for each in kind.shape.dim))


def final_link(graph: "GraphProto", output: str) -> LinkName:
    """The link that the graph ends in."""
    makers = {name: node for node in graph.node for name in node.output}
    two_classes = False
    while (node := makers.pop(output, None)) and node.op_type in RESHAPING and node.input:
        if node.op_type == "Concat":
            first = makers.get(node.input[0])
            two_classes = len(node.input) == 2 and first is not None and first.op_type == "Sub"
        output = node.input[-1 if node.op_type == "Concat" else 0]
    if node is None or node.op_type not in ("Softmax", "Sigmoid"):
        return "identity"
    return "softmax" if two_classes or node.op_type == "Softmax" else "sigmoid"
