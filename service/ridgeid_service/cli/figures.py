from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ridgeid_service.cli.flags import Token
from ridgeid_service.cli.sweep import SweepUrl, Workers, chosen_service, run_sweep

TITLE = "Figures 1 and 2 of the paper, redrawn at the {} size"
FULL_HELP = "The paper's own sizes and time limits, which take over 36 hours of CPU time in place of two minutes."
BASELINE_SHIFTS = 0.05
LEARNING_RATES = [0.001, 0.005, 0.025]


def paper_sweeps(full: bool) -> dict[str, dict[str, Any]]:
    """The experiments of the paper's section 5, and the default method on the same teachers."""
    grid: dict[str, Any] = {"kind": "sweep", "inputs": [10, 15, 20], "orders": [0.5, 1, 1.5, 2], "repetitions": 1}
    pipeline: dict[str, Any] = {"repetitions": 2, "paper": {"descent_seconds": 3}}
    seconds, longer_seconds = 2, 4
    if full:
        orders = [0.5, 0.75, 1, 1.25, 1.5, 1.75, 2]
        grid |= {"inputs": [10, 20, 30, 40, 50], "orders": orders, "repetitions": 4, "score_points": 10**6}
        pipeline, seconds, longer_seconds = {"repetitions": 10}, 8 * 60, 50 * 60
    baseline = grid | {"methods": ["sgd"], "shift_deviation": BASELINE_SHIFTS}
    rates = {"learning_rates": LEARNING_RATES, "seconds": longer_seconds}
    return {
        "auto": grid | pipeline,
        "paper": grid | pipeline | {"methods": ["paper"]},
        "sgd": baseline | {"sgd": {"seconds": seconds}},
        "rates": baseline | {"inputs": grid["inputs"][-1:], "repetitions": 1, "sgd": rates},
    }


def figures(
    folder: Annotated[Path, Option(file_okay=False, help="For figures.html and each sweep's CSV.")] = Path("figures"),
    full: Annotated[bool, Option("--full", help=FULL_HELP)] = False,
    workers: Workers = None,
    url: SweepUrl = None,
    token: Token = None,
) -> None:
    """Redraw Figures 1 and 2 of the paper: SGD against the pipeline, and the bounds on the shifts."""
    from ridgeid_service.cli import output, saving
    from ridgeid_service.web.report import as_html

    folder.mkdir(parents=True, exist_ok=True)
    results = {}
    with chosen_service(url, token, workers) as client:
        for name, job in paper_sweeps(full).items():
            results[name] = run_sweep(job | {"name": f"The paper's figures: {name}"}, client)
            saving.save(folder / f"{name}.csv", name, results[name], None)
            output.note(f"saved {folder / name}.csv: {results[name].message}")
    title, page = TITLE.format("full" if full else "quick"), folder / "figures.html"
    page.write_text(as_html({"kind": "figures", "title": title, "result": results}), "utf-8")
    output.note(f"saved {page}")
