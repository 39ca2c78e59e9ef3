import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest

import ridgeid
from benchmarks.problems import Problem
from ridgeid.backend import select_backend
from ridgeid.pipeline import run
from ridgeid.pool import Worker
from ridgeid.refinement import systems
from tests.library.fake_cupy import STAND_IN, ImplicitCopyError
from tests.library.judge import general

HAS_GPU = select_backend("auto").name == "cuda"
BACKENDS = [
    pytest.param(STAND_IN, id="stand-in"),
    pytest.param(select_backend("auto"), id="gpu", marks=pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")),
]
CASES = {
    "slice and lift": (Problem.plain(general(20, 12)), {}),
    "kinks and softmax": (Problem.plain(replace(general(6, 8, "gelu", 3), link="softmax"), bounded=True), {}),
    "noise": (Problem.plain(general(8, 10), noise="gaussian", level=3e-3), {}),
    "steps": (Problem.plain(general(5, 20)), {"method": "hyperplanes"}),
    "relu in a box": (Problem.plain(general(6, 12, "relu"), bounded=True), {}),
    "noisy relu": (Problem.plain(general(6, 12, "relu"), noise="gaussian", level=1e-6), {}),
    "paper": (Problem.plain(ridgeid.Teacher(8, 6).build()), {"method": "paper", "neurons": 6}),
}


@dataclass
class SealedPool:
    """Lets only host data in and out of a task, and no task write to it, as between Ray processes."""

    worker: Worker

    def map(self, task, shared, shards):
        for shard in shards:
            buffers = []
            data = pickle.dumps((shared, shard), protocol=5, buffer_callback=buffers.append)
            arguments = pickle.loads(data, buffers=[buffer.raw().toreadonly() for buffer in buffers])
            yield pickle.loads(pickle.dumps(task(self.worker, *arguments)))


def identify_on(backend, problem, **options):
    black_box = problem.teacher if problem.noise == "exact" else problem.black_box()
    options = ridgeid.Options(**problem.options | options)
    return run(SealedPool(Worker(black_box, backend)), problem.teacher.inputs, options)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", CASES)
def test_the_pipeline_runs_on_the_device(backend, case):
    problem, options = CASES[case]
    result = identify_on(backend, problem, **options)
    assert result.verified, result.message
    assert problem.errors(result.network)[0] < (1e-2 if problem.level or result.method == "paper" else 1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_conjugate_gradients_run_on_the_device(backend, monkeypatch):
    monkeypatch.setattr(systems, "MAX_DENSE_WORK", 0)
    problem = Problem.plain(general(10, 12, outputs=2), noise="float32")
    assert problem.errors(identify_on(backend, problem).network)[0] < 1e-5


@pytest.mark.parametrize(
    "mix", [lambda d, h: d + h, lambda d, h: h @ d, lambda d, h: np.asarray(d), lambda d, h: d[h > 0]]
)
def test_the_stand_in_refuses_implicit_copies(mix):
    with pytest.raises(ImplicitCopyError):
        mix(STAND_IN.ones(3), np.ones(3))


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
def test_cuda_without_a_gpu_is_a_clear_error():
    with pytest.raises(ridgeid.DeviceError, match="needs an NVIDIA GPU"):
        ridgeid.identify(general(3, 1), 3, device="cuda")
