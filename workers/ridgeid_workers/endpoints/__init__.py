"""Served models as black boxes: ``connect(url)`` is a callable for ``ridgeid.identify``."""

from ridgeid_workers.endpoints.client import EndpointClient
from ridgeid_workers.endpoints.discovery import ServedModel, connect
from ridgeid_workers.endpoints.endpoint import DEFAULT_MAX_QUERIES, Endpoint
from ridgeid_workers.endpoints.policy import AddressPolicy

__all__ = ["DEFAULT_MAX_QUERIES", "AddressPolicy", "Endpoint", "EndpointClient", "ServedModel", "connect"]
