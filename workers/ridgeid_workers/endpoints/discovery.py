"""Completes what the user said about an endpoint from the model's metadata, at the cost of no query."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any

import tenacity
from pydantic.alias_generators import to_camel

from ridgeid.errors import BlackBoxError, InvalidArgumentError
from ridgeid_workers.endpoints.client import BACK_OFF, FIRST_CONTACT_RETRIES, EndpointClient
from ridgeid_workers.endpoints.connection import Connections, NoReplyError, Reply, Request, host_and_port
from ridgeid_workers.endpoints.endpoint import Endpoint, ProtocolName
from ridgeid_workers.endpoints.pacing import Pacer
from ridgeid_workers.endpoints.policy import AddressPolicy
from ridgeid_workers.endpoints.protocols import V2_FLOATS, parse_json
from ridgeid_workers.tensors import ANY_LENGTH, Signature, Tensor

ANY_HOST = AddressPolicy()
MAX_METADATA_BYTES = 2**24
DEFAULT_V2_INPUT = "input-0"
V1_FLOATS = {"DT_HALF": "float16", "DT_FLOAT": "float32", "DT_DOUBLE": "float64"}


@dataclass(frozen=True)
class ServedModel:
    """An endpoint that can be sent to a worker and connected to from there. Making one touches no network."""

    endpoint: Endpoint
    policy: AddressPolicy = ANY_HOST

    def __post_init__(self) -> None:
        self.policy.check(*host_and_port(self.endpoint))
        if self.endpoint.columns or _metadata_path(self.endpoint) is None:
            _signature(self.endpoint, [])

    @property
    def inputs(self) -> int | None:
        """None if only the metadata can tell."""
        return self.endpoint.inputs

    def build(self) -> EndpointClient:
        return EndpointClient(self.endpoint, _discover(self.endpoint, self.policy), self.policy)


def connect(url: str, **fields: Any) -> EndpointClient:
    """A served model as a black box for ``ridgeid.identify``. The keywords are the fields of ``Endpoint``."""
    return ServedModel(Endpoint(url, **fields)).build()


def _discover(endpoint: Endpoint, policy: AddressPolicy) -> Signature:
    tensors: list[Tensor] = []
    if (path := _metadata_path(endpoint)) is not None:
        with closing(Connections(endpoint, policy)) as connections:
            reply = _fetch(connections, endpoint, path)
        tensors = _listed_inputs(endpoint.spoken_protocol, reply)
        # Many servers have no metadata, and a gateway may let only predictions through.
        if not (tensors or endpoint.inputs or endpoint.columns) and reply.status != HTTPStatus.OK:
            refusal = connections.describe_refusal(reply, " when asked for its metadata")
            if reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise BlackBoxError(refusal)
            raise InvalidArgumentError("inputs", f"must be given, or the URL corrected: {refusal}")
    return _signature(endpoint, tensors)


def _metadata_path(endpoint: Endpoint) -> str | None:
    if endpoint.model_path is None or endpoint.spoken_protocol == "mlflow":
        return None
    return endpoint.model_path + "/metadata" * (endpoint.spoken_protocol == "v1")


def _fetch(connections: Connections, endpoint: Endpoint, path: str) -> Reply:
    pacer = Pacer(endpoint.requests_per_second)

    def attempt() -> Reply:
        pacer.pause(1 / (endpoint.requests_per_second or float("inf")))
        try:
            reply = connections.exchange(Request("GET", path), MAX_METADATA_BYTES)
            pacer.pause(min(reply.retry_after, endpoint.timeout))
        finally:
            pacer.run_out()
        return reply

    busy = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)
    retrying = tenacity.Retrying(
        stop=tenacity.stop_after_attempt(min(FIRST_CONTACT_RETRIES, endpoint.retries) + 1),
        wait=BACK_OFF,
        retry=tenacity.retry_if_exception_type(NoReplyError) | tenacity.retry_if_result(lambda got: got.status in busy),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    return retrying(attempt)


def _listed_inputs(protocol: ProtocolName, reply: Reply) -> list[Tensor]:
    """Metadata that cannot be read is as good as none."""
    read: Callable[[Any], list[Tensor]] = _v2_inputs if protocol == "v2" else _v1_inputs
    try:
        return read(parse_json(reply.body)) if reply.status == HTTPStatus.OK else []
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return []


def _v2_inputs(metadata: Any) -> list[Tensor]:
    return [_tensor(each["name"], V2_FLOATS, each["datatype"], each["shape"]) for each in metadata["inputs"]]


def _v1_inputs(metadata: Any) -> list[Tensor]:
    def get(message: Any, name: str) -> Any:
        return message.get(name) or message.get(to_camel(name), {})  # servers spell protobuf's names either way

    inputs = get(metadata["metadata"]["signature_def"], "signature_def")["serving_default"]["inputs"]
    return [
        _tensor(name, V1_FLOATS, each["dtype"], [axis["size"] for axis in get(each, "tensor_shape").get("dim", [])])
        for name, each in sorted(inputs.items())
    ]


def _tensor(name: Any, floats: dict[str, str], datatype: Any, shape: Any) -> Tensor:
    lengths = tuple(int(length) if int(length) > 0 else ANY_LENGTH for length in shape)
    return Tensor(str(name), floats.get(datatype, str(datatype)), lengths or (ANY_LENGTH, ANY_LENGTH))


def _signature(endpoint: Endpoint, listed: list[Tensor]) -> Signature:
    """What the user said goes before what the server lists."""
    is_v2 = endpoint.spoken_protocol == "v2"
    by_name = {tensor.name: tensor for tensor in listed}
    if endpoint.columns:
        column_shape = (ANY_LENGTH, 1) if is_v2 else (ANY_LENGTH,)
        tensors = [by_name.get(name, Tensor(name, "float64", column_shape)) for name in endpoint.columns]
    elif len(listed) > 1 and endpoint.input_name is None:
        tensors = listed
    else:
        tensor = by_name.get(endpoint.input_name or "") or next(iter(listed), Tensor(DEFAULT_V2_INPUT, "float64"))
        if tensor.shape == (ANY_LENGTH,) and endpoint.inputs != 1:  # says nothing of the width
            tensor = Tensor(tensor.name, tensor.dtype)
        tensors = [replace(tensor, name=(endpoint.input_name or tensor.name) if is_v2 else "")]
    return Signature.of([replace(tensor, dtype=endpoint.dtype or tensor.dtype) for tensor in tensors], endpoint.inputs)
