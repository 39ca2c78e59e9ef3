"""Columns of text as numbers."""

import reprlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from ridgeid.backend import Array
from ridgeid.errors import InvalidArgumentError
from ridgeid.tables.columns import Sheet

# In a pattern, M stands for the decimal mark and G for what may stand between thousands.
NUMBER = r"^[+-]?(\d+M?\d*|M\d+)([eE][+-]?\d+)?$"
GROUPED = r"^[+-]?[1-9]\d{0,2}(G\d{3})+(M\d+)?$"
EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
GROUPERS = {".": "[,' \xa0\u202f’]", ",": "[.' \xa0\u202f’]"}


def numbers(sheet: Sheet, place: int, cells: Any, decimal: str) -> Array:
    """Raises for the first cell that is empty or no number."""
    with suppress(pa.ArrowInvalid):
        return _cast(cells, decimal)
    cells = _plain(cells)
    grouped = _matches(cells, GROUPED, decimal)
    if (grouped & ~_matches(cells, EITHER, decimal)).any():  # else a lone 1,250 may be a slip of the decimal mark
        cells = compute.if_else(grouped, compute.replace_substring_regex(cells, GROUPERS[decimal], ""), cells)
    with suppress(pa.ArrowInvalid):
        return _cast(cells, decimal)
    good = _matches(cells, NUMBER, decimal)
    index = int(good.argmin())
    if not (cell := cells[index].as_py()):
        raise sheet.bad_cell(place, index, "an empty cell")
    error = sheet.bad_cell(place, index, reprlib.repr(cell))
    hint = "" if good.any() else "; the option ignore leaves a column out"
    if cell.lstrip("+-").replace(".", "").replace(",", "").isdigit():
        hint = f" with the decimal mark {decimal!r}"
    raise InvalidArgumentError(error.field, f"{error.problem}, which is not a number{hint}")


def decimal_mark(sheet: Sheet, columns: Iterable[tuple[int, Any]], separator: str) -> str:
    """The mark of the first column that shows it beyond doubt: 0,5 and 1,25 do, but 1,250 does not."""
    doubt = None
    for place, column in columns:
        cells, votes = _plain(column), {}
        for mark in ".,":
            if (marked := _matches(cells, "M", mark)).any():
                either = marked & _matches(cells, EITHER, mark)
                votes[mark] = np.count_nonzero(marked & _matches(cells, f"{NUMBER}|{GROUPED}", mark) & ~either)
                if doubt is None and either.any() and (mark == "," or separator == ";"):
                    index = int(either.argmax())
                    doubt = sheet.bad_cell(place, index, repr(cells[index].as_py()))
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
    if doubt:
        problem = f"must be given: the {doubt}, whose mark may be for decimals or for thousands"
        raise InvalidArgumentError("decimal", problem)
    return "."


def _plain(cells: Any) -> Any:
    return compute.replace_substring(compute.utf8_trim_whitespace(cells), "−", "-")


def _cast(cells: Any, decimal: str) -> Array:
    if decimal == ",":  # a point must then not pass for the decimal mark
        cells = compute.replace_substring(compute.replace_substring(cells, ".", "?"), ",", ".")
    return cells.cast(pa.float64()).to_numpy()


def _matches(cells: Any, pattern: str, mark: str) -> Array:
    pattern = pattern.replace("M", f"[{mark}]").replace("G", GROUPERS[mark])
    return compute.match_substring_regex(cells, pattern).fill_null(False).to_numpy()
