"""A fit's result, for a terminal."""

from collections.abc import Callable

from rich.console import Group
from rich.table import Column, Table

from ridgeid.fitting.result import FitReport

INPUTS_SHOWN = 12


def fit_summary(report: FitReport, plain: Callable[[str], str]) -> Group:
    """``plain`` makes the file's own text safe to print."""
    restarts, units = report.restarts, " (standardised data)" * report.standardized
    strongest = sorted(report.active_inputs, key=lambda place: -report.input_strengths[place])
    inputs = ", ".join(report.input_names[place] for place in strongest[:INPUTS_SHOWN])
    spread = f"objectives from {restarts.objectives[0]:.6g} to {restarts.objectives[-1]:.6g}"
    diverged = f", {restarts.diverged:,} diverged" * bool(restarts.diverged)
    norms = f"{report.first_layer_norm:.3g} and {report.second_layer_norm:.3g}"
    facts = {
        "rows": f"{report.rows:,}, all used; trial fits were judged on {report.held_out_rows:,} that they left out",
        "inputs": plain(inputs) + ", ..." * (len(strongest) > INPUTS_SHOWN) or "none",
        "penalty": f"{report.penalty:.3g}, or {report.constant:.3g} times the oracle rate{units}",
        "restarts": f"{restarts.count:,}, {restarts.settled:,} settled{diverged}; {spread}",
        "stationarity": f"{report.stationarity:.1e}; tau is about {report.tau:.1e}",
        "l1 norms": f"{norms}, {'within' if report.reasonable else 'not within'} {report.reasonable_norm:.3g}",
        "seconds": f"{report.seconds:.2f}",
    }
    guarantees = {each.name: f"{'yes' if each.holds else 'NO'}: {each.detail}" for each in report.conditions}
    for bound in report.bounds:
        guarantees[f"Theorem {bound.theorem}"] = (
            f"excess risk at most {bound.excess_risk:.3g} with probability {bound.probability:.6g}, "
            f"if its constant is at most {bound.largest_constant:.3g}"
        ) + ", which the data put in doubt" * bool(bound.doubt)
    rest = ["Each bound also rests on assumptions that cannot be checked; --json lists them."] * bool(report.bounds)
    return Group(
        report.message, *map(plain, report.notes), "", _grid(facts), "", report.guarantee, _grid(guarantees), *rest
    )


def _grid(rows: dict[str, str]) -> Table:
    grid = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
    for name, text in rows.items():
        grid.add_row(name, text)
    return grid
