"""Recover a network of your own through a running service: python examples/client.py [URL]"""

import sys

import numpy as np

from ridgeid_service.client import Client

rng = np.random.default_rng(0)
target = {
    "type": "network",
    "weights": rng.standard_normal((12, 8)) / 3,
    "biases": rng.uniform(-1, 1, 12),
    "amplitudes": rng.uniform(0.5, 2, (1, 12)),
}

with Client(*sys.argv[1:]) as client:
    job = client.submit({"target": target})
    job = client.wait(job.id, on_progress=lambda job: print(job.status, f"{job.progress:.0%}"))
    result, network = client.result(job.id), client.network(job.id)

print(result.message)
print(network, f"from {result.queries:,} queries; worst weight error {result.errors.weight_error:.0e}")
