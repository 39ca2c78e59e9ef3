"""Both routes in process, against the paper's restarts, and the price of being told nothing.

python -m benchmarks.speed
"""

import statistics

import ridgeid
from benchmarks.baseline import paper_restart_seconds
from benchmarks.problems import Problem
from ridgeid import Teacher

RUNS = 3
HEADLINE = Teacher(50, 1000)
CASES = (
    (HEADLINE, "hessian"),
    (HEADLINE, "hyperplanes"),
    (Teacher(20, 100, family="general"), "hessian"),
    (Teacher(24, 100, "gelu", family="general"), "hessian"),
    (Teacher(784, 128, family="general"), "hessian"),
    (Teacher(784, 128, family="general"), "hyperplanes"),
    (Teacher(784, 128, "relu", family="general"), "hyperplanes"),
)


def measure(teacher, **options):
    """The last result, and the median seconds in all and outside the black box."""
    results = [ridgeid.identify(teacher, teacher.inputs, **options) for _ in range(RUNS)]
    assert all(result.verified for result in results)
    seconds = statistics.median(result.seconds for result in results)
    return results[-1], seconds, statistics.median(result.seconds - result.black_box_seconds for result in results)


def main():
    baseline = paper_restart_seconds(HEADLINE.inputs, HEADLINE.neurons)
    print(f"the paper's restarts alone, at {HEADLINE.inputs}-{HEADLINE.neurons}: {baseline:,.0f} s")
    for recipe, method in CASES:
        teacher = recipe.build()
        told, seconds, solver = measure(teacher, method=method, neurons=recipe.neurons, activation=recipe.activation)
        blind, blind_seconds, _ = measure(teacher, method=method)
        per_parameter = told.queries / (recipe.neurons * (recipe.inputs + 2))
        print(
            f"{recipe.activation} {recipe.inputs}-{recipe.neurons} {method}: {told.queries:,} queries "
            f"({per_parameter:.1f} a parameter), {seconds:.2f} s, solver {solver:.2f} s, "
            f"neuron error {Problem.plain(teacher).errors(told.network)[0]:.0e}; "
            f"told nothing: {blind.queries / told.queries:.2f} x the queries, {blind_seconds / seconds:.2f} x the time",
            flush=True,
        )
        if recipe == HEADLINE:
            directions = sum(stage.seconds for stage in told.stages if stage.name == "directions")
            print(f"  {baseline / solver:,.0f} times faster than the restarts; direction search {directions:.2f} s")


if __name__ == "__main__":
    main()
