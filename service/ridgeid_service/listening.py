"""The socket of an HTTP server."""

import socket

from ridgeid.errors import InvalidArgumentError


def listen(host: str, port: int) -> socket.socket:
    """Before anything slow starts, so that a port in use is reported at once."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InvalidArgumentError("address", f"{host}:{port} cannot be listened on: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
