import asyncio

import httpx


def send(app, method, path, **arguments):
    """One request to an application in this process."""
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    return asyncio.run(client.request(method, path, **arguments))
