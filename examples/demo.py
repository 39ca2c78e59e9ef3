"""Start a service, send it the paper's largest teacher, and show progress and the result. `make demo` runs this."""

import os
import subprocess
import sys
import tempfile

from ridgeid_service.local import local_service

JOB = '{"kind": "identify", "target": {"type": "teacher", "inputs": 50, "neurons": 1000, "activation": "tanh"}}'

with tempfile.TemporaryDirectory() as data_dir:
    print("Starting the service and its workers", flush=True)
    with local_service(data_dir, env=os.environ | {"RIDGEID_LOG_LEVEL": "WARNING"}) as service:
        print(f"POST {service.url}/v1/jobs {JOB}", flush=True)
        status = subprocess.call([sys.executable, "-m", "ridgeid_service", "submit", JOB, "--url", service.url])
sys.exit(status)
