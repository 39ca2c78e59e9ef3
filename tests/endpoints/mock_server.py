"""A model server on loopback that can be scripted to misbehave. It shares no code with the client."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

TYPES = {"FP32": "<f4", "FP64": "<f8"}
DROP = "evaluate the rows, then hang up"


@dataclass
class Query:
    number: int
    path: str
    headers: dict
    document: dict
    rows: np.ndarray
    time: float = field(default_factory=time.monotonic)


@dataclass
class Mock:
    """``script`` sees each query, and returns None to answer it, DROP, or (status, body[, headers])."""

    model: object
    script: object = lambda query: None
    metadata: object = None
    speaks_binary: bool = True
    keeps_alive: bool = True
    max_body_bytes: int = 2**30
    latency: float = 0.0
    url: str = ""
    queries: list = field(default_factory=list)
    evaluated: int = 0
    in_flight: int = 0
    most_in_flight: int = 0
    connections: int = 0
    hung_up: bool = False
    lock: object = field(default_factory=threading.Lock)


def read_query(body, header_length):
    document = json.loads(body[:header_length])
    value = document.get("instances") or document["inputs"]
    if isinstance(value, dict):
        return document, np.column_stack(list(value.values()))
    if not isinstance(value[0], dict):
        return document, np.reshape(value, (len(value), -1))
    if "datatype" not in value[0]:
        return document, np.array([np.hstack(list(row.values())) for row in value])
    columns, position = [], header_length
    for tensor in value:
        if "data" in tensor:
            data = np.array(tensor["data"], TYPES[tensor["datatype"]])
        else:
            size = tensor["parameters"]["binary_data_size"]
            data, position = np.frombuffer(body[position : position + size], TYPES[tensor["datatype"]]), position + size
        columns.append(data.reshape(tensor["shape"][0] if len(tensor["shape"]) > 1 else 1, -1))
    return document, np.hstack(columns)


def write_answer(query, outputs):
    if "/infer" not in query.path:
        return 200, {"predictions": outputs.tolist()}
    tensor = {"name": "y", "shape": outputs.shape, "datatype": "FP32" if outputs.dtype == np.float32 else "FP64"}
    if not query.document.get("parameters", {}).get("binary_data_output"):
        return 200, {"outputs": [tensor | {"data": outputs.tolist()}]}
    label = {"name": "label", "shape": [len(outputs)], "datatype": "INT8"}
    sizes = [{"parameters": {"binary_data_size": size}} for size in (len(outputs), outputs.nbytes)]
    header = json.dumps({"outputs": [label | sizes[0], tensor | sizes[1]]}).encode()
    return 200, header + bytes(len(outputs)) + outputs.tobytes(), {"Inference-Header-Content-Length": len(header)}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with self.server.mock.lock:
            self.server.mock.connections += 1
        with suppress(OSError):
            super().handle() if self.server.mock.keeps_alive else self.handle_one_request()

    def reply(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        metadata = self.server.mock.metadata or (404, {"error": "no metadata"})
        self.reply(*metadata if isinstance(metadata, tuple) else (200, metadata))

    def do_POST(self):
        mock, size = self.server.mock, int(self.headers["Content-Length"])
        if size > mock.max_body_bytes:
            return self.reply(413, headers={"Connection": "close"})
        body = self.rfile.read(size)
        header_length = self.headers.get("Inference-Header-Content-Length")
        if header_length and not mock.speaks_binary:
            return self.reply(500, b"Internal Server Error")
        document, rows = read_query(body, int(header_length or len(body)))
        with mock.lock:
            mock.queries.append(query := Query(len(mock.queries) + 1, self.path, dict(self.headers), document, rows))
            mock.in_flight += 1
            mock.most_in_flight = max(mock.most_in_flight, mock.in_flight)
        outcome = mock.script(query)
        time.sleep(mock.latency)
        with mock.lock:
            mock.in_flight -= 1
            mock.evaluated += len(rows) if outcome in (None, DROP) else 0
        if outcome == DROP:
            self.close_connection = True
            return None
        return self.reply(*outcome or write_answer(query, mock.model(rows)))


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.mock.hung_up = True


@contextmanager
def serving(mock, tls=None):
    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.mock, mock.url = mock, f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()
