"""Runs the examples in the README and the docs, page by page, in a folder that holds a copy of examples/.

A page's Python blocks share a namespace. Its shell blocks run under ``bash -e``; in a console block, the lines after
"$ " do. Ports 8000 and 8080 lead to a service and to a served teacher. Commands that install, serve or benchmark are
not run, but what they name must exist. A block under ``<!-- not run: REASON -->`` is left alone.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from ridgeid_service import cli
from ridgeid_service.requests import parse_request

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_RUN = re.compile(
    r"(\w+=\S* +)*(ridgeid (serve|teacher serve|worker)|make|pip|git|cd|docker|kubectl|helm|python -m benchmarks)\b"
)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks(page, *languages):
    parsed = tokens(page)
    return [
        (token.info, token.content)
        for before, token in zip([None, *parsed], parsed, strict=False)
        if token.type == "fence" and token.info in languages and not (before and "<!-- not run: " in before.content)
    ]


def commands(language, text):
    lines = text.replace("\\\n", " ").splitlines()
    return [line[2:] for line in lines if line.startswith("$ ")] if language == "console" else lines


@pytest.fixture(scope="module")
def addresses(service):
    command = [sys.executable, "-m", "ridgeid_service", "teacher", "serve", "--float32", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as teacher:
        try:
            yield {"8000": service.url.split("/")[2], "8080": teacher.stdout.readline().split("/")[2]}
        finally:
            teacher.terminate()


@pytest.mark.slow
@each_page
def test_the_examples_run(page, addresses, tmp_path):
    """One program for the page, so that a block finds the files and the names that earlier ones made."""
    steps = []
    for language, text in blocks(page, "python", "sh", "console"):
        text = re.sub(r"(?:localhost|127\.0\.0\.1):(8000|8080)", lambda match: addresses[match[1]], text)
        if language == "python":
            steps.append(text)
        else:
            script = "\n".join(line for line in commands(language, text) if not NOT_RUN.match(line))
            steps.append(f"__import__('subprocess').run(['bash', '-eo', 'pipefail', '-c', {script!r}], check=True)")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text("\n".join(steps))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "RIDGEID_URL": f"http://{addresses['8000']}"}
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-2000:]
    assert not re.search(r'"status": ?[45]\d\d', run.stdout), "the service refused a request"


@each_page
def test_the_jobs_are_valid(page):
    for _, text in blocks(page, "json"):
        if {"kind", "target", "data"} & (document := json.loads(text)).keys():
            assert parse_request(document).kind == document.get("kind", "identify")


@each_page
def test_commands_name_what_exists(page):
    lines = [line for block in blocks(page, "sh", "console") for line in commands(*block)]
    lines += [span.content for token in tokens(page) for span in token.children or () if span.type == "code_inline"]
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for line in filter(re.compile("(make|python|ridgeid) ").match, lines):
        match shlex.split(line, comments=True):
            case ["make", *words]:
                assert {word for word in words if word.replace("-", "").isalpha()} <= set(targets), line
            case ["python", "-m", module, *_] if module.startswith("benchmarks."):
                assert list(ROOT.glob(module.replace(".", "/") + "*")), line
            case ["ridgeid", *words]:
                command = typer.main.get_command(cli.app)
                while words and hasattr(command, "commands") and not words[0].startswith("-"):
                    command = command.commands[words.pop(0)]
                flags = {"--help", *(flag for each in command.params for flag in each.opts + each.secondary_opts)}
                own = words[: words.index("|")] if "|" in words else words
                assert {word.partition("=")[0] for word in own if word.startswith("--")} <= flags, line


@each_page
def test_links_and_pictures_lead_somewhere(page):
    spans = [span for token in tokens(page) for span in token.children or ()]
    for link in filter(None, (span.attrs.get("href") or span.attrs.get("src") for span in spans)):
        path, _, anchor = link.partition("#")
        if "://" not in link:
            target = page.parent / path if path else page
            assert target.exists(), link
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], link
