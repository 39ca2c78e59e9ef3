"""A job as it is submitted."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import from_json

from ridgeid.errors import InvalidArgumentError
from ridgeid.options import Options
from ridgeid_service.targets import Target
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
        inputs = self.target.outline().inputs
        try:
            if inputs:
                self.solver_options.check_for(inputs)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"options.{error.field}", error.problem) from error
        return self

    @property
    def solver_options(self) -> Options:
        """The paper's method is given the width and the activation; no other is told what the user did not say."""
        options, known = self.options, self.target.outline()
        if options.method != "paper":
            return options
        return replace(
            options, neurons=options.neurons or known.neurons, activation=options.activation or known.activation
        )

    def work(self) -> Identification:
        return Identification(self.target.recipe(), self.solver_options, self.score_points)

    def summary(self) -> dict[str, Any]:
        options = self.model_dump(mode="json", include={"options"}, exclude_defaults=True).get("options", {})
        return {"target": self.target.summary(), "options": options}

    def stored(self) -> tuple[str, dict[str, Any] | None]:
        """The request as JSON without its secrets, and the secrets."""
        hidden = {"target": set(self.target.secret_fields)}
        secrets = self.model_dump(mode="json", include=hidden, exclude_defaults=True).get("target")
        return self.model_dump_json(exclude=hidden, exclude_defaults=True), secrets or None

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
    "paper": {
        "summary": "The published algorithm, with its own settings",
        "value": {
            "kind": "identify",
            "target": {"type": "teacher", "inputs": 10, "neurons": 10},
            "options": {"method": "paper"},
        },
    },
}
