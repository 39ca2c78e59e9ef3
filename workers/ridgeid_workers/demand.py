"""How many workers the running jobs can use. Ray's autoscaler is told, since it cannot see the job queue."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ray.autoscaler.sdk import request_resources

from ridgeid.backend import Device

PATIENCE_SECONDS = 5.0  # a shorter job would be over before a new node came
REPEAT_SECONDS = 2.0  # a cluster holds one request, which another replica may have replaced
MOST_BUNDLES = 256


@dataclass
class Need:
    device: Device
    breadth: int = 1
    since: float = field(default_factory=time.monotonic)


class Demand:
    def __init__(self, idle_seconds: float, *, prefer_gpu: bool) -> None:
        self.idle_seconds, self._prefer_gpu = idle_seconds, prefer_gpu
        self._requested: Counter[str] = Counter()
        self._peak, self._peak_at, self._requested_at = 0, 0.0, 0.0

    def update(self, needs: Sequence[Need]) -> int:
        """Ask for nodes, and return how many workers to keep in use: the most that were needed of late."""
        now, bundles = time.monotonic(), Counter[str]()
        for need in needs:
            gpu = need.device == "cuda" or (need.device == "auto" and self._prefer_gpu)
            bundles["GPU" if gpu else "CPU"] += need.breadth if now - need.since > PATIENCE_SECONDS else 1
        if bundles != self._requested or (bundles and now - self._requested_at > REPEAT_SECONDS):
            shapes = [{kind: 1} for kind, count in bundles.items() for _ in range(min(count, MOST_BUNDLES))]
            request_resources(bundles=shapes)
            self._requested, self._requested_at = bundles, now
        breadth = sum(need.breadth for need in needs)
        if breadth >= self._peak or now - self._peak_at > self.idle_seconds:
            self._peak, self._peak_at = breadth, now
        return self._peak
