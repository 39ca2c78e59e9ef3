"""A job as it is submitted."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import from_json, to_json

from ridgeid.options import Options
from ridgeid_service.refusals import fields_under
from ridgeid_service.targets import Outline, Reach, Target
from ridgeid_workers.model_files import ModelFile
from ridgeid_workers.work import SCORE_POINTS, Identification

MAX_NAME_LENGTH = 200
MAX_SCORE_POINTS = 1_000_000


class JobRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True)

    kind: Literal["identify"] = "identify"
    target: Target
    options: Options = Field(default_factory=Options)
    name: str = Field("", max_length=MAX_NAME_LENGTH, pattern=r"^\P{Cc}*$")
    """A label of your own."""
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

    def work(self, reach: Reach) -> Identification:
        recipe, options = self.target.recipe(reach), self.solver_options
        if isinstance(recipe, ModelFile) and options.link == "identity":
            options = replace(options, link=recipe.link)
        return Identification(recipe, options, self.score_points)

    def summary(self) -> dict[str, Any]:
        options = self.model_dump(mode="json", include={"options"}, exclude_defaults=True).get("options", {})
        return {"target": self.target.summary(), "options": options}

    def stored(self) -> tuple[str, dict[str, Any] | None]:
        """The request as JSON without its secrets, and the secrets."""
        document = self.model_dump(mode="json", exclude_defaults=True)
        document["target"], secrets = self.target.split_secrets(document["target"])
        return to_json(document).decode(), secrets or None

    @classmethod
    def restored(cls, stored: str, secrets: dict[str, Any] | None) -> Self:
        document = from_json(stored)
        document["target"] |= secrets or {}
        return cls.model_validate(document)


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
