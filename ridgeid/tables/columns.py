"""Choosing a file's columns by name, and gathering them into a table."""

import reprlib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array
from ridgeid.checks import MAX_INPUTS
from ridgeid.errors import InvalidArgumentError
from ridgeid.fitting.data import LARGEST_VALUE, Table, usable
from ridgeid.formats.fields import refusal

MAX_CELLS = 2**27  # a GiB in double precision
NAMES_SHOWN = 12


def folded(name: str) -> str:
    """What is compared: not letter case, nor how spaces and accents were typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(map(reprlib.repr, names[:NAMES_SHOWN])) + more


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_INPUTS or rows * columns > MAX_CELLS:
        raise refusal(f"is over the limit of {MAX_INPUTS:,} columns or {MAX_CELLS:,} cells")


@dataclass(frozen=True)
class Selection:
    target: str
    columns: Sequence[str] | None
    ignore: Sequence[str]

    def ignores(self, name: str) -> bool:
        return folded(name) in map(folded, self.ignore)

    def places(self, names: list[str], strict: bool = True) -> list[int]:
        """Of the inputs and, last, of the target. Unless ``strict``, what is to be ignored may be gone already."""
        alike = defaultdict(list)
        for place, name in enumerate(names):
            alike[folded(name)].append(place)

        def find(field: str, wanted: str) -> int:
            near = alike.get(folded(wanted), [])
            found = [place for place in near if names[place] == wanted] or near
            if not found:
                raise InvalidArgumentError(
                    field, f"names no column: {reprlib.repr(wanted)} is not among {listed(names)}"
                )
            if len(found) > 1:
                numbers = " and ".join(str(place + 1) for place in found[:2])
                raise InvalidArgumentError(field, f"is ambiguous: columns {numbers} are both {reprlib.repr(wanted)}")
            return found[0]

        target = find("target", self.target)
        ignored = {find("ignore", name) for name in self.ignore if strict or folded(name) in alike}
        if self.columns is None:
            inputs = [place for place, name in enumerate(names) if name and place != target]
        else:
            inputs = list(dict.fromkeys(find("columns", name) for name in self.columns))
        if target in inputs:
            raise InvalidArgumentError("columns", "must not hold the target")
        if not (inputs := [place for place in inputs if place not in ignored]):
            raise refusal("has no column left to use as an input")
        return [*inputs, target]


@dataclass(frozen=True)
class Sheet:
    """What a file calls its columns and rows."""

    names: list[str]
    row_numbers: Array
    notes: list[str]

    def bad_cell(self, place: int, index: int, problem: str) -> InvalidArgumentError:
        return refusal(f"has {problem} in row {self.row_numbers[index]}, column {reprlib.repr(self.names[place])}")

    def table(self, places: list[int], column: Callable[[int], Array]) -> Table:
        if not len(self.row_numbers):
            raise refusal("has no rows of data")
        values = np.empty((len(places), len(self.row_numbers)))
        for place, cells in zip(places, values, strict=True):
            cells[:] = column(place)
            if not (good := usable(cells)).all():
                index = int(good.argmin())
                problem = "a missing value" if np.isnan(cells[index]) else f"a value beyond ±{LARGEST_VALUE:g}"
                raise self.bad_cell(place, index, problem)
        names = [self.names[place] for place in places[:-1]]
        return Table(np.ascontiguousarray(values[:-1].T), values[-1].copy(), names, self.notes)
