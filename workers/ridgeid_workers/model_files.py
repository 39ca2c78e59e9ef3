"""A model file as a black box: one of ridgeid's own networks, or any ONNX model, run by ONNX Runtime."""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgeid import formats
from ridgeid.backend import Array
from ridgeid.checks import MAX_OUTPUTS
from ridgeid.errors import BlackBoxError, InvalidArgumentError
from ridgeid.formats.fields import reading, refusal
from ridgeid.links import LinkName
from ridgeid.pool import BlackBox
from ridgeid_workers.tensors import ANY_LENGTH, FLOAT_TYPES, Signature, Tensor, choose_output

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, ValueInfoProto

STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# Operators that can stand between a classifier's link and its output; skl2onnx gives two classes as (1 − p, p).
RESHAPING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Concat")
BLOCK_ROWS = 1024  # keeps the hidden layer in cache
TRIAL_ROWS = 3
TRIAL_TOLERANCE = 1e-4
FATAL_ONLY = 4  # ONNX Runtime would also print each error that it raises


@dataclass(frozen=True)
class ModelFile:
    """A file's content, checked without running it. It can be sent to a worker and built there."""

    data: bytes = field(repr=False)
    inputs: int
    outputs: int
    """1 where an ONNX graph does not say."""
    link: LinkName
    output: str | None = None

    @classmethod
    def read(cls, data: bytes, output: str | None = None, inputs: int | None = None) -> "ModelFile":
        if formats.detect_format(data) != "onnx":
            network = formats.loads(data)
            if output is not None:
                raise InvalidArgumentError("output", "can be chosen in an ONNX file only")
            Signature.of([Tensor("input", "float64", (ANY_LENGTH, network.inputs))], inputs)
            return cls(data, network.inputs, network.outputs, network.link)
        graph = _parse(data).graph
        tensors = {each.name: _tensor(each) for each in graph.output}
        output = choose_output({name: tensor.dtype in FLOAT_TYPES for name, tensor in tensors.items()}, output)
        outputs = int(np.prod([max(length, 1) for length in tensors[output].shape[1:]]))
        return cls(data, _signature(graph, inputs).inputs, outputs, _link(graph, output), output)

    def build(self) -> BlackBox:
        return formats.loads(self.data) if self.output is None else OnnxModel(self.data, self.output, self.inputs)


class OnnxModel:
    def __init__(self, data: bytes, output: str, inputs: int) -> None:
        model = _parse(data)
        self._runner = _Runner(model, output, inputs)
        if self._runner.signature.fixed_rows:
            self._runner = _with_free_batch_size(model, self._runner)
        self.input_dtype = self._runner.signature.dtype

    def __call__(self, x: Array) -> Array:
        return self._runner(x)


class _Runner:
    def __init__(self, model: "ModelProto", output: str, inputs: int) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = FATAL_ONLY
        settings.intra_op_num_threads = 1  # workers are the parallelism
        with reading("ONNX"):
            self._session = onnxruntime.InferenceSession(model.SerializeToString(), settings, ["CPUExecutionProvider"])
        self.output, self.signature = output, _signature(model.graph, inputs)

    def __call__(self, x: Array) -> Array:
        size = self.signature.fixed_rows or BLOCK_ROWS
        return np.concatenate([self._run(x[start : start + size]) for start in range(0, len(x), size)])

    def _run(self, rows: Array) -> Array:
        padded = self.signature.padded(rows)
        try:
            (outputs,) = self._session.run([self.output], self.signature.pack(padded))
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise BlackBoxError(f"ONNX Runtime could not run the model: {error}") from error
        if not outputs.size or outputs.size % len(padded) or outputs.size > len(padded) * MAX_OUTPUTS:
            raise BlackBoxError(f"the model gave shape {outputs.shape} for {len(padded)} rows")
        return outputs.reshape(len(padded), -1)[: len(rows)]


def _with_free_batch_size(model: "ModelProto", fixed: _Runner) -> _Runner:
    """Most graphs exported for one batch size work for any, many times faster. Use that if the answers agree."""
    del model.graph.value_info[:]
    for each in model.graph.output:
        each.type.tensor_type.ClearField("shape")
    for each in _fed_inputs(model.graph):
        if len(each.type.tensor_type.shape.dim) > 1:
            each.type.tensor_type.shape.dim[0].dim_param = "rows"
    shape = (TRIAL_ROWS + (fixed.signature.fixed_rows or 0), fixed.signature.inputs)
    rows = np.random.default_rng(0).standard_normal(shape)
    try:
        free = _Runner(model, fixed.output, fixed.signature.inputs)
        expected, found = fixed(rows), free(rows)
    except (BlackBoxError, InvalidArgumentError):
        return fixed
    # Strictly below: answers that do not vary prove nothing.
    agree = found.shape == expected.shape and np.abs(found - expected).max() < TRIAL_TOLERANCE * expected.std(0).max()
    return free if agree else fixed


def _parse(data: bytes) -> "ModelProto":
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
    if not _fed_inputs(model.graph) or not model.graph.output:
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


def _fed_inputs(graph: "GraphProto") -> list["ValueInfoProto"]:
    """Older exporters list the weights among the inputs."""
    weights = {tensor.name for tensor in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


def _signature(graph: "GraphProto", inputs: int | None) -> Signature:
    return Signature.of([_tensor(each) for each in _fed_inputs(graph)], inputs)


def _tensor(value: "ValueInfoProto") -> Tensor:
    from onnx import TensorProto

    kind = value.type.tensor_type
    names: dict[int, str] = {number: name.lower() for name, number in TensorProto.DataType.items()}
    names |= {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}
    dtype = names.get(kind.elem_type, "unknown")
    if not kind.HasField("shape"):
        return Tensor(value.name, dtype)
    return Tensor(value.name, dtype, tuple(each.dim_value or ANY_LENGTH for each in kind.shape.dim))


def _link(graph: "GraphProto", output: str) -> LinkName:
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
