"""Identifying a black box."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ridgeid.cost import estimate
from ridgeid.options import Options
from ridgeid_service.kinds.base import JobRequest, Lane, Needs
from ridgeid_service.refusals import fields_under
from ridgeid_service.targets import Outline, Reach, Target
from ridgeid_service.views import ResultView
from ridgeid_workers.model_files import ModelFile
from ridgeid_workers.work import SCORE_POINTS, Identification, Outcome

MAX_SCORE_POINTS = 1_000_000
SMALL_JOB_OPERATIONS = 2e9  # multiplications inside the black box: a second or two of work in all


class IdentifyRequest(JobRequest):
    kind: Literal["identify"] = "identify"
    target: Target
    options: Options = Field(default_factory=Options)
    score_points: int = Field(SCORE_POINTS, ge=1, le=MAX_SCORE_POINTS)
    """On how many points the uniform error against a known teacher is measured."""

    @model_validator(mode="after")
    def _options_suit_the_target(self) -> Self:
        self.check_options(self.target.outline().inputs)
        return self

    def check_options(self, inputs: int | None) -> None:
        if inputs:
            with fields_under("options"):
                self.solver_options.check_for(inputs)

    def examine(self, reach: Reach) -> Outline:
        """What is known of the target, once it is found to be within reach and the options to suit it."""
        with fields_under("target"):
            known = self.target.examine(reach)
        self.check_options(known.inputs)
        return known

    @property
    def solver_options(self) -> Options:
        """The paper's method is given the width and the activation; no other is told what the user did not say."""
        options, known = self.target.with_defaults(self.options), self.target.outline()
        if options.method != "paper":
            return options
        return replace(
            options, neurons=options.neurons or known.neurons, activation=options.activation or known.activation
        )

    def options_for_estimate(self, known: Outline) -> Options:
        """The solver will find the activation for itself, and that decides its route."""
        options = self.solver_options
        return replace(options, activation=options.activation or known.activation)

    def work(self, reach: Reach) -> Identification:
        recipe, options = self.target.recipe(reach), self.solver_options
        if isinstance(recipe, ModelFile) and options.link == "identity":
            options = replace(options, link=recipe.link)
        return Identification(recipe, options, self.score_points)

    def needs(self, reach: Reach) -> Needs:
        known = self.examine(reach)
        options = self.options_for_estimate(known)
        inputs = known.inputs or 1
        neurons = max(options.neurons or 0, known.neurons or 0)
        cost = estimate(inputs, neurons or inputs, known.outputs or 1, options)
        descends = options.method == "paper" or options.refinement == "gradient-descent"
        small = not descends and 0 < cost.queries * inputs * neurons <= SMALL_JOB_OPERATIONS
        lane: Lane = "remote" if self.target.remote else "small" if small else "large"
        field = "options.neurons" if neurons > (known.neurons or 0) else "target"
        return Needs(lane, cost.memory_bytes, options.device, field)

    def view(self, outcome: Outcome) -> ResultView:
        return ResultView.of(outcome)

    def subject(self) -> dict[str, Any]:
        return self.target.summary()

    def split_secrets(self, document: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        target, secrets = self.target.split_secrets(document["target"])
        return document | {"target": target}, secrets


EXAMPLES: dict[str, Any] = {
    "teacher": {
        "summary": "The paper's largest teacher",
        "value": {"kind": "identify", "target": {"type": "teacher", "inputs": 50, "neurons": 1000, "seed": 0}},
    },
    "network": {
        "summary": "A network of your own, queried inside a box",
        "value": {
            "kind": "identify",
            "target": {
                "type": "network",
                "weights": [[0.8, -0.5, 0.3], [0.2, 0.9, -0.7]],
                "biases": [0.1, -0.4],
                "amplitudes": [[1.5, -0.6]],
            },
            "options": {"bounds": [-2, 2], "max_queries": 100_000},
        },
    },
    "endpoint": {
        "summary": "A served model, such as that of `ridgeid teacher serve`",
        "value": {
            "kind": "identify",
            "target": {"type": "endpoint", "url": "http://localhost:8080/v2/models/teacher/infer"},
        },
    },
    "paper": {
        "summary": "The published algorithm, with its own settings",
        "value": {
            "kind": "identify",
            "target": {"type": "teacher", "inputs": 10, "neurons": 10},
            "options": {"method": "paper"},
        },
    },
}
