"""A model file as a black box: one of ridgeid's own networks, or any ONNX model, run by ONNX Runtime."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ridgeid import formats
from ridgeid.backend import Array
from ridgeid.checks import MAX_OUTPUTS
from ridgeid.errors import BlackBoxError, InvalidArgumentError
from ridgeid.formats.fields import reading, refusal
from ridgeid.links import LinkName
from ridgeid.pool import BlackBox
from ridgeid_workers.onnx_graphs import fed_inputs, final_link, parse, signature_of, tensor_of
from ridgeid_workers.tensors import ANY_LENGTH, FLOAT_TYPES, Signature, Tensor, choose_output

if TYPE_CHECKING:
    from onnx import ModelProto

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
    """The ONNX output to identify; None for ridgeid's other formats."""
    neurons: int | None = None

    @classmethod
    def read(cls, data: bytes, output: str | None = None, inputs: int | None = None) -> "ModelFile":
        if formats.detect_format(data) != "onnx":
            network = formats.loads(data)
            if output is not None:
                raise InvalidArgumentError("output", "can be chosen in an ONNX file only")
            Signature.of([Tensor("input", "float64", (ANY_LENGTH, network.inputs))], inputs)
            return cls(data, network.inputs, network.outputs, network.link, neurons=network.neurons)
        graph = parse(data).graph
        tensors = {each.name: tensor_of(each) for each in graph.output}
        output = choose_output({name: tensor.dtype in FLOAT_TYPES for name, tensor in tensors.items()}, output)
        outputs = int(np.prod([max(length, 1) for length in tensors[output].shape[1:]]))
        return cls(data, signature_of(graph, inputs).inputs, outputs, final_link(graph, output), output)

    def build(self) -> BlackBox:
        return formats.loads(self.data) if self.output is None else OnnxModel(self.data, self.output, self.inputs)


def check_model_file(data: bytes) -> formats.NetworkFormat:
    """The file's format. Raises if no choice of output or input count would make the file usable."""
    format = formats.detect_format(data)
    (parse if format == "onnx" else formats.loads)(data)
    return format


def read_model_file(path: Path) -> bytes:
    """A local file, joined with the NAME.data in which PyTorch leaves an ONNX model's weights. No other is opened."""
    data, companion = formats.read(path), path.with_name(f"{path.name}.data")
    if formats.detect_format(data) != "onnx" or not companion.is_file():
        return data
    import onnx

    weights = formats.read(companion)
    with reading("ONNX"):
        model, total = onnx.load_model_from_string(data), 0
        for tensor in model.graph.initializer:
            where = {entry.key: entry.value for entry in tensor.external_data}
            if where.get("location") == companion.name:
                start, length = int(where.get("offset", 0)), int(where.get("length", len(weights)))
                tensor.raw_data = weights[start : start + length]
                if (total := total + len(tensor.raw_data)) > formats.MAX_FILE_BYTES:
                    raise refusal(f"has over {formats.MAX_FILE_BYTES:,} bytes of weights")
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")
        return bytes(model.SerializeToString())


class OnnxModel:
    def __init__(self, data: bytes, output: str, inputs: int) -> None:
        model = parse(data)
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
        self.output, self.signature = output, signature_of(model.graph, inputs)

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
    for each in fed_inputs(model.graph):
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
