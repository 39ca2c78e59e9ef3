"""Everything that ridgeid raises. A black box that cannot be identified is a result, not an error."""


class RidgeidError(Exception):
    """Base class of ridgeid's errors."""


class InvalidArgumentError(RidgeidError, ValueError):
    """An argument is malformed or out of range; ``field`` names it."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field, self.problem = field, problem

    def __str__(self) -> str:
        return f"{self.field} {self.problem}"


class BlackBoxError(RidgeidError):
    """The black box gave no usable answer."""


class DeviceError(RidgeidError):
    """The device that was asked for is not there."""
