"""A model served as an endpoint, in all three protocols, to try ridgeid on and to test defences with."""

import asyncio
from dataclasses import dataclass
from http import HTTPStatus

import numpy as np
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import SecretStr
from pydantic_core import to_json
from threadpoolctl import threadpool_limits

from ridgeid.backend import Array
from ridgeid.checks import check_integer, check_positive
from ridgeid.errors import BlackBoxError
from ridgeid.pool import BlackBox
from ridgeid_service.listening import listen, url_of
from ridgeid_service.security import Guard, check_exposure
from ridgeid_workers.endpoints import protocols

MODEL_NAME = "teacher"
V1_PATH, V2_PATH, MLFLOW_PATH = f"/v1/models/{MODEL_NAME}:predict", f"/v2/models/{MODEL_NAME}/infer", "/invocations"
MAX_BODY_BYTES = 32 * 2**20
MAX_DECIMALS = 17


@dataclass(frozen=True)
class Defences:
    """What is done to a model's answers, and to those who ask."""

    float32: bool = False
    """Round inputs and outputs to single precision."""
    decimals: int | None = None
    noise: float | None = None
    """The standard deviation of Gaussian noise, added afresh to each output before any rounding."""
    max_batch_rows: int | None = None
    latency: float | None = None
    """Seconds added to each request."""

    def __post_init__(self) -> None:
        if self.decimals is not None:
            check_integer("decimals", self.decimals, least=0, most=MAX_DECIMALS)
        if self.max_batch_rows is not None:
            check_integer("max_batch_rows", self.max_batch_rows)
        for name in ("noise", "latency"):
            if getattr(self, name):
                check_positive(name, getattr(self, name))

    @property
    def dtype(self) -> str:
        return "float32" if self.float32 else "float64"

    def around(self, model: BlackBox, rng: np.random.Generator) -> BlackBox:
        """The model with its answers degraded."""

        def defended(x: Array) -> Array:
            outputs = np.asarray(model(x.astype(self.dtype, copy=False)), dtype=float).reshape(len(x), -1)
            if self.noise:
                outputs = outputs + rng.normal(0, self.noise, outputs.shape)
            return (outputs if self.decimals is None else outputs.round(self.decimals)).astype(self.dtype)

        return defended


class _RefusedError(Exception):
    def __init__(self, status: int, problem: str) -> None:
        self.status, self.problem = status, problem


def create_teacher_app(model: BlackBox, inputs: int, defences: Defences) -> FastAPI:
    app = FastAPI(openapi_url=None, max_body_size=MAX_BODY_BYTES)
    defended, usage = defences.around(model, np.random.default_rng()), {"requests": 0, "rows": 0}

    async def evaluate(x: Array) -> Array:
        if x.ndim != 2 or x.shape[1] != inputs or not len(x):
            raise ValueError(f"it has shape {list(x.shape)}, not [rows, {inputs}]")
        if len(x) > (defences.max_batch_rows or len(x)):
            raise _RefusedError(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"at most {defences.max_batch_rows} rows a request"
            )
        await asyncio.sleep(defences.latency or 0)
        usage["requests"] += 1
        usage["rows"] += len(x)
        return defended(x)

    @app.exception_handler(_RefusedError)
    def refused(_: Request, error: _RefusedError) -> Response:
        return JSONResponse({"error": error.problem}, error.status)

    @app.exception_handler(ValueError)
    @app.exception_handler(BlackBoxError)
    def unusable(_: Request, error: Exception) -> Response:
        return JSONResponse({"error": f"the request is unusable: {error}"}, HTTPStatus.BAD_REQUEST)

    @app.get("/usage")
    def get_usage() -> dict[str, int]:
        return usage

    @app.get(V2_PATH.removesuffix("/infer"))
    def v2_metadata() -> Response:
        tensor = {"name": "input", "datatype": protocols.V2_NAMES[defences.dtype], "shape": [-1, inputs]}
        outputs = [tensor | {"name": "output", "shape": [-1, -1]}]
        return JSONResponse({"name": MODEL_NAME, "platform": "ridgeid", "inputs": [tensor], "outputs": outputs})

    @app.get(V1_PATH.replace(":predict", "/metadata"))
    def v1_metadata() -> Response:
        shape = {"dim": [{"size": "-1"}, {"size": str(inputs)}]}
        tensor = {"dtype": "DT_FLOAT" if defences.float32 else "DT_DOUBLE", "tensor_shape": shape}
        signatures = {"signature_def": {"serving_default": {"inputs": {"input": tensor}}}}
        return JSONResponse({"model_spec": {"name": MODEL_NAME}, "metadata": {"signature_def": signatures}})

    @app.post(V2_PATH)
    async def infer(request: Request) -> Response:
        header_length = request.headers.get(protocols.HEADER_LENGTH)
        query, tensors = protocols.decode_tensors("inputs", await request.body(), header_length)
        outputs = await evaluate(protocols.tensor_values(next(iter(tensors.values()))))
        binary = protocols.asks_for_binary(query)
        body, headers = protocols.encode_tensors("outputs", {"output": outputs}, binary, {"model_name": MODEL_NAME})
        return Response(body, headers=dict(headers))

    @app.post(V1_PATH)
    @app.post(MLFLOW_PATH)
    async def predict(request: Request) -> Response:
        query = protocols.parse_json(await request.body())
        key = "inputs" if request.url.path == MLFLOW_PATH else "instances"
        outputs = await evaluate(protocols.numbers(protocols.member(query, key)))
        return Response(to_json({"predictions": outputs.tolist()}), media_type="application/json")

    return app


def serve_teacher(app: FastAPI, host: str, port: int, token: SecretStr | None) -> None:
    """Run until SIGINT or SIGTERM."""
    check_exposure(host, token)
    # BLAS threads spin between requests, and starve a client or solver on the same machine.
    with listen(host, port) as listener, threadpool_limits(1):
        print(f"the model is served at {url_of(listener)}{V2_PATH}", flush=True)
        uvicorn.Server(uvicorn.Config(Guard(app, token), log_level="warning")).run([listener])
