"""The web page and the saved reports, in a real browser against a real service."""

import csv
import os
import re

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from ridgeid import Teacher, formats
from ridgeid_service.local import local_service
from tests.endpoints.mock_server import Mock, serving
from tests.web.browser import wait_for_charts

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> <!-- &amp;'
TOKEN = "a-token-of-sixteen-or-more"
SMALL = Teacher(6, 8)
X = np.random.default_rng(0).standard_normal((300, 6))


def start(page, url, tab, **fields):
    page.goto(f"{url}/#/")
    page.get_by_role("radio", name=tab).check()
    if page.get_by_text("More options").is_visible():
        page.get_by_text("More options").click()
    for label, value in fields.items():
        control = page.locator("label").filter(has=page.get_by_text(label.replace("_", " "), exact=True))
        control = control.locator("input, textarea")
        control.set_input_files(value) if isinstance(value, os.PathLike) else control.fill(str(value))
    page.get_by_role("button", name="Start").click()


def download(page, button, folder):
    with page.expect_download() as arriving:
        page.get_by_role("button", name=button, exact=True).click()
    path = folder / arriving.value.suggested_filename
    arriving.value.save_as(path)
    return path


def traces(page, card):
    wait_for_charts(page)
    return page.locator(".card", has=page.get_by_role("heading", name=card)).locator(".chart").evaluate("e => e.data")


def assert_no_markup(page):
    assert page.locator("main :is(img, b, script)").count() == 0


def test_a_job_is_submitted_watched_to_its_end_and_downloaded(page, service, client, tmp_path):
    start(page, service.url, "Teacher", Inputs=6, Neurons=8, Name=MARKUP)
    expect(page.locator(".verdict")).to_contain_text("This model can be copied: 8 neurons")
    result = client.result(page.url.rpartition("/")[2])
    expect(page.locator(".tiles")).to_contain_text(f"Queries per parameter{result.queries / 65:.3g}65 parameters")
    assert traces(page, "Time per stage")[0]["x"] == [stage.seconds for stage in result.stages]
    assert traces(page, "Neurons found")[0]["y"][-1] == 8
    assert traces(page, "Singular-value gap")[0]["y"] == result.singular_values
    assert traces(page, "Error of each neuron")[0]["y"] == sorted(result.neuron_errors, reverse=True)
    for button in ("NumPy", "ONNX"):
        np.testing.assert_allclose(formats.load(download(page, button, tmp_path))(X), SMALL.build()(X), atol=1e-6)
    saved = download(page, "Save report", tmp_path)
    for url, place in [(page.url, "h1"), (f"{service.url}/#/", ".jobs strong"), (saved.as_uri(), "h1")]:
        page.goto(url)
        expect(page.locator(place).first).to_have_text(MARKUP)
        assert_no_markup(page)
    assert traces(page, "Singular-value gap")[0]["y"] == result.singular_values


def test_an_endpoints_error_stays_text(page, service):
    with serving(Mock(SMALL.build(), script=lambda query: (403, MARKUP.encode())), None) as server:
        start(page, service.url, "Endpoint", URL=f"{server.url}/invocations", Inputs=6, Headers="X-Key: sesame")
        expect(page.locator(".verdict.bad")).to_contain_text(f"403 Forbidden: {MARKUP}")
    assert server.queries[0].headers["X-Key"] == "sesame"
    assert_no_markup(page)


def test_a_sweep_shows_its_heat_map_and_gives_its_runs(page, service, tmp_path):
    start(page, service.url, "Sweep", Inputs="6, 8", Orders="1 1.5", Repetitions=1)
    expect(page.locator(".verdict")).to_contain_text("4 of 4 runs were verified")
    runs = list(csv.DictReader(download(page, "Download CSV", tmp_path).read_text().splitlines()))
    page.get_by_role("radio", name="Queries").check()
    (cells,) = traces(page, "ridgeid · tanh")
    assert (cells["x"], cells["y"]) == (["6", "8"], ["1", "1.5"])
    np.testing.assert_allclose(10 ** np.transpose(cells["z"]).ravel(), [int(run["queries"]) for run in runs])
    page.get_by_text("All 4 runs").click()
    expect(page.locator("tbody tr")).to_have_count(4)


def test_a_fit_shows_its_restarts_and_sparsity(page, service, client, tmp_path):
    table, names = tmp_path / "table.csv", "<b>dose</b>,b,c,d,e,f,y"
    np.savetxt(table, np.column_stack([X, np.maximum(X[:, 0], 0)]), delimiter=",", header=names, comments="")
    start(page, service.url, "Fit", Table=table, Restarts=5, Penalty=0.01)
    expect(page.locator(".bars label").first).to_have_text("<b>dose</b>")
    job_id = page.url.rpartition("/")[2]
    assert traces(page, "Restarts")[0]["y"] == client.result(job_id).restarts.objectives
    blanks = [[weight is None for weight in row] for row in traces(page, "Sparsity")[0]["z"]]
    assert blanks == (client.network(job_id).weights == 0).tolist()
    assert_no_markup(page)


def test_a_refusal_points_at_its_field(page, service):
    start(page, service.url, "Teacher", Tolerance="tiny")
    expect(page.get_by_role("alert")).to_contain_text("Tolerance: ")
    expect(page.get_by_label("Tolerance")).to_be_focused()


@pytest.mark.slow
def test_a_running_job_is_shown_live_cancelled_resumed_and_deleted(page, service, client):
    with serving(Mock(SMALL.build()), None) as server:
        target = {"type": "endpoint", "url": f"{server.url}/invocations", "inputs": 6}
        job = client.submit({"target": target | {"requests_per_second": 2, "max_batch_rows": 20}})
        page.goto(f"{service.url}/#/jobs/{job.id}")
        expect(page.locator(".verdict.busy h2")).to_have_text("Probe")
        expect(page.locator(".tiles")).to_contain_text(re.compile("Queries[1-9]"))
        assert traces(page, "Neurons found")[0]["y"][-1] == 0
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator(".verdict")).to_contain_text("cancelled")
        page.get_by_role("button", name="Resume").click()
        page.get_by_label("Most queries").fill("1")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("must be above")
        page.get_by_label("Most queries").fill("50000")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator(".verdict")).to_contain_text("cancelled")
    assert client.job(job.id).options["max_queries"] == 50_000
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("form")).to_be_visible()
    page.goto(f"{service.url}/#/jobs/{job.id}")
    expect(page.locator(".verdict")).to_contain_text("no job with this id")


@pytest.mark.slow
def test_with_a_token_by_keyboard_on_a_narrow_screen(page, tmp_path):
    def press_on(name):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == name:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {name}")

    def fits():
        return page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.set_viewport_size({"width": 320, "height": 640})
    formats.save(SMALL.build(), tmp_path / "model.onnx")
    with local_service(tmp_path, "--workers=1", env=os.environ | {"RIDGEID_TOKEN": TOKEN}) as guarded:
        page.goto(guarded.url)
        for token, words in [("wrong", "That token was refused"), (TOKEN, "No jobs yet")]:
            expect(page.get_by_label("API token")).to_be_focused()
            page.keyboard.type(token + "\n")
            expect(page.locator("main")).to_contain_text(words)
        for key in ("Tab", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        page.get_by_label("Model").set_input_files(tmp_path / "model.onnx")
        assert fits()
        press_on("Start")
        expect(page.locator(".verdict.good")).to_be_visible()
        wait_for_charts(page)
        assert fits()
        with page.expect_download() as arriving:
            press_on("safetensors")
        assert formats.load(arriving.value.path()).neurons == 8
        assert httpx.get(page.url.replace("#", "v1") + "/report").status_code == 401


def test_assets_are_revalidated_and_nothing_else_is_served(service):
    first = httpx.get(f"{service.url}/assets/plotly.js")
    assert httpx.get(first.url, headers={"If-None-Match": first.headers["ETag"]}).status_code == 304
    assert httpx.get(f"{service.url}/assets/report.py").status_code == 404
