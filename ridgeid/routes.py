"""Which route a job takes, and why. Hessians come first, because their queries look like ordinary inputs."""

from collections.abc import Iterator
from dataclasses import replace

from ridgeid.hessian.collection import SpanFullError, capacity
from ridgeid.hessian.route import HessianRoute
from ridgeid.hyperplanes.route import HyperplaneRoute
from ridgeid.hyperplanes.terrain import VISIBLE_KINK, has_sharp_kinks, past_most_kinks
from ridgeid.job import Job, NotIdentifiableError, Route
from ridgeid.paper import paper_route, paper_survey
from ridgeid.probe import Survey, probe
from ridgeid.refinement.refiner import Refiner
from ridgeid.region import Region
from ridgeid.student import Student

ASKED_FOR = "it was asked for"


def survey_for(job: Job, region: Region) -> Survey:
    if job.options.method == "paper":
        return paper_survey(job, region)
    survey, told = probe(job, region), job.options.activation
    if told not in (None, "relu"):
        return survey
    sharp = has_sharp_kinks(survey)
    if told and not sharp and survey.is_exact and survey.bend > VISIBLE_KINK:
        raise NotIdentifiableError("the black box is smooth, so its activation is not relu; leave the activation out")
    return replace(past_most_kinks(job, survey), is_relu=True) if told or sharp else survey


def students(job: Job, survey: Survey) -> Iterator[Student]:
    options, region = job.options, survey.region
    if options.method == "paper":
        job.route = Route("paper", ASKED_FOR)
        yield from paper_route(job, survey)
        return
    if options.method == "hyperplanes":
        job.route = Route("hyperplanes", ASKED_FOR)
    elif options.method == "auto" and survey.is_relu:
        job.route = Route("hyperplanes", "the black box is piecewise linear, and has no Hessians")
    elif options.method == "auto" and not region.bounded and (options.neurons or 0) > capacity(region.dimensions):
        job.route = Route("hyperplanes", f"Hessians cannot tell {options.neurons:,} neurons apart in so few inputs")
    else:
        yield from _by_hessians(job, survey)
    if job.route.method == "hyperplanes":
        yield from HyperplaneRoute(job, survey).students()


def _by_hessians(job: Job, survey: Survey) -> Iterator[Student]:
    """Hands the job on to the hyperplanes, if the span fills up and they may be tried."""
    asked = job.options.method == "hessian"
    job.route = Route("hessian", ASKED_FOR if asked else "the black box is smooth, so ordinary inputs suffice")
    if survey.is_relu:
        raise NotIdentifiableError('the black box is piecewise linear and has no Hessians; try method="auto"')
    try:
        yield from HessianRoute(job, survey, Refiner(job, survey)).students()
    except SpanFullError as full:
        if survey.region.bounded:
            raise NotIdentifiableError(
                f"{full}; hyperplanes know no such limit, but for smooth neurons they need inputs far outside the "
                "bounds, so leave the bounds out if the black box takes any input"
            ) from full
        if asked:
            raise NotIdentifiableError(f'{full}; try method="hyperplanes"') from full
        job.route = Route("hyperplanes", "the span of the Hessians filled up, and the inputs are unbounded")
