import subprocess

import pytest

from benchmarks.testbed import ISOLATED, Stack

HEAD, NEAR_END, FAR_END = "10.77.0.1", "10.77.1.1", "10.77.1.2"


@pytest.fixture(scope="session")
def isolated():
    if not ISOLATED:
        pytest.skip("Ray's nodes listen on every interface, so they need the network namespace of .ci/isolated")


@pytest.fixture(scope="module")
def stack(isolated):
    with Stack() as started:
        started.head = started.start("head")
        yield started
        for log in started.logs.iterdir():
            print(f"--- {log.name}\n{log.read_text()}")


@pytest.fixture
def other_machine(isolated):
    """A wrapper that runs a command on a second network, joined to this one by a cable named near."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdin.write(b"there\n")
        holder.stdin.flush()
        holder.stdout.readline()
        there = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        near = f"link add near type veth peer far netns {holder.pid}\naddress add {NEAR_END}/24 dev near\n"
        far = f"link set lo up\naddress add {FAR_END}/24 dev far\nlink set far up\nroute add {HEAD} via {NEAR_END}\n"
        subprocess.run(["ip", "-batch", "-"], input=f"{near}link set near up\n", text=True, check=True)
        subprocess.run([*there, "ip", "-batch", "-"], input=far, text=True, check=True)
        yield there
        subprocess.run(["ip", "link", "delete", "near"], check=True)
