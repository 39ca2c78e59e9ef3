import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from ridgeid import formats
from ridgeid_service.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def ridgeid(monkeypatch, capsys):
    """Runs the command, and gives its exit status, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ridgeid", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ridgeid_service", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "ray", "httpx", "sqlalchemy"}


def test_identify_prints_a_summary_and_saves_the_network(ridgeid, tmp_path):
    status, out, err = ridgeid("identify", "teacher:8-10,seed=2", "--save", tmp_path / "found.json")
    assert status == 0
    assert out.startswith("Verified")
    assert "8-10-1, tanh" in out
    assert "weight error" in out
    assert "verification" in err
    assert formats.load(tmp_path / "found.json").neurons == 10


def test_identify_takes_flags_over_the_files_options_and_exits_with_1_unless_verified(ridgeid):
    status, out, _ = ridgeid("identify", EXAMPLES / "teacher.json", "--max-queries", 300, "--json")
    result = json.loads(out)
    assert (status, result["verified"]) == (1, False)
    assert result["queries"] <= 300


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_submit_follows_a_job_from_a_file(ridgeid, service, tmp_path, encoding):
    job = tmp_path / "job.json"
    job.write_text('{"type": "teacher", "inputs": 6, "neurons": 5}', encoding=encoding)
    status, out, _ = ridgeid("submit", job, "--url", service.url, "--json")
    assert (status, json.loads(out)["neurons"]) == (0, 5)


def test_submit_can_leave_at_once(ridgeid, service, client):
    status, out, _ = ridgeid("submit", "teacher:6-5", "--url", service.url, "--no-wait")
    assert (status, client.wait(out.strip()).status) == (0, "succeeded")


def test_submit_draws_a_bar_on_a_terminal(service):
    command = [sys.executable, "-m", "ridgeid_service", "submit", EXAMPLES / "teacher.json"]
    terminal = os.environ | {"TTY_COMPATIBLE": "1", "TERM": "xterm", "RIDGEID_URL": service.url}
    run = subprocess.run(command, capture_output=True, text=True, check=True, env=terminal)
    assert "━" in run.stderr
    assert "60 neurons" in run.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["identify", "teacher:ten"], "INPUTS-NEURONS"),
        (["identify", "teacher:0-3"], "target.inputs"),
        (["identify", "teacher:1000-100000"], "memory"),
        (["identify", "teacher:5-3", "--link", "[bold]x"], "options.link"),
        (["identify", "teacher:5-3", "--save", "found.txt"], "must end in"),
        (["identify", "teacher:5-3", "--save", "no/such/found.npz"], "does not exist"),
        (["submit", "missing[1].json"], "missing[1].json"),
        (["submit", "{nope"], "not JSON"),
        (["serve", "--workers", "0"], "workers"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(ridgeid, arguments, words):
    status, out, err = ridgeid(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert words in err


def test_serve_says_when_its_port_is_taken(ridgeid, service, tmp_path):
    status, _, err = ridgeid("serve", "--port", httpx.URL(service.url).port, "--data-dir", tmp_path)
    assert status == 2
    assert "in use" in err


def test_the_client_example_runs(service):
    run = subprocess.run([sys.executable, EXAMPLES / "client.py", service.url], capture_output=True, text=True)
    assert "succeeded 100%" in run.stdout, run.stderr
