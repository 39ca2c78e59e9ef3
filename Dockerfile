# docker build -t ridgeid .                       the service and CPU workers
# docker build -t ridgeid:cuda --target cuda .    GPU workers
# All nodes of a cluster need the same Python and Ray, so the GPU image only adds to the other.
FROM python:3.12-slim AS base
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
COPY pyproject.toml README.md /src/
COPY ridgeid /src/ridgeid
COPY workers /src/workers
COPY service /src/service
RUN pip install "/src[postgres,kuberay]"
# KubeRay runs `ray start` itself. The file and the variables keep it from calling metadata and statistics addresses.
RUN useradd --create-home --uid 10001 ridgeid && echo '{}' > /home/ridgeid/ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=nowhere:
# Nor does it pass through ridgeid_workers/launch.py, which explains these.
ENV RAY_gcs_rpc_server_reconnect_timeout_s=20 RAY_health_check_period_ms=1000 \
    RAY_health_check_timeout_ms=5000 RAY_raylet_liveness_self_check_interval_ms=5000 RAY_worker_niceness=3 \
    MALLOC_ARENA_MAX=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728 OPENBLAS_THREAD_TIMEOUT=18
WORKDIR /home/ridgeid
EXPOSE 8000
CMD ["ridgeid", "serve", "--host", "0.0.0.0"]

FROM base AS cuda
# The ctk extra brings CUDA's libraries as wheels; the container runtime brings the driver.
RUN pip install "cupy-cuda12x[ctk]>=14"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

FROM base AS cpu
USER 10001
