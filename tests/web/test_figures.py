import csv
from importlib import import_module

import pytest

from ridgeid_service.requests import parse_request
from tests.web.browser import wait_for_charts

figures = import_module("ridgeid_service.cli.figures")  # as an attribute, the name is the command's


def test_the_full_size_is_the_papers():
    sweeps = {name: parse_request(job).grid() for name, job in figures.paper_sweeps(full=True).items()}
    assert max(case.neurons for case in sweeps["paper"].cases()) == 1000
    assert (sweeps["paper"].repetitions, sweeps["sgd"].repetitions) == (10, 4)
    assert (sweeps["sgd"].sgd.seconds, sweeps["rates"].sgd.seconds, sweeps["rates"].inputs) == (480, 3000, (50,))


@pytest.mark.slow
def test_both_figures_are_drawn_from_the_runs(page, tmp_path, monkeypatch):
    smaller = {"inputs": [10], "orders": [1, 1.5], "repetitions": 1}
    sweeps = {name: job | smaller for name, job in figures.paper_sweeps(full=False).items()}
    for name in ("sgd", "rates"):
        sweeps[name]["sgd"]["seconds"] = 0.1
    monkeypatch.setattr(figures, "paper_sweeps", lambda full: sweeps)
    monkeypatch.setenv("RIDGEID_DATABASE_URL", f"sqlite:///{tmp_path}/another.db")
    figures.figures(tmp_path, workers=2)
    assert not (tmp_path / "another.db").exists()
    page.goto((tmp_path / "figures.html").as_uri())
    page.wait_for_selector(".chart")
    wait_for_charts(page)
    *first, second = page.locator(".chart").evaluate_all("charts => charts.map((chart) => chart.data)")
    assert [len(traces) for traces in first] == [1, 3, 1, 1, 1, 1, 1, 1]
    runs = list(csv.DictReader((tmp_path / "paper.csv").read_text().splitlines()))
    assert second[0]["y"] == [float(run["shift_bound"]) for run in runs]
    assert second[4]["y"] == pytest.approx([float(run["shift_error"]) * int(run["neurons"]) ** 0.5 for run in runs])
