"""The sentence that ends a job: what was shown, or why not and what to try."""

import numpy as np

from ridgeid.gate import BudgetSpentError
from ridgeid.job import Job
from ridgeid.links import fitting_links
from ridgeid.options import Options
from ridgeid.probe import Survey
from ridgeid.student import Student
from ridgeid.verdict import Verdict

LOOSE_NEURON = 0.03


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def verified_message(student: Student, verdict: Verdict, options: Options) -> str:
    network = student.network
    activation = options.activation or network.activation
    found = counted(network.neurons, f"{activation} neuron") if network.neurons else "an affine function"
    limit = f"the tolerance of {options.effective_tolerance:g}" if verdict.within_tolerance else "the black box's noise"
    message = (
        f"Verified: {found}, with a residual of {verdict.residual:.0e} of the spread on fresh queries, within {limit}."
    )
    if loose := int(np.sum(student.errors > LOOSE_NEURON)):
        message += f" The outputs do not pin down {counted(loose, 'neuron')}: see neuron_errors."
    return message


def rejected_message(job: Job, verdict: Verdict | None) -> str:
    assert job.best is not None
    assert verdict is not None
    options = job.options
    if options.method == "paper":
        advice = 'The paper assumes unit weights and amplitudes, small shifts and exact answers; try method="auto"'
    elif options.refinement == "gradient-descent":
        advice = 'Gradient descent mends only the shifts; try refinement="newton"'
    elif options.activation:
        advice = f"The activation may not be {options.activation}: leave it out, or raise the tolerance"
    else:
        advice = (
            "The black box may have more layers, an activation that ridgeid lacks, or neurons too faint to see; "
            "a larger tolerance accepts an approximate copy"
        )
    return (
        f"Not verified: the best network, of {counted(job.best.network.neurons, 'neuron')}, leaves a residual of "
        f"{verdict.residual:.0e} of the spread {verdict.place}. {advice}."
    )


def budget_message(job: Job, shortfall: BudgetSpentError) -> str:
    neurons = job.best.network.neurons if job.best else 0
    progress = f"The best network so far has {counted(neurons, 'neuron')}" if neurons else "No neuron was recovered yet"
    if job.least_neurons > neurons:
        progress += f", and the black box has at least {job.least_neurons:,}"
    return f'Out of queries in the stage "{job.current}": {shortfall}. {progress}. Raise max_queries.'


def with_link_hint(message: str, survey: Survey | None) -> str:
    """Puts the likeliest cause first: outputs that look like probabilities, with no link given."""
    if survey is None or survey.oracle.link != "identity" or (link := fitting_links(survey.scores)[-1]) == "identity":
        return message
    return f'The outputs look like probabilities: try link="{link}". {message}'
