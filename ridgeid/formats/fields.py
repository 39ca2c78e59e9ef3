"""What every format stores: the network's attributes by name, and a version."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ridgeid.checks import MAX_INPUTS, MAX_NEURONS, MAX_OUTPUTS, check_integer
from ridgeid.errors import InvalidArgumentError
from ridgeid.network import PARAMETERS, Network

Fields = dict[str, Any]

FORMAT_VERSION = 1
LABELS = ("format_version", "activation", "link")
MAX_FILE_BYTES = 2**30
PICKLE_ADVICE = (
    "is a pickle, which could run any code and is never opened. Export the model to ONNX: "
    "torch.onnx.export(model, (example,), 'model.onnx', external_data=False) for PyTorch, "
    "or skl2onnx.to_onnx(model, example) for scikit-learn"
)


def refusal(problem: str) -> InvalidArgumentError:
    return InvalidArgumentError("file", problem)


@contextmanager
def reading(format: str) -> Iterator[None]:
    """Turn a parser's failure into a refusal. On damaged bytes, parsers raise errors with no common base."""
    try:
        yield
    except (InvalidArgumentError, ImportError):
        raise
    except RecursionError as error:
        raise refusal("is nested too deeply") from error
    except Exception as error:
        raise refusal(f"cannot be read as {format}: {error}") from error


def to_fields(network: Network) -> Fields:
    labels = {"format_version": FORMAT_VERSION, "activation": network.activation, "link": network.link}
    return labels | {name: getattr(network, name) for name in PARAMETERS}


def text_labels(fields: Fields) -> dict[str, str]:
    return {name: str(fields[name]) for name in LABELS}


def from_fields(fields: Fields) -> Network:
    """A file with no version, such as one written by hand, is read as the first."""
    version = fields.pop("format_version", 1)
    if str(version).removesuffix(".0") != str(FORMAT_VERSION):
        raise refusal(f"has format version {reprlib.repr(version)}; this ridgeid reads {FORMAT_VERSION}, so upgrade it")
    if unknown := sorted(fields.keys() - {*PARAMETERS, *LABELS}):
        raise refusal(f"has the unknown keys {reprlib.repr(unknown)}; the keys are {', '.join(PARAMETERS + LABELS)}")
    for name in ("weights", "activation"):
        if fields.get(name) is None:
            raise refusal(f"has no {name}")
    fields |= {name: value.strip().lower() for name, value in fields.items() if name in LABELS and type(value) is str}
    try:
        network = Network(**fields)
        check_integer("inputs", network.inputs, most=MAX_INPUTS)
        check_integer("neurons", network.neurons, least=0, most=MAX_NEURONS)
        check_integer("outputs", network.outputs, most=MAX_OUTPUTS)
    except InvalidArgumentError as error:
        raise refusal(f"holds no valid network: {error}") from error
    return network
